from collections.abc import Callable
from typing import Literal

import numpy as np

from recsys.algorithms.als import mean_and_deviation
from recsys.algorithms.base import Algorithm, Between, Context, Epoch, param
from recsys.arrays import Floats, Rows, Sparse, with_values
from recsys.data.interactions import Interactions
from recsys.errors import RecsysError
from recsys.kernels.descent import Step, deal, descend
from recsys.kernels.pairs import products
from recsys.kernels.simd import aligned, unpadded, width_of
from recsys.scorers.factors import Factors, Side
from recsys.scorers.least_squares import Ridge
from recsys.workers import bands

Weights = tuple[Floats, Floats, Floats, Floats]
"""Padded user factors, user biases, padded item factors, item biases."""
Pass = Callable[[Weights, Step], float]
"""Moves the weights for one epoch, and returns the summed error."""


class SGD(Algorithm):
    """Biased matrix factorization by gradient descent.

        e = r − μ − bᵤ − bᵢ − pᵤ·qᵢ      pᵤ += lr (e qᵢ − reg pᵤ)      bᵤ += lr (e − reg bᵤ)

    and the same for the item, with ratings in units of their standard deviation. The absolute
    loss puts the sign of e for e. A full batch moves each vector by the mean of its steps.
    """

    name = "sgd"
    task = "rating"

    factors: int = param(64, "The length of each vector.", [16, 32, 64, 128], ge=1, le=1024)
    reg: float = param(0.04, "The penalty, per rating.", Between(0.005, 0.3), ge=0)
    lr: float | None = param(
        None, "The step size: 0.02 by default, 0.3 for a full batch.", Between(0.002, 0.05), gt=0
    )
    epochs: int = param(15, "Passes over the ratings.", ge=1)
    loss: Literal["squared", "absolute"] = param("squared", "Absolute error minimises MAE.")
    batch: Literal["stochastic", "full"] = param("stochastic", "A step per rating, or per epoch.")

    def fit(self, train: Interactions, context: Context) -> Factors:
        mean, sigma = mean_and_deviation(train)
        lr = self.lr or (0.3 if self.batch == "full" else 0.02)
        absolute = sigma if self.loss == "absolute" else 0.0
        step = Step(lr / sigma, self.reg * sigma, lr, self.reg, mean, absolute)
        p, q = (self._start(count, sigma, context) for count in train.shape)
        q[np.bincount(train.item, minlength=len(q)) == 0] = 0
        weights = p, np.zeros(len(p), np.float32), q, np.zeros(len(q), np.float32)
        # Stopping early shrinks a user with few ratings; the prior does that for a new one.
        rule = Ridge(self.reg * sigma, prior=3 / max(self.reg, 1e-3), bias_reg=4.0)

        def model() -> Factors:
            users = Side(p[:, : self.factors], weights[1])
            return Factors(users, Side(q[:, : self.factors], weights[3]), rule, mean)

        one_pass = (_full_batch if self.batch == "full" else _stochastic)(train.by_user, context)
        for epoch in range(1, self.epochs + 1):
            loss = one_pass(weights, step) / len(train)
            if not loss < 10 * (absolute or sigma**2):
                raise RecsysError(
                    f"sgd diverged in epoch {epoch}: lr={lr:g} is too high. Lower it."
                )
            context.on_epoch(Epoch(epoch, self.epochs, loss, model))
        p, q = unpadded(p, self.factors), unpadded(q, self.factors)
        return model()

    def _start(self, count: int, sigma: float, context: Context) -> Floats:
        factors = aligned(count, self.factors)
        context.rng.random(out=factors, dtype=np.float32)
        factors -= 0.5
        factors *= 0.7 * np.sqrt(sigma / self.factors)
        factors[:, self.factors :] = 0
        return factors


def _stochastic(ratings: Sparse, context: Context) -> Pass:
    """Blocks on a diagonal share no user or item, so any number of threads gives one result."""
    grid = 2 ** int(np.clip(np.log2(np.sqrt(ratings.nnz) / 128), 1, 5))
    block_of_item = (np.arange(ratings.shape[1]) * grid // ratings.shape[1]).astype(np.int32)
    seed = int(context.rng.integers(2**62))

    def blocks_of(users: slice) -> list[Rows]:
        band = ratings.indptr[users.start : users.stop + 1], ratings.indices, ratings.data
        dealt, starts = deal(*band, block_of_item, users.start, seed + users.start)
        return np.split(dealt, np.pad(starts, (0, grid), mode="edge")[1:grid])

    rows = context.workers.map(blocks_of, bands(ratings.indptr, grid))
    diagonals = [
        [row[(number + shift) % grid] for number, row in enumerate(rows)] for shift in range(grid)
    ]

    def one_pass(weights: Weights, step: Step) -> float:
        def run(block: Rows) -> float:
            return descend(block, *weights, step, width_of(weights[0]))

        order = context.rng.permutation(grid)
        return sum(sum(context.workers.map(run, diagonals[shift])) for shift in order)

    return one_pass


def _full_batch(ratings: Sparse, context: Context) -> Pass:
    user, item = ratings.tocoo().coords
    counts = [
        np.bincount(rows, minlength=n).clip(1)
        for rows, n in zip((user, item), ratings.shape, strict=True)
    ]

    def one_pass(weights: Weights, step: Step) -> float:
        p, user_bias, q, item_bias = weights
        scores = np.empty_like(ratings.data)
        products(user, item, p, q, scores)
        error = ratings.data - step.offset - user_bias[user] - item_bias[item] - scores
        pull = step.absolute * np.sign(error) if step.absolute else error
        pulls = with_values(ratings, pull)
        sums = [(pulls @ q, pulls.sum(axis=1)), (pulls.T @ p, pulls.sum(axis=0))]
        for factors, bias, (on_factors, on_bias), n in zip(
            (p, q), (user_bias, item_bias), sums, counts, strict=True
        ):
            factors += step.lr * (on_factors / n[:, None] - step.reg * factors)
            bias += step.bias_lr * (on_bias / n - step.bias_reg * bias)
        return float(np.linalg.norm(error, 1) if step.absolute else np.linalg.norm(error) ** 2)

    return one_pass
