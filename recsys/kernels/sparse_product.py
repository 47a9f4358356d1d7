"""Dense products of a sparse matrix, several times faster than SciPy's."""

import numpy as np

from recsys.arrays import Floats, Sparse
from recsys.kernels import kernel
from recsys.kernels.sparse_rows import Csr, csr, span


def times(left: Sparse, right: Floats | Sparse, out: Floats | None = None) -> Floats:
    """`left @ right`, added to `out` if that is given."""
    shape = left.shape[0], right.shape[1]
    out = np.zeros(shape, np.float32) if out is None else out
    if left.shape[1] != right.shape[0] or out.shape != shape:
        raise ValueError(f"{left.shape} times {right.shape} does not make {out.shape}.")
    if isinstance(right, np.ndarray):
        _add_dense_rows(csr(left), np.require(right, np.float32, ["C", "W"]), out)
    else:
        _add_sparse_rows(csr(left), csr(right), out)
    return out


@kernel
def _add_dense_rows(left: Csr, right: Floats, out: Floats) -> None:
    indptr, indices, values = left
    for row in range(len(out)):
        total, entry, stop = out[row], indptr[row], indptr[row + 1]
        while entry + 4 <= stop:
            a, b = right[indices[entry]], right[indices[entry + 1]]
            c, d = right[indices[entry + 2]], right[indices[entry + 3]]
            p, q, r, s = values[entry], values[entry + 1], values[entry + 2], values[entry + 3]
            for k in range(len(total)):
                total[k] += p * a[k] + q * b[k] + r * c[k] + s * d[k]
            entry += 4
        for rest in range(entry, stop):
            a, p = right[indices[rest]], values[rest]
            for k in range(len(total)):
                total[k] += p * a[k]


@kernel
def _add_sparse_rows(left: Csr, right: Csr, out: Floats) -> None:
    indices, values = right.indices, right.data
    for row in range(len(out)):
        total = out[row]
        for entry in range(left.indptr[row], left.indptr[row + 1]):
            weight = left.data[entry]
            start, stop = span(right.indptr, left.indices[entry])
            for other in range(start, stop):
                total[np.uint32(indices[other])] += weight * values[other]
