"""The training loop of `als`, `ials` and `bias`."""

from dataclasses import dataclass

import numpy as np

from recsys.algorithms.base import Context, Epoch
from recsys.arrays import Floats, Sparse, blocks
from recsys.data.interactions import Interactions
from recsys.kernels.least_squares import Fixed, solve
from recsys.kernels.simd import aligned, unpadded, width_of
from recsys.scorers.factors import Factors, Side, principal_axes
from recsys.scorers.least_squares import TO_CONVERGENCE, LeastSquares
from recsys.workers import Shards, Workers

_STEPS = 2


@dataclass
class _Unknowns:
    """One side's entries, and the padded factors and the biases that are fitted to them."""

    shards: Shards
    factors: Floats
    bias: Floats
    penalty: Floats

    @classmethod
    def of(cls, matrix: Sparse, rule: LeastSquares, rank: int, workers: Workers) -> "_Unknowns":
        entries, count = rule.entries(matrix), matrix.shape[0]
        zeros = aligned(count, rank), np.zeros(count, np.float32)
        return cls(workers.share(entries), *zeros, rule.penalty(entries))

    def improve(self, fixed: Fixed, steps: int) -> float:
        own = self.factors, self.bias, self.penalty
        return self.shards.update(solve, own, fixed, steps, width_of(self.factors))

    def cost(self, bias_reg: float) -> float:
        """This side's part of the penalty."""
        on_factors = np.einsum("ij,ij->i", self.factors, self.factors) @ self.penalty
        return float(on_factors + (bias_reg * (self.bias @ self.bias) if bias_reg < np.inf else 0))


def alternate(
    train: Interactions,
    rule: LeastSquares,
    context: Context,
    *,
    rank: int,
    epochs: int,
    spread: float = 0.0,
    mean: float | None = None,
) -> Factors:
    """Solve for the users and the items in turn, starting from item vectors of length `spread`.

    The ratings' `mean` is the model's offset. Without biases it is only the fallback.
    """
    workers, bias_reg = context.workers, rule.bias_penalty()
    offset, fallback = (mean or 0.0, None) if bias_reg < np.inf else (0.0, mean)
    users = _Unknowns.of(train.by_user, rule, rank, workers)
    items = _Unknowns.of(train.by_item, rule, rank, workers)
    start = context.rng.random((len(train.items), rank), np.float32) - np.float32(0.5)
    rated = np.diff(train.by_item.indptr)[:, None] > 0
    items.factors[:, :rank] = start * rated * np.float32(spread * np.sqrt(12 / max(rank, 1)))

    def half_step(free: _Unknowns, held: _Unknowns, steps: int) -> float:
        if rule.implicit:
            energy = _turn_to_principal_axes(held.factors, free.factors, rank, workers)
        else:
            energy = np.sum(workers.map(_squares, blocks(held.factors, 1 << 14)), axis=0)
        fixed = Fixed(held.factors, held.bias + offset, energy, rule.implicit, bias_reg)
        return free.improve(fixed, steps)

    def model() -> Factors:
        sides = (Side(side.factors[:, :rank], side.bias) for side in (users, items))
        return Factors(next(sides), next(sides), rule, offset, fallback)

    half_step(users, items, _STEPS)
    for epoch in range(1, epochs + 1):
        half_step(items, users, _STEPS)
        # Solving the users exactly at the end makes folding one in give that user's own results.
        loss = half_step(users, items, _STEPS if epoch < epochs else TO_CONVERGENCE)
        context.on_epoch(Epoch(epoch, epochs, (loss + items.cost(bias_reg)) / len(train), model))
    for side in (users, items):
        side.factors = unpadded(side.factors, rank)
    return model()


def _turn_to_principal_axes(held: Floats, free: Floats, rank: int, workers: Workers) -> Floats:
    """Rotate both sides, which changes no score, until heldᵀheld is the diagonal returned."""
    gram = np.sum(workers.map(lambda block: block.T @ block, blocks(held)), axis=0)
    energy, rotation = principal_axes(gram, rank)
    workers.map(lambda block: np.matmul(block, rotation, out=block), blocks(held) + blocks(free))
    return energy


def _squares(block: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->j", block, block))
