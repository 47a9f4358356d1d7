import numpy as np

from recsys.algorithms.base import SIGNAL, Algorithm, Between, Context, param
from recsys.algorithms.inversion import BAND, gram, invert
from recsys.arrays import Floats, Mask, Sparse, with_values
from recsys.data.interactions import Interactions
from recsys.errors import TooLargeError
from recsys.kernels.sparse_product import times
from recsys.scorers.item_weights import (
    Among,
    ItemWeights,
    Table,
    ThroughUsers,
    Weights,
)
from recsys.scorers.signal import Signal, SignalKind
from recsys.workers import Workers

LARGEST = 40_000
"""The side of the largest matrix that is inverted: 6 GiB, and many minutes."""
_QUICK = 16_000
_STORED = 1 << 24
"""Numbers that a model may hold by default: 64 MiB."""


class EASE(Algorithm):
    """A linear model of each item from all the others, in closed form (Steck, 2019).

        ‖X − XB‖² + Σ over items j of λⱼ ‖Bⱼ‖², with a zero diagonal      λⱼ = reg + dropout (XᵀX)ⱼⱼ

    is least at B = I − P / diag(P), for P = (XᵀX + diag λ)⁻¹, and a user's scores are xB. X holds
    the signals, scaled to a mean square of 1. `dropout` is the penalty that hiding inputs at random
    would impose (Steck, 2020). By default reg is 3 √(m n), where a typical entry's item has m
    users and its user has n items.

    With fewer users than items, the users × users matrix is inverted instead, for the same B.
    """

    name = "ease"

    reg: float | None = param(
        None, "The penalty. By default it grows with the data.", Between(10.0, 1e4), gt=0
    )
    dropout: float = param(
        0.5, "The penalty added for each user of an item.", Between(0.0, 2.0, log=False), ge=0
    )
    signal: SignalKind | None = param(
        None,
        f"{SIGNAL} By default value for ratings, and log otherwise.",
        ["seen", "liked", "value", "log"],
    )
    neighbours: int | None = param(
        None, "Keep only this many weights per item. By default, as many as fit in 64 MiB.", ge=1
    )

    def fit(self, train: Interactions, context: Context) -> ItemWeights:
        return self.fit_among(np.diff(train.by_item.indptr) > 0, train, context)

    def fit_among(self, items: Mask, train: Interactions, context: Context) -> ItemWeights:
        """The other items have no weights, and score 0."""
        signal = Signal.of(self.signal or ("value" if train.scale else "log"), train)
        if items.all():
            weights = self._weights(signal(train.by_user), context)
        else:
            weights = Among(items, self._weights(signal(train.by_user[:, items]), context))
        return ItemWeights(train.by_user, signal, weights)

    def memory(self, train: Interactions) -> float:
        shape = _rated_shape(train)
        return 4.0 * _side(shape) ** 2 + 48.0 * len(train) + 16.0 * shape[1] * self._kept(shape)

    def check(self, train: Interactions) -> None:
        users, items = _rated_shape(train)
        if min(users, items) > LARGEST:
            raise TooLargeError(
                f"ease takes at most {LARGEST:,} items, or else that many users, and this data has "
                f"{items:,} items and {users:,} users. Use --top-items, or a model such as ials."
            )
        super().check(train)

    def suits(self, train: Interactions) -> bool:
        # Each user is scored for every item, and pruning looks at every pair of items.
        shape = _rated_shape(train)
        return _side(shape) <= _QUICK and (max(shape) + len(train) / 20) * shape[1] <= 1e10

    def _weights(self, signals: Sparse, context: Context) -> Weights:
        size = np.sqrt(np.square(signals.data, dtype=np.float64).sum() / max(signals.nnz, 1))
        x = with_values(signals, signals.data / size)
        by_item = x.T.tocsr()
        reg = context.facts["reg"] = self.reg or _usual_reg(x, by_item)
        penalty = np.float32(reg) + np.float32(self.dropout) * by_item.power(2).sum(axis=1)
        solve = _through_users if _has_few_users(x.shape) else _through_items
        weights = solve(x, by_item, penalty, context.workers)
        if not (keep := self._kept(x.shape)):
            return weights
        context.facts["neighbours"] = keep
        return Table(weights.largest(keep, context.workers))

    def _kept(self, shape: tuple[int, int]) -> int:
        """Weights per item, or 0 if none need be dropped."""
        if self.neighbours is None and _side(shape) ** 2 <= _STORED:
            return 0
        return min(self.neighbours or max(_STORED // (2 * shape[1]), 50), shape[1])


def _rated_shape(train: Interactions) -> tuple[int, int]:
    return len(train.users), int(np.count_nonzero(np.bincount(train.item)))


def _has_few_users(shape: tuple[int, int]) -> bool:
    return shape[0] < 0.8 * shape[1] or shape[0] <= LARGEST < shape[1]


def _side(shape: tuple[int, int]) -> int:
    return shape[0] if _has_few_users(shape) else shape[1]


def _usual_reg(x: Sparse, by_item: Sparse) -> float:
    n, m = (np.square(np.diff(side.indptr), dtype=np.float64).sum() for side in (x, by_item))
    return max(float(round(3 * np.sqrt(m * n) / max(x.nnz, 1))), 1.0)


def _through_items(x: Sparse, by_item: Sparse, penalty: Floats, workers: Workers) -> Table:
    inverse = invert(gram(by_item, x, workers), penalty, workers)
    inverse *= -1 / inverse.diagonal()
    np.fill_diagonal(inverse, 0)
    return Table(inverse)


def _through_users(x: Sparse, by_item: Sparse, penalty: Floats, workers: Workers) -> ThroughUsers:
    """By Woodbury's identity P = (I − H) / λ, for H = λ⁻¹ Xᵀ (X λ⁻¹ Xᵀ + I)⁻¹ X."""
    scaled = with_values(x, x.data / penalty[x.indices])
    core = invert(gram(scaled, by_item, workers), 1.0, workers)

    def diagonal(items: slice) -> Floats:
        mine = by_item[items]
        return np.asarray(mine.multiply(times(mine, core)).sum(axis=1) / penalty[items])

    bands = workers.slices(len(penalty), least=BAND, most=BAND)
    leverage = np.concatenate(workers.map(diagonal, bands))
    behind = np.reciprocal(1 - leverage)
    return ThroughUsers(by_item, core, np.reciprocal(penalty), behind, leverage * behind)
