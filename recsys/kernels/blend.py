"""Loops of the hybrid model."""

import numpy as np

from recsys.arrays import Floats, Rows, Times
from recsys.kernels import kernel


@kernel
def add_evidence(scores: Floats, weight: float, total: Floats) -> None:
    """Add weight × s / ⁴√(1 + s²), where s is a score over the root mean square of its row."""
    one = np.float32(1)
    for row in range(len(scores)):
        mine, into, square = scores[row], total[row], np.float32(0)
        for item in range(len(mine)):
            square += mine[item] * mine[item]
        if square > 1e-30:
            scale = np.sqrt(np.float32(len(mine)) / square)
            for item in range(len(mine)):
                s = scale * mine[item]
                into[item] += np.float32(weight) * s / np.sqrt(np.sqrt(one + s * s))


@kernel
def add_successions(indptr: Rows, items: Rows, times: Times, fading: Floats, out: Floats) -> None:
    """Add `fading[d]` to `out[a, b]` where a user has b, d + 1 places after a.

    Each user's entries come in order of time. Two at one time count half in each order.
    """
    for user in range(len(indptr) - 1):
        stop = indptr[user + 1]
        for first in range(indptr[user], stop):
            for second in range(first + 1, min(first + 1 + len(fading), stop)):
                weight = fading[second - first - 1]
                if times[first] == times[second]:
                    weight /= np.float32(2)
                    out[items[second], items[first]] += weight
                out[items[first], items[second]] += weight
