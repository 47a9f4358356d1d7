"""What each run records."""

import json
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput
from mlflow.exceptions import MlflowException

from recsys.data.preparing import Prepared
from recsys.evaluation.protocol import Evaluation
from recsys_flows import leaderboard
from recsys_flows.fitting import Fit, versions
from recsys_flows.outcome import Outcome, Result
from recsys_flows.spec import ExperimentSpec
from recsys_flows.tracking import runs

SPEC, OUTCOME, PER_USER = "spec.toml", "outcome.json", "per_user.parquet"


def log_spec(run_id: str, spec: ExperimentSpec) -> None:
    settings = spec.model_dump(mode="json", exclude={"format", "name"})
    for table in ("data", "split"):
        settings |= {f"{table}.{key}": value for key, value in settings.pop(table).items()}
    tags = {f"version.{library}": version for library, version in versions().items()}
    given = {key: value for key, value in settings.items() if value not in (None, [])}
    runs.log(run_id, params=given, tags=tags)
    MlflowClient().log_text(run_id, spec.to_toml(), SPEC)


def log_data(run_id: str, spec: ExperimentSpec, prepared: Prepared) -> None:
    tags = {
        "data_fingerprint": prepared.data_fingerprint,
        "split_fingerprint": prepared.fingerprint,
        "split": prepared.split_name,
        "feedback": prepared.feedback,
    }
    runs.log(run_id, metrics={f"data/{k}": v for k, v in prepared.counts.items()}, tags=tags)
    _log_dataset(run_id, spec, prepared)


def log_result(
    result: Result,
    spec: ExperimentSpec,
    prepared: Prepared,
    fits: Sequence[Fit],
    tests: Sequence[Evaluation],
) -> None:
    """Over k folds, the parameters, the losses and the logged model are the first fold's."""
    client, run_id = MlflowClient(), result.run_id
    curves = {"loss": result.losses}
    if len(tests) > 1:
        main = [m for m in (spec.ranking_metric, spec.rating_metric) if m in result.intervals]
        curves |= {f"folds/{m}": [t.metrics[m] for t in tests if m in t.metrics] for m in main}
    bounds = {
        f"interval/{metric}_{side}": bound
        for metric in (spec.ranking_metric, spec.rating_metric)
        for side, bound in zip(("low", "high"), result.intervals.get(metric, ()), strict=False)
    }
    reused = {"reused_fit": "true"} if all(fit.reused for fit in fits) else {}
    runs.log(run_id, metrics=result.metrics | bounds, curves=curves, tags=reused)
    _log_dataset(run_id, spec, prepared)
    with TemporaryDirectory() as folder:
        pd.concat(test.per_user for test in tests).to_parquet(Path(folder, PER_USER))
        if result.facts:
            Path(folder, "facts.json").write_text(json.dumps(result.facts, indent=1))
        client.log_artifacts(run_id, folder)


def log_trials(run_id: str, label: str, fit: Fit) -> None:
    for number, (params, state, value, seconds, *_) in enumerate(fit.trials):
        tags = {runs.KIND: "trial", "trial_state": state}
        trial_id = runs.child_run(run_id, f"{label} trial {number}", tags)
        scores = {} if value is None else {f"validation_{fit.tuned_for}": value}
        runs.log(trial_id, params=params, metrics=scores | {"trial_seconds": seconds})
        runs.end(trial_id, "FAILED" if state == "failed" else "FINISHED")


def log_outcome(outcome: Outcome) -> None:
    """The parent run gets the winners' figures, so that runs can be followed over time."""
    metrics = {
        metric: value
        for use, metric in outcome.main_metrics.items()
        if (value := outcome.result(outcome.best[use]).metrics.get(metric)) is not None
    }
    tags: dict[str, Any] = {f"best_{use}": label for use, label in outcome.best.items()}
    tags |= {"winner": outcome.winner or "", runs.DESCRIPTION: leaderboard.markdown(outcome)[:7900]}
    MlflowClient().log_text(outcome.run_id, outcome.model_dump_json(indent=1), OUTCOME)
    runs.log(outcome.run_id, metrics=metrics, tags=tags)


def _log_dataset(run_id: str, spec: ExperimentSpec, prepared: Prepared) -> None:
    source = json.dumps({"uri": spec.model_dump(mode="json")["data"]["source"]})
    dataset = Dataset(spec.data.name, prepared.data_fingerprint, "local", source)
    client, inputs = MlflowClient(), [DatasetInput(dataset)]
    try:
        client.log_inputs(run_id, inputs)
    except MlflowException as error:
        # MLflow looks for the data set, then inserts it. Another run may come in between.
        if error.error_code != "BAD_REQUEST":
            raise
        client.log_inputs(run_id, inputs)
