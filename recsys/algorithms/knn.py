"""Collaborative filtering by the nearest items, or the nearest users."""

from abc import abstractmethod
from dataclasses import replace

import numpy as np

from recsys.algorithms.base import SIGNAL, Algorithm, Between, Context, param
from recsys.algorithms.floors import Bias
from recsys.arrays import Floats, Sparse
from recsys.data.interactions import Interactions
from recsys.scorers.base import Scorer
from recsys.scorers.factors import Factors
from recsys.scorers.links import ItemLinks, UserLinks
from recsys.scorers.neighbours import ItemNeighbours, RaterAndRanker, UserNeighbours, residuals
from recsys.scorers.signal import Signal, SignalKind
from recsys.scorers.similarity import Candidates, Measure
from recsys.workers import Workers

_STORED = 500
_STORED_IN_ALL = 1 << 25


class KNN(Algorithm):
    task = "both"

    neighbours: int = param(50, "The neighbours used.", Between(10, 400), ge=1, le=10**9)
    stored: int | None = param(
        None,
        f"Neighbours kept for predicting ratings: {_STORED} by default, fewer on large data.",
        ge=1,
    )
    similarity: Measure = param("cosine", "For ratings. Lists use cosine.", ["cosine", "pearson"])
    shrinkage: float = param(
        40.0, "Lowers a similarity that rests on few shared entries.", Between(1.0, 400.0), ge=0
    )
    damping: float = param(
        0.3, "Draws a rating with few neighbours to the baseline.", Between(0.03, 3.0), ge=0
    )
    signal: SignalKind | None = param(
        None,
        f"{SIGNAL} By default value for ratings, and log for implicit feedback.",
        ["seen", "liked", "value", "log"],
    )

    @abstractmethod
    def groups(self, train: Interactions) -> tuple[int, np.ndarray]:
        """How many can be neighbours, and the size of each group of them that shares an entry."""

    @abstractmethod
    def rater(self, baseline: Factors, errors: Sparse, keep: int, workers: Workers) -> Scorer: ...

    @abstractmethod
    def ranker(self, seen: Sparse, signal: Signal, workers: Workers) -> Scorer: ...

    def fit(self, train: Interactions, context: Context) -> Scorer:
        rated = train.feedback == "ratings"
        signal = Signal.of(self.signal or ("value" if rated else "log"), train)
        ranker = self.ranker(train.by_user, signal, context.workers)
        if not rated:
            return ranker
        baseline = fit_baseline(train, context)
        errors, keep = residuals(train.by_user, baseline), self._stored(train)
        return RaterAndRanker(self.rater(baseline, errors, keep, context.workers), ranker)

    def memory(self, train: Interactions) -> float:
        count, sizes = self.groups(train)
        each = self.neighbours + self._stored(train) * (train.feedback == "ratings")
        kept = min(count * min(each, 2 * count), 2 * float(np.square(sizes, dtype=float).sum()))
        return 64.0 * len(train) + 16.0 * kept

    def candidates(self, matrix: Sparse, keep: int, measure: Measure = "cosine") -> Candidates:
        """The cosine's shrinkage counts entries of a typical size, so it suits any scale."""
        typical = np.square(matrix.data).mean(dtype=float) if matrix.nnz else 0
        unit = float(typical) if measure == "cosine" else 1.0
        return Candidates(matrix, keep, measure, self.shrinkage * unit)

    def _stored(self, train: Interactions) -> int:
        count, _ = self.groups(train)
        return self.stored or max(min(_STORED, _STORED_IN_ALL // count), self.neighbours)


class ItemKNN(KNN):
    """Items like the ones that the user has rated.

        rating(u, i) = bᵤᵢ + Σⱼ sᵢⱼ (rᵤⱼ − bᵤⱼ) / (Σⱼ sᵢⱼ + damping)      score(u, i) = Σⱼ xᵤⱼ cⱼᵢ

    b is the `bias` model, s the similarity of its residuals, and j runs over the `neighbours`
    nearest items that u has rated. Lists use the signal x and its cosine c: each of u's items j
    votes for its `neighbours` nearest.
    """

    name = "item-knn"

    def groups(self, train: Interactions) -> tuple[int, np.ndarray]:
        return len(train.items), np.diff(train.by_user.indptr)

    def rater(self, baseline: Factors, errors: Sparse, keep: int, workers: Workers) -> Scorer:
        nearest = self.candidates(errors, keep, self.similarity).of_each_other(workers)
        return ItemNeighbours(baseline, self.damping, errors, nearest, self.neighbours)

    def ranker(self, seen: Sparse, signal: Signal, workers: Workers) -> Scorer:
        nearest = self.candidates(signal(seen), self.neighbours).of_each_other(workers)
        return ItemLinks(seen, nearest, tie_break(seen), signal)


class UserKNN(KNN):
    """Items that users like this one have rated.

        rating(u, i) = bᵤᵢ + Σᵥ sᵤᵥ (rᵥᵢ − bᵥᵢ) / (Σᵥ sᵤᵥ + damping)      score(u, i) = Σᵥ cᵤᵥ xᵥᵢ

    b is the `bias` model, s the similarity of its residuals, and v runs over the `neighbours`
    nearest users who have rated i. Lists use the signal x and its cosine c, and there v runs over
    the `neighbours` nearest of all users.
    """

    name = "user-knn"

    def groups(self, train: Interactions) -> tuple[int, np.ndarray]:
        return len(train.users), np.bincount(train.by_user.indices)

    def rater(self, baseline: Factors, errors: Sparse, keep: int, workers: Workers) -> Scorer:
        candidates = self.candidates(errors.T.tocsr(), keep, self.similarity)
        nearest = candidates.of_each_other(workers)
        return UserNeighbours(baseline, self.damping, candidates, nearest, self.neighbours)

    def ranker(self, seen: Sparse, signal: Signal, workers: Workers) -> Scorer:
        signals = signal(seen)
        candidates = self.candidates(signals.T.tocsr(), self.neighbours)
        nearest, search = candidates.of_each_other(workers), (self.neighbours, candidates.shrinkage)
        return UserLinks(nearest, signals, tie_break(seen), signal, *search)


def fit_baseline(train: Interactions, context: Context) -> Factors:
    """The `bias` model, whose epochs are not the caller's."""
    return Bias().fit(train, replace(context, on_epoch=lambda epoch: None))


def tie_break(seen: Sparse) -> Floats:
    """A bias so small that it only orders the items with no score: the popular ones first."""
    counts = np.bincount(seen.indices, minlength=seen.shape[1])
    return np.asarray(1e-9 * counts / counts.max(), np.float32)
