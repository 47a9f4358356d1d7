"""Looks pairs up in sparse matrices."""

import numpy as np

from recsys.arrays import Mask, Rows
from recsys.kernels import kernel


@kernel
def hits(lists: Rows, indptr: Rows, relevant: Rows, items: int) -> Mask:
    """Whether each entry of each list is among that row's relevant items. -1 never is."""
    found, wanted = np.empty(lists.shape, np.bool_), np.full(items + 1, -1, np.int32)
    for row in range(len(lists)):
        for entry in range(indptr[row], indptr[row + 1]):
            wanted[relevant[entry]] = row
        wanted[-1] = -1
        for rank in range(lists.shape[1]):
            found[row, rank] = wanted[lists[row, rank]] == row
    return found


@kernel
def contains(indptr: Rows, indices: Rows, row: Rows, column: Rows) -> Mask:
    """Whether a sparse matrix with sorted indices has each entry. Row -1 has none."""
    found = np.zeros(len(row), np.bool_)
    for pair in range(len(row)):
        if row[pair] < 0:
            continue
        place = np.int64(indptr[row[pair]])
        size = indptr[row[pair] + 1] - place
        while size > 1:
            half = size >> 1
            place += half * (indices[place + half] <= column[pair])
            size -= half
        found[pair] = size > 0 and indices[place] == column[pair]
    return found
