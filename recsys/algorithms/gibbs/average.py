"""The mean over a chain's samples, as a scorer whose size does not depend on their number."""

from typing import Self

import numpy as np

from recsys.algorithms.gibbs.chain import Chain, Members
from recsys.algorithms.gibbs.products import ProductSum
from recsys.arrays import Floats, Sparse
from recsys.scorers.factors import Factors, Side
from recsys.scorers.posterior import Doubt, Moods, Newcomers, Posterior, habits

GROWTH = 3
"""The rank of the mean, as a multiple of a sample's."""
WIDER = 2.0


class Average:
    def __init__(self, chain: Chain, samples: int) -> None:
        self.chain, self.count, self.noise = chain, 0, 0.0
        self.sides = chain.users, chain.items
        step = chain.users.rank - 1
        weights = chain.users.counts + np.float32(1), chain.items.counts + np.float32(1)
        self.products = ProductSum(weights, step, samples, GROWTH * step)
        self.sums = [np.zeros((3, len(side.counts))) for side in self.sides]
        self.shifts = [np.zeros(len(shifts.keys), np.float32) for shifts in chain.shifts]
        self.shift_variances = np.zeros((len(chain.shifts), 2))

    def add(self) -> Self:
        """The chain's present sample. Where a conditional mean may stand for a draw, it does."""
        chain, factors = self.chain, []
        for side, other, sums in zip(self.sides, self.sides[::-1], self.sums, strict=True):
            rows = side.rows
            sums += rows.means[:, 0], _variance(side, other), 1 / rows.trust
            drawn = (side.counts > 0) & (side is chain.order[0])
            factors.append(np.where(drawn[:, None], rows.vectors, rows.means)[:, 1 : side.rank])
        self.products.add(*factors)
        for total, variances, shifts in zip(
            self.shifts, self.shift_variances, chain.shifts, strict=True
        ):
            total += shifts.means
            variances += shifts.variance, 1 / shifts.precision
        self.noise += 1 / chain.precision
        self.count += 1
        return self

    def posterior(
        self, ratings: Sparse, directions: Floats, mean: float, sigma: float
    ) -> Posterior:
        """In the ratings' own units."""
        share, square = sigma / self.count, sigma**2 / self.count
        p, q = (factors * np.float32(np.sqrt(share)) for factors in self.products.factors())
        (a, user_variance, user_noise), (b, item_variance, item_noise) = self.sums
        # `Factors` takes an unknown row for zeros, so the last rows become the origin.
        a, b = share * a + p @ q[-1], share * b + q @ p[-1]
        users, items = Side(p[:-1] - p[-1], a[:-1] - a[-1]), Side(q[:-1] - q[-1], b[:-1] - b[-1])
        offset = float(mean + a[-1] + b[-1] - p[-1] @ q[-1])
        moods = tuple(
            Moods(shifts.periods, shifts.keys, share * total, *(square * variances))
            for shifts, total, variances in zip(
                self.chain.shifts, self.shifts, self.shift_variances, strict=True
            )
        )
        noise = square * self.noise
        rule = _newcomers(
            ratings, directions, users, noise + square * self.shift_variances[:, 1].sum()
        )
        return Posterior(
            Factors(users, items, rule, offset),
            Doubt(square * user_variance, noise * user_noise / self.count),
            Doubt(square * item_variance, item_noise / self.count),
            moods,
        )


def _variance(side: Members, other: Members) -> Floats:
    """Of each row's score for a typical partner, estimated from one draw."""
    moments = other.design.T @ (
        other.design * (other.counts / np.float32(len(other.indices))).astype(np.float32)[:, None]
    )
    shock = side.rows.vectors - side.rows.means
    return np.asarray(np.einsum("ij,ij->i", shock @ moments, shock))


def _newcomers(ratings: Sparse, directions: Floats, users: Side, noise: float) -> Newcomers:
    """Regress the known users on their habits. Those with many ratings show the true spread."""
    known, vectors = habits(ratings, directions), np.column_stack([users.bias, users.factors])
    gram = (known.T @ known).astype(np.float64)
    ridge = np.r_[1e-3, np.full(len(gram) - 1, RIDGE)]
    effects = np.linalg.solve(gram + np.diag(ridge), known.T @ vectors).astype(np.float32)
    weights = np.sqrt(np.diff(ratings.indptr) / ratings.nnz, dtype=np.float32)
    rest = (vectors - known @ effects) * weights[:, None]
    spread, axes = np.linalg.eigh(WIDER / noise * rest.T @ rest)
    return Newcomers(directions, effects, axes * np.sqrt(spread.clip(0)))


RIDGE = 0.3
