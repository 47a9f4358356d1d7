"""Which colour each model has. No chart relies on colour alone: its marks are labelled too."""

from collections.abc import Sequence
from itertools import cycle

from recsys_flows.outcome import Result

# From the palettes that Okabe and Ito, and Paul Tol, made for colour-blind readers.
COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#882255", "#56b4e9"),
    *("#d55e00", "#332288", "#ddcc77", "#aa4499"),
)
FLOOR, DATA, NEUTRAL = "#9aa1ab", "#52606f", "#b4bac3"


def colours(results: Sequence[Result]) -> dict[str, str]:
    """By label. Floors are grey. Where colours run short, an algorithm's models share one."""
    # By name and not by place, so that a model keeps its colour when the spec is run again.
    models = sorted((r for r in results if r.role != "floor"), key=lambda r: r.label)
    key = {r.label: r.label if len(models) <= len(COLOURS) else r.model for r in models}
    given = dict(zip(dict.fromkeys(key.values()), cycle(COLOURS)))
    return {r.label: given[key[r.label]] if r.label in key else FLOOR for r in results}
