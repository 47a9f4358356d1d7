"""Prefect shows a killed run as running for ever. A lock that ends with its process tells."""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import UUID

from filelock import BaseFileLock, FileLock, Timeout

from recsys_flows.settings import PREFECT_URL, prefect_folder, team_address

if TYPE_CHECKING:
    from prefect import Flow, State
    from prefect.client.schemas import FlowRun

_held: dict[UUID, BaseFileLock] = {}


def claim(flow: "Flow[..., Any]", flow_run: "FlowRun", state: "State[Any]") -> None:
    """A flow's `on_running` hook: marks the run as alive for as long as this process is."""
    hold(flow_run.id)


def hold(flow_run_id: UUID) -> None:
    lock = FileLock(_claims() / str(flow_run_id), thread_local=False, blocking=False)
    with _turn():
        _held.setdefault(flow_run_id, lock).acquire()


def mark_crashed() -> None:
    """End the unfinished runs whose process has gone."""
    with _turn():
        unheld = [path for path in _claims().iterdir() if _is_free(path)]
    for path in unheld:
        _end(UUID(path.name))
        path.unlink(missing_ok=True)


def _end(flow_run_id: UUID) -> None:
    """Give a final state to a run that has no process any more, and to its tasks."""
    from prefect.client.orchestration import get_client
    from prefect.client.schemas.filters import FlowRunFilter, FlowRunFilterId
    from prefect.states import Crashed

    this_run = FlowRunFilter(id=FlowRunFilterId(any_=[flow_run_id]))
    with get_client(sync_client=True) as client:
        runs = client.read_flow_runs(flow_run_filter=this_run)
        state = runs[0].state if runs else None
        # These end in good order or have not begun; their tasks' states may still be on the way.
        if not state or state.is_completed() or state.is_failed() or state.is_scheduled():
            return
        ending: State[Any] = Crashed(message="Its process was killed.")
        for task in client.read_task_runs(flow_run_filter=this_run):
            if task.state and not task.state.is_final():
                client.set_task_run_state(task.id, ending, force=True)
        if not state.is_final():
            client.set_flow_run_state(flow_run_id, ending, force=True)


def _claims() -> Path:
    """A folder for each server, since only a run's own server can end it."""
    server = hashlib.sha256((team_address(PREFECT_URL) or "").encode()).hexdigest()[:8]
    folder = prefect_folder() / "running" / server
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _turn() -> BaseFileLock:
    """A claim that has just been made must not be seen before it is locked."""
    return FileLock(_claims().with_suffix(".lock"))


def _is_free(path: Path) -> bool:
    with suppress(Timeout), FileLock(path, blocking=False):
        return True
    return False
