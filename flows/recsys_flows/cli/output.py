"""Results go to stdout: a table in a terminal, tab-separated text or JSON in a pipe."""

import json
import logging
import re
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def plain(text: object) -> str:
    """Users' text must not move the cursor, recolour the terminal or break a row."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], str(text))


def say(text: str = "") -> None:
    """A remark for the person, on stderr."""
    print(*map(plain, text.split("\n")), sep="\n", file=sys.stderr)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, default=str))


def print_table(
    headings: Sequence[str], rows: Iterable[Sequence[object]], left: Iterable[int] = (0,)
) -> None:
    """Columns are aligned to the right, except those whose numbers are in `left`."""
    cells = [[plain(cell) for cell in row] for row in rows]
    if not sys.stdout.isatty():
        for row in (list(headings), *cells):
            print(*(cell.strip() for cell in row), sep="\t")
        return
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table, to_left = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True), set(left)
    for number, heading in enumerate(headings):
        table.add_column(heading, justify="left" if number in to_left else "right", overflow="fold")
    for row in cells:
        # A space that does not break is not trimmed either, so marked figures stay in line.
        texts = (re.sub(" $", "\xa0", cell) for cell in row)
        table.add_row(*(Text(text, "bold green" if "★" in text else "") for text in texts))
    Console().print(table)


def print_frame(frame: "pd.DataFrame", as_json: bool) -> None:
    if as_json:
        print_json(json.loads(frame.to_json(orient="records", double_precision=6)))
        return
    text = [number for number, kind in enumerate(frame.dtypes) if kind.kind not in "fiu"]
    rows = frame.itertuples(index=False)
    cells = ([f"{cell:.4g}" if isinstance(cell, float) else cell for cell in row] for row in rows)
    print_table(list(frame), cells, left=text)


class ToStderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())
