"""Starts and ends MLflow runs: a parent for each flow run, and a child for each model."""

import hashlib
import json
import os
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from mlflow import MlflowClient
from mlflow.entities import Experiment, Metric, Param, RunTag
from mlflow.exceptions import MlflowException

from recsys.errors import RecsysError
from recsys.home import home
from recsys.redaction import redact
from recsys_flows.settings import MLFLOW_URI, artifact_location

KIND = "recsys.kind"
"""A run's tag: experiment, model or trial."""
PARENT = "mlflow.parentRunId"
DESCRIPTION = "mlflow.note.content"
_CLAIM = "recsys.claim"


@contextmanager
def parent_run(name: str, tags: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """The ids of the experiment and of a run that ends, with its children, however the block does."""
    end_abandoned()
    client, experiment_id = MlflowClient(), _experiment(name).experiment_id
    claim = _claims() / f"{experiment_id}-{uuid.uuid4().hex}"
    with FileLock(claim):
        title = f"{name} {datetime.now().astimezone():%Y-%m-%d %H:%M:%S}"
        marks = {**tags, KIND: "experiment", _CLAIM: claim.name}
        run_id = client.create_run(experiment_id, run_name=title, tags=marks).info.run_id
        try:
            yield experiment_id, run_id
        except BaseException as error:
            # The store itself may be what failed. The claim then stays, for the next command.
            with suppress(Exception):
                _end_claimed(claim, "FAILED" if isinstance(error, Exception) else "KILLED", error)
            raise
        client.set_terminated(run_id)
    claim.unlink(missing_ok=True)


def child_run(parent_id: str, name: str, tags: Mapping[str, str]) -> str:
    """Start a run that carries its parent's links, fingerprints and versions."""
    client = MlflowClient()
    parent = client.get_run(parent_id)
    inherited = {k: v for k, v in parent.data.tags.items() if not k.startswith("mlflow.")}
    marks = {**inherited, **tags, PARENT: parent_id}
    return str(client.create_run(parent.info.experiment_id, run_name=name, tags=marks).info.run_id)


def log(
    run_id: str,
    *,
    params: Mapping[str, Any] = {},
    metrics: Mapping[str, float] = {},
    tags: Mapping[str, str] = {},
    curves: Mapping[str, list[float]] = {},
) -> None:
    """In one batch. A curve's steps count from 1."""
    now = int(1000 * time.time())
    points = [Metric(name, value, now, 0) for name, value in metrics.items()]
    for name, values in curves.items():
        points += [Metric(name, value, now, step) for step, value in enumerate(values, start=1)]
    MlflowClient().log_batch(
        run_id,
        points,
        [Param(k, v if isinstance(v, str) else json.dumps(v)) for k, v in params.items()],
        [RunTag(key, value) for key, value in tags.items()],
    )


def end(run_id: str, status: str = "FINISHED", reason: str | None = None) -> None:
    if reason:
        log(run_id, tags={"error": reason[:5000]})
    MlflowClient().set_terminated(run_id, status)


def reason_of(error: BaseException) -> str:
    text = str(error) if isinstance(error, RecsysError) else f"{type(error).__name__}: {error}"
    return redact(text).removesuffix(": ")


def end_abandoned() -> None:
    """MLflow shows a killed run as running for ever. A lock that ends with its process tells."""
    for claim in _claims().iterdir():
        with suppress(Timeout, MlflowException), FileLock(claim, blocking=False):
            _end_claimed(claim, "KILLED", RecsysError("Its process was killed."))


def _end_claimed(claim: Path, status: str, error: BaseException) -> None:
    query = f"tags.`{_CLAIM}` = '{claim.name}' and status = 'RUNNING'"
    for run in MlflowClient().search_runs([claim.name.partition("-")[0]], query):
        end(run.info.run_id, status, reason_of(error))
    claim.unlink(missing_ok=True)


def _claims() -> Path:
    """A folder for each store, since only a run's own store can end it."""
    store = hashlib.sha256(os.environ.get(MLFLOW_URI, "").encode()).hexdigest()[:8]
    folder = home() / "mlflow" / "running" / store
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _experiment(name: str) -> Experiment:
    client = MlflowClient()
    if not client.get_experiment_by_name(name):
        # Without this tag the UI opens in its view for language models.
        tags = {"mlflow.experimentKind": "custom_model_development"}
        try:
            client.create_experiment(name, artifact_location(name), tags)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
    experiment = client.get_experiment_by_name(name)
    assert experiment is not None
    if experiment.lifecycle_stage != "active":
        raise RecsysError(
            f"The MLflow experiment {name!r} was deleted. Choose another --name, or restore it: "
            f"mlflow experiments restore -x {experiment.experiment_id}"
        )
    return experiment
