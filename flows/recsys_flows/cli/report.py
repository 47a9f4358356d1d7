import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from recsys_flows.cli.options import Name, RunArgument
from recsys_flows.cli.output import plain


def report(
    run: RunArgument = None,
    name: Name = None,
    out: Annotated[
        Path | None, typer.Option(help="Save the page as this .html file, and do not open it.")
    ] = None,
) -> None:
    """Open a run's report in the browser, and print its path.

    The report is one HTML file that needs no network.

    Example: recsys report --name demo --out report.html
    """
    import webbrowser

    from recsys.atomic import atomic
    from recsys.errors import RecsysError
    from recsys.home import cache
    from recsys_flows.report import PAGE
    from recsys_flows.tracking import history

    if out and (out.suffix.lower() not in (".html", ".htm") or out.is_dir()):
        raise RecsysError(f"Cannot write {out}: name a file that ends in .html.")
    history.open_store()
    found = history.parent_of(history.run(run, name)).info
    # One page for each experiment, so that they do not pile up.
    path = (out or cache() / "reports" / f"{found.experiment_id}.html").absolute()
    with atomic(path) as draft:
        draft.write_bytes(history.artifact(found.run_id, PAGE))
    print(plain(path), flush=True)
    if not out and _has_browser():
        webbrowser.open(path.as_uri())


def _has_browser() -> bool:
    """Without a display, `webbrowser` would take over the terminal with a text browser."""
    return sys.platform != "linux" or any(
        map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))
    )
