"""Which colour each model has. No chart relies on colour alone: its marks are labelled too."""

import re
from collections.abc import Sequence
from itertools import cycle

from recsys_flows.outcome import Result

# From the palettes that Okabe and Ito, and Paul Tol, made for colour-blind readers.
COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#882255", "#56b4e9"),
    *("#d55e00", "#332288", "#ddcc77", "#666633"),
)
FLOOR, DATA, NEUTRAL = "#9aa1ab", "#52606f", "#b4bac3"


def colours(results: Sequence[Result]) -> dict[str, str]:
    """By label. Floors are grey. Where colours run short, models share by their labels' starts."""
    # By name and not by place, so that a model keeps its colour when the spec is run again.
    keys = {r.label: re.split("[:,]", r.label) for r in results if r.role != "floor"}
    for depth in range(max(map(len, keys.values()), default=1), 0, -1):
        if len(groups := sorted({tuple(key[:depth]) for key in keys.values()})) <= len(COLOURS):
            break
    given = dict(zip(groups, cycle(COLOURS)))
    floors = {result.label: FLOOR for result in results}
    return floors | {label: given[tuple(key[:depth])] for label, key in keys.items()}
