"""For whom and for which items each model works, and how wide its lists range."""

import pandas as pd

from recsys.evaluation.names import at, label
from recsys.evaluation.protocol import HEAD_SHARE
from recsys_flows.outcome import Result
from recsys_flows.report import charts
from recsys_flows.report.charts import Axis
from recsys_flows.report.evidence import Evidence, part_of
from recsys_flows.report.parts import Figure, Section, Table

_USERS = ("cold_users", "light_users", "heavy_users")
_ITEMS = ("head_items", "tail_items")
_GROUPS = (
    "Heavy users have more training history than the median user, light users have less, and "
    f"cold users have none. The head is the most popular {HEAD_SHARE:.0%} of the items, and the "
    "tail is the rest."
)


def section(evidence: Evidence) -> Section:
    k, spec = evidence.spec.k, evidence.spec
    rankers, raters = map(evidence.shortlist, (spec.ranking_metric, spec.rating_metric))
    parts: list[Figure | Table] = []
    if rankers:
        columns = dict.fromkeys(_USERS, at("ndcg", k)) | dict.fromkeys(_ITEMS, at("recall", k))
        frame = _by_group(rankers, columns)
        shown = part_of(len(rankers), len(evidence.ranked(spec.ranking_metric))).strip()
        parts.append(Table("ranking-by-group", "Ranking", frame, shown, with_bars=True))
    if raters:
        frame = _by_group(raters, dict.fromkeys((*_USERS, *_ITEMS), "rmse"))
        shown = part_of(len(raters), len(evidence.ranked(spec.rating_metric))).strip()
        parts.append(Table("rmse-by-group", "Rating error", frame, shown))
    if listing := [result for result in rankers if at("coverage", k) in result.metrics]:
        parts += _reach(evidence, listing)
    return Section("Users and items", parts, [_GROUPS] if parts else [])


def _by_group(results: list[Result], metrics: dict[str, str]) -> pd.DataFrame:
    columns = {
        f"{label(group)}, {label(metric)}": [r.metrics.get(f"{group}/{metric}") for r in results]
        for group, metric in metrics.items()
        if any(f"{group}/{metric}" in result.metrics for result in results)
    }
    return pd.DataFrame({"Model": [result.label for result in results]} | columns)


def _reach(evidence: Evidence, results: list[Result]) -> list[Figure]:
    def bars(title: str, metric: str) -> str:
        rows = [evidence.bar(result, at(metric, evidence.spec.k)) for result in results]
        return charts.bars(title, rows, Axis(percent=True))

    coverage = "The share of the items that are in anyone's list."
    bias = "The share of the users who already have the average recommended item."
    return [
        Figure("coverage", bars("Coverage", "coverage"), coverage),
        Figure("popularity-bias", bars("Popularity bias", "popularity"), bias),
    ]
