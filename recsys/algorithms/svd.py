import numpy as np

from recsys.algorithms import spectrum
from recsys.algorithms.approximation import Approximation
from recsys.algorithms.base import Context
from recsys.arrays import Doubles
from recsys.data.interactions import Interactions
from recsys.scorers.projection import Filled


class SVD(Approximation):
    """Truncated singular value decomposition of the normalised and filled rating matrix.

        A ≈ U Σ Vᵀ      pᵤ = aᵤ V / √Σ, which is a row of U √Σ      qᵢ is a row of V √Σ

    The energy is the sum of the squared singular values. Gaps count as data, so with normalise =
    none and impute = zero it ranks well and predicts ratings badly.
    """

    name = "svd"

    def memory(self, train: Interactions) -> float:
        # The energy rule checks again, once it knows more of the spectrum.
        rank = 1 if self.energy else self.rank(train.shape)
        return 40.0 * len(train) + spectrum.memory(train.shape, rank)

    def factorise(
        self, matrix: Filled, train: Interactions, context: Context
    ) -> tuple[Doubles, Doubles]:
        rank = min(self.rank(matrix.shape), *matrix.shape)
        values, vectors = spectrum.leading(matrix, rank, self.energy, context)
        total = float(matrix.column_energy().sum())
        context.facts.update(
            rank=len(values),
            singular_values=values.tolist(),
            total_energy=total,
            kept_energy=min(float(values @ values) / total, 1.0) if total else 1.0,
        )
        return vectors * spectrum.reciprocal(np.sqrt(values)), vectors * np.sqrt(values)
