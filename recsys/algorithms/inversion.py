"""Large symmetric matrices, built and inverted in the memory of one."""

import numpy as np
from scipy.linalg import lapack

from recsys.arrays import Floats, Sparse
from recsys.errors import RecsysError
from recsys.kernels.sparse_product import times
from recsys.workers import Workers

BAND = 256
"""Rows that one thread works on at a time."""


def gram(left: Sparse, right: Sparse, workers: Workers) -> Floats:
    """`left @ right`, for two matrices whose product is square."""
    matrix = np.zeros((left.shape[0],) * 2, np.float32)
    bands = workers.slices(len(matrix), least=BAND, most=BAND)
    workers.map(lambda band: times(left[band], right, matrix[band]), bands)
    return matrix


def invert(matrix: Floats, ridge: Floats | float, workers: Workers) -> Floats:
    """The inverse of the positive definite `matrix + diag(ridge)`, in the place of `matrix`."""
    matrix[np.diag_indices_from(matrix)] += ridge
    with workers.blas():
        _, failed = lapack.spotrf(matrix.T, overwrite_a=True, clean=False)
        if failed or lapack.spotri(matrix.T, overwrite_c=True)[1]:
            raise RecsysError("Cannot solve for the weights: reg is too low. Raise it.")

    def mirror(band: slice) -> None:
        matrix[: band.start, band] = matrix[band, : band.start].T
        matrix[band, band] = np.tril(matrix[band, band]) + np.tril(matrix[band, band], -1).T

    workers.map(mirror, workers.slices(len(matrix), least=BAND, most=BAND))
    return matrix
