"""The formulas. Ranking metrics are defined as in trec_eval, with binary relevance."""

import numpy as np

from recsys.arrays import Doubles, Floats, Mask, Rows


def ranking(hits: Mask, relevant: Rows, k: int) -> dict[str, Doubles]:
    """Each user's metrics, from the hits in their list and their number of relevant items."""
    user, rank = np.nonzero(hits)
    count = np.bincount(user, minlength=len(hits))
    hits_so_far = np.arange(1, len(user) + 1) - (np.cumsum(count) - count)[user]
    discount = 1 / np.log2(np.arange(min(k, max(hits.shape[1], relevant.max(initial=1)))) + 2)

    def total(values: Doubles) -> Doubles:
        return np.bincount(user, values, minlength=len(hits)).astype(np.float64)

    return {
        "ndcg": total(discount[rank]) / np.cumsum(discount)[np.minimum(relevant, k) - 1],
        "precision": count / k,
        "recall": count / relevant,
        "map": total(hits_so_far / (rank + 1)) / relevant,
        "mrr": total((hits_so_far == 1) / (rank + 1)),
        "hit_rate": (count > 0).astype(np.float64),
    }


def rmse(errors: Floats) -> float:
    return float(np.sqrt(np.square(errors).mean(dtype=np.float64)))


def spearman(truth: Floats, predicted: Floats) -> float:
    """Zero if either side is constant: it then orders nothing."""
    a, b = _centred_ranks(truth), _centred_ranks(predicted)
    return float(a @ b / scale) if (scale := np.sqrt((a @ a) * (b @ b))) else 0.0


def _centred_ranks(values: Floats) -> Doubles:
    """Ties share their mean rank."""
    # Sorting integers that hold a value's bits and its place is many times faster than an argsort.
    bits = np.add(values, 0, dtype=np.float32).view(np.int32)  # Adding 0 turns -0 into 0.
    keys = (bits ^ (bits >> 31 & 0x7FFFFFFF)).astype(np.int64) << 32 | np.arange(len(values))
    keys.sort()
    ends = np.append(np.flatnonzero(np.diff(keys >> 32)) + 1, len(values))
    ties, ranks = np.diff(ends, prepend=0), np.empty(len(values))
    ranks[keys & 0xFFFFFFFF] = np.repeat(ends - (ties + len(values)) / 2, ties)
    return ranks
