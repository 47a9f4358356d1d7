"""Terms from times: which items come after which, and which were in fashion when."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from recsys.arrays import Doubles, Floats, Mask, Rows, Sparse, Times, with_values
from recsys.data.interactions import Interactions
from recsys.kernels.blend import add_successions
from recsys.scorers.blend import Present, Recent, Term
from recsys.scorers.factors import Factors, Side
from recsys.scorers.item_weights import ItemWeights, Table, row_of
from recsys.scorers.signal import Signal

_FADING = np.exp(-np.arange(1, 31, dtype=np.float32) / 10)
"""What an item counts as a successor, by how many places later it comes."""
_LEAST_SHARE = 1 / 1500
_ERAS = 48


@dataclass(frozen=True, eq=False)
class Timeline:
    seen: Sparse
    user: Rows
    time: Times
    """Of each entry of `seen`; the latest, where events repeat."""

    @classmethod
    def of(cls, train: Interactions) -> Self | None:
        if train.time is None or train.time.min() == train.time.max():
            return None
        pairs = train.pairs()
        order = np.argsort(pairs)
        starts = np.flatnonzero(np.diff(pairs[order], prepend=-1))
        time = np.maximum.reduceat(train.time[order], starts)
        return cls(train.by_user, row_of(train.by_user), time)

    def recency(self, span: float) -> Sparse:
        """1 for a user's latest item, and less by a factor of e for each `span` items before it."""
        return with_values(self.seen, np.exp(-self._age / span) * (self._age < 8 * span))

    def successions(self, head: Mask) -> list[Term]:
        """The `head` items that others had after the user's items, or on either side of them."""
        items = np.flatnonzero(head).astype(np.int32)
        order = self._order[head[self.seen.indices[self._order]]]
        indptr = np.searchsorted(self.user[order], np.arange(len(self.seen.indptr)))
        places = (np.cumsum(head, dtype=np.int32) - 1)[self.seen.indices[order]]
        counts = np.zeros((len(items),) * 2, np.float32)
        add_successions(indptr.astype(np.int32), places, self.time[order], _FADING, counts)

        def shares(counts: Floats, shrinkage: float) -> Table:
            totals = counts.sum(axis=1) + shrinkage
            kept = np.flatnonzero(counts > _LEAST_SHARE * totals[:, None])
            row, column = np.divmod(kept, len(items))
            entries = counts[row, column] / totals[row], (items[row], items[column])
            return Table(csr_array(entries, (len(head),) * 2))

        after, near = shares(counts, 20), shares(counts + counts.T, 40)
        latest, recent, value = self.recency(3), self.recency(15), Signal("value")
        return [
            Term("after_latest", Recent(latest, value, after), 0.0),
            Term("after_recent", Recent(recent, value, after), 0.0),
            Term("near_latest", Recent(latest, value, near), 0.0),
            Term("near_any", ItemWeights(self.seen, Signal("seen"), near), 0.0),
        ]

    def fashions(self) -> list[Term]:
        """The log of how much more popular than usual an item was while the user was active, when
        they were last seen, and now. Eras have equal numbers of entries."""
        era = np.searchsorted(np.quantile(self.time, np.arange(1, _ERAS) / _ERAS), self.time)
        users, items = (
            np.bincount(rows * np.int64(_ERAS) + era, minlength=count * _ERAS).reshape(-1, _ERAS)
            for rows, count in zip((self.user, self.seen.indices), self.seen.shape, strict=True)
        )

        def lift(reach: float) -> Side:
            gaps = np.abs(np.arange(_ERAS)[:, None] - np.arange(_ERAS))
            found = items @ np.exp(-gaps / reach)
            expected = np.outer(items.sum(axis=1), found.sum(axis=0) / len(era))
            return Side.of_factors(np.log((found + 0.5) / (expected + 0.5)))

        def term(name: str, when: np.ndarray, lifts: Side) -> Term:
            return Term(name, Factors(Side.of_factors(when), lifts, Present()), 0.0, 1.0)

        last, broad = np.maximum.reduceat(era, self.seen.indptr[:-1]), lift(5)
        return [
            term("fashion_then", users / users.sum(axis=1, keepdims=True), lift(1)),
            term("fashion_last", np.eye(_ERAS, dtype=np.float32)[last], broad),
            term("fashion_now", np.ones((len(users), 1)), Side.of_factors(broad.factors[:, -1:])),
        ]

    @cached_property
    def _order(self) -> NDArray[np.intp]:
        """By user, and then by time."""
        return np.lexsort((self.time, self.user))

    @cached_property
    def _age(self) -> Doubles:
        """In places before the user's latest. Entries at one time share their mean place."""
        new = (np.diff(self.time[self._order], prepend=0) | np.diff(self.user, prepend=-1)) != 0
        starts = np.flatnonzero(new)
        ties = np.diff(starts, append=len(new))
        place, age = np.repeat(starts + ties / 2, ties), np.empty(len(new))
        age[self._order] = place[self.seen.indptr[self.user + 1] - 1] - place
        return age
