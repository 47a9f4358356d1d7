import numpy as np
from scipy.sparse import csr_array

from recsys.algorithms.base import Algorithm, Between, Context, param
from recsys.algorithms.surprise_baselines import BYTES_PER_RATING, trainset
from recsys.arrays import Doubles, Sparse
from recsys.data.interactions import Interactions
from recsys.errors import RecsysError
from recsys.scorers.factors import Factors, Side
from recsys.scorers.least_squares import Ridge
from recsys.scorers.neighbours import ItemNeighbours, residuals

_USER_BIAS_REG = 15.0
"""Surprise's default."""


class SurpriseKNN(Algorithm):
    """Surprise's KNNBaseline, between items, with the pearson_baseline similarity.

    It keeps every similarity, and its lists are by predicted rating.
    """

    name = "surprise-knn"
    role = "baseline"
    task = "rating"

    neighbours: int = param(40, "The neighbours used.", Between(10, 500), ge=1, le=10**9)
    shrinkage: float = param(
        100.0, "Lowers a similarity that rests on few shared entries.", Between(1.0, 400.0), gt=0
    )

    def memory(self, train: Interactions) -> float:
        # The library holds five items × items arrays of 8-byte numbers.
        return BYTES_PER_RATING * len(train) + 40.0 * len(train.items) ** 2

    def fit(self, train: Interactions, context: Context) -> ItemNeighbours:
        from surprise import KNNBaseline

        options = {"name": "pearson_baseline", "user_based": False, "shrinkage": self.shrinkage}
        data = trainset(train)
        # Its baselines look up every item, while its SVD takes any item in `ir` for a rated one.
        data.ir = {item: data.ir.get(item, []) for item in data.all_items()}
        try:
            fitted = KNNBaseline(self.neighbours, sim_options=options, verbose=False).fit(data)
        except ZeroDivisionError:
            raise RecsysError(
                "surprise-knn cannot correlate items whose ratings do not vary. Use item-knn."
            ) from None
        rule, mean = Ridge(bias_reg=_USER_BIAS_REG), float(data.global_mean)
        baseline = Factors(Side.of_bias(fitted.bu), Side.of_bias(fitted.bi), rule, mean)
        errors = residuals(train.by_user, baseline)
        return ItemNeighbours(baseline, 0.0, errors, _nearest_first(fitted.sim), self.neighbours)


def _nearest_first(similarities: Doubles) -> Sparse:
    """The positive entries of each row. Ties go to the lower column, as they do in Surprise."""
    rows = []
    for row in similarities:
        columns = np.flatnonzero(row > 0)
        columns = columns[np.argsort(-row[columns], kind="stable")]
        rows.append((row[columns].astype(np.float32), columns.astype(np.int32)))
    indptr = np.cumsum([0, *(len(columns) for _, columns in rows)], dtype=np.int32)
    return csr_array((*map(np.concatenate, zip(*rows, strict=True)), indptr), similarities.shape)
