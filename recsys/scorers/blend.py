"""score(u, i) = Σ over terms of weight × the term's value"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from recsys.arrays import Floats, Rows, Sparse, Times, unit_rows, with_values
from recsys.kernels.blend import add_evidence
from recsys.kernels.sparse_product import times
from recsys.scorers.base import Scorer
from recsys.scorers.factors import Factors, FoldIn, Side
from recsys.scorers.item_weights import ItemWeights, from_whole_rows
from recsys.scorers.signal import Signal
from recsys.scorers.stored import Stored

_CACHED = 1 << 19
"""Scores that are summed at a time."""


@dataclass(frozen=True, eq=False)
class Term(Stored):
    name: str
    scorer: Scorer
    weight: float
    unit: float | None = None
    """The value is the score over this. Without it the score is evidence, such as a sum over the
    user's items: it is scaled for each user, and counts by its square root where it is large."""

    def add(self, users: Rows, total: Floats) -> Floats:
        scores = np.ascontiguousarray(self.scorer.scores(users), np.float32)
        if self.unit is None:
            add_evidence(scores, self.weight, total)
        else:
            scores *= self.weight / self.unit
            total += scores
        return total


@dataclass(frozen=True, eq=False)
class Blend(Scorer):
    terms: tuple[Term, ...]
    """The first says which items are alike."""

    def __post_init__(self) -> None:
        shapes = {term.scorer.shape for term in self.terms}
        self.require(len(shapes) == 1, "terms with the same users and items")

    @property
    def shape(self) -> tuple[int, int]:
        return self.terms[0].scorer.shape

    def predict(self, user: Rows, item: Rows, time: Times | None = None) -> Floats:
        return from_whole_rows(self, user, item)

    def scores(self, users: Rows) -> Floats:
        total = np.zeros((len(users), self.shape[1]), np.float32)
        size = max(_CACHED // self.shape[1], 32)
        for start in range(0, len(users), size):
            for term in self.terms:
                term.add(users[start : start + size], total[start : start + size])
        return total

    def fold_in(self, history: Sparse) -> Self:
        terms = (replace(term, scorer=term.scorer.fold_in(history)) for term in self.terms)
        return replace(self, terms=tuple(terms))

    def similarity(self, item: int) -> Floats:
        return self.terms[0].scorer.similarity(item)

    def contributions(self, history: Sparse, items: Rows) -> Floats:
        """To the evidence, as if the user's items had no times."""
        total, user = np.zeros((len(items), history.nnz), np.float32), np.zeros(1, np.int32)
        for term in self.terms:
            if (
                term.unit is None
                and (shares := term.scorer.contributions(history, items)) is not None
            ):
                folded = replace(term, scorer=term.scorer.fold_in(history))
                values = folded.add(user, np.zeros((1, self.shape[1]), np.float32))[0, items]
                sums = shares.sum(axis=1)
                total += shares * (values / np.where(sums == 0, 1, sums))[:, None]
        return total


@dataclass(frozen=True, eq=False)
class Recent(ItemWeights):
    """The history holds how recent each item is. A new user's items are all equally so."""

    def fold_in(self, history: Sparse) -> Self:
        return replace(self, history=history, signal=Signal("seen"))

    def contributions(self, history: Sparse, items: Rows) -> Floats:
        return ItemWeights.contributions(self.fold_in(history), history, items)


@dataclass(frozen=True, eq=False)
class Present(FoldIn):
    """A new user has only the last factor: the present among eras, or a constant."""

    def users(self, model: Factors, history: Sparse) -> Side:
        factors = np.zeros((history.shape[0], model.items.factors.shape[1]), np.float32)
        factors[:, -1] = 1
        return Side.of_factors(factors)


@dataclass(frozen=True, eq=False)
class Kin(FoldIn):
    """A new user's vector sums the known users' `effects`, by their tastes' squared cosines."""

    signal: Signal
    rarity: Floats
    tastes: Sparse
    """Of the known users, items × users."""
    effects: Floats

    def __post_init__(self) -> None:
        self.hold_floats("rarity", "effects")
        fits = self.tastes.shape == (len(self.rarity), len(self.effects))
        self.require(fits, "a taste and effects for each user")

    def users(self, model: Factors, history: Sparse) -> Side:
        cosines = times(taste(self.signal(history), self.rarity), self.tastes)
        return Side.of_factors(np.square(cosines) @ self.effects)

    def contributions(self, model: Factors, history: Sparse, items: Rows) -> Floats:
        """Two items that count together get half each."""
        mine = taste(self.signal(history), self.rarity)
        votes = times(mine, self.tastes).T * (self.effects @ model.items.factors[items].T)
        own: Floats = mine.toarray()[0, history.indices]
        return times(self.tastes[history.indices], votes).T * own


def taste(signals: Sparse, rarity: Floats) -> Sparse:
    return unit_rows(with_values(signals, signals.data * rarity[signals.indices]))
