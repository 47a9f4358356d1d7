"""score(u, i) = offset + bᵤ + bᵢ + pᵤ·qᵢ"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from recsys.arrays import Floats, Rows, Sparse, Times, blocks
from recsys.kernels.pairs import products
from recsys.kernels.simd import padded
from recsys.kernels.top import Barred, Lists, Tiles, best_products, tiled
from recsys.scorers.base import Scorer
from recsys.scorers.stored import Stored


@dataclass(frozen=True, eq=False)
class Side(Stored):
    """A vector and a bias for each user, or for each item."""

    factors: Floats
    bias: Floats

    def __post_init__(self) -> None:
        self.hold_floats("factors", "bias")
        fits = self.factors.ndim == 2 and self.bias.shape == self.factors.shape[:1]
        self.require(fits, "a vector and a bias for each row")

    @classmethod
    def of_factors(cls, factors: Floats) -> Self:
        return cls(factors, np.zeros(len(factors), np.float32))

    @classmethod
    def of_bias(cls, bias: Floats) -> Self:
        return cls(np.zeros((len(bias), 0), np.float32), bias)

    def bias_at(self, rows: Rows) -> Floats:
        """Zero for an unknown row."""
        return np.where(rows >= 0, self.bias[rows], np.float32(0))

    @cached_property
    def norms(self) -> Floats:
        return np.asarray(np.sqrt(np.einsum("ij,ij->i", self.factors, self.factors)))

    @cached_property
    def tiles(self) -> Tiles:
        return tiled(self.factors, self.bias, self.norms)

    @cached_property
    def principal(self) -> tuple[Floats, Floats, Floats]:
        """The padded factors turned to orthogonal columns, their energy, and the rotation."""
        factors = padded(self.factors)
        energy, rotation = principal_axes(factors.T @ factors, self.factors.shape[1])
        for block in blocks(factors):
            np.matmul(block, rotation, out=block)
        return factors, energy, rotation


def principal_axes(gram: Floats, rank: int) -> tuple[Floats, Floats]:
    """Eigenvalues and eigenvectors of a padded Gram matrix. The padding stays where it is."""
    energy, rotation = np.zeros(len(gram), np.float32), np.eye(len(gram), dtype=np.float32)
    energy[:rank], rotation[:rank, :rank] = np.linalg.eigh(gram[:rank, :rank].astype(np.float64))
    return energy.clip(0), rotation


@dataclass(frozen=True, eq=False)
class FoldIn(Stored, ABC):
    """How a factor model finds the vector and the bias of a new user."""

    @abstractmethod
    def users(self, model: "Factors", history: Sparse) -> Side: ...

    def contributions(self, model: "Factors", history: Sparse, items: Rows) -> Floats | None:
        """As `Scorer.contributions`."""
        return None


@dataclass(frozen=True, eq=False)
class Factors(Scorer):
    users: Side
    items: Side
    rule: FoldIn
    offset: float = 0.0
    fallback: float | None = None
    """For a pair with an unknown user or item, where the offset and the biases would not do."""

    def __post_init__(self) -> None:
        same = self.users.factors.shape[1] == self.items.factors.shape[1]
        self.require(same, "as many factors for users as for items")

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.users.bias), len(self.items.bias)

    def predict(self, user: Rows, item: Rows, time: Times | None = None) -> Floats:
        scores = np.empty(len(user), np.float32)
        products(user, item, self.users.factors, self.items.factors, scores)
        scores += self.users.bias_at(user) + self.items.bias_at(item) + self.offset
        if self.fallback is not None:
            scores[(user < 0) | (item < 0)] = self.fallback
        return scores

    def scores(self, users: Rows) -> Floats:
        scores = self.users.factors[users] @ self.items.factors.T
        scores += self.items.bias
        scores += self.users.bias[users, None] + self.offset
        return scores

    def top(self, users: Rows, barred: Barred, lists: Lists) -> None:
        best_products(self.users.factors, users, self.items.tiles, barred, lists)
        lists.scores[:] += self.users.bias[users, None] + self.offset

    def fold_in(self, history: Sparse) -> Self:
        return replace(self, users=self.rule.users(self, history))

    def similarity(self, item: int) -> Floats:
        lengths = np.maximum(self.items.norms * self.items.norms[item], np.float32(1e-20))
        return np.asarray(self.items.factors @ self.items.factors[item] / lengths)

    def contributions(self, history: Sparse, items: Rows) -> Floats | None:
        return self.rule.contributions(self, history, items)
