"""Fits one model on one fold, or on all the data. A rerun reuses the finished fits."""

import hashlib
import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import cache as once
from functools import lru_cache, partial
from importlib.metadata import version
from pathlib import Path
from time import perf_counter
from typing import Any, Self

import pandas as pd
from filelock import FileLock
from pydantic import BaseModel

import recsys
from recsys.algorithms import Algorithm, Context, Epoch
from recsys.atomic import atomic
from recsys.data.interactions import Interactions
from recsys.data.preparing import Fold, Prepared
from recsys.evaluation.protocol import Evaluation, evaluate
from recsys.recommender import Recommender
from recsys.training import train
from recsys.tuning import Proposal, Trial, Tuning
from recsys_flows import cluster
from recsys_flows.entrants import Entrant
from recsys_flows.progress import Advance, progress
from recsys_flows.spec import ExperimentSpec

LIBRARIES = ("recsys", "numpy", "scipy", "numba", "pandas", "implicit", "scikit-surprise", "optuna")
_KEEP_IN_MEMORY = 20_000_000


class Fit(BaseModel):
    """A folder with `fit.json`, the saved `model`, and each user's `validation.parquet`."""

    folder: Path
    params: dict[str, Any]
    facts: dict[str, Any]
    seconds: float
    losses: list[float]
    validation: dict[str, float] = {}
    trials: list[Trial] = []
    tuned_for: str = ""
    reused: bool = False

    @classmethod
    def open(cls, folder: Path) -> Self:
        return cls.model_validate_json((folder / "fit.json").read_bytes()).model_copy(
            update={"folder": folder}
        )

    @property
    def model_folder(self) -> Path:
        return self.folder / "model"

    def per_user(self) -> pd.DataFrame:
        """On the validation part."""
        return pd.read_parquet(self.folder / "validation.parquet")


def fit_fold(entrant: Entrant, spec: ExperimentSpec, prepared: Path, number: int) -> Fit:
    """Tune and validate inside the fold's training part, then refit on all of that part."""
    opened = Prepared.open(prepared)
    search = (spec.tune, spec.objective, sorted(entrant.params)) if spec.tune else None
    key = opened.fold_fingerprints[number], spec.k, search

    def build(draft: Path, journal: Path, advance: Advance) -> Fit:
        context, stages = context_for(spec, opened), spec.tune + 2
        algorithm, fold = entrant.algorithm(), open_fold(prepared, number)
        metric, trials = _metric_to_tune(algorithm, spec, fold.fit), list[Trial]()
        if spec.tune:
            attempt = partial(_attempt, entrant, spec, prepared, number)
            elsewhere = (
                partial(cluster.spread, attempt) if spec.cluster and cluster.on_worker() else None
            )
            algorithm, trials = _tuning(entrant, spec, fold).run(
                spec.tune, journal, lambda done: advance(done, stages), elsewhere
            )
        model = _timed(algorithm, fold.fit, context, lambda x: advance(stages - 2 + x, stages))[0]
        validation = evaluate(model, fold.validation, spec.k)
        validation.per_user.to_parquet(draft / "validation.parquet")
        del model, fold
        data = open_fold(prepared, number).train
        fit = _save(algorithm, data, context, draft, lambda x: advance(stages - 1 + x, stages))
        fit.validation, fit.trials, fit.tuned_for = validation.metrics, trials, metric
        return fit

    return _cached(entrant, spec, opened, key, build)


def fit_all(entrant: Entrant, spec: ExperimentSpec, prepared: Path) -> Fit:
    """On every row, for serving. Such a model can no longer be scored."""
    opened = Prepared.open(prepared)

    def build(draft: Path, journal: Path, advance: Advance) -> Fit:
        context = context_for(spec, opened)
        return _save(entrant.algorithm(), opened.data, context, draft, lambda x: advance(x, 1))

    return _cached(entrant, spec, opened, opened.data_fingerprint, build)


def score(fit: Fit, spec: ExperimentSpec, prepared: Path, number: int) -> Evaluation:
    """On the fold's test part, from the model as it was saved."""
    model = replace(
        Recommender.load(fit.model_folder), workers=cluster.workers_for(None, spec.threads)
    )
    return evaluate(model, open_fold(prepared, number).test, spec.k)


