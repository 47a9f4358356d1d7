"""r̂ = baseline + Σ s e / (Σ s + damping), over neighbours with similarity s and residual e."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from recsys.arrays import Floats, Rows, Sparse, Times, with_values
from recsys.kernels.top import Barred, Lists
from recsys.scorers.base import Scorer
from recsys.scorers.factors import Factors
from recsys.scorers.links import pair_sums
from recsys.scorers.similarity import Candidates, cosines


def residuals(ratings: Sparse, baseline: Factors) -> Sparse:
    """What is left of each rating after the mean and the two biases."""
    left = ratings.data - baseline.items.bias[ratings.indices]
    left -= (baseline.users.bias + baseline.offset).repeat(np.diff(ratings.indptr))
    return with_values(ratings, left)


@dataclass(frozen=True, eq=False)
class Corrected(Scorer):
    """A baseline, corrected by a weighted mean of its residuals."""

    baseline: Factors
    damping: float

    @abstractmethod
    def sums(self, user: Rows, item: Rows) -> Floats:
        """Σ s e and Σ s for each pair."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.baseline.shape

    def predict(self, user: Rows, item: Rows, time: Times | None = None) -> Floats:
        total, weight = self.sums(user, item)
        correction = total / np.maximum(weight + self.damping, np.float32(1e-30))
        return np.asarray(self.baseline.predict(user, item) + correction)

    def scores(self, users: Rows) -> Floats:
        items = np.arange(self.shape[1], dtype=np.int32)
        scores = self.predict(users.repeat(len(items)), np.tile(items, len(users)))
        return scores.reshape(len(users), len(items))


@dataclass(frozen=True, eq=False)
class OwnResiduals(Corrected):
    """The residuals are those of the user's own ratings."""

    residuals: Sparse

    def __post_init__(self) -> None:
        self.require(self.residuals.shape == self.shape, "residuals for each user and item")

    def fold_in(self, history: Sparse) -> Self:
        baseline = self.baseline.fold_in(history)
        return replace(self, baseline=baseline, residuals=residuals(history, baseline))


@dataclass(frozen=True, eq=False)
class ItemNeighbours(OwnResiduals):
    """The neighbours are the `used` nearest items among those that the user has rated."""

    nearest: Sparse
    used: int

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(self.nearest.shape == (self.shape[1],) * 2, "neighbours for each item")

    def sums(self, user: Rows, item: Rows) -> Floats:
        return pair_sums(self.residuals, user, self.nearest, item, self.used)

    def similarity(self, item: int) -> Floats:
        return np.asarray(self.nearest[[item]].toarray()[0])


@dataclass(frozen=True, eq=False)
class UserNeighbours(Corrected):
    """The neighbours are the `used` nearest users among those who have rated the item."""

    candidates: Candidates
    """Holds the training residuals, items × users."""
    nearest: Sparse
    used: int

    def __post_init__(self) -> None:
        items, candidates = self.candidates.matrix.shape
        self.require(items == self.shape[1], "residuals for each item")
        self.require(self.nearest.shape == (self.shape[0], candidates), "neighbours for each user")

    def sums(self, user: Rows, item: Rows) -> Floats:
        return pair_sums(self.candidates.matrix, item, self.nearest, user, self.used)

    def fold_in(self, history: Sparse) -> Self:
        baseline = self.baseline.fold_in(history)
        nearest = self.candidates.of(residuals(history, baseline))
        return replace(self, baseline=baseline, nearest=nearest)

    def similarity(self, item: int) -> Floats:
        return cosines(self.candidates.matrix, item)


@dataclass(frozen=True, eq=False)
class RaterAndRanker(Scorer):
    """Predicts ratings with one scorer, and makes lists with another.

    The highest predicted ratings go to obscure items with a few fans, which make poor lists.
    """

    rater: Scorer
    ranker: Scorer

    def __post_init__(self) -> None:
        self.require(self.rater.shape == self.ranker.shape, "two scorers of one shape")

    @property
    def shape(self) -> tuple[int, int]:
        return self.ranker.shape

    def predict(self, user: Rows, item: Rows, time: Times | None = None) -> Floats:
        return self.rater.predict(user, item, time)

    def scores(self, users: Rows) -> Floats:
        return self.ranker.scores(users)

    def top(self, users: Rows, barred: Barred, lists: Lists) -> None:
        self.ranker.top(users, barred, lists)

    def fold_in(self, history: Sparse) -> Self:
        return type(self)(self.rater.fold_in(history), self.ranker.fold_in(history))

    def similarity(self, item: int) -> Floats:
        return self.ranker.similarity(item)

    def contributions(self, history: Sparse, items: Rows) -> Floats | None:
        return self.ranker.contributions(history, items)
