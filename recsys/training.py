"""From an algorithm and data to a `Recommender`."""

from typing import Any

from recsys.algorithms import Algorithm, Context, create
from recsys.data.interactions import Interactions
from recsys.data.spec import SplitKind, SplitSpec
from recsys.errors import RecsysError
from recsys.recommender import Recipe, Recommender
from recsys.scorers.base import Scorer
from recsys.workers import Workers


def fit(
    model: str | Algorithm,
    data: Interactions,
    /,
    *,
    seed: int = 0,
    threads: int | None = None,
    split: SplitKind = "auto",
    repeats: bool = False,
    **params: Any,
) -> Recommender:
    """Fit a model, given by its name and parameters or as an `Algorithm`, on all of `data`.

    `split` is how `hybrid` carves the part on which it weighs its terms. With `repeats`, users may
    be recommended what they already have.
    """
    if not isinstance(data, Interactions):
        raise RecsysError(f"Cannot fit on a {type(data).__name__}. Pass it to recsys.load first.")
    if isinstance(model, str):
        model = create(model, **params)
    elif params:
        model = type(model)(**model.model_dump() | params)
    workers = Workers() if threads is None else Workers(threads)
    return train(model, data, Context(seed, workers, SplitSpec(kind=split, repeats=repeats)))


def train(algorithm: Algorithm, data: Interactions, context: Context) -> Recommender:
    algorithm.check(data)
    with Workers(1).blas():
        return recommender(algorithm, algorithm.fit(data, context), data, context)


def recommender(
    algorithm: Algorithm, scorer: Scorer, data: Interactions, context: Context
) -> Recommender:
    """Wrap a scorer that `algorithm` has fitted on `data`, or has so far."""
    return Recommender(
        scorer=scorer,
        users=data.users,
        items=data.items,
        seen=data.by_user,
        recipe=Recipe(algorithm.name, algorithm.model_dump(mode="json"), context.facts),
        scale=data.scale,
        predicts_ratings=algorithm.predicts_ratings(data),
        repeats=context.split.repeats,
        titles=data.titles,
        workers=Workers(context.workers.threads),
    )
