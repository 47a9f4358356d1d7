"""What is known of a user or an item before the values of its ratings are looked at."""

from typing import NamedTuple

import numpy as np
import scipy.linalg

from recsys.arrays import Floats, Rows, Sparse, Times
from recsys.kernels.sparse_product import times
from recsys.scorers.posterior import habits, who_rated

DIRECTIONS = 64
_BANDS = [8, 16, 32]
"""The singular directions are cut into groups here, since the first say the most."""
_ERAS = 6
_SPARE = 16


class Traits(NamedTuple):
    """A row for each user or item, and a last one for an unknown one. Column 0 is all ones."""

    values: Floats
    group: Rows
    """Of each column. The sampler learns how much each group matters."""
    directions: Floats
    """Of who rated what."""


def traits(
    ratings: Sparse, attributes: Sparse, era: Floats | None, rng: np.random.Generator
) -> Traits:
    """From how many and which `ratings` each row has, from when, and from its attributes."""
    rated = np.diff(ratings.indptr) > 0
    directions = _leading_directions(who_rated(ratings), rng)
    _, count, *taste = np.split(habits(ratings, directions), np.add([-1, 0, *_BANDS], 2), axis=1)
    groups = [count, *taste]
    if era is not None:
        groups.append((1 - np.abs(era[:, None] * (_ERAS - 1) - np.arange(_ERAS))).clip(0))
    # A row with no ratings is average in all that ratings would show.
    groups = [(group - group[rated].mean(axis=0)) * rated[:, None] for group in groups]
    described = times(attributes, _leading_directions(attributes, rng))
    groups.append(described - described[rated].mean(axis=0))

    sizes = [np.sqrt(np.square(group[rated]).sum(axis=1).mean()) for group in groups]
    groups = [group / size for group, size in zip(groups, sizes, strict=True) if size > 1e-4]
    widths = [1, *(group.shape[1] for group in groups)]
    values = np.zeros((len(rated) + 1, sum(widths)), np.float32)
    values[:, 0] = 1
    if groups:
        np.concatenate(groups, axis=1, out=values[:-1, 1:])
    return Traits(values, np.repeat(np.arange(len(widths), dtype=np.int32), widths), directions)


def eras(time: Times | None, *sides: tuple[Rows, int]) -> list[Floats | None]:
    """For each side, the share of all ratings that came before a typical one of each row."""
    if time is None:
        return [None for _ in sides]
    _, place, counts = np.unique(time, return_inverse=True, return_counts=True)
    before = ((np.cumsum(counts) - counts / 2) / len(time))[place]
    return [
        (np.bincount(rows, before, n) / np.bincount(rows, minlength=n).clip(1)).astype(np.float32)
        for rows, n in sides
    ]


def _leading_directions(matrix: Sparse, rng: np.random.Generator) -> Floats:
    """Roughly the first right singular vectors, by subspace iteration (Halko et al., 2011)."""
    if not matrix.nnz:
        return np.zeros((matrix.shape[1], 0), np.float32)
    transposed = matrix.T.tocsr()
    basis = rng.standard_normal((matrix.shape[1], DIRECTIONS + _SPARE), np.float32)
    for _ in range(3):
        basis = scipy.linalg.lu(times(transposed, times(matrix, basis)), permute_l=True)[0]
    basis = scipy.linalg.qr(basis, mode="economic")[0]
    image = times(matrix, basis)
    rotation = np.linalg.eigh(image.T @ image).eigenvectors
    return np.asarray(basis @ rotation[:, ::-1][:, :DIRECTIONS])