def open_fold(prepared: Path, number: int) -> Fold:
    """A small fold is built once for all the models. A large one is freed after each use."""
    opened = Prepared.open(prepared)
    small = opened.counts["train_rows"] * len(opened.fold_fingerprints) <= _KEEP_IN_MEMORY
    return (_kept_folds(prepared) if small else opened.folds)[number]


def context_for(spec: ExperimentSpec, prepared: Prepared) -> Context:
    return Context(spec.seed, cluster.workers_for(spec.cluster, spec.threads), prepared.split)


@once
def versions() -> dict[str, str]:
    return {name: version(name) for name in LIBRARIES}


@once
def code_digest() -> str:
    """Changes with the library's code and with the versions of what it uses."""
    sources = (path.read_bytes() for path in sorted(Path(recsys.__file__).parent.rglob("*.py")))
    return hashlib.sha256(b"".join(sources) + repr(versions()).encode()).hexdigest()


@lru_cache(maxsize=1)
def _kept_folds(prepared: Path) -> list[Fold]:
    return Prepared.open(prepared).folds


def _tuning(entrant: Entrant, spec: ExperimentSpec, fold: Fold) -> Tuning:
    algorithm, context = entrant.algorithm(), context_for(spec, fold.prepared)
    metric = _metric_to_tune(algorithm, spec, fold.fit)
    return Tuning(algorithm, fold.fit, fold.validation, metric, context, entrant.params)


def _attempt(
    entrant: Entrant, spec: ExperimentSpec, prepared: Path, number: int, proposal: Proposal
) -> Trial:
    return _tuning(entrant, spec, open_fold(prepared, number)).attempt(proposal)


def _metric_to_tune(algorithm: Algorithm, spec: ExperimentSpec, data: Interactions) -> str:
    """Each model is tuned for the contest that it is made for."""
    if not algorithm.predicts_ratings(data):
        return spec.ranking_metric
    return spec.rating_metric if algorithm.task == "rating" else spec.objective


def _cached(
    entrant: Entrant,
    spec: ExperimentSpec,
    prepared: Prepared,
    data_key: object,
    build: Callable[[Path, Path, Advance], Fit],
) -> Fit:
    algorithm = entrant.algorithm()
    source = Path(inspect.getfile(type(algorithm))).read_bytes()
    key = code_digest(), source, algorithm, spec.seed, prepared.split, data_key
    # Beside the prepared data, which a cluster's workers share whatever their own RECSYS_HOME.
    folder = prepared.path.parents[1] / "fits" / hashlib.sha256(repr(key).encode()).hexdigest()[:16]
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if reused := folder.exists():
            folder.touch()
        else:
            journal = folder.with_suffix(".trials")
            with atomic(folder) as draft, progress(entrant.label) as advance:
                draft.mkdir()
                (draft / "fit.json").write_text(build(draft, journal, advance).model_dump_json())
            journal.unlink(missing_ok=True)
    return Fit.open(folder).model_copy(update={"reused": reused})


def _save(
    algorithm: Algorithm,
    data: Interactions,
    context: Context,
    folder: Path,
    on_share: Callable[[float], None],
) -> Fit:
    model, seconds, losses = _timed(algorithm, data, context, on_share)
    model.save(folder / "model")
    _, params, facts = model.recipe
    return Fit(folder=folder, params=params, facts=facts, seconds=seconds, losses=losses)


def _timed(
    algorithm: Algorithm, data: Interactions, context: Context, on_share: Callable[[float], None]
) -> tuple[Recommender, float, list[float]]:
    losses = []

    def on_epoch(epoch: Epoch) -> None:
        on_share(epoch.number / epoch.total)
        if epoch.loss is not None:
            losses.append(epoch.loss)

    # The matrices are shared, so their cost must not fall on whichever model comes first.
    _ = data.by_user, data.by_item
    started = perf_counter()
    model = train(algorithm, data, replace(context, on_epoch=on_epoch, facts={}))
    return model, perf_counter() - started, losses
