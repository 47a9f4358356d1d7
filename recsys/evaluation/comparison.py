"""Intervals and paired tests. The unit is the user: one user's ratings are not independent."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from recsys.evaluation.names import sign

LEVEL = 0.05
FEWEST_USERS = 10
"""With fewer, nothing is called different."""

Standing = Literal["better", "tied", "worse"]


@dataclass(frozen=True, eq=False)
class Estimate:
    """A metric, and to first order how far each user pulls it from its value."""

    metric: str
    value: float
    pulls: pd.Series

    @classmethod
    def of(cls, per_user: pd.DataFrame, metric: str) -> Self:
        """From `Evaluation.per_user`, or those of several folds, one below the other."""
        if metric in ("rmse", "mae"):
            total = per_user["squared_error" if metric == "rmse" else "absolute_error"]
            count = per_user["ratings"]
        else:
            total = per_user[metric].dropna()
            count = pd.Series(1, total.index)
        value = total.sum() / count.sum()
        pulls = (total - value * count) / count.sum()
        if metric == "rmse":
            value = np.sqrt(value)
            pulls /= 2 * value or 1
        return cls(
            metric, float(value), pulls if pulls.index.is_unique else pulls.groupby(level=0).sum()
        )

    def margin(self) -> float | None:
        """Half the width of the 95% interval; None from a single user."""
        if len(self.pulls) < 2:
            return None
        return float(stdtrit(len(self.pulls) - 1, 1 - LEVEL / 2) * _standard_error(self.pulls))

    def p_value(self, other: Self) -> float:
        """Of a two-sided paired t-test that both have the same true value."""
        pulls = self.pulls.sub(other.pulls, fill_value=0)
        gap = abs(self.value - other.value)
        if len(pulls) < FEWEST_USERS or gap < 1e-12:
            return 1.0
        return float(2 * stdtr(len(pulls) - 1, -gap / (_standard_error(pulls) or 1e-300)))


def versus(
    reference: Estimate, others: Mapping[str, Estimate]
) -> dict[str, tuple[Standing, float]]:
    """Each one's standing against `reference`, and its p-value after Holm's correction."""
    p_values = {name: estimate.p_value(reference) for name, estimate in others.items()}
    verdicts: dict[str, tuple[Standing, float]] = {}
    adjusted = 0.0
    for place, name in enumerate(sorted(p_values, key=p_values.__getitem__)):
        adjusted = min(max(adjusted, (len(others) - place) * p_values[name]), 1.0)
        ahead = sign(reference.metric) * (others[name].value - reference.value) > 0
        verdicts[name] = "tied" if adjusted >= LEVEL else "better" if ahead else "worse", adjusted
    return verdicts


def _standard_error(pulls: pd.Series) -> float:
    return float(np.sqrt(np.square(pulls.to_numpy()).sum() * len(pulls) / (len(pulls) - 1)))
