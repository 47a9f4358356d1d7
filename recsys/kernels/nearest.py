"""The rows most like a row, without a matrix of all the similarities."""

import numpy as np

from recsys.arrays import Floats, Rows
from recsys.kernels import kernel
from recsys.kernels.sparse_rows import Csr, add_product, meets_most, span


@kernel
def nearest(
    queries: Csr, index: Csr, norms: Floats, pearson: bool, shrinkage: float, keep: int, own: int
) -> tuple[Rows, Rows, Floats]:
    """Up to `keep` columns of `index` for each query, by falling positive similarity.

    Returns how many each query has, then all the columns and similarities. `norms` are the
    columns'. Query 0 is the column `own`, and so on; none is its own neighbour.
    """
    rows, columns = len(queries.indptr) - 1, len(norms)
    counts = np.zeros(rows, np.int32)
    found, similarity = np.empty(rows * keep, np.int32), np.empty(rows * keep, np.float32)
    total, met = np.zeros(columns, np.float32), np.empty(columns, np.int32)
    moments = np.zeros((columns * pearson, 4), np.float32)
    room, end = 3 * keep + 64, 0
    best, scores = np.empty(room, np.int32), np.empty(room, np.float32)

    for row in range(rows):
        norm = np.float32(0)
        if pearson:
            count = _correlate(queries, row, index, shrinkage, moments, total, met)
        else:
            count = add_product(queries, row, index, total, met)
            for entry in range(queries.indptr[row], queries.indptr[row + 1]):
                norm += queries.data[entry] * queries.data[entry]
            norm = np.sqrt(norm)
        if own + row < columns:
            total[own + row] = 0
        floor = np.float32(1 if pearson else shrinkage + 1e-30)
        # For a literal 0, numba would compile `_keep_best` twice.
        size, bar = np.int64(0).item(), np.float32(0)
        for place in range(count):
            column = np.uint32(met[place])
            score, total[column] = total[column] / (norm * norms[column] + floor), 0
            best[np.uint32(size)], scores[np.uint32(size)] = column, score
            size += score > bar
            if size == room:
                size = _keep_best(best, scores, size, keep)
                bar = scores[size - 1]
        counts[row] = _keep_best(best, scores, size, keep)
        for place in range(counts[row]):
            found[end + place], similarity[end + place] = best[place], scores[place]
        end += counts[row]
    return counts, found[:end], similarity[:end]


@kernel
def _correlate(
    queries: Csr, row: int, index: Csr, shrinkage: float, moments: Floats, total: Floats, met: Rows
) -> int:
    """As `add_product`, for the shrunk correlation over the entries that two rows share."""
    count, most = 0, meets_most(queries, row, index, len(total))
    indices, data, one, prior = index.indices, index.data, np.float32(1), np.float32(shrinkage)
    for entry in range(queries.indptr[row], queries.indptr[row + 1]):
        x = queries.data[entry]
        start, stop = span(index.indptr, queries.indices[entry])
        for other in range(start, stop):
            column, y = np.uint32(indices[other]), data[other]
            if not most:
                met[np.uint32(count)] = column
                count += moments[column, 0] == 0
            moments[column, 0] += one
            moments[column, 1] += x * y
            moments[column, 2] += x * x
            moments[column, 3] += y * y
    for place in range(len(total) if most else count):
        column = met[place] = np.uint32(place if most else met[place])
        extra = moments[column, 0] - one
        spread = np.sqrt(moments[column, 2]) * np.sqrt(moments[column, 3]) * (extra + prior)
        total[column] = moments[column, 1] * extra / spread if spread > 0 else 0
        for moment in range(4):
            moments[column, moment] = 0
    return len(total) if most else count


@kernel
def _keep_best(columns: Rows, scores: Floats, size: int, keep: int) -> int:
    """Sort the best of the first `size` to the front, and count them. Earlier ones win ties.

    For hundreds of neighbours a heap is slow. The bits of a positive float rise with it, so they
    deal the scores into buckets, and insertion has little left to do.
    """
    bits = scores.view(np.int32)
    low, high, shift = np.int32(2**31 - 1), np.int32(0), 0
    for place in range(size):
        low, high = min(low, bits[place]), max(high, bits[place])
    while (high - low) >> shift > 2 * size:
        shift += 1
    starts = np.zeros(2 * size + 2, np.uint32)
    for place in range(size):
        starts[np.uint32((high - bits[place]) >> shift) + 1] += 1
    wanted, size_kept = min(keep, size), 0
    for bucket in range(1, len(starts)):
        starts[bucket] += starts[bucket - 1]
        size_kept = starts[bucket] if size_kept < wanted else size_kept
    dealt = np.empty((size, 2), np.int32)
    for place in range(size):
        its = np.uint32((high - bits[place]) >> shift)
        dealt[starts[its], 0], dealt[starts[its], 1] = bits[place], columns[place]
        starts[its] += 1
    for place in range(size_kept):
        slot = place
        while slot and bits[slot - 1] < dealt[place, 0]:
            bits[slot], columns[slot] = bits[slot - 1], columns[slot - 1]
            slot -= 1
        bits[slot], columns[slot] = dealt[place, 0], dealt[place, 1]
    return wanted
