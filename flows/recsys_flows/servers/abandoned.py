"""Marks the flow runs whose process was killed as crashed."""

from typing import TYPE_CHECKING, Any
from uuid import UUID

from filelock import BaseFileLock

from recsys_flows.claims import Claims
from recsys_flows.settings import PREFECT_URL, prefect_folder, team_address

if TYPE_CHECKING:
    from prefect import Flow, State
    from prefect.client.schemas import FlowRun

_held: dict[UUID, BaseFileLock] = {}


def claim(flow: "Flow[..., Any]", flow_run: "FlowRun", state: "State[Any]") -> None:
    """A flow's `on_running` hook: marks the run as alive for as long as this process is."""
    hold(flow_run.id)


def hold(flow_run_id: UUID) -> None:
    if flow_run_id not in _held:
        _held[flow_run_id] = _claims().hold(str(flow_run_id))


def mark_crashed() -> None:
    """End the unfinished runs whose process has gone."""
    for path in _claims().abandoned():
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


def _claims() -> Claims:
    return Claims(prefect_folder() / "running", team_address(PREFECT_URL))
