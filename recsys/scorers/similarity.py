"""The search for neighbours."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.sparse import csr_array

from recsys.arrays import Floats, Rows, Sparse, with_values
from recsys.kernels.nearest import nearest
from recsys.kernels.sparse_rows import csr
from recsys.scorers.stored import Stored
from recsys.workers import Workers, bands

Measure = Literal["cosine", "pearson"]
_BAND_NEIGHBOURS = 1 << 22


def cosines(rows: Sparse, row: int) -> Floats:
    """Between each of the rows and one of them."""
    norms = np.sqrt(_squared(rows).sum(axis=1))
    lengths = np.maximum(norms * norms[row], 1e-30)
    return np.asarray(rows @ rows[[row]].toarray()[0] / lengths, np.float32)


def _squared(matrix: Sparse) -> Sparse:
    return with_values(matrix, np.square(matrix.data))


@dataclass(frozen=True, eq=False)
class Candidates(Stored):
    """Finds the `keep` columns of `matrix` that are most like a row.

        cosine   x·y / (‖x‖ ‖y‖ + shrinkage)
        pearson  x·y / (‖x‖ ‖y‖) × (n − 1) / (n − 1 + shrinkage), on the n entries that both have

    The answer has a row for each row asked about. It holds positive similarities only, nearest
    first, so its indices are not sorted.
    """

    matrix: Sparse
    keep: int
    measure: Measure = "cosine"
    shrinkage: float = 0.0

    def __post_init__(self) -> None:
        self.require(self.keep > 0, "to keep a neighbour")

    @cached_property
    def norms(self) -> Floats:
        return np.asarray(np.sqrt(_squared(self.matrix).sum(axis=0)), np.float32)

    def of(self, rows: Sparse) -> Sparse:
        """The neighbours of rows that are not among the columns."""
        return self._search(rows, self.matrix.shape[1], Workers(1))

    def of_each_other(self, workers: Workers) -> Sparse:
        """The neighbours of each column, itself apart."""
        return self._search(self.matrix.T.tocsr(), 0, workers)

    def _search(self, rows: Sparse, own: int, workers: Workers) -> Sparse:
        self.require(rows.shape[1] == self.matrix.shape[0], "rows as long as its columns")
        queries, index, norms = csr(rows), csr(self.matrix), self.norms
        keep, pearson = min(self.keep, len(norms)), self.measure == "pearson"

        def search(band: slice) -> tuple[Rows, Rows, Floats]:
            part = queries._replace(indptr=queries.indptr[band.start : band.stop + 1])
            shrinkage, first = float(self.shrinkage), own + band.start
            return nearest(part, index, norms, pearson, shrinkage, keep, first)

        pieces = 8 * workers.threads + rows.shape[0] * keep // _BAND_NEIGHBOURS
        parts = workers.map(search, bands(rows.indptr, pieces) or [slice(0, 0)])
        counts, columns, similarities = map(np.concatenate, zip(*parts, strict=True))
        self.require(len(columns) < 2**31, "fewer than 2³¹ neighbours in all")
        indptr = np.r_[np.int32(0), np.cumsum(counts, dtype=np.int32)]
        return csr_array((similarities, columns, indptr), shape=(rows.shape[0], len(norms)))
