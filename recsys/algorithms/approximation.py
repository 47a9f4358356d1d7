"""What `svd` and `cur` share: the matrix that they approximate, and how near they come."""

from abc import abstractmethod

import numpy as np

from recsys.algorithms.base import SIGNAL, Algorithm, Context, param
from recsys.arrays import Doubles, Sparse
from recsys.data.interactions import Interactions
from recsys.errors import RecsysError
from recsys.scorers.factors import Factors, Side
from recsys.scorers.projection import (
    Filled,
    Filling,
    Impute,
    Normalise,
    Projection,
    Reconstruction,
)
from recsys.scorers.signal import Signal, SignalKind

DEFAULT_RANK = 16
_PRIOR_RATINGS = 5


class Approximation(Algorithm):
    task = "both"

    factors: int | None = param(
        None,
        f"The rank: {DEFAULT_RANK} by default, less on tiny data. With energy, the most allowed.",
        [2, 5, 10, 20, 40, 80],
        ge=1,
    )
    energy: float | None = param(
        None, "Use the least rank that keeps this share of the energy, such as 0.9.", gt=0, le=1
    )
    normalise: Normalise = param(
        "centre", "What to do to each user's ratings.", ["none", "centre", "z-score"]
    )
    impute: Impute = param(
        "zero",
        "What fills the gaps in the normalised ratings.",
        ["zero", "user-mean", "item-mean", "global-mean"],
    )
    signal: SignalKind = param("seen", f"For implicit feedback only. {SIGNAL}")

    @abstractmethod
    def factorise(
        self, matrix: Filled, train: Interactions, context: Context
    ) -> tuple[Doubles, Doubles]:
        """W and Q, both items × rank, such that A ≈ A W Qᵀ."""

    def rank(self, shape: tuple[int, int]) -> int:
        """With `energy`, the most that the rule may choose."""
        return self.factors or (min(shape) if self.energy else min(*shape, DEFAULT_RANK))

    def check(self, train: Interactions) -> None:
        if self.rank(train.shape) > min(train.shape) and not self.energy:
            raise RecsysError(
                f"{self.name} cannot have {self.factors:,} factors: a matrix of "
                f"{len(train.users):,} users and {len(train.items):,} items has rank "
                f"{min(train.shape):,} at most. Ask for that many or fewer, or leave factors out."
            )
        super().check(train)

    def fit(self, train: Interactions, context: Context) -> Reconstruction:
        ratings = train.by_user
        if train.feedback == "ratings":
            filling = Filling.of(ratings, self.normalise, self.impute)
        else:
            # Here a gap is a true zero, and centring would erase a row of ones.
            zeros = np.zeros(len(train.items), np.float32)
            filling = Filling("none", "zero", zeros, Signal.of(self.signal, train))
        matrix, centre, unit = filling(ratings)
        basis, factors = self.factorise(matrix, train, context)
        rule = Projection(filling, basis.astype(np.float32))
        users, items = rule.project(matrix, centre, unit), Side.of_factors(factors.astype("f"))
        return Reconstruction(users, items, rule=rule, item_means=_item_means(ratings))


def reconstruction_errors(model: Factors, train: Sparse) -> dict[str, float]:
    """How well a model repeats the ratings that it was fitted on. Neither is a held-out error.

    `reconstruction_error` is the root mean square over those ratings, unclipped.
    `column_mean_error` is that between the column means of the zero-filled ratings and of the
    model's scores.
    """
    user, item = train.tocoo().coords
    errors = model.predict(user, item) - train.data
    users, items = model.users, model.items
    means = items.factors @ users.factors.mean(axis=0, dtype=float) + items.bias
    means += users.bias.mean(dtype=float) + model.offset - train.sum(axis=0) / train.shape[0]
    return {
        "reconstruction_error": float(np.sqrt(np.square(errors).mean(dtype=float))),
        "column_mean_error": float(np.sqrt(np.square(means).mean())),
    }


def _item_means(ratings: Sparse) -> np.ndarray:
    """Drawn towards the mean of all ratings, which is the last entry."""
    size, mean = ratings.shape[1] + 1, ratings.data.mean(dtype=float)
    sums = np.bincount(ratings.indices, ratings.data, size) + _PRIOR_RATINGS * mean
    return np.asarray(sums / (np.bincount(ratings.indices, minlength=size) + _PRIOR_RATINGS))
