import numpy as np

from recsys.algorithms.alternation import alternate
from recsys.algorithms.base import Algorithm, Between, Context, param
from recsys.data.interactions import Interactions
from recsys.scorers.factors import Factors
from recsys.scorers.least_squares import Ridge


class ALS(Algorithm):
    """Alternating least squares on the known ratings.

        Σ (r − μ − bᵤ − bᵢ − pᵤ·qᵢ)²  +  Σ over users and items of
                                         reg σ (n + prior) ‖p‖² + bias_reg b²

    A user or item has n ratings. σ, the ratings' standard deviation, lets one `reg` suit any scale.
    """

    name = "als"
    task = "rating"
    shards = True

    factors: int = param(32, "The length of each vector.", [8, 16, 32, 64, 128], ge=1, le=1024)
    reg: float = param(0.04, "The penalty on a vector, per rating.", Between(0.005, 0.3), ge=0)
    prior: float = param(
        200.0, "Ratings added to each count in that penalty.", Between(5.0, 1e3), ge=0
    )
    biases: bool = param(True, "Fit the mean and a bias for each user and item.")
    bias_reg: float = param(3.0, "The penalty on a bias.", Between(0.5, 30.0), ge=0)
    epochs: int = param(10, "Passes over the ratings.", ge=1)

    def fit(self, train: Interactions, context: Context) -> Factors:
        mean, sigma = mean_and_deviation(train)
        rule = Ridge(self.reg * sigma, self.prior, self.bias_reg if self.biases else np.inf, True)
        return alternate(
            train,
            rule,
            context,
            rank=self.factors,
            epochs=self.epochs,
            spread=np.sqrt(sigma),
            mean=mean,
        )


def mean_and_deviation(train: Interactions) -> tuple[float, float]:
    """Of the ratings. Equal ratings get a deviation of 1, so that it can be divided by."""
    values = train.by_user.data
    mean = float(values.mean(dtype=np.float64))
    return mean, float(np.sqrt(np.square(values - mean).mean())) or 1.0
