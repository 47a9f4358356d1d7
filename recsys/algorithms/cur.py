from typing import Literal

import numpy as np

from recsys.algorithms.approximation import DEFAULT_RANK, Approximation
from recsys.algorithms.base import Between, Context, param
from recsys.algorithms.spectrum import NEGLIGIBLE, rank_for, reciprocal
from recsys.arrays import Doubles
from recsys.data.interactions import Interactions
from recsys.scorers.projection import Filled

_DRAWS_PER_FACTOR = 16


class CUR(Approximation):
    """The rating matrix, approximated through some of its own columns C and rows R.

        A ≈ C U R      least-squares: U = C⁺ A R⁺      intersection: U = W⁺, where C and R cross in W

    A column that is drawn d times in c draws, each with the chance p, is scaled by √(d / (c p)),
    and so is a row. The SVD that gives U is cut to `factors`, or by the energy rule.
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

    def memory(self, train: Interactions) -> float:
        chosen = min(self.draws, max(train.shape))
        return 40.0 * len(train) + 32.0 * min(chosen * sum(train.shape), 4 * np.prod(train.shape))

    def factorise(
        self, matrix: Filled, train: Interactions, context: Context
    ) -> tuple[Doubles, Doubles]:
        items, item_scale = self._draw(matrix, context)
        users, user_scale = self._draw(matrix.transpose(), context)
        rows = matrix.rows(users).dense() * user_scale[:, None]
        with context.workers.blas():
            if self.joint == "intersection":
                left, values, right = self._cut(rows[:, items] * item_scale)
                weights, factors = right * reciprocal(values), rows.T @ left
            else:
                columns = matrix.transpose().rows(items).dense().T * item_scale
                of_columns, lengths, mixes = _decompose(columns)
                of_rows = _decompose(rows.T)[0]
                left, values, right = self._cut(of_columns.T @ matrix.times(of_rows))
                weights, factors = mixes * reciprocal(lengths) @ left, of_rows @ right * values
        context.facts.update(
            rank=len(values),
            chosen_users=train.users.ids[users].tolist(),
            chosen_items=train.items.ids[items].tolist(),
        )
        # As in `svd`, each side gets the square root of each singular value.
        balance, basis = np.sqrt(values), np.zeros_like(factors)
        basis[items] = item_scale[:, None] * weights * balance
        return basis, factors * reciprocal(balance)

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
        left, values, right = _decompose(core)
        rank = self.factors or (len(values) if self.energy else DEFAULT_RANK)
        if self.energy:
            rank = min(rank, rank_for(values**2, self.energy * values @ values))
        return left[:, :rank], values[:rank], right[:, :rank]


def _decompose(matrix: Doubles) -> tuple[Doubles, Doubles, Doubles]:
    """U, Σ and V, with zeros for the directions that hold only rounding error."""
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    real = values > NEGLIGIBLE * values[0]
    return left * real, values * real, right.T * real
