"""The step of a Lanczos iteration."""

import numpy as np

from recsys.arrays import Doubles, Rows
from recsys.kernels import kernel


@kernel
def gram_times(
    indptr: Rows, indices: Rows, data: Doubles, left: Doubles, right: Doubles, x: Doubles
) -> Doubles:
    """AᵀA x in one pass over the entries, where A is the sparse matrix plus outer(left, right)."""
    result, along, back = np.zeros(len(x)), 0.0, 0.0
    for column in range(len(x)):
        along += right[column] * x[column]
    for row in range(len(left)):
        start, stop, total = np.uint32(indptr[row]), np.uint32(indptr[row + 1]), left[row] * along
        for entry in range(start, stop):
            total += data[entry] * x[np.uint32(indices[entry])]
        for entry in range(start, stop):
            result[np.uint32(indices[entry])] += total * data[entry]
        back += total * left[row]
    for column in range(len(x)):
        result[column] += back * right[column]
    return result
