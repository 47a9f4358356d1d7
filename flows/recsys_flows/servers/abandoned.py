"""Prefect shows a killed run as running for ever. A lock that ends with its process tells."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import UUID

from filelock import BaseFileLock, FileLock, Timeout

from recsys_flows.settings import prefect_folder

if TYPE_CHECKING:
    from prefect import Flow, State
    from prefect.client.schemas import FlowRun

_held: dict[UUID, BaseFileLock] = {}


def _claims() -> Path:
    return prefect_folder() / "running"


def claim(flow: "Flow[..., Any]", flow_run: "FlowRun", state: "State[Any]") -> None:
    """A flow's `on_running` hook: marks the run as alive for as long as this process is."""
    _claims().mkdir(parents=True, exist_ok=True)
    lock = FileLock(_claims() / str(flow_run.id), thread_local=False)
    _held.setdefault(flow_run.id, lock).acquire()


def mark_crashed() -> None:
    """End the unfinished runs whose process has gone."""
    for path in _claims().glob("*"):
        with suppress(Timeout), FileLock(path, blocking=False):
            _crash(UUID(path.name))
            path.unlink(missing_ok=True)


def _crash(flow_run_id: UUID) -> None:
    from prefect.client.orchestration import get_client
    from prefect.client.schemas.filters import FlowRunFilter, FlowRunFilterId
    from prefect.states import Crashed

    crashed: State[Any] = Crashed(message="Its process was killed.")
    this_run = FlowRunFilter(id=FlowRunFilterId(any_=[flow_run_id]))
    with get_client(sync_client=True) as client:
        for run in client.read_flow_runs(flow_run_filter=this_run):
            if run.state and not run.state.is_final():
                for task in client.read_task_runs(flow_run_filter=this_run):
                    if task.state and not task.state.is_final():
                        client.set_task_run_state(task.id, crashed, force=True)
                client.set_flow_run_state(run.id, crashed, force=True)
