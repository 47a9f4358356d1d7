"""What is known of a user or an item before the values of its ratings are looked at."""

from typing import NamedTuple

import numpy as np

from recsys.algorithms.spectrum import leading_directions
from recsys.arrays import Doubles, Floats, Rows, Sparse
from recsys.data.interactions import Interactions
from recsys.kernels.sparse_product import times
from recsys.scorers.posterior import habits, who_rated

_ATTRIBUTE_DIRECTIONS = 64
_BANDS = [8, 16, 32, 64, 128]
"""The singular directions are cut into groups here, since the first say the most."""
_ERAS = 6


class Traits(NamedTuple):
    """A row for each user or item, and a last one for an unknown one. Column 0 is all ones."""

    values: Floats
    group: Rows
    """Of each column. The sampler learns how much each group matters."""
    directions: Floats
    """Of who rated what."""


def traits(
    ratings: Sparse, attributes: Sparse, era: Doubles | None, count: int, rng: np.random.Generator
) -> Traits:
    """From how many `ratings` each row has, which ones (in `count` directions) and when, and from
    its attributes."""
    rated = np.diff(ratings.indptr) > 0
    directions = leading_directions(who_rated(ratings), count, rng)
    groups = np.split(habits(ratings, directions)[:, 1:], np.add([0, *_BANDS], 1), axis=1)
    if era is not None:
        groups.append((1 - np.abs(era[:, None] * (_ERAS - 1) - np.arange(_ERAS))).clip(0))
    # A row with no ratings is average in all that ratings would show.
    groups = [(group - group[rated].mean(axis=0)) * rated[:, None] for group in groups]
    described = times(attributes, leading_directions(attributes, _ATTRIBUTE_DIRECTIONS, rng))
    groups.append(described - described[rated].mean(axis=0))

    sizes = [np.sqrt(np.square(group[rated]).sum(axis=1).mean()) for group in groups]
    groups = [group / size for group, size in zip(groups, sizes, strict=True) if size > 1e-4]
    widths = [1, *(group.shape[1] for group in groups)]
    values = np.zeros((len(rated) + 1, sum(widths)), np.float32)
    values[:, 0] = 1
    if groups:
        np.concatenate(groups, axis=1, out=values[:-1, 1:])
    return Traits(values, np.repeat(np.arange(len(widths), dtype=np.int32), widths), directions)


def eras(train: Interactions) -> tuple[Doubles, Doubles] | tuple[None, None]:
    """For each user and each item, the mean share of all ratings that came before its own."""
    if train.time is None:
        return None, None
    _, place, counts = np.unique(train.time, return_inverse=True, return_counts=True)
    before = ((np.cumsum(counts) - counts / 2) / len(train))[place]
    users, items = (
        np.bincount(rows, before, count) / np.bincount(rows, minlength=count).clip(1)
        for rows, count in zip((train.user, train.item), train.shape, strict=True)
    )
    return users, items
