"""Models that approximate a whole matrix: ratings normalised by user, with the gaps filled in."""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from recsys.arrays import Doubles, Floats, Rows, Sparse, Times
from recsys.scorers.factors import Factors, FoldIn, Side
from recsys.scorers.signal import Signal
from recsys.scorers.stored import Stored

Normalise = Literal["none", "centre", "z-score"]
Impute = Literal["zero", "user-mean", "item-mean", "global-mean"]


class Filled(NamedTuple):
    """The matrix `sparse + outer(left, right)`, which is never built."""

    sparse: Any
    left: Doubles
    right: Doubles

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.left), len(self.right)

    def transpose(self) -> "Filled":
        return Filled(self.sparse.T, self.right, self.left)

    def times(self, other: np.ndarray) -> Doubles:
        product: Doubles = self.sparse @ other
        if (weights := self.right @ other).any():
            product += np.multiply.outer(self.left, weights)
        return product

    def rows(self, chosen: np.ndarray) -> "Filled":
        return Filled(self.sparse[chosen], self.left[chosen], self.right)

    def columns(self, chosen: np.ndarray) -> "Filled":
        return self.transpose().rows(chosen).transpose()

    def dense(self) -> Doubles:
        return np.asarray(self.sparse.toarray() + np.outer(self.left, self.right))

    def gram(self) -> Doubles:
        """AᵀA."""
        gram: Doubles = (self.sparse.T @ self.sparse).toarray()
        half = self.sparse.T @ self.left + self.left @ self.left / 2 * self.right
        gram += np.c_[half, self.right] @ np.c_[self.right, half].T
        return gram

    def column_energy(self) -> Doubles:
        """The squared norm of each column."""
        squares = type(self.sparse)(self.sparse)
        squares.data = np.square(squares.data)
        crossed = 2 * (self.sparse.T @ self.left) + self.left @ self.left * self.right
        return np.asarray(squares.sum(axis=0) + crossed * self.right).clip(0)


@dataclass(frozen=True, eq=False)
class Filling(Stored):
    """Normalises each user's values, then fills the gaps with means of the normalised values."""

    normalise: Normalise
    impute: Impute
    gaps: Floats
    """What fills each item's gaps. For `user-mean` it is 1, to be multiplied by that mean."""
    signal: Signal | None = None
    """For implicit feedback."""

    @classmethod
    def of(cls, ratings: Sparse, normalise: Normalise, impute: Impute) -> Self:
        items = ratings.shape[1]
        filling = cls(normalise, impute, np.full(items, impute == "user-mean", np.float32))
        if impute in ("zero", "user-mean"):
            return filling
        values = filling(ratings)[0].sparse.data
        gaps = np.full(items, values.mean())
        if impute == "item-mean":
            counts = np.bincount(ratings.indices, minlength=items)
            sums = np.bincount(ratings.indices, values, items)
            np.divide(sums, counts, out=gaps, where=counts > 0)
        return replace(filling, gaps=gaps.astype(np.float32))

    def __call__(self, history: Sparse) -> tuple[Filled, Doubles, Doubles]:
        """The filled rows, and the centre and the unit that turn each back into ratings."""
        counts = np.diff(history.indptr)
        values = self.signal.weights(history.data) if self.signal else history.data
        matrix = csr_array((values.astype(float), history.indices, history.indptr), history.shape)
        centre, unit, left = np.zeros(len(counts)), np.ones(len(counts)), np.ones(len(counts))

        def means(values: Doubles) -> Doubles:
            entries = csr_array((values, history.indices, history.indptr), history.shape)
            return np.asarray(entries.sum(axis=1) / counts.clip(1))

        if self.normalise != "none":
            centre = means(matrix.data)
            matrix.data -= centre.repeat(counts)
        if self.normalise == "z-score":
            deviation = np.sqrt(means(np.square(matrix.data)) * counts / (counts - 1).clip(1))
            unit = np.where(deviation > 1e-9 * np.abs(centre), deviation, 1)
            matrix.data /= unit.repeat(counts)
        if self.impute == "user-mean":
            left = means(matrix.data)
        if self.gaps.any():
            matrix.data -= left.repeat(counts) * self.gaps[history.indices]
        return Filled(matrix, left, self.gaps.astype(float)), centre, unit


@dataclass(frozen=True, eq=False)
class Projection(FoldIn):
    """A user's vector is their filled row times `basis`."""

    filling: Filling
    basis: Floats

    def __post_init__(self) -> None:
        self.hold_floats("basis")
        self.require(self.filling.gaps.shape == self.basis.shape[:1], "a row for each item")

    def users(self, model: Factors, history: Sparse) -> Side:
        return self.project(*self.filling(history))

    def project(self, filled: Filled, centre: Doubles, unit: Doubles) -> Side:
        factors = filled._replace(sparse=filled.sparse.astype(np.float32)).times(self.basis)
        factors *= unit[:, None]
        return Side(factors.astype(np.float32, copy=False), centre.astype(np.float32))

    def contributions(self, model: Factors, history: Sparse, items: Rows) -> Floats:
        filled, _, unit = self.filling(history)
        weights = model.items.factors[items] @ self.basis[history.indices].T
        return np.asarray(weights * filled.sparse.data * unit, np.float32)


@dataclass(frozen=True, eq=False, kw_only=True)
class Reconstruction(Factors):
    """The matrix has no cell for an unknown user or item, so means stand in."""

    rule: Projection
    item_means: Floats
    """With a last entry for unknown items."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.hold_floats("item_means")
        self.require(self.item_means.shape == (self.shape[1] + 1,), "a mean for each item")
        self.require(self.rule.basis.shape == self.items.factors.shape, "a basis for its factors")

    def predict(self, user: Rows, item: Rows, time: Times | None = None) -> Floats:
        # With a centred row, the score of an unknown item is already the user's mean.
        known = (user >= 0) & ((item >= 0) | (self.rule.filling.normalise != "none"))
        return np.where(known, super().predict(user, item), self.item_means[item])
