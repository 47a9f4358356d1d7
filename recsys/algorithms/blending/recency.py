"""Terms from times: which items come after which, and which were in fashion when."""

import numpy as np
from scipy.sparse import csr_array

from recsys.arrays import Floats, Mask, Sparse, Times
from recsys.data.interactions import Interactions
from recsys.kernels.blend import add_successions
from recsys.scorers.blend import Present, Recent, Term
from recsys.scorers.factors import Factors, Side
from recsys.scorers.item_weights import ItemWeights, Table, row_of, with_values
from recsys.scorers.signal import Signal
from recsys.workers import Workers

_FADING = np.exp(-np.arange(1, 31, dtype=np.float32) / 10)
_KEPT = 200
_ERAS = 48


def latest_times(train: Interactions) -> Times:
    """Of each entry of `train.by_user`."""
    assert train.time is not None
    pairs = train.pairs()
    order = np.argsort(pairs)
    return np.maximum.reduceat(train.time[order], np.flatnonzero(np.diff(pairs[order], prepend=-1)))


def recency(seen: Sparse, time: Times, span: float) -> Sparse:
    """1 for a user's latest item, and less by a factor of e for each `span` items before it."""
    user = row_of(seen)
    keys = user * np.int64(len(time)) + np.unique(time, return_inverse=True)[1]
    _, place, ties = np.unique(keys, return_inverse=True, return_counts=True)
    age = seen.indptr[user + 1] - (np.cumsum(ties) - (ties - 1) / 2)[place]
    latest = np.minimum.reduceat(age, seen.indptr[:-1])[user]
    return with_values(seen, np.exp((latest - age) / span) * (age - latest < 8 * span))


def successions(seen: Sparse, time: Times, head: Mask, workers: Workers) -> list[Term]:
    """The items that others had soon after the user's latest, or near in time to any of theirs."""
    kept = head[seen.indices]
    user, item = row_of(seen)[kept], (np.cumsum(head, dtype=np.int32) - 1)[seen.indices[kept]]
    order = np.lexsort((time[kept], user))
    indptr = np.searchsorted(user, np.arange(seen.shape[0] + 1)).astype(np.int32)
    after = np.zeros((head.sum(),) * 2, np.float32)
    add_successions(indptr, item[order], time[kept][order], _FADING, after)

    def shares(counts: Floats, shrinkage: float) -> Table:
        counts /= counts.sum(axis=1, keepdims=True) + shrinkage
        best = Table(counts).largest(_KEPT, workers).tocoo()
        rows, columns = np.flatnonzero(head).astype(np.int32)[np.array(best.coords)]
        return Table(csr_array((best.data, (rows, columns)), shape=(len(head),) * 2))

    near, following = shares(after + after.T, 40), shares(after, 20)
    latest, lately = recency(seen, time, 3), recency(seen, time, 15)
    return [
        Term("after_latest", Recent(latest, Signal("value"), following), 0.0),
        Term("after_recent", Recent(lately, Signal("value"), following), 0.0),
        Term("near_latest", Recent(latest, Signal("value"), near), 0.0),
        Term("near_any", ItemWeights(seen, Signal("seen"), near), 0.0),
    ]


def fashions(seen: Sparse, time: Times) -> list[Term]:
    """How much more popular than usual an item was in the user's time, and is now."""
    era = np.searchsorted(np.quantile(time, np.arange(1, _ERAS) / _ERAS), time)

    def by_era(rows: np.ndarray, count: int) -> Floats:
        counts = np.bincount(rows * np.int64(_ERAS) + era, minlength=count * _ERAS)
        return counts.reshape(count, _ERAS).astype(np.float32)

    items, users = by_era(seen.indices, seen.shape[1]), by_era(row_of(seen), seen.shape[0])

    def lift(reach: float) -> Floats:
        gaps = np.abs(np.arange(_ERAS)[:, None] - np.arange(_ERAS))
        found = items @ np.exp(-gaps / reach)
        expected = np.outer(items.sum(axis=1), found.sum(axis=0) / seen.nnz)
        return np.asarray((found + 0.5) / (expected + 0.5), np.float32)

    last = np.eye(_ERAS, dtype=np.float32)[np.maximum.reduceat(era, seen.indptr[:-1])]
    broad, narrow = Side.of_factors(np.log(lift(5))), Side.of_factors(np.log(lift(1)))
    during = Side.of_factors(users / users.sum(axis=1, keepdims=True))
    now = Side.of_factors(np.ones((len(users), 1))), Side.of_factors(broad.factors[:, -1:])
    return [
        Term("in_fashion_then", Factors(during, narrow, Present()), 0.0, 1.0),
        Term("in_fashion_last", Factors(Side.of_factors(last), broad, Present()), 0.0, 1.0),
        Term("in_fashion_now", Factors(*now, Present()), 0.0, 1.0),
    ]
