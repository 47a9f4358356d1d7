"""Shows how far a long step is: as a bar in a terminal, else as a line of the log now and then."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

Advance = Callable[[float, float | None], None]
"""Takes how much is done, and of how much."""

stderr = Console(stderr=True, markup=False, highlight=False, emoji=False)
log = logging.getLogger("recsys")

_LINE_SECONDS = 30


@contextmanager
def progress(step: str) -> Iterator[Advance]:
    started = said = time.monotonic()
    shown = stderr.is_terminal and log.isEnabledFor(logging.INFO)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeRemainingColumn()
    bar = Progress(*columns, console=stderr, transient=True, speed_estimate_period=600)
    task = bar.add_task(step, total=None)

    def advance(done: float, total: float | None) -> None:
        nonlocal said
        bar.update(task, completed=done, total=total)
        if not shown and done and total and time.monotonic() - said > _LINE_SECONDS:
            said = time.monotonic()
            left = timedelta(seconds=round((said - started) * (total - done) / done))
            log.info("%s: %.0f%% done, about %s left.", step, 100 * done / total, left)

    if shown:
        with bar:
            yield advance
    else:
        yield advance
