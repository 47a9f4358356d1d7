from dataclasses import replace

import numpy as np
from scipy.sparse import eye_array

from recsys.algorithms.als import mean_and_deviation
from recsys.algorithms.base import Algorithm, Context, param
from recsys.algorithms.bayes import Bayes
from recsys.algorithms.blending.peers import MOST_USERS, peers
from recsys.algorithms.blending.recency import Timeline
from recsys.algorithms.blending.weighing import carve, weigh
from recsys.algorithms.ease import EASE
from recsys.algorithms.ials import ImplicitALS
from recsys.arrays import Mask
from recsys.data.features import features
from recsys.data.interactions import Interactions
from recsys.scorers.blend import Blend, Present, Recent, Term
from recsys.scorers.factors import Factors, Side
from recsys.scorers.item_weights import Cosines, ItemWeights, Table
from recsys.scorers.signal import Signal

_RATER = Bayes(epochs=25)
"""Ordering items takes fewer samples than the last digit of RMSE does."""


class Hybrid(Algorithm):
    """Will see it, times will like it: several models, weighed on a validation part.

        score(u, i) = Σₖ wₖ φ(sₖ(u, i)) + w rating(u, i) / σ + Σₖ wₖ log liftₖ(u, i)

    is the log of that product. The rankers s are `ials`, `ease` and, where the data allows, a
    kernel regression on the other users, the likeness of items' and of users' attributes, and the
    items that others had next. Each is divided by its root mean square over the user's row, and
    φ(s) = s / ⁴√(1 + s²). The rating is that of `bayes`, and is left out for implicit feedback. The
    lifts are an item's popularity and, with times, how far it was in fashion in the user's time and
    is now.

    The terms are fitted twice. The first fit leaves out a part, cut as the run's split is, and w
    makes that part's liked items the likeliest under a softmax over each user's leading items.
    With too little data for that, the weights are fixed ones.
    """

    name = "hybrid"

    head: int = param(
        4096,
        "How many of the most popular items ease and the sequences cover. ials covers them all.",
        ge=1,
        le=40_000,
    )

    def fit(self, train: Interactions, context: Context) -> Blend:
        # The inner models report no epochs and no facts.
        inner, chosen = Context(context.seed, context.workers, context.split), {}
        if carved := carve(train, context):
            part, liked = carved
            chosen = weigh(self._terms(part, inner), part.by_user, liked, context)
        terms = [
            replace(term, weight=chosen.get(term.name, term.weight))
            for term in self._terms(train, inner)
        ]
        context.facts["weights"] = {term.name: term.weight for term in terms}
        context.facts["validated"] = bool(chosen)
        return Blend(tuple(term for term in terms if term.weight))

    def memory(self, train: Interactions) -> float:
        square, rows = 4.0 * min(self.head, len(train.items)) ** 2, sum(train.shape)
        held = square + 1200.0 * rows + 60.0 * len(train)
        sequences = 0 if train.time is None else 2 * square + 1500.0 * rows + 100.0 * len(train)
        kernel = 4.0 * min(len(train.users), MOST_USERS) ** 2
        return held + max(sequences, kernel, _RATER.memory(train) if train.scale else 0)

    def suits(self, train: Interactions) -> bool:
        # Each term scores every item for every user.
        few = len(train.users) * len(train.items) <= 1e9 and len(train) <= 1.2e7
        return few and (not train.scale or Bayes().suits(train))

    def _terms(self, train: Interactions, context: Context) -> list[Term]:
        """With the weights that validation starts from."""
        seen, counts = train.by_user, np.diff(train.by_item.indptr)
        head = _most_popular(counts, self.head)
        ials = ImplicitALS(signal="value", alpha=1) if train.scale else ImplicitALS(signal="log")
        terms = [
            Term("ials", ials.fit(train, context), 1.0),
            Term("ease", EASE().fit_among(head, train, context), 0.5),
            Term("popularity", _same_for_all(train, np.log1p(counts)), 0.0, 1.0),
            *peers(train, Signal.of(ials.signal, train), context),
        ]
        if train.scale:
            rater, sigma = _RATER.fit(train, context).mean, mean_and_deviation(train)[1]
            terms.append(Term("bayes", rater, 0.7, sigma))
            terms.append(Term("ials_liked", ImplicitALS(signal="liked").fit(train, context), 0.0))
        if (vectors := features(train.item_descriptions, train.items)).nnz:
            alike = ItemWeights(seen, Signal.of("liked", train), Cosines(vectors))
            terms.append(Term("attributes", alike, 0.1))
        if context.split.kind == "cold-items":
            # Only they can be hits, so they must be the candidates from the start.
            terms.append(Term("unrated", _same_for_all(train, counts == 0), 20.0, 1.0))
        if timeline := Timeline.of(train):
            terms += timeline.successions(head) + timeline.fashions()
        if context.split.repeats:
            itself = Table(eye_array(len(counts), dtype=np.float32, format="csr"))
            terms.append(Term("had", ItemWeights(seen, Signal.of("log", train), itself), 1.0))
            if timeline:
                lately = Recent(timeline.recency(3), Signal("value"), itself)
                terms.append(Term("had_lately", lately, 0.0))
        return terms


def _most_popular(counts: np.ndarray, most: int) -> Mask:
    chosen = np.zeros(len(counts), bool)
    chosen[np.argsort(-counts, kind="stable")[:most]] = True
    return chosen & (counts > 0)


def _same_for_all(train: Interactions, scores: np.ndarray) -> Factors:
    everyone = Side.of_factors(np.ones((len(train.users), 1), np.float32))
    return Factors(everyone, Side.of_factors(scores[:, None]), Present())
