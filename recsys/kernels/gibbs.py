"""The draws of a Gibbs sampler for matrix factorization.

The caller supplies the random numbers, row by row, so no result depends on the threads.
"""

from typing import NamedTuple

import numpy as np

from recsys.arrays import Floats, Rows
from recsys.kernels import kernel
from recsys.kernels.simd import Width, dot, full, load, store

_CHUNK = 64
"""Entries gathered at a time, so that they stay in the fastest cache."""
_JITTER = np.float32(1 + 3e-5)
"""Keeps A positive definite in float32 where ratings with no noise swamp the prior."""


class Given(NamedTuple):
    """The other side, and the prior. Column 0 of a vector is its bias."""

    design: Floats
    """The other side's vectors y, with 1 for the bias."""
    bias: Floats
    trust: Floats
    """A rating's precision τ is this times its own row's trust."""
    precision: Floats
    """Λ, the same for every row, with the identity added to make a multiple of four rows."""
    firmness: float
    """ν: a row's trust is Gamma(ν/2, ν/2) before its ratings are seen."""
    relax: float
    """From 0, for a fresh draw, to nearly -1, for one opposite the last (Adler, 1981)."""


class Drawn(NamedTuple):
    """An entry for each row. The first three are read, the others written."""

    pull: Floats
    """Λ times the prior mean."""
    normal: Floats
    """Standard normal numbers."""
    chi2: Floats
    """With ν + n degrees of freedom, for n ratings."""
    vectors: Floats
    means: Floats
    trust: Floats


@kernel
def draw_rows(
    indptr: Rows, indices: Rows, targets: Floats, rows: Drawn, given: Given, width: Width
) -> None:
    """Draw each row's trust, and then its vector from N(A⁻¹b, A⁻¹).

    A = Λ + Σ τ y yᵀ      b = pull + Σ τ (target − bias) y
    """
    (size, lanes), one = given.precision.shape, np.float32(1)
    a, eye = np.empty((size, lanes), np.float32), np.zeros((size, lanes), np.float32)
    gathered, solved = np.empty((_CHUNK, lanes), np.float32), np.empty((1, lanes), np.float32)
    inverse, roots = np.empty(size, np.float32), np.sqrt(given.trust)
    for k in range(size):
        eye[k, k] = 1
    relax = np.float32(given.relax)

    for row in range(len(indptr) - 1):
        x, b, misfit = load(rows.vectors, row, width), full(0, width), np.float32(0)
        for k in range(size):
            store(a, k, b)
        for start in range(indptr[row], indptr[row + 1], _CHUNK):
            count = min(_CHUNK, indptr[row + 1] - start)
            for slot in range(count):
                entry = np.uint64(start + slot)
                column = np.uint32(indices[entry])
                y = roots[column] * load(given.design, column, width)
                target = roots[column] * (targets[entry] - given.bias[column])
                store(gathered, slot, y)
                b += target * y
                error = target - dot(x, y)
                misfit += error * error
            for k in range(0, size, 4):
                _add_products(a, k, gathered, count, one, width)

        trust = rows.trust[row] = rows.chi2[row] / (np.float32(given.firmness) + misfit)
        b = load(rows.pull, row, width) + trust * b
        for k in range(size):
            a[k, k] *= _JITTER
            store(a, k, load(given.precision, k, width) + trust * load(a, k, width))

        # A = UᵀU in place, four rows at a time. Only rounding is left below the diagonal.
        for first in range(0, size, 4):
            _add_products(a, first, a, first, -one, width)
            for k in range(first, first + 4):
                inverse[k] = one / np.sqrt(a[k, k])
                u = inverse[k] * load(a, k, width)
                store(a, k, u)
                for later in range(k + 1, first + 4):
                    store(a, later, load(a, later, width) - a[k, later] * u)
        for k in range(size):
            store(solved, 0, b)
            b += solved[0, k] * inverse[k] * (load(eye, k, width) - load(a, k, width))
        store(solved, 0, b)
        mean = shock = full(0, width)
        for k in range(size - 1, -1, -1):
            u, unit = load(a, k, width), inverse[k] * load(eye, k, width)
            mean += (solved[0, k] - dot(u, mean)) * unit
            shock += (rows.normal[row, k] - dot(u, shock)) * unit
        store(rows.means, row, mean)
        store(rows.vectors, row, mean + relax * (x - mean) + np.sqrt(one - relax * relax) * shock)


@kernel
def _add_products(
    matrix: Floats, k: int, ys: Floats, count: int, sign: np.float32, width: Width
) -> None:
    """Add sign × Σ y yᵀ, over the first `count` of `ys`, to four rows of `matrix` from `k`."""
    a = b = c = d = full(0, width)
    for slot in range(np.uint64(count)):
        y, at = load(ys, slot, width), np.uint64(k)
        a += ys[slot, at] * y
        b += ys[slot, at + np.uint64(1)] * y
        c += ys[slot, at + np.uint64(2)] * y
        d += ys[slot, at + np.uint64(3)] * y
    store(matrix, k, load(matrix, k, width) + sign * a)
    store(matrix, k + 1, load(matrix, k + 1, width) + sign * b)
    store(matrix, k + 2, load(matrix, k + 2, width) + sign * c)
    store(matrix, k + 3, load(matrix, k + 3, width) + sign * d)


@kernel
def measure(
    indptr: Rows,
    indices: Rows,
    targets: Floats,
    rows: Drawn,
    given: Given,
    errors: Floats,
    precisions: Floats,
    width: Width,
) -> None:
    """Find each entry's error and its τ."""
    for row in range(len(indptr) - 1):
        x = load(rows.vectors, row, width)
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            column = np.uint32(indices[entry])
            score = dot(x, load(given.design, column, width)) + given.bias[column]
            errors[entry] = targets[entry] - score
            precisions[entry] = rows.trust[row] * given.trust[column]


@kernel
def draw_effects(
    group: Rows,
    errors: Floats,
    precisions: Floats,
    targets: Floats,
    effects: Floats,
    prior: float,
    normal: Floats,
) -> tuple[Floats, Floats]:
    """Draw anew what each group of entries shares, and take it off `errors` and `targets`.

    `prior` is the precision of an effect about 0. Returns each one's mean and precision.
    """
    means, totals = np.zeros(len(effects), np.float32), np.zeros(len(effects), np.float32)
    for entry in range(len(group)):
        means[np.uint32(group[entry])] += precisions[entry] * errors[entry]
        totals[np.uint32(group[entry])] += precisions[entry]
    changes = np.empty(len(effects), np.float32)
    for k in range(len(effects)):
        means[k] += totals[k] * effects[k]
        totals[k] += np.float32(prior)
        means[k] /= totals[k]
        changes[k] = means[k] + normal[k] / np.sqrt(totals[k]) - effects[k]
        effects[k] += changes[k]
    for entry in range(len(group)):
        errors[entry] -= changes[np.uint32(group[entry])]
        targets[entry] -= changes[np.uint32(group[entry])]
    return means, totals
