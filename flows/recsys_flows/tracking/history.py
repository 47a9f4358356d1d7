"""Finds earlier runs, and their outcomes and models."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from mlflow import MlflowClient
from mlflow.entities import Experiment, Run
from mlflow.exceptions import MlflowException
from mlflow.store.entities import PagedList

from recsys.errors import RecsysError, unknown
from recsys_flows.outcome import Outcome
from recsys_flows.servers import tracking_store
from recsys_flows.tracking import runs
from recsys_flows.tracking.records import OUTCOME

_JUDGED = f"tags.`{runs.KIND}` = 'experiment' and tags.winner != ''"
_Found = TypeVar("_Found")


def open_store() -> None:
    """Comes before anything else here."""
    tracking_store()
    runs.end_abandoned()


def every(search: Callable[..., PagedList[_Found]], *arguments: Any) -> Iterator[_Found]:
    """All the pages of one of MLflow's searches."""
    page = search(*arguments)
    yield from page
    while page.token:
        page = search(*arguments, page_token=page.token)
        yield from page


def experiment(name: str | None) -> Experiment:
    """The one of this name; without a name, the only one that has results."""
    client = MlflowClient()
    if name and (found := client.get_experiment_by_name(name)) and judged_runs(found, 1):
        return found
    ours = {each.name: each for each in every(client.search_experiments) if judged_runs(each, 1)}
    if not ours:
        raise RecsysError("There are no results yet. Start with: recsys run")
    if name:
        raise unknown("experiment", name, ours)
    if len(ours) > 1:
        raise RecsysError(f"Say which experiment with --name: {', '.join(sorted(ours))}.")
    return next(iter(ours.values()))


def latest_experiments(most: int) -> list[Experiment]:
    """Those of the latest runs, the latest first."""
    client = MlflowClient()
    by_id = {each.experiment_id: each for each in every(client.search_experiments)}
    latest = client.search_runs(list(by_id), _JUDGED, max_results=20 * most)
    return [by_id[key] for key in dict.fromkeys(run.info.experiment_id for run in latest)][:most]


def judged_runs(experiment: Experiment, most: int) -> list[Run]:
    """Parent runs that named a winner, the latest first."""
    return list(MlflowClient().search_runs([experiment.experiment_id], _JUDGED, max_results=most))


def run(run_id: str | None, name: str | None = None) -> Run:
    """A run by its id or the start of it; without one, the experiment's latest."""
    if run_id is None:
        return judged_runs(experiment(name), 1)[0]
    client = MlflowClient()
    matches: list[Run] = []
    if re.fullmatch(r"[0-9a-f]{6,32}", run_id):
        everywhere = [found.experiment_id for found in every(client.search_experiments)]
        matches = client.search_runs(everywhere, f"run_id LIKE '{run_id}%'", max_results=2)
    if len(matches) != 1 or runs.KIND not in matches[0].data.tags:
        raise RecsysError(f"No single run has the id {run_id!r}. `recsys compare` lists them.")
    return matches[0]


def parent_of(run: Run) -> Run:
    """The flow's run, given itself or one of its models or trials."""
    while runs.PARENT in run.data.tags:
        run = MlflowClient().get_run(run.data.tags[runs.PARENT])
    return run


def artifact(run_id: str, path: str) -> bytes:
    with TemporaryDirectory() as scratch:
        try:
            return Path(MlflowClient().download_artifacts(run_id, path, scratch)).read_bytes()
        except (MlflowException, OSError):
            raise RecsysError(f"Run {run_id[:8]} has no {path}: it did not get that far.") from None


def outcome(run: Run) -> Outcome:
    return Outcome.model_validate_json(artifact(parent_of(run).info.run_id, OUTCOME))
