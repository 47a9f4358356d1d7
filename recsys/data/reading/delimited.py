"""CSV and its relatives.

The file is cut into blocks of whole rows. Arrow parses the tidy blocks, where every row has the
full width and every quote is in its place. The `csv` module, slower but forgiving, takes the rest.
"""

import csv
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from recsys.data import limits
from recsys.data.reading.header import find_start
from recsys.data.reading.separators import separator_of
from recsys.data.reading.table import SAMPLE, Batch, Table, matches
from recsys.data.reading.text import decoding
from recsys.errors import RecsysError

_HEAD = 1 << 12
_BLOCKS = (1 << 18, 1 << 22)
_UNIT = "\x1f"  # Stands in for `::`, since both parsers want one character.


def read_delimited(path: Path, given: Collection[str], separator: str | None = None) -> Table:
    """`path` is UTF-8. `given` are the column names that the user gave."""
    head = ""
    with path.open("rb") as file, decoding(path):
        while head.count("\n") < SAMPLE and len(head) < limits.LINE.most and file.peek():
            head += _whole_rows(file, _HEAD).decode().replace("\r\n", "\n").replace("\r", " ")
    if "\0" in head or head.lstrip().startswith(("<!", "<html", "<?xml")):
        what = "has NUL bytes, so it is no text" if "\0" in head else "is a web page or XML"
        raise RecsysError(f"{path.name} {what}. Save it as CSV in UTF-8, Parquet, JSON or xlsx.")
    separator = separator or separator_of(head)
    first = "".join(f"{line}\n" for line in head.split("\n")[: SAMPLE + 30])
    records = [(line, [c.strip() for c in cells]) for line, cells in _records(first, separator)]
    rows = [cells for _, cells in records]
    if not any(map(any, rows)):
        return Table(path.name, None, [], lambda columns: iter(()))

    start, named = find_start(rows, given)
    body = [row for row in rows[start + named :] if any(row)]
    width = len(rows[start]) if named else Counter(map(len, body)).most_common(1)[0][0]
    skip = records[start + named][0] if start + named < len(records) else head.count("\n")
    above = sum(map(any, rows[:start]))
    remarks = [f"Skipped {above} line(s) above the table in {path.name}."] if above else []
    return Table(
        path.name,
        rows[start] if named else None,
        [[row[at] for row in body if at < len(row) and row[at]] for at in range(width)],
        _Blocks(path, separator, width, skip).pieces,
        unit="line",
        separator=separator,
        remarks=remarks,
    )


@dataclass(frozen=True)
class _Blocks:
    path: Path
    separator: str
    width: int
    skip: int

    def pieces(self, columns: list[int]) -> Iterator[Callable[[], Batch]]:
        size = int(np.clip(self.path.stat().st_size // 4 + 1, *_BLOCKS))
        with self.path.open("rb") as file:
            for _ in range(self.skip):
                file.readline()
            line = self.skip + 1
            while block := _whole_rows(file, size):
                lines = range(line, line + _count(block, "\n"))
                yield partial(self._parse, block, lines, columns)
                line = lines.stop

    def _parse(self, block: bytes, lines: range, columns: list[int]) -> Batch:
        with decoding(self.path), suppress(pa.ArrowInvalid):
            if not block.isascii():
                block.decode()  # Raises unless it is UTF-8.
            if self._is_tidy(block):
                cells = self._with_arrow(block, columns)
                places = lines if len(cells[0]) == len(lines) else _row_starts(block, lines)
                if len(cells[0]) == len(places):
                    return Batch(cells, places)
        return self._with_csv(block, lines, columns)

    def _is_tidy(self, block: bytes) -> bool:
        if self.separator == " " and (b"  " in block or b"\n " in block or block[:1] == b" "):
            return False
        if b'"' not in block:
            return True
        if self.separator == "::":
            return False
        mark = rf"\x{{{ord(self.separator):x}}}"
        cell = rf'("([^"]|"")*"|[^"\n{mark}]*)'
        return bool(matches(pa.array([block]), rf"^({cell}({mark}|\r?\n))*$")[0])

    def _with_arrow(self, block: bytes, columns: list[int]) -> list[pa.Array]:
        separator = self.separator
        if separator == "::":
            block, separator = block.replace(b"::", _UNIT.encode()), _UNIT
        names = [str(at) for at in range(self.width)]
        table = pyarrow.csv.read_csv(
            pa.BufferReader(block),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(block)),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, pa.string()),
                include_columns=[names[at] for at in columns],
            ),
        )
        return [c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table.columns]

    def _with_csv(self, block: bytes, lines: range, columns: list[int]) -> Batch:
        places: list[int] = []
        broken = {}
        cells: list[list[str]] = [[] for _ in columns]
        for line, row in _records(
            block.decode().replace("\r\n", "\n").replace("\r", "\n"), self.separator
        ):
            if len(row) > self.width and "".join(row[self.width :]).strip():
                broken[len(places)] = f"it has {len(row)} cells, where the table has {self.width}"
            places.append(lines.start + line)
            for column, at in zip(cells, columns, strict=True):
                column.append(row[at] if at < len(row) else "")
        return Batch([pa.array(column, pa.string()) for column in cells], places, broken)


def _records(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row, with the number of the line that it starts on, counted from 0."""
    if separator == "::":
        text, separator = text.replace("::", _UNIT), _UNIT
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE.most))
    reader = partial(csv.reader, delimiter=separator, strict=True, skipinitialspace=True)
    lines = [f"{line}\n" for line in text.removesuffix("\n").split("\n")]
    done = 0
    while done < len(lines):
        start = done
        rows = reader(map(lines.__getitem__, range(start, len(lines))))
        try:
            for row in rows:
                yield done, row
                done = start + rows.line_num
        except csv.Error:
            # Quotes that break the rules are escaped with a backslash, or are plain characters.
            line = lines[done]
            row = line.rstrip("\n").split(separator)
            with suppress(csv.Error):
                row = next(reader([line], escapechar="\\")) if '\\"' in line else row
            yield done, row
            done += 1


def _row_starts(block: bytes, lines: range) -> Sequence[int]:
    """The lines of a tidy block that do not start inside quotes."""
    text = np.frombuffer(block, np.uint8)
    quotes, ends = np.flatnonzero(text == ord('"')), np.flatnonzero(text == ord("\n"))
    outside = np.flatnonzero(np.searchsorted(quotes, ends[:-1]) % 2 == 0)
    return [lines.start, *(lines.start + 1 + outside).tolist()]


def _whole_rows(file: BinaryIO, size: int) -> bytes:
    """About `size` bytes, up to a line end that is outside quotes."""
    parts = [file.read(size), _line(file)]
    odd, extra = sum(_count(part, '"') for part in parts if b'"' in part) % 2, 0
    while odd and extra < _BLOCKS[0] and (line := _line(file)):
        parts.append(line)
        odd, extra = (odd + line.count(b'"')) % 2, extra + len(line)
    block = b"".join(parts)
    return block if block.endswith(b"\n") or not block else block + b"\n"


def _line(file: BinaryIO) -> bytes:
    line = file.readline(limits.LINE.most + 1)
    limits.LINE.check(len(line), Path(file.name).name)
    return line


def _count(block: bytes, character: str) -> int:
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(character)))
