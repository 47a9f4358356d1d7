"""Executes the runs of schedules, each in a process of its own.

Prefect's `serve` would not notice a new schedule, and would start every run that it has missed.
"""

import logging
from datetime import UTC, datetime
from typing import Self
from uuid import UUID

import httpx
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas import FlowRun
from prefect.client.schemas.responses import FlowRunResponse
from prefect.exceptions import ObjectNotFound
from prefect.settings import PREFECT_CLIENT_MAX_RETRIES, get_current_settings, temporary_settings
from prefect.states import Cancelled, Crashed

from recsys.home import home
from recsys_flows.schedules import SKIPPED, deployments, outcome
from recsys_flows.servers.abandoned import mark_crashed
from recsys_flows.servers.process import Child

log = logging.getLogger("recsys")


class Runner:
    """Call `poll` again and again. Runs still going when the `with` block ends are stopped."""

    def __init__(self) -> None:
        settings = get_current_settings().runner
        self.poll_seconds = settings.poll_frequency
        self._limit = settings.process_limit
        self._running: dict[str, tuple[UUID, Child]] = {}
        self._reachable = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        for _, child in self._running.values():
            child.stop()
        if self._running and self._reachable:
            mark_crashed()

    def poll(self) -> None:
        try:
            with (
                temporary_settings({PREFECT_CLIENT_MAX_RETRIES: 1}),
                get_client(sync_client=True) as client,
            ):
                self._watch(client)
                self._start_due(client)
        # The client wraps a failure to connect in a RuntimeError.
        except (httpx.HTTPError, RuntimeError, ObjectNotFound) as error:
            if self._reachable:
                log.warning("Cannot ask Prefect for runs (%s). Trying on.", type(error).__name__)
            self._reachable = False
        else:
            if not self._reachable:
                log.info("Prefect answers again.")
            self._reachable = True
            # For health checks.
            (home() / "up.polled").touch()

    def _watch(self, client: SyncPrefectClient) -> None:
        """Stop the runs that were cancelled or deleted, and settle those that have ended."""
        for run_id, child in self._running.values():
            run = _read(client, run_id)
            if not run:
                child.stop()
            elif run.state and run.state.is_cancelling():
                child.stop()
                # The run has taken the signal for a crash.
                client.set_flow_run_state(run_id, Cancelled(), force=True)
        ended = [name for name, (_, child) in self._running.items() if not child.alive]
        mark_crashed()
        for name in ended:
            run_id, child = self._running[name]
            child.stop()
            if (run := _read(client, run_id)) and run.state:
                if run.state.is_scheduled() and run.state.name != "AwaitingConcurrencySlot":
                    run.state = Crashed(message=child.obituary())
                    client.set_flow_run_state(run_id, run.state, force=True)
                log.info("%s: %s", name, outcome(run))
            del self._running[name]

    def _start_due(self, client: SyncPrefectClient) -> None:
        names: dict[UUID | None, str] = {each.id: each.name for each in deployments(client)}
        ids = [key for key in names if key]
        due = client.get_scheduled_flow_runs_for_deployments(ids, datetime.now(UTC)) if ids else []
        for run in _skip_repeats(client, due):
            name = names[run.deployment_id]
            if name not in self._running and len(self._running) < self._limit:
                log.info("%s: started", name)
                arguments = ["-m", "recsys_flows.servers.scheduled_run", str(run.id)]
                self._running[name] = run.id, Child("scheduled run", arguments)


def _skip_repeats(client: SyncPrefectClient, due: list[FlowRunResponse]) -> list[FlowRunResponse]:
    """Keep the first of the runs that a schedule has missed, and all that were asked for."""
    kept, behind = [], set()
    for run in due:
        if run.auto_scheduled and run.deployment_id in behind:
            reason = "One run makes up for all that were missed."
            client.set_flow_run_state(run.id, Cancelled(name=SKIPPED, message=reason))
            continue
        if run.auto_scheduled:
            behind.add(run.deployment_id)
        kept.append(run)
    return kept


def _read(client: SyncPrefectClient, run_id: UUID) -> FlowRun | None:
    try:
        return client.read_flow_run(run_id)
    except ObjectNotFound:
        return None
