import numpy as np

from recsys.algorithms.als import mean_and_deviation
from recsys.algorithms.base import Algorithm, Context, Epoch, param
from recsys.algorithms.gibbs.average import GROWTH, Average
from recsys.algorithms.gibbs.chain import ITEM_FIRMNESS, USER_FIRMNESS, Chain, Members
from recsys.algorithms.gibbs.products import ProductSum
from recsys.algorithms.gibbs.traits import DIRECTIONS, eras, traits
from recsys.data.features import features
from recsys.data.interactions import Interactions
from recsys.scorers.posterior import Posterior


class Bayes(Algorithm):
    """Bayesian matrix factorization with attributes and time, by Gibbs sampling.

        r ~ N(μ + bᵤ + bᵢ + pᵤ·qᵢ + Σ over periods of sᵤₜ, 1 / (τ wᵤ wᵢ))      (b, p) ~ N(Bᵀf, Λ⁻¹)

    The traits f of a user or an item are its attributes, how many ratings it has, when they were
    given, and 64 singular directions of who rated what. Each side has its own B and Λ, under a
    Normal-Wishart prior (Salakhutdinov and Mnih, 2008; Simm et al., 2017). The trust w is lower
    for an erratic user or item. s is the user's mood in the day, the ten minutes and the second
    of the rating. All of these and their variances are sampled, so there is no penalty to tune.

    The model is the mean of the samples' predictions, compressed to twice their rank. The
    first tenth of the samples is left out.
    """

    name = "bayes"
    task = "rating"

    factors: int | None = param(
        None,
        "The length of each vector, its bias included. By default 16 to 48, by the data's size.",
        [16, 32, 48, 64],
        ge=1,
        le=256,
    )
    epochs: int = param(100, "Samples to draw. More never overfit.", ge=1)
    attributes: bool = param(True, "Use the users' and the items' attributes, if there are any.")
    time: bool = param(True, "Use the times of the ratings, if there are any.")

    def fit(self, train: Interactions, context: Context) -> Posterior:
        mean, sigma = mean_and_deviation(train)
        rank = context.facts["factors"] = self.factors or usual_rank(train)
        tables = (train.user_attributes, train.item_attributes) if self.attributes else (None, None)
        time = train.time if self.time else None
        when = eras(time, (train.user, len(train.users)), (train.item, len(train.items)))
        of_users = traits(train.by_user, features(tables[0], train.users), when[0], context.rng)
        of_items = traits(train.by_item, features(tables[1], train.items), when[1], context.rng)
        users = Members(train.by_user, of_users, rank, USER_FIRMNESS, context)
        items = Members(train.by_item, of_items, rank, ITEM_FIRMNESS, context)
        chain = Chain(train, (train.by_user.data - mean) / sigma, users, items, self.time)

        def model() -> Posterior:
            so_far = average if average.count else Average(chain, 1).add()
            return so_far.posterior(train.by_user, of_users.directions, mean, sigma)

        burn_in = min(max(self.epochs // 10, 4), self.epochs - 1)
        average = Average(chain, self.epochs - burn_in)
        for epoch in range(1, self.epochs + 1):
            loss = chain.sweep(context) * sigma**2
            if epoch > burn_in:
                average.add()
            context.on_epoch(Epoch(epoch, self.epochs, loss, model))
        return model()

    def memory(self, train: Interactions) -> float:
        rank, rows = self.factors or usual_rank(train), sum(train.shape)
        stacked = ProductSum.columns(rows, rank, self.epochs, GROWTH * rank)
        per_row = stacked + 20 * rank + 6 * DIRECTIONS
        return 4.0 * rows * per_row + (56.0 if train.time is None else 160.0) * len(train)

    def suits(self, train: Interactions) -> bool:
        return len(train) + 60 * sum(train.shape) <= 2e7


def usual_rank(train: Interactions) -> int:
    """The prior shrinks spare factors away, so more cost time rather than accuracy."""
    return 16 * (1 + int(np.searchsorted([50_000, 500_000], len(train))))
