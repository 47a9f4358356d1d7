"""A rating's mean and deviation under the posterior of a Bayesian factor model."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from recsys.arrays import Floats, Rows, Sparse, Times, with_values
from recsys.kernels.sparse_product import times
from recsys.kernels.top import Barred, Lists
from recsys.scorers.base import Scorer
from recsys.scorers.factors import Factors, FoldIn, Side
from recsys.scorers.stored import Stored


@dataclass(frozen=True, eq=False)
class Doubt(Stored):
    """For each user, or each item, and last for an unknown one."""

    variance: Floats
    """Of a score, from not knowing this row's vector."""
    noise: Floats
    """The variance of a rating about its score is its user's noise times its item's."""

    def __post_init__(self) -> None:
        self.hold_floats("variance", "noise")
        self.require(self.variance.shape == self.noise.shape, "two numbers for each row")


@dataclass(frozen=True, eq=False)
class Periods(Stored):
    """Time cut into equal periods, and a number for each pair of a user and a period."""

    length: int
    first: int
    count: int

    def keys(self, user: Rows, time: Times) -> NDArray[np.int64]:
        """Negative for an unknown user, or a time outside the periods."""
        period = time // self.length - self.first
        inside = (period >= 0) & (period < self.count)
        return np.where(inside, user * np.int64(self.count) + period, -1)


@dataclass(frozen=True, eq=False)
class Moods(Stored):
    """How much more than usual each user gave in each period in which they rated."""

    periods: Periods
    keys: NDArray[np.int64]
    shifts: Floats
    known_variance: float
    unknown_variance: float

    def __post_init__(self) -> None:
        self.hold_floats("shifts")
        self.require(len(self.keys) == len(self.shifts) > 0, "a shift for each key")

    def at(self, user: Rows, time: Times | None) -> tuple[Floats, Floats]:
        """The mean and the variance of each shift."""
        place, found = np.zeros(len(user), np.intp), np.zeros(len(user), bool)
        if time is not None:
            keys = self.periods.keys(user, time)
            place = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
            found = self.keys[place] == keys
        variance = np.where(found, self.known_variance, self.unknown_variance)
        return self.shifts[place] * found, variance.astype(np.float32)


@dataclass(frozen=True, eq=False)
class Newcomers(FoldIn):
    """A Gaussian prior on a new user's bias and vector, whose mean follows what they rated."""

    directions: Floats
    """Items × directions, as `habits` takes them."""
    effects: Floats
    """The prior mean is `habits` times these."""
    root: Floats
    """The prior covariance, in units of the noise variance, is root rootᵀ."""

    def __post_init__(self) -> None:
        self.hold_floats("directions", "effects", "root")

    def users(self, model: Factors, history: Sparse) -> Side:
        vectors = habits(history, self.directions) @ self.effects
        for vector, (start, stop) in zip(vectors, pairwise(history.indptr), strict=True):
            items = history.indices[start:stop]
            design = np.c_[np.ones(len(items)), model.items.factors[items]]
            expected = model.offset + model.items.bias[items] + design @ vector
            white = design @ self.root
            normal = white.T @ white + np.eye(white.shape[1])
            surprise = history.data[start:stop] - expected
            vector += self.root @ np.linalg.solve(normal, surprise @ white)
        return Side(vectors[:, 1:], vectors[:, 0])


def who_rated(matrix: Sparse) -> Sparse:
    """1 / √n in place of each of a row's n entries."""
    counts = np.diff(matrix.indptr)
    return with_values(matrix, np.repeat(counts.clip(1) ** np.float32(-0.5), counts))


def habits(matrix: Sparse, directions: Floats) -> Floats:
    """For each row: 1, the log of its number of entries, and `who_rated` along `directions`."""
    counts = np.diff(matrix.indptr).clip(1)
    columns = np.ones(len(counts)), np.log(counts), times(who_rated(matrix), directions)
    return np.column_stack(columns).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Posterior(Scorer):
    mean: Factors
    users: Doubt
    items: Doubt
    strangers: Floats
    """What an unknown user is expected to give each item, above `mean`. Last, an unknown item."""
    moods: tuple[Moods, ...] = ()

    def __post_init__(self) -> None:
        self.hold_floats("strangers")
        self.require(self.strangers.shape == self.items.noise.shape, "a shift for each item")
        rows = len(self.users.noise) - 1, len(self.items.noise) - 1
        self.require(rows == self.shape, "a doubt for each user and each item")

    @property
    def shape(self) -> tuple[int, int]:
        return self.mean.shape

    def predict(self, user: Rows, item: Rows, time: Times | None = None) -> Floats:
        scores = self.mean.predict(user, item)
        scores[user < 0] += self.strangers[item[user < 0]]
        for moods in self.moods if time is not None else ():
            scores += moods.at(user, time)[0]
        return scores

    def deviation(self, user: Rows, item: Rows, time: Times | None = None) -> Floats:
        variance = self.users.noise[user] * self.items.noise[item]
        variance += self.users.variance[user] + self.items.variance[item]
        for moods in self.moods:
            variance += moods.at(user, time)[1]
        return np.asarray(np.sqrt(variance))

    def scores(self, users: Rows) -> Floats:
        return self.mean.scores(users)

    def top(self, users: Rows, barred: Barred, lists: Lists) -> None:
        self.mean.top(users, barred, lists)

    def fold_in(self, history: Sparse) -> Self:
        """To be safe, the deviation of a new user is that of an unknown one."""
        unknown = np.full(history.shape[0] + 1, -1)
        variance = self.users.variance[unknown] + sum(m.unknown_variance for m in self.moods)
        users = Doubt(variance, self.users.noise[unknown])
        return replace(self, mean=self.mean.fold_in(history), users=users, moods=())

    def similarity(self, item: int) -> Floats:
        return self.mean.similarity(item)
