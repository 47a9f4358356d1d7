"""One half-step of alternating least squares, for ratings and for implicit feedback."""

from typing import NamedTuple

import numpy as np

from recsys.arrays import Floats, Rows
from recsys.kernels import kernel
from recsys.kernels.simd import Width, dot, full, load, prefetch, store

_AHEAD = 12
_TOLERANCE = 1e-10
"""A row is solved when a step could lower its loss by no more than about this share."""


class Fixed(NamedTuple):
    """The side that is held still, and what else all the rows have in common."""

    factors: Floats
    bias: Floats
    """With the overall offset added."""
    energy: Floats
    """The sum of squares of each column of `factors`."""
    implicit: bool
    """Every pair counts, and `factors` must have orthogonal columns."""
    bias_reg: float


@kernel
def solve(
    indptr: Rows,
    indices: Rows,
    values: Floats,
    factors: Floats,
    bias: Floats,
    penalty: Floats,
    fixed: Fixed,
    steps: int,
    width: Width,
) -> float:
    """Improve each row's x and b in place by conjugate gradients, and return their loss.

        ratings:   Σ (r − fixed.bias − b − x·y)² + penalty ‖x‖² + bias_reg b²
        implicit:  Σ (1 + w)(1 − x·y)² + Σ over the other y of (x·y)² + penalty ‖x‖²

    The bias is eliminated from the equations, so it takes up no column.
    """
    one, zero = np.float32(1), np.float32(0)
    y_all, y_bias, implicit = fixed.factors, fixed.bias, fixed.implicit
    energy, last = load(fixed.energy, 0, width), len(indices) - 1
    bias_reg, loss = np.float32(fixed.bias_reg), 0.0
    for row in range(len(indptr) - 1):
        start, stop = indptr[row], indptr[row + 1]
        x, b = load(factors, row, width), bias[row]
        diagonal = np.float32(implicit) * energy + penalty[row]

        residual, y_sum = zero - diagonal * x, full(0, width)
        row_loss, error_sum, weight_sum = dot(diagonal * x, x), zero, zero
        for entry in range(np.uint64(start), np.uint64(stop)):
            prefetch(y_all, indices[np.uint64(min(int(entry) + _AHEAD, last))], width)
            column, value = np.uint32(indices[entry]), values[entry]
            y = load(y_all, column, width)
            score = dot(x, y)
            if implicit:
                error = one + value - value * score
                row_loss += error * (one - score) - score
                weight_sum += value
            else:
                error = value - y_bias[column] - b - score
                row_loss += error * error
                error_sum += error
                weight_sum += one
                y_sum += y
            residual += error * y

        # With no bias, `bias_reg` is infinite and `share` is zero.
        share = one / (weight_sum + bias_reg)
        if share > 0:
            error_sum -= bias_reg * b
            row_loss += bias_reg * b * b - share * error_sum * error_sum
            residual -= share * error_sum * y_sum
            b += share * error_sum

        scaling = one / (diagonal + weight_sum / np.float32(len(y_all)) * energy)
        direction = scaling * residual
        size = dot(direction, residual)
        for _ in range(steps):
            if not size > _TOLERANCE * max(row_loss, np.float32(1e-20)):
                break
            bias_change = share * dot(y_sum, direction)
            product = diagonal * direction - bias_change * y_sum
            for entry in range(np.uint64(start), np.uint64(stop)):
                y = load(y_all, np.uint32(indices[entry]), width)
                product += (values[entry] if implicit else one) * dot(direction, y) * y
            curvature = dot(direction, product)
            if not curvature > 0:
                break
            step = size / curvature
            x += step * direction
            b -= step * bias_change
            row_loss -= step * size
            residual -= step * product
            previous, size = size, dot(scaling * residual, residual)
            direction = scaling * residual + size / previous * direction

        store(factors, row, x)
        bias[row] = b
        loss += row_loss
    return loss
