"""How much of each algorithm's lists goes to the most popular items."""

import numpy as np
import pandas as pd

from recsys.arrays import Doubles
from recsys.errors import RecsysError
from recsys.recommender import Recommender
from recsys_flows.report import charts, palette
from recsys_flows.report.charts import Axis, Line
from recsys_flows.report.evidence import MOST_LINES, Evidence
from recsys_flows.report.parts import Figure, Section, Table

_MOST_USERS = 10_000
_TOPS = (0.01, 0.05, 0.2)
_DATA = "the training data"


def analyse(evidence: Evidence) -> Section:
    if not (results := evidence.shortlist(evidence.spec.ranking_metric, most=0)):
        raise RecsysError("No model's lists could be scored.")
    shares: dict[str, Doubles] = {}
    for result in results:
        model = evidence.model(result)
        shares[result.label] = _cumulative(model, _listings(model, evidence.spec.k))
        if result is results[-1]:
            shares[_DATA] = _cumulative(model, model.popularity)
        del model
    size = len(shares[_DATA])
    ranks = np.unique(np.geomspace(1, size, 100).round().astype(int))
    series = [
        Line(
            name,
            evidence.colours.get(name, palette.DATA),
            list(zip(ranks.tolist(), shares[name][ranks - 1].tolist(), strict=True)),
            dashed=name == _DATA,
        )
        for name in [*list(shares)[:-1][: MOST_LINES - 1], _DATA]
    ]
    across = Axis("The N most popular items", log=True, whole=True)
    svg = charts.lines("Share of the recommendations", series, across, Axis(percent=True))
    caption = "A line above the dashed one favours popular items more than the users do."
    columns = {
        f"Top {top:.0%} of items": [its[max(round(top * size), 1) - 1] for its in shares.values()]
        for top in _TOPS
    }
    frame = pd.DataFrame({"Model": list(shares)} | columns)
    table = Table("popularity", "", frame, formats=dict.fromkeys(columns, ".1%"), with_bars=True)
    return Section("Popular items", [Figure("popularity", svg, caption), table])


def _listings(model: Recommender, k: int) -> np.ndarray:
    """How often each item is recommended. Users are in the order of their hashes: a fair sample."""
    items = model.top(np.arange(min(len(model.users), _MOST_USERS), dtype=np.int32), k).items
    return np.bincount(items[items >= 0], minlength=len(model.items))


def _cumulative(model: Recommender, amounts: np.ndarray) -> Doubles:
    """The share of `amounts` that the 1, 2, … most popular items have."""
    totals = np.cumsum(amounts[np.argsort(-model.popularity, kind="stable")], dtype=float)
    return np.asarray(totals / (totals[-1] or 1))
