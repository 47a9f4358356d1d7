"""The mean over a chain's samples, as a scorer whose size does not depend on their number."""

from typing import Self

import numpy as np

from recsys.algorithms.gibbs.chain import Chain, Members
from recsys.algorithms.gibbs.products import ProductSum
from recsys.arrays import Doubles, Floats, Sparse
from recsys.scorers.factors import Factors, Side
from recsys.scorers.posterior import Doubt, Moods, Newcomers, Posterior, habits, who_rated

GROWTH = 2
"""The rank of the mean, as a multiple of a sample's. More gains under 0.0005 of RMSE."""
_SHRINKAGE = 30.0


class Average:
    def __init__(self, chain: Chain, samples: int) -> None:
        """With room for about this many `samples`."""
        self.chain, self.count, self.noise = chain, 0, 0.0
        self.sides = chain.users, chain.items
        step = chain.users.rank - 1
        weights = chain.users.counts + 1.0, chain.items.counts + 1.0
        self.products = ProductSum(weights, step, samples, GROWTH * step)
        self.sums: list[np.ndarray] = [
            np.zeros((3, len(side.counts)), np.float32) for side in self.sides
        ]
        self.shifts = [np.zeros(len(shifts.keys), np.float32) for shifts in chain.shifts]
        self.shift_variances = np.zeros((len(chain.shifts), 2))

    def add(self) -> Self:
        """The chain's present sample. Where a conditional mean may stand for a draw, it does."""
        chain, (first, last) = self.chain, self.chain.order
        for side, other, sums in zip(self.sides, self.sides[::-1], self.sums, strict=True):
            sums += side.rows.means[:, 0], _variance(side, other), 1 / side.rows.trust
        drawn = first.rows.vectors.copy()
        drawn[first.counts == 0] = first.rows.means[first.counts == 0]
        vectors = (last.rows.means if side is last else drawn for side in self.sides)
        self.products.add(*(vector[:, 1 : last.rank] for vector in vectors))
        for number, shifts in enumerate(chain.shifts):
            self.shifts[number] += shifts.means
            self.shift_variances[number] += shifts.variance, 1 / shifts.precision
        self.noise += 1 / chain.precision
        self.count += 1
        return self

    def posterior(
        self, ratings: Sparse, directions: Floats, mean: float, sigma: float
    ) -> Posterior:
        """In the ratings' own units."""
        (_, user_variance, user_noise), (_, item_variance, item_noise) = self.sums
        square = sigma**2 / self.count
        noise, variances = square * self.noise, square * self.shift_variances
        moods = tuple(
            Moods(shifts.periods, shifts.keys, sigma / self.count * total, *variance)
            for shifts, total, variance in zip(
                self.chain.shifts, self.shifts, variances, strict=True
            )
        )
        users, items, offset = self._sides(sigma)
        rule = _newcomers(ratings, directions, users, noise + variances[:, 1].sum())
        return Posterior(
            Factors(users, items, rule, mean + offset),
            Doubt(square * user_variance, noise * user_noise / self.count),
            Doubt(square * item_variance, item_noise / self.count),
            _strangers(ratings, items.bias + (mean + offset)),
            moods,
        )

    def _sides(self, sigma: float) -> tuple[Side, Side, float]:
        p, q = (side / np.float32(np.sqrt(self.count)) for side in self.products.factors())
        a, b = (sums[0] / self.count for sums in self.sums)
        # Trust draws the prior towards the commonest rating. Where ratings are skewed, that is
        # not the mean, which is what a row with none should be expected to give or get.
        chain = self.chain
        a[chain.users.counts == 0] += _excess(chain.users, chain.targets, a[-1] + b + q @ p[-1])
        b[chain.items.counts == 0] += _excess(
            chain.items, chain.item_targets, b[-1] + a + p @ q[-1]
        )
        # `Factors` takes an unknown row for zeros, so the last rows become the origin.
        a, b = a + p @ q[-1], b + q @ p[-1]
        users, items = (
            Side(np.sqrt(sigma) * (factors[:-1] - factors[-1]), sigma * (bias[:-1] - bias[-1]))
            for factors, bias in ((p, a), (q, b))
        )
        return users, items, sigma * float(a[-1] + b[-1] - p[-1] @ q[-1])


def _excess(side: Members, targets: Floats, expected: Doubles) -> float:
    """Of a typical row's ratings, over what is `expected` of an unknown row with each partner.

    Rows count by √n: one with no ratings may be obscure, or new and about to be popular.
    """
    rated = side.counts > 0
    sums = np.add.reduceat(targets - expected[side.indices], side.indptr[:-1][rated])
    counts = side.counts[rated]
    return float(np.average(sums / counts, weights=np.sqrt(counts)))


def _strangers(ratings: Sparse, expected: Floats) -> Floats:
    """The shrunk mean of each item's ratings over what is `expected`, with users weighed as above.

    Where most users have one rating, their traits say which item that was. The item's effect then
    settles partly in them, and the prior that stands for an unknown user lacks it.
    """
    weights, count = who_rated(ratings).data, len(expected) + 1
    sums = np.bincount(ratings.indices, weights * (ratings.data - expected[ratings.indices]), count)
    return np.asarray(
        sums / (np.bincount(ratings.indices, weights, count) + _SHRINKAGE), np.float32
    )


def _variance(side: Members, other: Members) -> Floats:
    """Of each row's score with a typical partner, estimated from one draw."""
    partners = other.design[other.typical]
    shock = side.rows.vectors - side.rows.means
    moments = partners.T @ partners / len(partners)
    return np.asarray(np.einsum("ij,ij->i", shock @ moments, shock))


def _newcomers(ratings: Sparse, directions: Floats, users: Side, noise: float) -> Newcomers:
    """Regress the known users on their habits. Those with many ratings show the spread best."""
    known, vectors = habits(ratings, directions), np.column_stack([users.bias, users.factors])
    gram = known.T @ known + np.diag(np.r_[1e-3, np.full(known.shape[1] - 1, 0.3)])
    effects = np.linalg.solve(gram, known.T @ vectors).astype(np.float32)
    weights = np.sqrt(np.diff(ratings.indptr) / ratings.nnz, dtype=np.float32)
    rest = (vectors - known @ effects) * weights[:, None]
    # Posterior means are shrunk, to about half the variance of the vectors themselves.
    spread, axes = np.linalg.eigh(2 / noise * (rest.T @ rest))
    return Newcomers(directions, effects, axes * np.sqrt(spread.clip(0)))
