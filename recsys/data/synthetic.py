"""Made-up ratings with the long tails and the latent tastes of real ones."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from recsys.data.ids import IdIndex
from recsys.data.interactions import Feedback, Interactions
from recsys.errors import RecsysError

GENRES = 12
"""Item `n` is of genre `n % GENRES`, and user `n` likes that genre best."""

_RANK = 8
_BLOCK = 1 << 18
_START, _YEAR = 1_577_836_800, 365 * 86_400  # 2020-01-01, in seconds


def synthetic(
    users: int, items: int, ratings: int, seed: int = 0, feedback: Feedback = "ratings"
) -> Interactions:
    """Exactly `ratings` distinct pairs, with times, and 1 to 5 stars or play counts.

    Activity and popularity follow power laws. Users mostly pick from two favourite genres, and
    rate by biases plus a product of rank 8 plus noise. Items that nobody picked are left out.
    """
    if not 0 < users <= ratings <= users * items:
        raise RecsysError(f"{users:,} users and {items:,} items cannot have {ratings:,} ratings.")
    rng = np.random.default_rng(seed)
    counts = _activity(users, items, ratings, rng)
    favourites = np.stack([np.arange(users) % GENRES, rng.integers(GENRES, size=users)], axis=1)
    centres = rng.standard_normal((GENRES, _RANK), np.float32)
    p = 0.12 * centres[favourites].sum(axis=1) + 0.2 * rng.standard_normal((users, _RANK), "f")
    q = 0.45 * centres[np.arange(items) % GENRES] + 0.55 * rng.standard_normal((items, _RANK), "f")
    user_bias = rng.normal(3.2, 0.35, users)
    item_bias = rng.normal(0.2, 0.35, items) - 0.5 * np.arange(items) / items
    joined = _START + rng.integers(3 * _YEAR, size=users)

    user_ids, item_ids = IdIndex.of(range(users)), IdIndex.of(range(items))
    user_rows, item_rows = user_ids.rows(range(users)), item_ids.rows(range(items))
    user, item = np.empty(ratings, np.int32), np.empty(ratings, np.int32)
    value, time = np.empty(ratings, np.float32), np.empty(ratings, np.int64)
    by_genre = np.argsort(np.arange(items) % GENRES, kind="stable")
    starts = np.concatenate([[0], np.cumsum(counts)])
    edges = np.unique(np.searchsorted(starts, [*range(0, ratings, _BLOCK), ratings]))
    for first, last in pairwise(edges):
        block = slice(starts[first], starts[last])
        u = np.repeat(np.arange(first, last), counts[first:last])
        left = starts[u + 1] - np.arange(block.start, block.stop)
        i = by_genre[_pick(u, left, favourites, items, rng)]
        score = user_bias[u] + item_bias[i] + np.einsum("nk,nk->n", p.take(u, 0), q.take(i, 0))
        score += rng.normal(0, 0.55, len(u))
        user[block], item[block] = user_rows[u], item_rows[i]
        value[block] = (
            np.rint(score).clip(1, 5) if feedback == "ratings" else np.exp(score - 2) // 1 + 1
        )
        time[block] = 1000 * (joined[u] + rng.integers(_YEAR, size=len(u)))

    picked = np.zeros(items, bool)
    picked[item] = True
    data = Interactions(user_ids, item_ids, user, item, value, feedback, time)
    if picked.all():
        return data
    renumbered = np.cumsum(picked, dtype=np.int32) - 1
    return replace(data, items=IdIndex(item_ids.ids[picked]), item=renumbered[item])


def _activity(users: int, items: int, ratings: int, rng: np.random.Generator) -> NDArray[np.int64]:
    """Ratings per user: at least one, and at most half the catalogue where that is possible."""
    weight = rng.pareto(2.0, users) + 0.25
    most = max(items // 2, -(-ratings // users))
    counts = np.ones(users, np.int64)
    while missing := ratings - counts.sum():
        weight[counts == most] = 0
        counts = np.minimum(counts + rng.multinomial(missing, weight / weight.sum()), most)
    return counts


def _pick(
    user: NDArray[np.int64],
    left: NDArray[np.int64],
    favourites: NDArray[np.int64],
    items: int,
    rng: np.random.Generator,
) -> NDArray[np.int64]:
    """Distinct places for each user in a catalogue ordered by genre, then by popularity.

    `user` is sorted, and `left` counts each user's entries down to 1.
    """
    n = len(user)
    loyal = rng.random(n) < 0.7
    genre = np.where(loyal, favourites[user, rng.integers(2, size=n)], rng.integers(GENRES, size=n))
    genre_starts = np.arange(GENRES) * (items // GENRES) + np.minimum(range(GENRES), items % GENRES)
    place = genre_starts[genre] + (rng.random(n) ** 3 * items / GENRES).astype(np.int64)
    offset, step = user * items, np.arange(n)
    pairs = np.minimum(np.sort(offset + place.clip(max=items - 1)), offset + items - left)
    # A place that is taken passes to the next free one, which needs no second draw.
    distinct: NDArray[np.int64] = np.maximum.accumulate(pairs - step) + step - offset
    return distinct
