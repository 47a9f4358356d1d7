"""Terms from other users: those with like attributes, and those with like items."""

import numpy as np

from recsys.algorithms.base import Context
from recsys.algorithms.inversion import BAND, gram, invert
from recsys.algorithms.spectrum import leading_directions
from recsys.arrays import Floats, Sparse, blocks, unit_rows, with_values
from recsys.data.features import features
from recsys.data.interactions import Interactions
from recsys.kernels.sparse_product import times
from recsys.scorers.blend import Kin, Present, Term, taste
from recsys.scorers.factors import Factors, Side
from recsys.scorers.signal import Signal

MOST_USERS = 8192
"""For the kernel, whose time is cubic in them. On a subset of them it gains little."""
_KIN_RANK, _KIN_RIDGE, _KIN_STORED = 512, 2.5, 1 << 23
_GROUP_RANK, _GROUP_RIDGE = 16, 30.0


def peers(train: Interactions, signal: Signal, context: Context) -> list[Term]:
    signals, terms = signal(train.by_user), []
    if (attributes := features(train.user_attributes, train.users)).nnz:
        terms.append(Term("like_users", _by_attributes(attributes, signals, context), 0.0))
    if len(train.users) <= MOST_USERS:
        terms.append(Term("kin", _by_kernel(signals, signal, context), 0.0))
    return terms


def _by_attributes(attributes: Sparse, signals: Sparse, context: Context) -> Factors:
    """A ridge regression of the signals. Its last term, the constant, is all a new user has."""
    described = times(attributes, leading_directions(attributes, _GROUP_RANK, context.rng))
    design = np.c_[described, np.ones(len(described), np.float32)]
    ridge = np.diag(np.r_[np.full(described.shape[1], _GROUP_RIDGE), 0])
    sums = times(unit_rows(signals).T.tocsr(), design)
    effects = np.linalg.solve(design.T @ design + ridge, sums.T).T
    return Factors(Side.of_factors(design), Side.of_factors(effects), Present())


def _by_kernel(signals: Sparse, signal: Signal, context: Context) -> Factors:
    """A kernel ridge regression of each user's signals T on the others', by their squared cosine K.

    Squaring lets pairs of items count, which no linear model does. With P = (K + ridge I)⁻¹, the
    prediction that leaves each user out is T − PT / diag(P). T keeps its leading directions only.
    """
    workers, items = context.workers, signals.shape[1]
    rarity = (np.bincount(signals.indices, minlength=items) + 5.0) ** -0.25
    tastes, counts = taste(signals, rarity), np.diff(signals.indptr)
    by_item = tastes.T.tocsr()
    kernel = gram(tastes, by_item, workers)
    inverse = invert(np.square(kernel, out=kernel), _KIN_RIDGE, workers)

    evened = with_values(signals, signals.data / counts.repeat(counts) ** 0.25)
    rank = min(_KIN_RANK, _KIN_STORED // items, *signals.shape)
    directions = leading_directions(evened, rank, context.rng)
    targets = times(evened, directions)
    effects: Floats = np.vstack(workers.map(lambda rows: rows @ targets, blocks(inverse, BAND)))
    users = Side.of_factors(targets - effects / inverse.diagonal()[:, None])
    return Factors(users, Side.of_factors(directions), Kin(signal, rarity, by_item, effects))
