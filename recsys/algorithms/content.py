from dataclasses import replace

import numpy as np
from scipy.sparse import diags_array
from scipy.sparse.linalg import lsqr

from recsys.algorithms.base import SIGNAL, Algorithm, Between, Context, param
from recsys.algorithms.floors import Bias
from recsys.algorithms.knn import fit_baseline, tie_break
from recsys.arrays import Sparse
from recsys.data.features import features
from recsys.data.interactions import Interactions
from recsys.errors import RecsysError
from recsys.scorers.base import Scorer
from recsys.scorers.factors import Factors, Side
from recsys.scorers.neighbours import RaterAndRanker, residuals
from recsys.scorers.profiles import ProfileLinks, ProfileRatings
from recsys.scorers.signal import Signal, SignalKind


class Content(Algorithm):
    """Items whose attributes are like those of the user's items. It can score an unrated item.

        score(u, i) = fᵢ · Σⱼ xᵤⱼ fⱼ
        rating(u, i) = bᵤᵢ + fᵢ · Σⱼ (rᵤⱼ − bᵤⱼ) fⱼ / (fᵢ · Σⱼ fⱼ + damping)

    f is an item's TF-IDF vector, x the signal, and j runs over the user's items. b is the `bias`
    model, in which an item with few ratings leans on the bias that its attributes predict.
    """

    name = "content"
    task = "both"

    signal: SignalKind = param("liked", SIGNAL, ["seen", "liked", "value", "log"])
    damping: float = param(
        3.0, "Draws a rating with few like items to the baseline.", Between(0.3, 30.0), ge=0
    )
    reg: float = param(2.0, "The penalty on a term's share of the bias.", Between(0.1, 30.0), ge=0)

    def check(self, train: Interactions) -> None:
        if train.item_descriptions is None or train.item_descriptions.empty:
            raise RecsysError(
                "content needs the items' attributes, such as titles or genres, and this data has "
                "none. Give a file of them with --items, or choose another model."
            )
        super().check(train)

    def fit(self, train: Interactions, context: Context) -> Scorer:
        vectors, seen = features(train.item_descriptions, train.items), train.by_user
        if not vectors[np.unique(seen.indices)].nnz:
            raise RecsysError(
                "content found no label, word or number that a rated item shares with another. "
                "Check that the ids in the --items file are those of the data, or add a column."
            )
        context.facts["terms"] = int(vectors.shape[1])
        signal = Signal.of(self.signal, train)
        ranker = ProfileLinks(seen, vectors.T.tocsr(), tie_break(seen), signal)
        if train.feedback != "ratings":
            return ranker
        baseline = self._informed(fit_baseline(train, context), vectors, seen)
        rater = ProfileRatings(baseline, self.damping, residuals(seen, baseline), vectors)
        return RaterAndRanker(rater, ranker)

    def _informed(self, baseline: Factors, vectors: Sparse, seen: Sparse) -> Factors:
        """Shrink each item's bias towards a ridge regression on its vector, in place of 0."""
        counts, bias = np.bincount(seen.indices, minlength=seen.shape[1]), baseline.items.bias
        trust = counts / (counts + Bias().reg)
        # bias / trust is the unshrunk bias, and each item weighs in by its trust.
        root = np.sqrt(trust)
        problem = diags_array(root) @ vectors, bias / np.maximum(root, 1e-9)
        expected = vectors @ lsqr(*problem, damp=np.sqrt(self.reg))[0]
        items = Side.of_bias((bias + (1 - trust) * expected).astype(np.float32))
        return replace(baseline, items=items).fold_in(seen)
