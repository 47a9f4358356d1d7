from typing import Literal

import numpy as np

from recsys.algorithms.approximation import DEFAULT_RANK, Approximation
from recsys.algorithms.base import Between, Context, param
from recsys.algorithms.spectrum import NEGLIGIBLE, leading, rank_for, reciprocal
from recsys.arrays import Doubles
from recsys.data.interactions import Interactions
from recsys.errors import RecsysError
from recsys.scorers.projection import Filled

_DRAWS_PER_FACTOR = 16


class CUR(Approximation):
    """The rating matrix, approximated through some of its own columns C and rows R.

        A ≈ C U R      least-squares: U = C⁺ A R⁺      intersection: U = W⁺

    C and R cross in W. A column or row that is drawn d times in c draws, each with the chance p,
    is scaled by √(d / (c p)). The SVD that gives U is cut to `factors`, or by the energy rule.
    """

    name = "cur"

    samples: int | None = param(
        None,
        f"Draws of items, and of users. By default {_DRAWS_PER_FACTOR} for each factor.",
        Between(80, 1000),
        ge=1,
        le=10**9,
    )
    sampling: Literal["norm", "uniform"] = param("norm", "Draw by squared norm, or uniformly.")
    joint: Literal["least-squares", "intersection"] = param(
        "least-squares", "How to find U. The intersection reads less, and is fragile."
    )

    @property
    def draws(self) -> int:
        return self.samples or _DRAWS_PER_FACTOR * (self.factors or DEFAULT_RANK)

    def check(self, train: Interactions) -> None:
        if (self.factors or 0) > self.draws and not self.energy:
            raise RecsysError(
                f"cur cannot get {self.factors:,} factors from {self.draws:,} samples. Raise "
                "samples, or leave it out."
            )
        super().check(train)

    def memory(self, train: Interactions) -> float:
        users, items = (min(self.draws, count) for count in train.shape)
        return 40.0 * len(train) + 24.0 * users * sum(train.shape) + 40.0 * max(users, items) ** 2

    def factorise(
        self, matrix: Filled, train: Interactions, context: Context
    ) -> tuple[Doubles, Doubles]:
        items, item_scale = self._draw(matrix, context)
        users, user_scale = self._draw(matrix.transpose(), context)
        c, r = matrix.columns(items), matrix.transpose().columns(users)  # C and Rᵀ
        if self.joint == "intersection":
            # U = W⁺ for the scaled W, with the scales of C and R moved into it.
            of_c, of_r = np.diag(item_scale), np.diag(user_scale)
            left, values, right = self._cut(of_c @ r.rows(items).dense() @ of_r)
            values = reciprocal(values)
        else:
            # C⁺ A R⁺ undoes any scales. It is A between orthonormal bases of C and of R.
            of_c, of_r = _orthonormaliser(c, context), _orthonormaliser(r, context)
            core = c.transpose().times(matrix.times(r.dense()))
            left, values, right = self._cut(of_c.T @ core @ of_r)
        context.facts.update(
            rank=len(values),
            chosen_users=train.users.ids[users].tolist(),
            chosen_items=train.items.ids[items].tolist(),
        )
        factors = r.times(of_r @ right)
        basis = np.zeros_like(factors)
        basis[items] = of_c @ left * values
        # As in `svd`, the users' and the items' side get columns of equal length.
        lengths = [np.linalg.norm(side, axis=0) for side in (c.times(basis[items]), factors)]
        balance = np.sqrt(lengths[0] * reciprocal(lengths[1]))
        return basis * reciprocal(balance), factors * balance

    def _draw(self, matrix: Filled, context: Context) -> tuple[np.ndarray, Doubles]:
        """Distinct columns, the most often drawn first, and their scales."""
        weight = matrix.column_energy()
        if self.sampling == "uniform" or not weight.any():
            weight = np.ones(len(weight))
        chance = weight / weight.sum()
        times = context.rng.multinomial(self.draws, chance)
        chosen = np.argsort(-times, kind="stable")[: np.count_nonzero(times)]
        return chosen, np.sqrt(times[chosen] * reciprocal(self.draws * chance[chosen]))

    def _cut(self, core: Doubles) -> tuple[Doubles, Doubles, Doubles]:
        """U, Σ and V, of the rank asked for."""
        left, values, right = np.linalg.svd(core, full_matrices=False)
        values[values < NEGLIGIBLE * values[0]] = 0
        rank = self.factors or (len(values) if self.energy else DEFAULT_RANK)
        if self.energy:
            rank = min(rank, rank_for(values**2, self.energy * values @ values))
        return left[:, :rank], values[:rank], right[:rank].T


def _orthonormaliser(matrix: Filled, context: Context) -> Doubles:
    """V Σ⁺, which turns the columns of a matrix into an orthonormal basis of their span."""
    values, vectors = leading(matrix, min(matrix.shape), None, context)
    return vectors * reciprocal(values)
