"""Which entries to hold out.

Chance comes from hashes of the ids and the seed. So a split depends neither on the order of the
rows nor on the ratings, and all the events of one pair draw the same lot.
"""

from collections.abc import Iterator
from typing import get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from recsys.arrays import Mask, Rows
from recsys.data.ids import IdIndex
from recsys.data.interactions import Interactions
from recsys.data.spec import SplitKind, SplitSpec
from recsys.errors import RecsysError, unknown

Lots = NDArray[np.uint32]
_BLOCK = 1 << 16


def split(
    data: Interactions,
    kind: SplitKind = "auto",
    holdout: float = 0.2,
    seed: int = 0,
    repeats: bool = False,
) -> tuple[Interactions, Interactions]:
    """The training part and the test part, each with only its own users and items.

    `last` holds out each user's latest entries, `random` any pairs, `time` everything after one
    moment, and `cold-items` whole items. `auto` is `last` where there are times, else `random`.
    Held-out events that repeat a training pair are dropped, unless `repeats` is on.
    """
    if kind not in get_args(SplitKind):
        raise unknown("split", kind, get_args(SplitKind))
    if kind == "kfold":
        raise RecsysError("A k-fold split has several parts. Use recsys.data.splitting.kfold.")
    spec = resolve(SplitSpec(kind=kind, holdout=holdout), data)
    held = next(hold_out(data, spec, seed))
    return data.select(~held), data.select(held if repeats else unseen(data, held))


def kfold(
    data: Interactions, folds: int = 5, seed: int = 0
) -> Iterator[tuple[Interactions, Interactions]]:
    """A training part and a test part for each fold. Every pair is tested once."""
    for held in hold_out(data, SplitSpec(kind="kfold", folds=folds), seed):
        yield data.select(~held), data.select(held)


def resolve(spec: SplitSpec, data: Interactions, given: Mask | None = None) -> SplitSpec:
    """`spec` with `auto` replaced by the kind that suits the data, or resembles a `given` split."""
    return spec.model_copy(update={"kind": _suited(data, given)}) if spec.kind == "auto" else spec


def _suited(data: Interactions, given: Mask | None) -> SplitKind:
    if data.time is None:
        return "random"
    times = data.time if given is None else data.time[~given]
    if times.min() == times.max():
        return "random"
    if given is None:
        return "last"
    if data.time[given].min() >= times.max():
        return "time"
    latest = np.full(len(data.users), times.min())
    np.maximum.at(latest, data.user[~given], times)
    return "last" if np.mean(data.time[given] >= latest[data.user[given]]) > 0.9 else "random"


def in_words(spec: SplitSpec) -> str:
    share = f"{100 * spec.holdout:g}%"
    return {
        "last": f"each user's latest {share}",
        "random": f"a random {share}",
        "time": f"the latest {share} overall",
        "kfold": f"{spec.folds} random folds",
        "cold-items": f"a random {share} of the items",
    }[spec.kind]


def hold_out(data: Interactions, spec: SplitSpec, seed: int, salt: str = "test") -> Iterator[Mask]:
    """The held-out entries of each fold. Another `salt` draws other lots from the same seed."""
    for held in _masks(data, spec, f"{salt}:{seed}"):
        if held.all() or not held.any():
            other = "" if spec.kind in ("random", "kfold") else ", or use --split random"
            raise RecsysError(
                f"Too little data to hold out {in_words(spec)} as a {salt} part: {len(data):,} "
                f"rows from {len(data.users):,} users. Add data or filter less{other}."
            )
        yield held


def unseen(data: Interactions, held: Mask) -> Mask:
    """`held` without the events whose pair also occurs among the other entries."""
    if data.feedback == "ratings":
        return held
    fresh = held & ~repeated(data, held)
    if not fresh.any():
        raise RecsysError(
            "Every held-out event repeats a pair from training, so nothing new is left to "
            "predict. Use --repeats to score repeats, or --split random."
        )
    return fresh


