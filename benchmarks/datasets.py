"""The data that the races run on."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from scipy.sparse import csr_matrix

import recsys
from recsys import Interactions
from recsys.data.synthetic import synthetic

SYNTHETIC = {
    "small 100K": (1_000, 1_700, 100_000),
    "dense 1M": (6_000, 3_700, 1_000_000),
    "sparse 3M": (400_000, 100_000, 3_000_000),
    "10M": (70_000, 10_000, 10_000_000),
}


@dataclass
class _Real:
    folder: Path | None = None


REAL = _Real()


@cache
def named(name: str) -> Interactions:
    """A real set comes from the folder of `--data`, or else from its publisher."""
    if name in SYNTHETIC:
        return synthetic(*SYNTHETIC[name], seed=1)
    return recsys.load(REAL.folder / name if REAL.folder else name)


@cache
def parts(name: str) -> tuple[Interactions, Interactions]:
    """A random 90:10 split, without attributes or times, which the peers do not use."""
    bare = replace(named(name), time=None, user_attributes=None, item_attributes=None)
    return recsys.split(bare, "random", 0.1)


def fresh(data: Interactions) -> Interactions:
    """Without its cached matrices, so that a timed call builds them as a peer's does."""
    return replace(data)


def matrix(data: Interactions, value: float | None = None) -> csr_matrix:
    values = data.value if value is None else np.full(len(data), value, np.float32)
    return csr_matrix((values, (data.user, data.item)), shape=data.shape)


def held_out(name: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The test ratings whose user and item were trained on, in the training part's rows."""
    train, test = parts(name)
    user = train.users.rows(test.users.ids)[test.user]
    item = train.items.rows(test.items.ids)[test.item]
    warm = (user >= 0) & (item >= 0)
    return user[warm], item[warm], test.value[warm]


def rmse(name: str, predicted: np.ndarray) -> float:
    clipped = np.clip(predicted, *parts(name)[0].scale)
    return float(np.sqrt(np.mean(np.square(clipped - held_out(name)[2]))))
