"""The leading singular values and right singular vectors of a matrix."""

from functools import reduce

import numpy as np
import scipy.linalg
from scipy.sparse.linalg import LinearOperator, eigsh

from recsys.algorithms.base import Context
from recsys.arrays import Doubles, Floats, Sparse
from recsys.kernels.gram import gram_times
from recsys.kernels.sparse_product import times
from recsys.machine import require_memory
from recsys.scorers.projection import Filled
from recsys.workers import Workers, bands

NEGLIGIBLE = 1e-6
"""A singular value below this share of the largest is rounding error, and counts as 0."""
_PROBE = 48
_SPARE = 16
_ENTRIES_PER_THREAD = 200_000


def leading(
    matrix: Filled, rank: int, energy: float | None, context: Context
) -> tuple[Doubles, Doubles]:
    """Σ and V of this rank, or of the least rank up to it that keeps `energy` of the total.

    Both come from the eigenvectors of AᵀA or AAᵀ, whichever is smaller.
    """
    wide = matrix.shape[0] < matrix.shape[1]
    tall = matrix.transpose() if wide else matrix
    if energy is None:
        squares, vectors = _eigenpairs(tall, rank, context)
    else:
        squares, vectors = _enough_eigenpairs(tall, rank, energy, context)
    values = np.sqrt(squares.clip(0))
    values[values < NEGLIGIBLE * values[0]] = 0
    return values, tall.times(vectors * reciprocal(values)) if wide else vectors


def rank_for(squares: Doubles, energy: float) -> int:
    """How many of these falling values add up to `energy`; one more than all, if they do not."""
    return int(np.searchsorted(np.cumsum(squares), energy * (1 - 1e-10))) + 1


def reciprocal(values: Doubles) -> Doubles:
    """Of 0 it is 0, as in a pseudo-inverse."""
    return np.divide(1, values, out=np.zeros_like(values), where=values > 0)


def memory(shape: tuple[int, int], rank: int) -> float:
    """Roughly the bytes that a decomposition of this rank holds at once."""
    side = min(shape)
    return 28.0 * rank * sum(shape) + 32.0 * side * (side if _is_direct(side, rank) else rank)


def _is_direct(side: int, rank: int) -> bool:
    """Whether to decompose the Gram matrix whole. Lanczos is slower for a rank near its size."""
    return side <= 128 or rank > side / 8


def _eigenpairs(tall: Filled, rank: int, context: Context) -> tuple[Doubles, Doubles]:
    """The largest of AᵀA, falling."""
    side = tall.shape[1]
    if _is_direct(side, rank):
        with context.workers.blas():
            squares, vectors = scipy.linalg.eigh(tall.gram().T, overwrite_a=True, driver="evd")
    else:
        gram, start = _gram_operator(tall, context.workers), context.rng.standard_normal(side)
        if not (gram @ start).any():
            return np.zeros(rank), np.zeros((side, rank))
        squares, vectors = eigsh(gram, rank, v0=start, tol=1e-4, rng=context.rng)
    order = np.argsort(-squares, kind="stable")[:rank]
    return squares[order], vectors[:, order]


def _gram_operator(tall: Filled, workers: Workers) -> LinearOperator:
    matrix = tall.sparse.tocsr()
    pieces = bands(matrix.indptr, min(workers.threads, 1 + matrix.nnz // _ENTRIES_PER_THREAD))

    def times(x: Doubles) -> Doubles:
        def part(rows: slice) -> Doubles:
            entries = matrix.indptr[rows.start : rows.stop + 1], matrix.indices, matrix.data
            return gram_times(*entries, tall.left[rows], tall.right, x)

        return reduce(np.add, workers.map(part, pieces))

    return LinearOperator((tall.shape[1],) * 2, times, dtype=float)


def _enough_eigenpairs(
    tall: Filled, most: int, share: float, context: Context
) -> tuple[Doubles, Doubles]:
    diagonal = tall.column_energy()
    wanted = share * diagonal.sum()
    squares, vectors = _eigenpairs(tall, min(most, _PROBE), context)
    if rank_for(squares, wanted) > len(squares) < most:
        # Any k eigenvalues still to come hold at least as much as the k largest diagonal entries
        # of what is left, which bounds the rank before any costly work.
        left = -np.sort(np.square(vectors) @ squares - diagonal)
        bound = min(rank_for(np.r_[squares, left], wanted), most)
        require_memory(
            memory(tall.shape, bound),
            f"Keeping {100 * share:g}% of the energy, with a rank of up to {bound:,},",
            f"Rank {len(squares)} keeps {squares.sum() / diagonal.sum():.0%}. Lower energy, set "
            "factors, or use less data (--top-items, --min-user-ratings).",
        )
        squares, vectors = _eigenpairs(tall, bound, context)
    rank = rank_for(squares, wanted)
    return squares[:rank], vectors[:, :rank]


def leading_directions(matrix: Sparse, count: int, rng: np.random.Generator) -> Floats:
    """Roughly the first right singular vectors, by subspace iteration (Halko et al., 2011)."""
    if not matrix.nnz:
        return np.zeros((matrix.shape[1], 0), np.float32)
    transposed = matrix.T.tocsr()
    basis = rng.standard_normal((matrix.shape[1], count + _SPARE), np.float32)
    for _ in range(3):
        basis = scipy.linalg.lu(times(transposed, times(matrix, basis)), permute_l=True)[0]
    basis = scipy.linalg.qr(basis, mode="economic")[0]
    image = times(matrix, basis)
    rotation = np.linalg.eigh(image.T @ image).eigenvectors
    return np.asarray(basis @ rotation[:, ::-1][:, :count])
