from dataclasses import replace

import numpy as np
from scipy.sparse import eye_array

from recsys.algorithms.als import mean_and_deviation
from recsys.algorithms.base import Algorithm, Context, param
from recsys.algorithms.bayes import Bayes
from recsys.algorithms.blending.recency import fashions, latest_times, recency, successions
from recsys.algorithms.blending.weighing import carve, weigh
from recsys.algorithms.ease import EASE
from recsys.algorithms.ials import ImplicitALS
from recsys.data.interactions import Interactions
from recsys.scorers.blend import Blend, Present, Recent, Term
from recsys.scorers.factors import Factors, Side
from recsys.scorers.item_weights import Among, ItemWeights, Table
from recsys.scorers.signal import Signal


class Hybrid(Algorithm):
    """Will see it, times will like it: several models, weighed on a validation part."""

    name = "hybrid"

    head: int = param(4096, "How many of the most popular items ease and sequences cover.", ge=1)

    def fit(self, train: Interactions, context: Context) -> Blend:
        weights = {}
        if carved := carve(train, context):
            part, liked = carved
            weights = weigh(self._terms(part, context), part.by_user, liked, context)
        terms = [
            replace(t, weight=weights.get(t.name, t.weight)) for t in self._terms(train, context)
        ]
        context.facts["weights"] = {term.name: term.weight for term in terms}
        return Blend(tuple(term for term in terms if term.weight))

    def _terms(self, train: Interactions, context: Context) -> list[Term]:
        quiet, seen = Context(context.seed, context.workers, context.split), train.by_user
        counts = np.diff(train.by_item.indptr)
        head = np.zeros(len(counts), bool)
        head[np.argsort(-counts, kind="stable")[: min(self.head, np.count_nonzero(counts))]] = True
        signal = Signal.of("value" if train.scale else "log", train)
        everyone = Side.of_factors(np.ones((len(train.users), 1), np.float32))
        popularity = Factors(everyone, Side.of_factors(np.log1p(counts)[:, None]), Present())
        terms = [
            Term("ials", ImplicitALS(signal=signal.kind, alpha=1.0).fit(train, quiet), 0.5),
            Term("ease", EASE().fit_among(head, train, quiet), 1.0),
            Term("popularity", popularity, 0.0, 1.0),
        ]
        if train.scale:
            rater = Bayes(factors=16, epochs=24).fit(train, quiet).mean
            terms.append(Term("bayes", rater, 0.8, mean_and_deviation(train)[1]))
        if train.time is not None and train.time.min() < train.time.max():
            time = latest_times(train)
            terms += successions(seen, time, head, context.workers) + fashions(seen, time)
        return terms
