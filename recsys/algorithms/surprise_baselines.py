"""Trained by the Surprise library, with its own defaults, then exported as `Factors`."""

from abc import abstractmethod
from itertools import pairwise
from typing import Any

import numpy as np

from recsys.algorithms.base import Algorithm, Between, Context, param
from recsys.arrays import Doubles, Sparse
from recsys.data.interactions import Interactions
from recsys.errors import RecsysError
from recsys.scorers.factors import Factors, Side
from recsys.scorers.least_squares import Ridge

BYTES_PER_RATING = 300
"""Surprise holds each rating in two Python tuples."""


def trainset(train: Interactions) -> Any:
    """Surprise's form of the data, with our row numbers as both its raw and its inner ids."""
    from surprise import Trainset

    def lists(matrix: Sparse) -> dict[int, list[tuple[int, float]]]:
        entries = list(zip(matrix.indices.tolist(), matrix.data.tolist(), strict=True))
        spans = enumerate(pairwise(matrix.indptr.tolist()))
        return {row: entries[start:stop] for row, (start, stop) in spans if stop > start}

    by_user, by_item = lists(train.by_user), lists(train.by_item)
    ids = ({row: row for row in known} for known in (by_user, by_item))
    return Trainset(by_user, by_item, *train.shape, len(train), train.scale, *ids)


class SurpriseFactorization(Algorithm):
    role = "baseline"
    task = "rating"

    factors: int
    lr: float
    reg: float = param(0.02, "The penalty, per rating.", Between(0.005, 0.3), ge=0)
    epochs: int = param(20, "Passes over the ratings.", ge=1)

    @abstractmethod
    def estimator(self, **shared: Any) -> Any:
        """The library's model, not yet fitted."""

    def user_factors(self, fitted: Any, train: Interactions) -> Doubles:
        return np.asarray(fitted.pu)

    def memory(self, train: Interactions) -> float:
        return BYTES_PER_RATING * len(train) + 2 * super().memory(train)

    def suits(self, train: Interactions) -> bool:
        return len(train) <= 20_000_000

    def fit(self, train: Interactions, context: Context) -> Factors:
        data = trainset(train)
        fitted = self.estimator(
            n_factors=self.factors,
            n_epochs=self.epochs,
            lr_all=self.lr,
            reg_all=self.reg,
            random_state=context.seed,
        ).fit(data)
        if not np.abs(fitted.qi).max() < 1e6:
            raise RecsysError(f"{self.name} diverged: lr={self.lr:g} is too high. Lower it.")
        # Surprise treats an item with no rating as unknown, whatever its random start.
        rated = np.diff(train.by_item.indptr)[:, None] > 0
        users = Side(self.user_factors(fitted, train).astype(np.float32), fitted.bu)
        # The library cannot fold a user in, so least squares stands in for its descent.
        rule = Ridge(0.02, prior=400.0, bias_reg=4.0)
        return Factors(users, Side(fitted.qi * rated, fitted.bi), rule, float(data.global_mean))


class SurpriseSVD(SurpriseFactorization):
    """Surprise's SVD: biased matrix factorization by stochastic gradient descent."""

    name = "surprise-svd"

    factors: int = param(100, "The length of each vector.", [16, 32, 64, 128], ge=1, le=1024)
    lr: float = param(0.005, "The step size.", Between(0.002, 0.05), gt=0)

    def estimator(self, **shared: Any) -> Any:
        from surprise import SVD

        return SVD(**shared)


class SurpriseSVDpp(SurpriseFactorization):
    """Surprise's SVDpp: its SVD, plus a vector for each item that a user has rated."""

    name = "surprise-svdpp"

    factors: int = param(20, "The length of each vector.", [8, 16, 32, 64], ge=1, le=1024)
    lr: float = param(0.007, "The step size.", Between(0.002, 0.05), gt=0)

    def estimator(self, **shared: Any) -> Any:
        from surprise import SVDpp

        return SVDpp(cache_ratings=True, **shared)

    def user_factors(self, fitted: Any, train: Interactions) -> Doubles:
        rated = train.by_user.copy()
        rated.data[:] = 1
        return np.asarray(fitted.pu + rated @ fitted.yj / np.sqrt(np.diff(rated.indptr))[:, None])
