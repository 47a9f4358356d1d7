"""The stages of a flow. They hand each other paths and run ids, never matrices."""

from collections.abc import Callable, Sequence
from io import BytesIO
from pathlib import Path
from typing import ParamSpec, TypeVar

import pandas as pd
from prefect import Task, task
from prefect.cache_policies import NO_CACHE

from recsys.data import download as downloading
from recsys.data import preparing
from recsys.data.preparing import Prepared
from recsys.errors import RecsysError
from recsys.evaluation.names import ERRORS
from recsys_flows import fitting, judging
from recsys_flows.entrants import Entrant
from recsys_flows.fitting import Fit
from recsys_flows.outcome import Outcome, Result
from recsys_flows.progress import log, progress
from recsys_flows.report.publishing import publish
from recsys_flows.spec import ExperimentSpec
from recsys_flows.tracking import history, records, runs
from recsys_flows.tracking.models import log_model

_P = ParamSpec("_P")
_Result = TypeVar("_Result")


def stage(run_name: str) -> Callable[[Callable[_P, _Result]], Task[_P, _Result]]:
    """A Prefect task. Our own caches are keyed on the data's content, so Prefect's is off."""
    return task(task_run_name=run_name, cache_policy=NO_CACHE, persist_result=False)


@stage("download")
def download(spec: ExperimentSpec) -> downloading.Download:
    with progress(f"Fetching {spec.data.name}") as advance:
        return downloading.download(spec.data, advance)


@stage("preprocess")
def preprocess(files: downloading.Download, spec: ExperimentSpec, run_id: str) -> Path:
    with progress(f"Reading {spec.data.name}"):
        prepared = Prepared.open(preparing.prepare(files, spec.data, spec.split, spec.seed))
    for note in prepared.notes:
        log.info("%s", note)
    records.log_data(run_id, spec, prepared)
    if spec.objective in ERRORS and prepared.feedback != "ratings":
        raise RecsysError(f"Implicit feedback has no {spec.objective}. Try --objective ndcg_at_10.")
    return prepared.path


@stage("train {entrant.label}")
def train(entrant: Entrant, spec: ExperimentSpec, prepared: Path, fold: int) -> Fit:
    return fitting.fit_fold(entrant, spec, prepared, fold)


@stage("evaluate {result.label}")
def evaluate(result: Result, fits: Sequence[Fit], spec: ExperimentSpec, prepared: Path) -> Result:
    """Score each fold's fit on its test part, and complete the model's run."""
    tests = [fitting.score(fit, spec, prepared, fold) for fold, fit in enumerate(fits)]
    folds = [t.metrics | {"fit_seconds": fit.seconds} for t, fit in zip(tests, fits, strict=True)]
    metrics = judging.over_folds(folds)
    per_user = pd.concat(test.per_user for test in tests)
    first = fits[0]
    runs.log(result.run_id, params={**first.params, "model": result.model, "seed": spec.seed})
    found = {
        "params": first.params,
        "facts": first.facts,
        "losses": first.losses,
        "metrics": metrics | judging.over_folds([fit.validation for fit in fits], "validation_"),
        "intervals": judging.intervals(per_user, metrics, spec.k),
        "model_uri": log_model(result.run_id, first.model_folder),
    }
    result = result.model_copy(update=found)
    records.log_result(result, spec, Prepared.open(prepared), fits, tests)
    for fit in fits:
        records.log_trials(result.run_id, result.label, fit)
    runs.end(result.run_id)
    return result


@stage("compare")
def compare(
    results: Sequence[Result],
    left_out: dict[str, str],
    spec: ExperimentSpec,
    prepared: Path,
    run_id: str,
) -> Outcome:
    per_user = {
        result.label: pd.read_parquet(BytesIO(history.artifact(result.run_id, records.PER_USER)))
        for result in results
        if not result.error
    }
    return judging.judge(spec, run_id, Prepared.open(prepared), results, per_user, left_out)


@stage("refit {result.label}")
def refit(result: Result, spec: ExperimentSpec, prepared: Path, run_id: str, name: str) -> str:
    """Fit a model's recipe on all the data, and log it on the parent run. Returns its URI."""
    recipe = Entrant(label=result.label, source=result.source, params=result.params)
    return log_model(run_id, fitting.fit_all(recipe, spec, prepared).model_folder, name)


@stage("report")
def report(outcome: Outcome, spec: ExperimentSpec, prepared: Path) -> None:
    records.log_outcome(outcome)
    publish(outcome, spec, prepared)
