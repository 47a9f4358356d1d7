"""Starts and ends MLflow runs: a parent for each flow run, and a child for each model."""

import json
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from mlflow import MlflowClient
from mlflow.entities import Experiment, Metric, Param, Run, RunTag
from mlflow.exceptions import MlflowException

from recsys.errors import RecsysError
from recsys.home import home
from recsys.redaction import redact
from recsys_flows.claims import Claims
from recsys_flows.settings import MLFLOW_URI, artifact_location, team_address

KIND = "recsys.kind"
"""A run's tag: experiment, model or trial."""
PARENT = "mlflow.parentRunId"
DESCRIPTION = "mlflow.note.content"
_CLAIM = "recsys.claim"


class LiveRun(NamedTuple):
    """A flow run of this `RECSYS_HOME`. One that logs to another store has only a start."""

    started: float
    run_id: str | None = None
    split_fingerprint: str | None = None


@contextmanager
def parent_run(name: str, tags: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """The ids of an experiment and of a run that ends, children too, however the block does."""
    end_abandoned()
    client, experiment_id = MlflowClient(), _experiment(name).experiment_id
    lock = _claims().hold(f"{experiment_id}-{int(time.time())}-{uuid.uuid4().hex}")
    claim = Path(lock.lock_file)
    try:
        title = f"{name} {datetime.now().astimezone():%Y-%m-%d %H:%M:%S}"
        marks = {**tags, KIND: "experiment", _CLAIM: claim.name}
        run_id = client.create_run(experiment_id, run_name=title, tags=marks).info.run_id
        yield experiment_id, run_id
        client.set_terminated(run_id)
        _forget(claim)
    except BaseException as error:
        # The store itself may be what failed. The claim then stays, for the next command.
        with suppress(Exception):
            _end_claimed(claim, "FAILED" if isinstance(error, Exception) else "KILLED", error)
        raise
    finally:
        lock.release()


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
    """End the runs whose process has gone."""
    for claim in _claims().abandoned():
        with suppress(MlflowException):
            _end_claimed(claim, "KILLED", RecsysError("Its process was killed."))


@contextmanager
def no_new_runs() -> Iterator[list[LiveRun]]:
    """The runs that are going. Others wait to start until the block ends."""
    claims = _claims()
    with claims.turn():
        yield [_live(claim) for claim in claims.live()]


def _live(claim: str) -> LiveRun:
    started = float(claim.split("-")[1])
    for run in _claimed(claim, f"tags.`{KIND}` = 'experiment'"):
        return LiveRun(started, run.info.run_id, run.data.tags.get("split_fingerprint"))
    return LiveRun(started)


def _end_claimed(claim: Path, status: str, error: BaseException) -> None:
    for run in _claimed(claim.name, "status = 'RUNNING'"):
        end(run.info.run_id, status, reason_of(error))
    _forget(claim)


def _forget(claim: Path) -> None:
    # Windows cannot delete a lock that is held. The next command will.
    with suppress(OSError):
        claim.unlink()


def _claimed(claim: str, condition: str) -> list[Run]:
    query = f"tags.`{_CLAIM}` = '{claim}' and {condition}"
    return list(MlflowClient().search_runs([claim.split("-")[0]], query))


def _claims() -> Claims:
    return Claims(home() / "mlflow" / "running", team_address(MLFLOW_URI))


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
