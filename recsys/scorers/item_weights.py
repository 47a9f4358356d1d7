"""score(u, i) = Σ over the user's items j of signal(u, j) × B[j, i]"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from recsys.arrays import Floats, Mask, Rows, Sparse, Times, with_values
from recsys.kernels.sparse_product import times
from recsys.scorers.base import Scorer
from recsys.scorers.signal import Signal
from recsys.scorers.stored import Stored
from recsys.workers import Workers

_BLOCK = 1 << 20
"""How many scores to work on at a time."""


@dataclass(frozen=True, eq=False)
class Weights(Stored, ABC):
    """An items × items matrix B, in whatever form is smallest."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def after(self, signals: Sparse) -> Floats:
        """`signals @ B`"""

    def rows(self, items: Rows) -> Floats:
        indptr = np.arange(len(items) + 1, dtype=np.int32)
        ones = np.ones(len(items), np.float32), items, indptr
        return self.after(csr_array(ones, shape=(len(items), len(self))))

    def largest(self, keep: int, workers: Workers) -> Sparse:
        """Only the `keep` weights of each row that are furthest from 0."""
        count, keep = len(self), min(keep, len(self))
        columns, values = np.empty((count, keep), np.int32), np.empty((count, keep), np.float32)

        def prune(band: slice) -> None:
            rows = self.rows(np.arange(band.start, band.stop, dtype=np.int32))
            columns[band] = np.sort(np.argpartition(np.abs(rows), -keep)[:, -keep:])
            values[band] = np.take_along_axis(rows, columns[band], axis=1)

        workers.map(prune, workers.slices(count, most=max(_BLOCK // count, 1)))
        indptr = keep * np.arange(count + 1, dtype=np.int32)
        matrix = csr_array((values.ravel(), columns.ravel(), indptr), shape=(count, count))
        matrix.eliminate_zeros()
        return matrix


@dataclass(frozen=True, eq=False)
class Table(Weights):
    """B written out, whole or only its largest entries."""

    matrix: Floats | Sparse

    def __post_init__(self) -> None:
        self.require(self.matrix.shape == (len(self),) * 2, "a square matrix")

    def __len__(self) -> int:
        return int(self.matrix.shape[0])

    def after(self, signals: Sparse) -> Floats:
        return times(signals, self.matrix)


@dataclass(frozen=True, eq=False)
class ThroughUsers(Weights):
    """B = diag(before) Xᵀ core X diag(behind) − diag(own), where there are few users."""

    by_item: Sparse
    """Xᵀ"""
    core: Floats
    before: Floats
    behind: Floats
    own: Floats

    def __post_init__(self) -> None:
        self.hold_floats("before", "behind", "own")
        fits = self.before.shape == self.behind.shape == self.own.shape == (len(self),)
        self.require(fits and self.core.shape == self.by_item.shape[1:] * 2, "matching arrays")

    def __len__(self) -> int:
        return int(self.by_item.shape[0])

    def after(self, signals: Sparse) -> Floats:
        shared = times(
            with_values(signals, signals.data * self.before[signals.indices]), self.by_item
        )
        scores = np.multiply(times(self.by_item, self.core @ shared.T).T, self.behind, order="C")
        scores[row_of(signals), signals.indices] -= signals.data * self.own[signals.indices]
        return np.asarray(scores)


@dataclass(frozen=True, eq=False)
class Cosines(Weights):
    """B = F Fᵀ, for items × terms features F."""

    features: Sparse

    def __len__(self) -> int:
        return int(self.features.shape[0])

    def after(self, signals: Sparse) -> Floats:
        return np.ascontiguousarray(times(self.features, times(signals, self.features).T).T)


@dataclass(frozen=True, eq=False)
class Among(Weights):
    """B for some of the items, and zeros for the rest."""

    chosen: Mask
    inner: Weights

    def __post_init__(self) -> None:
        self.require(np.count_nonzero(self.chosen) == len(self.inner), "weights for those chosen")

    def __len__(self) -> int:
        return len(self.chosen)

    def after(self, signals: Sparse) -> Floats:
        scores = self.inner.after(signals[:, self.chosen])
        scores = scores.take(np.cumsum(self.chosen) - 1, axis=1, mode="clip")
        scores *= self.chosen.astype(np.float32)
        return scores


@dataclass(frozen=True, eq=False)
class ItemWeights(Scorer):
    history: Sparse
    signal: Signal
    weights: Weights

    def __post_init__(self) -> None:
        self.require(self.history.shape[1] == len(self.weights), "weights for each item")

    @property
    def shape(self) -> tuple[int, int]:
        return self.history.shape[0], len(self.weights)

    def predict(self, user: Rows, item: Rows, time: Times | None = None) -> Floats:
        return from_whole_rows(self, user, item)

    def scores(self, users: Rows) -> Floats:
        return self.weights.after(self.signal(self.history[users]))

    def fold_in(self, history: Sparse) -> Self:
        return replace(self, history=history)

    def similarity(self, item: int) -> Floats:
        return np.asarray(self.weights.rows(np.array([item], np.int32))[0])

    def contributions(self, history: Sparse, items: Rows) -> Floats:
        pieces = np.array_split(history.indices, 1 + history.nnz * len(self.weights) // _BLOCK)
        weights = np.vstack([self.weights.rows(piece)[:, items] for piece in pieces])
        return weights.T * self.signal.weights(history.data)


def from_whole_rows(scorer: Scorer, user: Rows, item: Rows) -> Floats:
    """`predict` by way of `scores`. A pair with an unknown user or item gets 0."""
    found, known = np.zeros(len(user), np.float32), np.flatnonzero((user >= 0) & (item >= 0))
    known = known[np.argsort(user[known])]
    users, row = np.unique(user[known], return_inverse=True)
    size = max(_BLOCK // scorer.shape[1], 1)
    for start in range(0, len(users), size):
        pairs = slice(*np.searchsorted(row, [start, start + size]))
        scores = scorer.scores(users[start : start + size])
        found[known[pairs]] = scores[row[pairs] - start, item[known[pairs]]]
    return found


def row_of(matrix: Sparse) -> Rows:
    """The row of each entry."""
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))
