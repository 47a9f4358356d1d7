import numpy as np

from recsys.algorithms.als import mean_and_deviation
from recsys.algorithms.base import Algorithm, Context, Epoch, param
from recsys.algorithms.gibbs.average import GROWTH, Average
from recsys.algorithms.gibbs.chain import ITEM_FIRMNESS, USER_FIRMNESS, Chain, Members
from recsys.algorithms.gibbs.products import ProductSum
from recsys.algorithms.gibbs.traits import Traits, eras, traits
from recsys.data.features import features
from recsys.data.interactions import Interactions
from recsys.scorers.posterior import Posterior


class Bayes(Algorithm):
    """Bayesian matrix factorization with attributes and time, by Gibbs sampling.

        r ~ N(μ + bᵤ + bᵢ + pᵤ·qᵢ + Σ over periods of sᵤₜ, 1 / (τ wᵤ wᵢ))      (b, p) ~ N(Bᵀf, Λ⁻¹)

    The traits f of a user or an item are its attributes, how many ratings it has, when they were
    given, and the leading singular directions of who rated what. Each side has its own B and Λ,
    under a Normal-Wishart prior (Salakhutdinov and Mnih, 2008; Simm et al., 2017). The trust w is
    lower for an erratic user or item. s is the user's mood in the day, the ten minutes and the
    second of the rating. All of these and their variances are sampled, so nothing needs tuning.

    The model is the mean of the samples' predictions, compressed to twice their rank. The first
    tenth of the samples, and at least four, are left out. A prediction's uncertainty is the
    standard deviation of the rating, noise included.
    """

    name = "bayes"
    task = "rating"

    factors: int | None = param(
        None,
        "The length of each vector, its bias included. By default 16, or 32 on plenty of ratings.",
        [8, 16, 32, 64],
        ge=1,
        le=128,
    )
    epochs: int = param(100, "Samples to draw. More never overfit.", ge=1)
    attributes: bool = param(True, "Use the users' and the items' attributes, if there are any.")
    time: bool = param(True, "Use the times of the ratings, if there are any.")

    def fit(self, train: Interactions, context: Context) -> Posterior:
        mean, sigma = mean_and_deviation(train)
        rank = context.facts["factors"] = self._rank(train)
        of_users, of_items = self._traits(train, context.rng)
        users = Members(train.by_user, of_users, rank, USER_FIRMNESS, context)
        items = Members(train.by_item, of_items, rank, ITEM_FIRMNESS, context)
        chain = Chain(train, (train.by_user.data - mean) / sigma, users, items, self.time)
        burn_in = min(max(self.epochs // 10, 4), self.epochs - 1)
        average = Average(chain, self.epochs - burn_in)

        def model() -> Posterior:
            so_far = average if average.count else Average(chain, 1).add()
            return so_far.posterior(train.by_user, of_users.directions, mean, sigma)

        for epoch in range(1, self.epochs + 1):
            loss = chain.sweep(context) * sigma**2
            if epoch > burn_in:
                average.add()
            context.on_epoch(Epoch(epoch, self.epochs, loss, model))
        return model()

    def memory(self, train: Interactions) -> float:
        rank, rows = self._rank(train), sum(train.shape)
        stacked = ProductSum.columns(rows, rank, self.epochs, GROWTH * rank)
        per_row = stacked + 20 * rank + 4 * (_directions(train) + 32)
        return 4.0 * rows * per_row + (56.0 if train.time is None else 130.0) * len(train)

    def suits(self, train: Interactions) -> bool:
        # A row costs about as much as 100 ratings.
        cost = self.epochs * (len(train) + 100 * sum(train.shape))
        return cost <= min(1e9 + 200 * len(train), 3e9)

    def _rank(self, train: Interactions) -> int:
        return self.factors or (32 if _plenty(train) else 16)

    def _traits(self, train: Interactions, rng: np.random.Generator) -> tuple[Traits, Traits]:
        tables = (
            (train.user_attributes, train.item_descriptions) if self.attributes else (None, None)
        )
        when, count = eras(train) if self.time else (None, None), _directions(train)
        return (
            traits(train.by_user, features(tables[0], train.users), when[0], count, rng),
            traits(train.by_item, features(tables[1], train.items), when[1], count, rng),
        )


def _directions(train: Interactions) -> int:
    return 192 if _plenty(train) else 64


def _plenty(train: Interactions) -> bool:
    """Longer vectors and more directions pay only with many ratings, in all and for each row."""
    return len(train) >= max(200_000, 10 * sum(train.shape))
