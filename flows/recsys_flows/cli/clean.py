from dataclasses import asdict
from typing import Annotated

import typer

from recsys_flows.cli.options import Json
from recsys_flows.cli.output import print_json, print_table, say


def clean(
    keep: Annotated[
        int, typer.Option(min=0, help="Keep the models of each experiment's latest N runs.")
    ] = 1,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show disk use.")] = False,
    json: Json = False,
) -> None:
    """Show disk use by kind, and drop caches and old runs' models.

    Registered models, the runs' metrics and what a live run is using all stay. Each run also
    drops the oldest caches and models by itself, once they exceed RECSYS_DISK_GB (10).

    Example: recsys clean --dry-run
    """
    from rich.filesize import decimal

    from recsys.home import home
    from recsys_flows import cleaning
    from recsys_flows.tracking import history

    limit = cleaning.limit()
    history.open_store()
    usage = cleaning.clean(keep, dry_run)
    if json:
        kinds = {kind: asdict(use) for kind, use in usage.items()}
        print_json({"home": home(), "limit": limit, "dry_run": dry_run, "kinds": kinds})
        return
    rows = [(kind, use.bytes, use.freed) for kind, use in usage.items()]
    rows.append(("total", sum(row[1] for row in rows), sum(row[2] for row in rows)))
    headings = ["Kind", "Size", "Would free" if dry_run else "Freed"]
    print_table(headings, [[kind, *map(decimal, sizes)] for kind, *sizes in rows])
    say(f"In {home()}. Runs keep caches and old models under {decimal(limit)} (RECSYS_DISK_GB).")
