"""The `recsys` command. Modules here import anything slow only inside their commands."""

import atexit
import gc
import logging
import os
import sys

import typer

from recsys_flows import settings
from recsys_flows.cli import (
    ask,
    clean,
    compare,
    describe,
    models,
    promote,
    report,
    rollback,
    run,
    schedule,
    up,
)
from recsys_flows.cli.output import ToStderr, say

app = typer.Typer(
    help="Find the best recommender for your ratings, see the evidence, and keep it fresh.",
    epilog="Start with: recsys run",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)

for command in (
    run.run,
    describe.describe,
    models.models,
    compare.compare,
    report.report,
    ask.recommend,
    ask.predict,
    ask.similar,
    promote.promote,
    rollback.rollback,
    up.up,
    clean.clean,
):
    app.command()(command)
app.add_typer(schedule.app, name="schedule")


def main() -> None:
    # MLflow's imports make millions of lasting objects. Walking them, as they are made and again at
    # exit, would be half of a short command's time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    log = logging.getLogger("recsys")
    log.addHandler(ToStderr())
    log.setLevel(logging.INFO)
    log.propagate = False
    # Prefect would print each batch of logs that it cannot deliver, and bury the error itself.
    logging.raiseExceptions = False
    try:
        settings.configure()
        app()
    except Exception as error:
        from recsys_flows.failures import explain

        if os.environ.get("RECSYS_DEBUG") or not (reason := explain(error)):
            raise
        say(f"Error: {reason}")
        sys.exit(1)
