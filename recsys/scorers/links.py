"""score(u, i) = Σₖ left[u, k] × right[k, i] + biasᵢ, where both matrices are sparse."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from recsys.arrays import Floats, Rows, Sparse, Times
from recsys.kernels.sparse_rows import best_sparse_products, csr, weighted_sums
from recsys.kernels.top import Barred, Lists
from recsys.scorers.base import Scorer
from recsys.scorers.signal import Signal
from recsys.scorers.similarity import Candidates, cosines

_USERS = 2048


def pair_sums(
    values: Sparse, value_row: Rows, weights: Sparse, weight_row: Rows, used: int = 2**31
) -> Floats:
    """`weighted_sums`, for pairs in any order."""
    order, sums = np.argsort(value_row), np.empty((2, len(value_row)), np.float32)
    sums[:, order] = weighted_sums(
        csr(values), value_row[order], csr(weights), weight_row[order], values.shape[1], used
    )
    return sums


def distinct(user: Rows) -> tuple[Rows, Rows]:
    """The known users among these, and where each of these is among them; -1 if it is unknown."""
    users = np.unique(user[user >= 0])
    return users, np.where(user >= 0, np.searchsorted(users, user), -1).astype(np.int32)


@dataclass(frozen=True, eq=False)
class Links(Scorer):
    """A user is linked to items through other items, other users or terms."""

    users: Sparse
    """A row for each user, from which `left` is made."""
    right: Sparse
    bias: Floats
    signal: Signal

    def __post_init__(self) -> None:
        self.hold_floats("bias")
        self.require(self.bias.shape == self.right.shape[1:], "a bias for each item")
        through = self.left(np.zeros(0, np.int32)).shape[1]
        self.require(through == self.right.shape[0], "matrices that can be multiplied")

    @abstractmethod
    def left(self, users: Rows) -> Sparse: ...

    @property
    def shape(self) -> tuple[int, int]:
        return self.users.shape[0], len(self.bias)

    @cached_property
    def by_item(self) -> Sparse:
        return self.right.T.tocsr()

    @cached_property
    def _by_bias(self) -> Rows:
        return np.argsort(-self.bias, kind="stable").astype(np.int32)

    def predict(self, user: Rows, item: Rows, time: Times | None = None) -> Floats:
        users, row = distinct(user)
        products = pair_sums(self.left(users), row, self.by_item, item)[0]
        return np.asarray(products + np.where(item >= 0, self.bias[item], np.float32(0)))

    def scores(self, users: Rows) -> Floats:
        return np.asarray((self.left(users) @ self.right).toarray() + self.bias, np.float32)

    def top(self, users: Rows, barred: Barred, lists: Lists) -> None:
        right = csr(self.right), self.bias, self._by_bias
        for start in range(0, len(users), _USERS):
            block = slice(start, start + _USERS)
            mine = Lists(lists.items[block], lists.scores[block])
            best_sparse_products(csr(self.left(users[block])), *right, users[block], barred, mine)

    def fold_in(self, history: Sparse) -> Self:
        return replace(self, users=history)

    def similarity(self, item: int) -> Floats:
        return cosines(self.by_item, item)


@dataclass(frozen=True, eq=False)
class ItemLinks(Links):
    """`users` holds the histories, and `right` each item's neighbours."""

    def left(self, users: Rows) -> Sparse:
        return self.signal(self.users[users])

    def similarity(self, item: int) -> Floats:
        return np.asarray(self.right[[item]].toarray()[0])

    def contributions(self, history: Sparse, items: Rows) -> Floats:
        links = self.right[history.indices][:, items].toarray()
        return np.asarray(links.T * self.signal.weights(history.data))


@dataclass(frozen=True, eq=False)
class UserLinks(Links):
    """`users` holds each user's neighbours, and `right` the signals of all who can be one."""

    neighbours: int
    shrinkage: float

    def left(self, users: Rows) -> Sparse:
        return self.users[users]

    @cached_property
    def _candidates(self) -> Candidates:
        return Candidates(self.by_item, self.neighbours, "cosine", self.shrinkage)

    def fold_in(self, history: Sparse) -> Self:
        return replace(self, users=self._candidates.of(self.signal(history)))