def repeated(data: Interactions, held: Mask) -> Mask:
    """The held-out entries whose pair also occurs among the other entries."""
    seen, asked = data.pairs(~held), data.pairs(held)
    seen.sort()
    order = np.argsort(asked)  # Searches in order stay in the processor's cache.
    asked = asked[order]
    hits = order[seen.take(np.searchsorted(seen, asked), mode="clip") == asked]
    found = np.zeros(len(data), bool)
    found[np.flatnonzero(held)[hits]] = True
    return found


def _masks(data: Interactions, spec: SplitSpec, key: str) -> Iterator[Mask]:
    if spec.kind == "kfold":
        lots = _pair_lots(data, key)
        places = np.arange(1, spec.folds) * len(lots) // spec.folds
        fold = np.searchsorted(np.sort(lots)[places], lots, side="right").astype(np.uint8)
        yield from (fold == number for number in range(spec.folds))
    elif spec.kind == "random":
        yield _highest(_pair_lots(data, key), spec.holdout)
    elif spec.kind == "cold-items":
        rated = np.zeros(len(data.items), bool)
        rated[data.item] = True
        cold = rated.copy()
        cold[rated] = _highest(_hashes(data.items, f"item:{key}")[rated], spec.holdout)
        yield cold[data.item]
    elif data.time is None:
        raise RecsysError(
            f"The {spec.kind} split needs times, and the data has none. Use --split random, or "
            "name the column with --columns time=NAME."
        )
    elif spec.kind == "time":
        yield _latest(data, np.zeros(len(data), np.int32), [round(spec.holdout * len(data))], key)
    else:
        counts = np.bincount(data.user, minlength=len(data.users))
        # Rounding by lot keeps the overall share right where most users have few ratings.
        wanted = spec.holdout * counts + _hashes(data.users, f"round:{key}") / 2**64
        yield _latest(data, data.user, np.minimum(wanted.astype(np.int64), counts - 1), key)


def _highest(lots: NDArray[np.unsignedinteger], share: float) -> Mask:
    last_kept = max(len(lots) - max(round(share * len(lots)), 1) - 1, 0)
    held: Mask = lots > np.partition(lots, last_kept)[last_kept]
    return held


def _latest(
    data: Interactions, group: Rows, wanted: list[int] | NDArray[np.int64], key: str
) -> Mask:
    """The `wanted` latest entries of each group. Lots settle ties in time."""
    assert data.time is not None
    held, tied = _top(group, data.time, np.asarray(wanted))
    missing = wanted - np.bincount(group[held], minlength=len(wanted))
    held[tied], _ = _top(group[tied], _pair_lots(data, key, tied), missing)
    return held


def _top(group: Rows, values: NDArray[np.integer], wanted: NDArray[np.int64]) -> tuple[Mask, Mask]:
    """The entries above, and level with, the highest that is not among its group's `wanted`."""
    low = int(values.min())
    span = int(values.max()) - low + 1
    if span * len(wanted) >= 2**62:
        return _top(group, np.unique(values, return_inverse=True)[1], wanted)
    # One sort of plain integers is many times faster than an argsort by two keys.
    packed = group * np.int64(span)
    packed += values
    packed.sort()
    ends = np.searchsorted(packed, np.arange(1, len(wanted) + 1) * span + low)
    bars = packed[np.maximum(ends - wanted - 1, 0)] - np.arange(len(wanted)) * span
    del packed
    bar = bars[group]
    return values > bar, values == bar


def _pair_lots(data: Interactions, key: str, among: Mask | slice = slice(None)) -> Lots:
    user, item = data.user[among], data.item[among]
    of_user, of_item = _hashes(data.users, f"user:{key}"), _hashes(data.items, f"item:{key}")
    lots = np.empty(len(user), np.uint32)
    for start in range(0, len(user), _BLOCK):
        block = slice(start, start + _BLOCK)
        lots[block] = pd.util.hash_array(of_user[user[block]] ^ of_item[item[block]]) >> 32
    return lots


def _hashes(index: IdIndex, key: str) -> NDArray[np.uint64]:
    salt = pd.util.hash_array(np.array([key], object))
    return np.asarray(pd.util.hash_array(index.hashes ^ salt))
