"""How a model is scored on held-out data. docs/evaluation.md gives the rules."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from recsys.arrays import Doubles, Mask, Rows, Sparse
from recsys.data.interactions import Interactions
from recsys.errors import RecsysError
from recsys.evaluation import metrics
from recsys.evaluation.names import at
from recsys.kernels.hits import contains, hits
from recsys.recommender import Recommender

HEAD_SHARE = 0.2
"""The head is this share of the rated items, the most popular; the rest is the tail."""


@dataclass(frozen=True, eq=False)
class Evaluation:
    metrics: dict[str, float]
    per_user: pd.DataFrame
    """By user id: `history` (training entries), each ranking metric (missing without a relevant
    item), and for a rating model `ratings`, `squared_error` and `absolute_error`, as sums."""


def evaluate(
    model: Recommender,
    test: Interactions,
    k: int = 10,
    only: Literal["ranking", "ratings"] | None = None,
) -> Evaluation:
    """Score `model` on `test`. Pairs that it was trained on are counted and left out."""
    held = _HeldOut.of(model, test)
    found = {"repeats": float(held.repeats)} if held.repeats else {}
    columns = {"history": held.history}
    if only != "ratings":
        found |= _score_lists(model, held, k, columns)
    if only != "ranking" and model.predicts_ratings:
        found |= _score_ratings(model, held, columns)
    per_user = pd.DataFrame(columns, index=pd.Index(held.data.users.ids, name="user"), copy=False)
    return Evaluation(found, per_user)


@dataclass(frozen=True)
class _HeldOut:
    """Test data, with the model's row for each of its users and items."""

    data: Interactions
    users: Rows
    items: Rows
    history: np.ndarray
    head: Mask
    """By the model's item row, with a last entry for unknown items."""
    heavy: float
    """A user with more training entries than this, the median, is heavy."""
    repeats: int

    @classmethod
    def of(cls, model: Recommender, test: Interactions) -> "_HeldOut":
        users, items = model.users.rows(test.users.ids), model.items.rows(test.items.ids)
        user, item = users[test.user], items[test.item]
        repeated = np.zeros(len(test), bool)

        def look_up(at: slice) -> None:
            repeated[at] = contains(model.seen.indptr, model.seen.indices, user[at], item[at])

        if not (model.repeats and test.feedback == "implicit"):
            model.workers.map(look_up, model.workers.slices(len(test), least=50_000))
        if repeated.all():
            raise RecsysError("The model was trained on all of this data. Use recsys.split first.")
        if repeated.any():
            fresh = cls.of(model, test.select(~repeated))
            return replace(fresh, repeats=int(repeated.sum()))
        counts, rated = np.diff(model.seen.indptr), model.popularity[model.popularity > 0]
        head = np.append(model.popularity >= np.quantile(rated, 1 - HEAD_SHARE), False)
        history = np.append(counts, 0)[users]
        return cls(test, users, items, history, head, float(np.median(counts)), 0)

    def user_groups(self) -> dict[str, Mask]:
        heavy = self.history > self.heavy
        cold = self.history == 0
        return {"cold_users": cold, "light_users": ~cold & ~heavy, "heavy_users": heavy}


def _score_lists(
    model: Recommender, held: _HeldOut, k: int, columns: dict[str, np.ndarray]
) -> dict[str, float]:
    relevant = _relevant(model, held.data)
    wanted = np.diff(relevant.indptr)
    if not (asked := wanted > 0).any():
        return {}
    lists = model.top(held.users[asked], k).items
    indptr, items = (
        np.r_[relevant.indptr[:1], relevant.indptr[1:][asked]],
        held.items[relevant.indices],
    )
    right = hits(lists, indptr, items, len(model.items))

    found = {}
    for name, values in metrics.ranking(right, wanted[asked], k).items():
        found[at(name, k)] = float(values.mean())
        columns[at(name, k)] = np.full(len(asked), np.nan)
        columns[at(name, k)][asked] = values
    for group, members in held.user_groups().items():
        if (members & asked).any():
            found[f"{group}/{at('ndcg', k)}"] = float(
                columns[at("ndcg", k)][members & asked].mean()
            )
    for group, members in (("head_items", held.head), ("tail_items", ~held.head)):
        if there := np.count_nonzero(members[items]):
            found[f"{group}/{at('recall', k)}"] = np.count_nonzero(members[lists[right]]) / there
    if (listed := lists[lists >= 0]).size:
        found[at("coverage", k)] = np.count_nonzero(np.bincount(listed)) / len(model.items)
        found[at("popularity", k)] = float(model.popularity[listed].mean())
        found[at("head_share", k)] = float(held.head[listed].mean())
    return found | {"ranked_users": float(asked.sum())}


def _relevant(model: Recommender, test: Interactions) -> Sparse:
    """By the test data's own rows. What counts as liked comes from the training scale."""
    matrix = test.by_user
    if model.scale is None:
        return matrix
    liked = csr_array((matrix.data >= model.scale.liked, matrix.indices, matrix.indptr), copy=True)
    liked.eliminate_zeros()
    return liked


def _score_ratings(
    model: Recommender, held: _HeldOut, columns: dict[str, np.ndarray]
) -> dict[str, float]:
    test = held.data
    user, item = held.users[test.user], held.items[test.item]
    predicted = model.ratings(user, item, test.time)
    errors = predicted - test.value
    warm = (user >= 0) & np.append(model.popularity > 0, False)[item]

    def by_user(values: Doubles | None) -> np.ndarray:
        return np.bincount(test.user, values, minlength=len(test.users))

    columns["ratings"] = by_user(None)
    columns["squared_error"] = by_user(np.square(errors))
    columns["absolute_error"] = by_user(np.abs(errors))
    groups = {group: members[test.user] for group, members in held.user_groups().items()}
    groups |= {"head_items": held.head[item], "tail_items": ~held.head[item], "warm": warm}
    return {
        "rmse": metrics.rmse(errors),
        "mae": float(columns["absolute_error"].sum() / len(test)),
        "spearman": metrics.spearman(test.value, predicted),
        "cold_ratings": float(np.count_nonzero(~warm)),
        **{
            f"{group}/rmse": metrics.rmse(errors[its]) for group, its in groups.items() if its.any()
        },
    }
