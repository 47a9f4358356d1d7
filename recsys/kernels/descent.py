"""Stochastic gradient descent on a grid of user × item blocks."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recsys.arrays import Floats, Rows
from recsys.kernels import kernel
from recsys.kernels.simd import Width, dot, load, prefetch, store

_AHEAD = 8


class Step(NamedTuple):
    """How far one rating moves the model."""

    lr: float
    reg: float
    bias_lr: float
    bias_reg: float
    offset: float
    absolute: float
    """If not zero, every error counts as this large, which descends the absolute error."""


@kernel
def deal(
    indptr: Rows, indices: Rows, values: Floats, block_of_item: Rows, first: int, seed: int
) -> tuple[Rows, NDArray[np.int64]]:
    """Sort a band of users' ratings into its blocks, in random order within each.

    Returns rows of user, item and the bits of the value, and where each block starts.
    """
    starts = np.zeros(block_of_item[-1] + 2, np.int64)
    for entry in range(indptr[0], indptr[-1]):
        starts[block_of_item[indices[entry]] + 1] += 1
    for block in range(1, len(starts)):
        starts[block] += starts[block - 1]
    ratings = np.empty((starts[-1], 3), np.int32)
    ends, bits, state = starts.copy(), values.view(np.int32), np.uint64(seed)
    for row in range(len(indptr) - 1):
        for entry in range(indptr[row], indptr[row + 1]):
            block = block_of_item[indices[entry]]
            end = ends[block]
            ends[block] += 1
            # Fisher and Yates's shuffle, on Knuth's linear congruential generator.
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            lot = np.int64(state >> np.uint64(33))
            place = starts[block] + (lot * (end - starts[block] + 1) >> 31)
            for field in range(3):
                ratings[end, field] = ratings[place, field]
            ratings[place, 0], ratings[place, 1] = first + row, indices[entry]
            ratings[place, 2] = bits[entry]
    return ratings, starts


@kernel
def descend(
    ratings: Rows,
    user_factors: Floats,
    user_bias: Floats,
    item_factors: Floats,
    item_bias: Floats,
    step: Step,
    width: Width,
) -> float:
    """Take one step for each of the ratings that `deal` made, and return their loss."""
    values, last = ratings.view(np.float32), len(ratings) - 1
    lr, keep = np.float32(step.lr), np.float32(1 - step.lr * step.reg)
    bias_lr, bias_keep = np.float32(step.bias_lr), np.float32(1 - step.bias_lr * step.bias_reg)
    offset, absolute, loss = np.float32(step.offset), np.float32(step.absolute), 0.0
    for entry in range(len(ratings)):
        ahead = np.uint64(min(entry + _AHEAD, last))
        prefetch(user_factors, ratings[ahead, 0], width)
        prefetch(item_factors, ratings[ahead, 1], width)
        user, item = np.uint32(ratings[entry, 0]), np.uint32(ratings[entry, 1])
        p, q = load(user_factors, user, width), load(item_factors, item, width)
        error = values[entry, 2] - offset - user_bias[user] - item_bias[item] - dot(p, q)
        loss += abs(error) if absolute else error * error
        if absolute:
            error = np.copysign(absolute, error)
        user_bias[user] = bias_keep * user_bias[user] + bias_lr * error
        item_bias[item] = bias_keep * item_bias[item] + bias_lr * error
        store(user_factors, user, keep * p + lr * error * q)
        store(item_factors, item, keep * q + lr * error * p)
    return loss
