"""Small data as dense arrays, in which a gap is NaN."""

import numpy as np
import pandas as pd

import recsys


def ratings(users, items, density=0.4, seed=0):
    """Ratings that are not whole numbers, so that no two similarities tie."""
    rng = np.random.default_rng(seed)
    values = 3 + rng.normal(size=(users, 2)) @ rng.normal(0, 0.5, (2, items))
    values += rng.normal(0, 0.5, values.shape)
    known = rng.random(values.shape) < density
    known[np.arange(users), np.arange(users) % items] = True
    return from_dense(np.where(known, values, np.nan))


def from_dense(matrix, feedback="ratings"):
    user, item = np.nonzero(~np.isnan(matrix))
    frame = pd.DataFrame({"user": user, "item": item, "rating": matrix[user, item]})
    return recsys.load(frame, feedback=feedback)


def dense(data):
    matrix = np.full(data.shape, np.nan)
    matrix[data.user, data.item] = data.value
    return matrix


def scores(model):
    return model.scorer.scores(np.arange(len(model.users), dtype=np.int32))


def predictions(model):
    """Unclipped, for every pair."""
    user, item = np.indices(model.seen.shape, np.int32).reshape(2, -1)
    return model.scorer.predict(user, item).reshape(model.seen.shape)
