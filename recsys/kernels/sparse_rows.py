"""Products of sparse rows with a sparse matrix, in time that grows with the entries they meet."""

from typing import NamedTuple

import numpy as np

from recsys.arrays import Floats, Rows, Sparse
from recsys.kernels import kernel
from recsys.kernels.top import Barred, Lists, beats, offer, sort_heaps


class Csr(NamedTuple):
    indptr: Rows
    indices: Rows
    data: Floats


def csr(matrix: Sparse) -> Csr:
    """In the one set of types that the kernels are compiled for."""
    indptr, indices = (np.asarray(part, np.int32) for part in (matrix.indptr, matrix.indices))
    return Csr(indptr, indices, np.asarray(matrix.data, np.float32))


@kernel
def span(indptr: Rows, row: int) -> tuple[np.uint32, np.uint32]:
    """Of a row's entries. Unsigned positions spare a check for negative ones at every use."""
    return np.uint32(indptr[row]), np.uint32(indptr[row + 1])


@kernel
def meets_most(left: Csr, row: int, right: Csr, columns: int) -> bool:
    """Whether to look at every column of a product afterwards, sooner than list those met."""
    entries = 0
    for entry in range(left.indptr[row], left.indptr[row + 1]):
        entries += right.indptr[left.indices[entry] + 1] - right.indptr[left.indices[entry]]
    return 2 * entries > columns


@kernel
def add_product(left: Csr, row: int, right: Csr, total: Floats, met: Rows) -> int:
    """Put `left[row] @ right` in the zeros of `total`, and count the columns listed in `met`.

    It lists every column that is not 0, and may list others, or one twice.
    """
    count, most = 0, meets_most(left, row, right, len(total))
    indices, data = right.indices, right.data
    for entry in range(left.indptr[row], left.indptr[row + 1]):
        weight = left.data[entry]
        start, stop = span(right.indptr, left.indices[entry])
        if most:
            for other in range(start, stop):
                total[np.uint32(indices[other])] += weight * data[other]
        else:
            for other in range(start, stop):
                column = met[np.uint32(count)] = np.uint32(indices[other])
                count += total[column] == 0
                total[column] += weight * data[other]
    if most:
        for place in range(len(total)):
            met[np.uint32(count)] = place
            count += total[place] != 0
    return count


@kernel
def best_sparse_products(
    left: Csr, right: Csr, bias: Floats, by_bias: Rows, users: Rows, barred: Barred, lists: Lists
) -> None:
    """Fill `lists` by `left @ right + bias`. `left` has a row for each of `users`."""
    items, scores = lists.items, lists.scores
    total, met = np.zeros(len(bias), np.float32), np.empty(len(bias), np.int32)
    for row in range(len(users)):
        count = add_product(left, row, right, total, met)
        start, stop = span(barred.indptr, users[row])
        for entry in range(start, stop):
            total[barred.indices[entry]] = -np.inf
        for item in by_bias:
            if total[item] == 0 and barred.allowed[item]:
                if not beats(bias[item], item, scores[row, 0], items[row, 0]):
                    break
                offer(items, scores, row, item, bias[item])
        worst = scores[row, 0]
        for place in range(count):
            item = met[place]
            product, total[np.uint32(item)] = total[np.uint32(item)], 0
            score = product + bias[np.uint32(item)]
            if score < worst or product == 0 or not barred.allowed[item]:
                continue
            if beats(score, item, worst, items[row, 0]):
                offer(items, scores, row, item, score)
                worst = scores[row, 0]
        for entry in range(start, stop):
            total[barred.indices[entry]] = 0
    sort_heaps(items, scores)


@kernel
def weighted_sums(
    values: Csr, value_row: Rows, weights: Csr, weight_row: Rows, columns: int, used: int
) -> Floats:
    """Σ weight × value, and Σ weight, for each pair of rows; zeros where either row is -1.

    The sums run over the first `used` entries of the row of weights that have a value. Pairs
    with one row of values should come together.
    """
    sums = np.zeros((2, len(value_row)), np.float32)
    value, present = np.zeros(columns, np.float32), np.zeros(columns, np.uint8)
    spread, first, last = -1, np.uint32(0), np.uint32(0)
    for pair in range(len(value_row)):
        if value_row[pair] < 0 or weight_row[pair] < 0:
            continue
        if value_row[pair] != spread:
            for entry in range(first, last):
                value[values.indices[entry]] = present[values.indices[entry]] = 0
            spread = value_row[pair]
            first, last = span(values.indptr, spread)
            for entry in range(first, last):
                value[values.indices[entry]] = values.data[entry]
                present[values.indices[entry]] = 1
        total, weight, missing = np.float32(0), np.float32(0), min(used, np.int64(last - first))
        start, stop = span(weights.indptr, weight_row[pair])
        for entry in range(start, stop):
            column = np.uint32(weights.indices[entry])
            total += weights.data[entry] * value[column]
            weight += weights.data[entry] * np.float32(present[column])
            missing -= present[column]
            if missing <= 0:
                break
        sums[0, pair], sums[1, pair] = total, weight
    return sums
