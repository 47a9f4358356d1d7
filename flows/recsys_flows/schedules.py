"""Schedules: Prefect deployments of the flow `retrain`, one for each experiment's name.

Call these inside `servers.prefect_api()`. `recsys up` executes the runs.
"""

import asyncio
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from zoneinfo import available_timezones

from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas import FlowRun, StateType, filters
from prefect.client.schemas.actions import DeploymentScheduleCreate
from prefect.client.schemas.objects import DeploymentStatus
from prefect.client.schemas.responses import DeploymentResponse
from prefect.client.schemas.schedules import CronSchedule
from prefect.client.schemas.sorting import DeploymentSort, FlowRunSort
from pydantic import BaseModel

from recsys.errors import RecsysError, unknown
from recsys.redaction import redact
from recsys_flows import settings
from recsys_flows.servers import url_secrets
from recsys_flows.servers.addresses import local_prefect_port
from recsys_flows.spec import ExperimentSpec

TAG = "recsys"
ENTRY_POINT = "recsys_flows.retraining.retrain"
SKIPPED = "Skipped"
NOTICE_SECONDS = 8


class Schedule(BaseModel, frozen=True):
    name: str
    cron: str | None
    """None if the times were changed to another kind in Prefect's UI."""
    timezone: str
    paused: bool
    next_run: datetime | None
    last_run: datetime | None
    last_state: str | None
    outcome: str | None
    """The last state, with its reason."""


def times(cron: str, timezone: str) -> CronSchedule:
    """The times at which to run, checked. This needs no server."""
    zones = {zone.lower(): zone for zone in sorted({"UTC", *available_timezones()})}
    if not (zone := zones.get(timezone.lower())):
        near = [zone for key, zone in zones.items() if key.endswith(f"/{timezone.lower()}")]
        example = near[0] if near else "Europe/Paris"
        raise RecsysError(f"Unknown time zone {timezone!r}. Give a name such as {example}.")
    try:
        when = CronSchedule(cron=cron, timezone=zone)
        # Refuses the dates that never come, such as 31 February.
        _next_time(when)
    except ValueError:
        raise RecsysError(
            f"--cron {cron!r} names no time. Give minute, hour, day, month and weekday in quotes,"
            ' as in "0 3 * * *" for 03:00 every day.'
        ) from None
    return when


def export_target(export: Path, spec: ExperimentSpec) -> Path:
    """Where to export, checked now rather than at three in the morning. This needs no server."""
    from recsys_flows.export import check_target

    target = export.expanduser().absolute()
    check_target(target)
    inputs = [Path(location).resolve() for location in spec.absolute().data.locations.values()]
    if target.resolve() in inputs:
        raise RecsysError(f"--export would overwrite the data, {export}. Name another file.")
    return target


def add(spec: ExperimentSpec, when: CronSchedule, export: Path | None = None) -> Schedule:
    """Schedule `spec` under its name, in place of any schedule of that name."""
    from recsys_flows.retraining import retrain

    url_secrets.put_aside(spec.name, spec.data)
    parameters = {"spec": spec.absolute().model_dump(mode="json"), "export": export and str(export)}
    with get_client(sync_client=True) as client:
        client.create_deployment(
            flow_id=client.create_flow(retrain),
            name=spec.name,
            description=retrain.description,
            tags=[TAG],
            entrypoint=ENTRY_POINT,
            parameters=parameters,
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
    tagged = filters.DeploymentFilter(tags=filters.DeploymentFilterTags(all_=[TAG]))
    found = client.read_deployments(deployment_filter=tagged, sort=DeploymentSort.NAME_ASC)
    return [deployment for deployment in found if deployment.entrypoint == ENTRY_POINT]


def outcome(run: FlowRun) -> str:
    """How the run ended, in a line."""
    assert run.state
    message = redact(run.state.message or "").removeprefix("Flow run encountered an exception: ")
    return ": ".join(filter(None, [run.state.name, message.removeprefix("RecsysError: ")]))


def _next_time(when: CronSchedule) -> datetime:
    from prefect.server.schemas.schedules import CronSchedule as Calendar

    return asyncio.run(Calendar(**when.model_dump()).get_dates(n=1))[0]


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
    paused = deployment.paused or not any(each.active for each in deployment.schedules)
    next_run: datetime | None = coming.expected_start_time if coming else None
    if not next_run and not paused and isinstance(when, CronSchedule):
        # Prefect makes no run more than 100 days ahead.
        next_run = _next_time(when)
    return Schedule(
        name=deployment.name,
        cron=when.cron if isinstance(when, CronSchedule) else None,
        timezone=getattr(when, "timezone", None) or "UTC",
        paused=paused,
        next_run=next_run,
        last_run=(last.start_time or last.expected_start_time) if last else None,
        last_state=last.state_name if last else None,
        outcome=outcome(last) if last else None,
    )
