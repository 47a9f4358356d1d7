"""What separates the cells of a text file."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory

from recsys.data.reading.engine import cursor
from recsys.data.reading.names import is_known

_MARKS = ("::", "\t", ";", ",", "|")
_QUOTED = re.compile(r'"[^"]*"')


def separator_of(head: str) -> str:
    """The separator, from a file's first lines. DuckDB settles what a header does not."""
    if stated := re.match(r'"?sep=(.)"?\n', head):
        return stated[1]
    lines = [line for line in _QUOTED.sub("_", head).split("\n") if line.strip()][-40:]
    common = [mark for mark in _MARKS if 2 * sum(mark in line for line in lines) >= len(lines)]
    marks = common or [mark for mark in _MARKS if mark in head]
    for line in head.split("\n", 30)[:30]:
        for mark in marks:
            if mark in line and sum(map(is_known, line.split(mark))) > 1:
                return mark
    if len(common) > 1 and common[0] != "::" and (sniffed := _sniff(head)) in common:
        return sniffed
    spaced = all(" " in line.strip() for line in lines[-3:])
    return " " if not marks or (spaced and not common) else marks[0]


def _sniff(head: str) -> str | None:
    import duckdb

    with TemporaryDirectory() as folder, cursor() as database:
        sample = Path(folder, "sample.csv")
        sample.write_text(head, "utf-8")
        query = "FROM sniff_csv(?, all_varchar=true, null_padding=true, strict_mode=false)"
        try:
            return str(database.execute(query, [str(sample)]).fetchall()[0][0])
        except duckdb.InvalidInputException:
            return None
