"""Schedules: Prefect deployments of the flow `retrain`, one for each experiment's name.

Call these inside `servers.prefect_api()`. `recsys up` executes the runs.
"""

import asyncio
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zoneinfo import available_timezones

from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas import FlowRun, StateType, filters
from prefect.client.schemas.actions import DeploymentScheduleCreate
from prefect.client.schemas.objects import DeploymentStatus
from prefect.client.schemas.responses import DeploymentResponse
from prefect.client.schemas.schedules import CronSchedule
from prefect.client.schemas.sorting import DeploymentSort, FlowRunSort

from recsys.errors import RecsysError, unknown
from recsys.redaction import redact
from recsys_flows import settings
from recsys_flows.servers import url_secrets
from recsys_flows.servers.addresses import local_prefect_port

if TYPE_CHECKING:
    from recsys_flows.spec import ExperimentSpec

TAG = "recsys"
SKIPPED = "Skipped"
NOTICE_SECONDS = 8


@dataclass(frozen=True)
class Schedule:
    name: str
    cron: str | None
    """None if the times were changed to another kind in Prefect's UI."""
    timezone: str
    paused: bool
    next_run: datetime | None
    last_run: datetime | None
    last_state: str | None
    last_message: str | None


def times(cron: str, timezone: str) -> CronSchedule:
    """The times at which to run, checked. This needs no server."""
    from prefect.server.schemas.schedules import CronSchedule as Calendar

    zones = {zone.lower(): zone for zone in sorted({"UTC", *available_timezones()})}
    if not (zone := zones.get(timezone.lower())):
        near = [zone for key, zone in zones.items() if key.endswith(f"/{timezone.lower()}")]
        example = near[0] if near else "Europe/Paris"
        raise RecsysError(f"Unknown time zone {timezone!r}. Give a name such as {example}.")
    try:
        # The second step refuses dates that never come, such as 31 February.
        asyncio.run(Calendar(cron=cron, timezone=zone).get_dates(n=1))
    except ValueError:
        raise RecsysError(
            f"--cron {cron!r} names no time. Give minute, hour, day, month and weekday in quotes,"
            ' as in "0 3 * * *" for 03:00 every day.'
        ) from None
    return CronSchedule(cron=cron, timezone=zone)


def add(spec: "ExperimentSpec", when: CronSchedule, export: Path | None = None) -> Schedule:
    """Schedule `spec` under its name, in place of any schedule of that name."""
    from recsys_flows.retraining import retrain

    spec = spec.absolute()
    shown = spec.model_dump(mode="json")
    shown["data"] |= url_secrets.put_aside(spec.name, spec.data)
    with get_client(sync_client=True) as client:
        client.create_deployment(
            flow_id=client.create_flow(retrain),
            name=spec.name,
            description=retrain.description,
            tags=[TAG],
            entrypoint=f"{retrain.fn.__module__}.{retrain.fn.__name__}",
            parameters={"spec": shown, "export": export and str(export.expanduser().absolute())},
            parameter_openapi_schema=retrain.parameters.model_dump_for_openapi(),
            schedules=[DeploymentScheduleCreate(schedule=when, active=True)],
            paused=False,
            # Keeps the runs apart even if several machines execute them.
            concurrency_limit=1,
        )
        return _plan(client, spec.name)


def listed() -> list[Schedule]:
    with get_client(sync_client=True) as client:
        return [_describe(client, deployment) for deployment in deployments(client)]


def pause(name: str) -> None:
    with get_client(sync_client=True) as client:
        client.pause_deployment(_find(client, name).id)


def resume(name: str) -> Schedule:
    with get_client(sync_client=True) as client:
        client.resume_deployment(_find(client, name).id)
        return _plan(client, name)


def remove(name: str) -> None:
    """Drop the schedule and its secrets. Its past runs and its models stay."""
    with get_client(sync_client=True) as client:
        client.delete_deployment(_find(client, name).id)
    url_secrets.forget(name)


def has_runner(name: str) -> bool:
    """Whether a `recsys up` is there to execute the schedule."""
    if not settings.team_address(settings.PREFECT_URL):
        return local_prefect_port() is not None
    # It may be on any machine. The server marks the deployments that a runner asks about.
    deadline = time.monotonic() + NOTICE_SECONDS
    with get_client(sync_client=True) as client:
        while _find(client, name).status != DeploymentStatus.READY:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.25)
    return True


def deployments(client: SyncPrefectClient) -> list[DeploymentResponse]:
    """Ours, of all that the server has."""
    ours = filters.DeploymentFilter(tags=filters.DeploymentFilterTags(all_=[TAG]))
    return client.read_deployments(deployment_filter=ours, sort=DeploymentSort.NAME_ASC)


def outcome(run: FlowRun) -> str:
    """How the run ended, in a line."""
    return ": ".join(filter(None, [run.state and run.state.name, _message(run)]))


def _message(run: FlowRun) -> str | None:
    if not run.state or not run.state.message:
        return None
    return redact(run.state.message).removeprefix("Flow run encountered an exception: ")


def _find(client: SyncPrefectClient, name: str) -> DeploymentResponse:
    by_name = {deployment.name: deployment for deployment in deployments(client)}
    if name not in by_name:
        raise unknown("schedule", name, by_name)
    return by_name[name]


def _plan(client: SyncPrefectClient, name: str) -> Schedule:
    """Make the next runs now: without `recsys up` nothing would, and none could be made up for."""
    deployment = _find(client, name)
    client.request("POST", "/deployments/{id}/schedule", path_params={"id": deployment.id})
    return _describe(client, deployment)


def _describe(client: SyncPrefectClient, deployment: DeploymentResponse) -> Schedule:
    def first(sort: FlowRunSort, **conditions: Any) -> FlowRun | None:
        wanted = filters.FlowRunFilter(deployment_id={"any_": [deployment.id]}, **conditions)
        return next(iter(client.read_flow_runs(flow_run_filter=wanted, sort=sort, limit=1)), None)

    coming = first(
        FlowRunSort.EXPECTED_START_TIME_ASC, state={"type": {"any_": [StateType.SCHEDULED]}}
    )
    last = first(
        FlowRunSort.START_TIME_DESC,
        state={"type": {"not_any_": [StateType.SCHEDULED]}, "name": {"not_any_": [SKIPPED]}},
        expected_start_time={"before_": datetime.now(UTC)},
    )
    when = deployment.schedules[0].schedule if deployment.schedules else None
    return Schedule(
        name=deployment.name,
        cron=when.cron if isinstance(when, CronSchedule) else None,
        timezone=getattr(when, "timezone", None) or "UTC",
        paused=deployment.paused or not any(each.active for each in deployment.schedules),
        next_run=coming.expected_start_time if coming else None,
        last_run=(last.start_time or last.expected_start_time) if last else None,
        last_state=last.state_name if last else None,
        last_message=_message(last) if last else None,
    )
