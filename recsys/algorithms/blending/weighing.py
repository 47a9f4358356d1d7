"""Weights under which held-out items stand out from a user's other leading candidates."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from recsys.algorithms.base import Context
from recsys.arrays import Doubles, Floats, Sparse
from recsys.data.interactions import Interactions
from recsys.data.splitting import hold_out, resolve, unseen
from recsys.errors import RecsysError
from recsys.scorers.blend import Term

_FEWEST_USERS, _MOST_USERS = 20, 4000
_LEADING, _RANDOM = 60, 10
_ROUNDS = 2
_SCORES = 1 << 18


def carve(train: Interactions, context: Context) -> tuple[Interactions, Sparse] | None:
    """A part to fit on, and what its users went on to like. None if there is too little."""
    spec = resolve(context.split, train)
    if spec.kind == "kfold" or (spec.kind in ("last", "time") and train.time is None):
        spec = spec.model_copy(update={"kind": "random"})
    try:
        held = next(hold_out(train, spec, context.seed, "blend"))
        liked = held if spec.repeats else unseen(train, held)
    except RecsysError:
        return None
    if train.scale:
        liked = liked & (train.value >= train.scale.liked)
    part = train.select(~held)
    user = part.users.rows(train.users.ids)[train.user[liked]]
    item = part.items.rows(train.items.ids)[train.item[liked]]
    known = (user >= 0) & (item >= 0)
    if len(np.unique(user[known])) < _FEWEST_USERS:
        return None
    return part, csr_array((np.ones(known.sum(), bool), (user[known], item[known])), part.shape)


def weigh(terms: list[Term], seen: Sparse, liked: Sparse, context: Context) -> dict[str, float]:
    """Starting from the terms' own weights. Each round finds its candidates by the last one's."""
    users = context.rng.permutation(np.flatnonzero(np.diff(liked.indptr)))[:_MOST_USERS]
    users, size = users.astype(np.int32), max(_SCORES // seen.shape[1], 32)
    random = context.rng.integers(seen.shape[1], size=(len(users), _RANDOM))
    weights = usual = np.array([term.weight for term in terms])

    def candidates(start: int) -> tuple[Floats, Floats, Floats]:
        block = users[start : start + size]
        values = np.zeros((len(terms), len(block), seen.shape[1]), np.float32)
        for term, into in zip(terms, values, strict=True):
            replace(term, weight=1.0).add(block, into)
        scores = np.tensordot(weights.astype(np.float32), values, 1)
        # A few at random keep the weights from favouring items that are never candidates.
        np.put_along_axis(scores, random[start : start + size], np.inf, axis=1)
        if not context.split.repeats:
            scores[seen[block].tocoo().coords] = -np.inf
        count = min(_LEADING + _RANDOM, seen.shape[1])
        chosen = np.arange(len(block))[:, None], np.argpartition(scores, -count)[:, -count:]
        hits = liked[block].toarray()
        barred = np.where(scores[chosen] == -np.inf, -np.inf, 0)
        # NDCG counts users equally, though one with more liked items says more.
        credit = hits[chosen] * hits.sum(axis=1, keepdims=True) ** -0.7
        return (
            values.transpose(1, 2, 0)[chosen],
            barred.astype(np.float32),
            credit.astype(np.float32),
        )

    for _ in range(_ROUNDS):
        blocks = context.workers.map(candidates, range(0, len(users), size))
        values, barred, credit = map(np.concatenate, zip(*blocks, strict=True))
        weights = most_likely(values, barred, credit, usual)
    return {term.name: round(float(w), 3) for term, w in zip(terms, weights, strict=True)}


def most_likely(values: Floats, offsets: Floats, credit: Floats, usual: Doubles) -> Doubles:
    """The w that maximises Σ credit × log softmax(values w + offsets) − ‖w − usual‖² / 2.

    Arrays are users × candidates, and `values` has a third axis for the terms. By Newton's method.
    """
    informative = credit.any(axis=1)
    values, offsets, credit = values[informative], offsets[informative], credit[informative]
    values -= values.mean(axis=1, keepdims=True)
    flat, mass = values.reshape(-1, len(usual)), credit.sum(axis=1, keepdims=True)
    wanted, hits = credit.ravel() @ flat, credit > 0

    def judge(w: Doubles) -> tuple[float, Floats]:
        chance = softmax((flat @ np.float32(w)).reshape(offsets.shape) + offsets, axis=1)
        fit = credit[hits] @ np.log(chance[hits].clip(1e-30), dtype=np.float64)
        return fit - np.square(w - usual).sum() / 2, chance

    weights = usual
    best, chance = judge(weights)
    for _ in range(20):
        means = (chance[:, None] @ values)[:, 0]
        spread = flat.T @ (flat * (chance * mass).reshape(-1, 1)) - means.T @ (means * mass)
        slope = wanted - mass[:, 0] @ means - (weights - usual)
        step = np.linalg.solve(spread + np.eye(len(usual)), slope)
        while slope @ step > 0.01 and (found := judge(weights + step))[0] < best:
            step /= 2
        if not slope @ step > 0.01:
            break
        weights, (best, chance) = weights + step, found
    return weights
