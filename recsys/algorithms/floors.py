"""Models with no taste in them, for the others to be read against."""

import numpy as np

from recsys.algorithms.als import mean_and_deviation
from recsys.algorithms.alternation import alternate
from recsys.algorithms.base import SIGNAL, Algorithm, Between, Context, param
from recsys.arrays import Floats
from recsys.data.interactions import Interactions
from recsys.scorers.factors import Factors, Side
from recsys.scorers.least_squares import Ridge
from recsys.scorers.signal import Signal, SignalKind


class Mean(Algorithm):
    """The mean of all the ratings."""

    name = "mean"
    role = "floor"
    task = "rating"

    def fit(self, train: Interactions, context: Context) -> Factors:
        mean, _ = mean_and_deviation(train)
        return _same_for_all(train, np.zeros(len(train.items), np.float32), mean)


class Bias(Algorithm):
    """The mean, plus a bias for the user and one for the item.

    Σ (r − μ − bᵤ − bᵢ)² + Σ over users and items of reg b²
    """

    name = "bias"
    role = "floor"
    task = "rating"
    shards = True

    reg: float = param(3.0, "The penalty on a bias.", Between(0.5, 30.0), ge=0)
    epochs: int = param(8, "Passes over the ratings.", ge=1)

    def fit(self, train: Interactions, context: Context) -> Factors:
        mean, _ = mean_and_deviation(train)
        rule = Ridge(bias_reg=self.reg)
        return alternate(train, rule, context, rank=0, epochs=self.epochs, mean=mean)


class Popular(Algorithm):
    """The items with the most users."""

    name = "popular"
    role = "floor"

    signal: SignalKind = param("seen", SIGNAL, ["seen", "liked", "value", "log"])

    def fit(self, train: Interactions, context: Context) -> Factors:
        weights = Signal.of(self.signal, train)(train.by_user)
        return _same_for_all(train, np.ones(len(train.users), np.float32) @ weights)


def _same_for_all(train: Interactions, scores: Floats, offset: float = 0.0) -> Factors:
    users = Side.of_bias(np.zeros(len(train.users), np.float32))
    return Factors(users, Side.of_bias(scores), Ridge(), offset)
