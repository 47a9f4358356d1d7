from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from zoneinfo import ZoneInfo

import typer

from recsys.errors import RecsysError
from recsys_flows.cli.options import Json, spec_flags
from recsys_flows.cli.output import print_json, print_table, say
from recsys_flows.spec import ExperimentSpec

if TYPE_CHECKING:
    from recsys_flows.schedules import Schedule

Name = Annotated[
    str, typer.Argument(metavar="NAME", help="The schedule's name, which is also its experiment's.")
]

_IDLE = "Nothing is up to execute schedules. Start `recsys up` and leave it running."

app = typer.Typer(
    help="Retrain on a schedule. `recsys up` executes the runs.",
    epilog='Example: recsys schedule add nightly --cron "0 3 * * *" --data ratings.csv',
    no_args_is_help=True,
)


@app.command()
@spec_flags()
def add(
    context: typer.Context,
    schedule: Name,
    spec: ExperimentSpec,
    cron: Annotated[str, typer.Option(help="When to run: minute, hour, day, month, weekday.")],
    timezone: Annotated[str, typer.Option(help="The zone of --cron, as in Europe/Paris.")] = "UTC",
    export: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A .csv or .parquet for everyone's recommendations."),
    ] = None,
    json: Json = False,
) -> None:
    """Schedule a run, with the flags of `recsys run`. It replaces a schedule of the same name.

    Example: recsys schedule add nightly --cron "0 3 * * *" --data ratings.csv --export top.csv
    """
    from recsys_flows import schedules
    from recsys_flows.servers import prefect_api

    if context.params["name"] not in (None, schedule):
        raise RecsysError(f"The experiment takes the schedule's name, {schedule!r}. Drop --name.")
    spec = ExperimentSpec.of(**spec.model_dump() | {"name": schedule})
    when = schedules.times(cron, timezone)
    target = export and schedules.export_target(export, spec)
    with prefect_api():
        _announce(schedules.add(spec, when, target), json)


@app.command("list")
def list_schedules(json: Json = False) -> None:
    """Show each schedule's next run, its last, and how that ended.

    Example: recsys schedule list
    """
    from recsys_flows.servers import prefect_api

    with prefect_api():
        from recsys_flows import schedules

        listed = schedules.listed()
        idle = bool(listed) and not schedules.has_runner(listed[0].name)
    if json:
        print_json([each.model_dump(mode="json") for each in listed])
    elif listed:
        headings = "name", "cron", "next run", "last run", "ended"
        print_table(headings, map(_row, listed), left=range(len(headings)))
    else:
        say("There are no schedules. See: recsys schedule add --help")
    if idle:
        say(_IDLE)


@app.command()
def pause(name: Name) -> None:
    """Start no more runs until the schedule is resumed. A run in progress goes on.

    Example: recsys schedule pause nightly
    """
    from recsys_flows.servers import prefect_api

    with prefect_api():
        from recsys_flows import schedules

        schedules.pause(name)
    print(f"Paused {name}.")


@app.command()
def resume(name: Name) -> None:
    """Start a paused schedule again, from its next time on.

    Example: recsys schedule resume nightly
    """
    from recsys_flows.servers import prefect_api

    with prefect_api():
        from recsys_flows import schedules

        _announce(schedules.resume(name))


@app.command()
def remove(name: Name) -> None:
    """Drop a schedule. Its past runs and its models stay.

    Example: recsys schedule remove nightly
    """
    from recsys_flows.servers import prefect_api

    with prefect_api():
        from recsys_flows import schedules

        schedules.remove(name)
    print(f"Removed {name}.")


def _announce(schedule: "Schedule", as_json: bool = False) -> None:
    from recsys_flows.schedules import has_runner

    if as_json:
        print_json(schedule.model_dump(mode="json"))
    else:
        print(f"{schedule.name} runs next at {_local(schedule.next_run, schedule)}.")
    if not has_runner(schedule.name):
        say(_IDLE)


def _row(schedule: "Schedule") -> list[str]:
    return [
        schedule.name,
        schedule.cron or "-",
        "paused" if schedule.paused else _local(schedule.next_run, schedule),
        _local(schedule.last_run, schedule),
        schedule.outcome or "-",
    ]


def _local(time: datetime | None, schedule: "Schedule") -> str:
    return f"{time.astimezone(ZoneInfo(schedule.timezone)):%Y-%m-%d %H:%M %Z}" if time else "-"
