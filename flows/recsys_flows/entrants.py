"""Which models a run compares: sweeps expanded, floors added, and each with its own label."""

from collections.abc import Sequence
from itertools import product
from math import prod
from typing import Any

from pydantic import BaseModel

from recsys.algorithms import Algorithm, create
from recsys.data.interactions import Interactions
from recsys.errors import RecsysError, TooLargeError
from recsys_flows.spec import ModelSpec

DEFAULT = ("mean", "svd", "als", "ials", "sgd", "ease", "bayes", "hybrid")
BASELINES = ("implicit-als", "surprise-svd")
FLOORS = ("bias", "popular")
MOST = 500


class Entrant(BaseModel, frozen=True):
    label: str
    source: str
    """The algorithm's name, or the file or module that defines it."""
    params: dict[str, Any] = {}
    """Those that the user fixed."""

    def algorithm(self) -> Algorithm:
        return create(self.source, **self.params)


def named_entrants(models: Sequence[ModelSpec]) -> list[Entrant]:
    points: dict[Algorithm, tuple[str, dict[str, Any]]] = {}
    for model in models:
        axes = {key: v if isinstance(v, list) else [v] for key, v in model.params.items()}
        if not 0 < (size := prod(map(len, axes.values()))) <= MOST - len(points):
            raise RecsysError(f"{model.name}'s sweep has {size:,} points. A run takes 1 to {MOST}.")
        for values in product(*axes.values()):
            params = dict(zip(axes, values, strict=True))
            points.setdefault(create(model.name, **params), (model.name, params))
    return [
        Entrant(label=_label(algorithm, params, list(points)), source=source, params=params)
        for algorithm, (source, params) in points.items()
    ]


def entrants_for(
    models: Sequence[ModelSpec], train: Interactions
) -> tuple[list[Entrant], dict[str, str]]:
    """The user's models or else the default ones, and why any default one is left out."""
    entrants, left_out = named_entrants(models), {}
    named = {entrant.algorithm().name for entrant in entrants}
    for name in FLOORS if models else (*FLOORS, *DEFAULT, *BASELINES):
        algorithm = create(name)
        if name in named or (algorithm.task == "rating" and train.feedback != "ratings"):
            continue
        try:
            algorithm.check(train)
        except TooLargeError as error:
            left_out[name] = str(error)
            continue
        if algorithm.suits(train):
            entrants.append(Entrant(label=name, source=name))
        else:
            left_out[name] = f"{name} is slow on this much data. Add it with --model {name}."
    return entrants, left_out


def _label(algorithm: Algorithm, params: dict[str, Any], among: list[Algorithm]) -> str:
    """The name, and the given parameters that tell it from its namesakes."""
    namesakes = [other for other in among if other.name == algorithm.name]
    telling = [
        f"{key}={value}"
        for key, value in params.items()
        if value is not None
        if any(getattr(other, key, None) != getattr(algorithm, key) for other in namesakes)
    ]
    return f"{algorithm.name}:{','.join(telling)}" if telling else algorithm.name
