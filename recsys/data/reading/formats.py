"""A `Table` from a file of any format, a DataFrame or a sparse matrix."""

import csv
import glob
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from recsys.data import limits
from recsys.data.reading.delimited import read_delimited
from recsys.data.reading.engine import cursor
from recsys.data.reading.table import SAMPLE, Batch, Table, as_cells, cell_text
from recsys.data.reading.text import as_utf8, encoding_of
from recsys.data.spec import DataSpec, parse_columns
from recsys.data.unpacking import decompressed, first_bytes, is_workbook
from recsys.errors import RecsysError

_BATCH = 1 << 18


def open_table(path: Path, spec: DataSpec, scratch: Callable[[], Path]) -> Table:
    """The file's content tells its format, whatever its name says."""
    path = decompressed(path, scratch)
    given = parse_columns(spec.columns).values()
    start = first_bytes(path)
    if start.startswith(b"PAR1"):
        return _parquet(path)
    if start.startswith(b"\xd0\xcf\x11\xe0") or is_workbook(path):
        return _workbook(path, given, scratch)
    encoding = spec.encoding or encoding_of(path)
    path = as_utf8(path, encoding, scratch)
    is_json = re.match(rb'(.*\n)?\s*(\[\s*)?\{\s*["}]', first_bytes(path))
    table = _json(path, spec.skip_bad_rows) if is_json else read_delimited(path, given)
    if encoding.lower().startswith("utf") or spec.encoding:
        return table
    return _remarked(table, f"Read {path.name} as {encoding} text. --encoding names another.")


def frame_table(frame: pd.DataFrame, name: str = "the DataFrame") -> Table:
    if any(level is not None and level not in frame for level in frame.index.names):
        frame = frame.reset_index()

    def batches(columns: list[int], size: int) -> Iterator[list[pa.Array]]:
        for start in range(0, len(frame), size):
            yield [_array(frame.iloc[start : start + size, at]) for at in columns]

    named = any(isinstance(label, str) for label in frame.columns)
    table = _typed(name, [str(label) for label in frame.columns], batches)
    return table if named else replace(table, header=None)


def matrix_table(matrix: Any) -> Table:
    """A users × items matrix. The ids are its row and column numbers."""
    entries = matrix.tocoo()
    columns = {"user": entries.row, "item": entries.col, "value": entries.data}
    return frame_table(pd.DataFrame(columns, copy=False), "the matrix")


def _array(series: pd.Series) -> pa.Array:
    try:
        array = pa.array(series)
    except (pa.ArrowException, OverflowError):  # Cells of several types.
        array = pa.array(map(cell_text, series.astype(object).where(series.notna(), None)))
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _typed(
    name: str,
    header: list[str],
    batches: Callable[[list[int], int], Iterable[list[pa.Array]]],
    batch: Callable[[list[pa.Array], Sequence[int]], Batch] = Batch,
    unit: str = "row",
) -> Table:
    """A table whose format knows its columns. `batches` takes the wanted ones and a row count."""

    def pieces(columns: list[int]) -> Iterator[Callable[[], Batch]]:
        row = 1
        for arrays in batches(columns, _BATCH):
            yield partial(batch, arrays, range(row, row + len(arrays[0])))
            row += len(arrays[0])

    first = next(iter(batches(list(range(len(header))), SAMPLE)), None)
    cells = (
        [as_cells(array[:SAMPLE]).to_pylist() for array in first] if first else [[]] * len(header)
    )
    sample = [list(filter(None, column)) for column in cells]
    return Table(name, header, sample, pieces, unit)


def _parquet(path: Path) -> Table:
    from pyarrow import parquet

    with _naming(path, pa.ArrowException, OSError):
        header = parquet.read_schema(path).names

    def batches(columns: list[int], size: int) -> Iterator[list[pa.Array]]:
        names = [header[at] for at in columns]
        with (
            _naming(path, pa.ArrowException, OSError),
            parquet.ParquetFile(path, pre_buffer=False, buffer_size=1 << 20) as file,
        ):
            for batch in file.iter_batches(size, columns=names):
                yield [batch[name] for name in names]

    return _typed(path.name, header, batches)


def _json(path: Path, lenient: bool) -> Table:
    """JSON lines, or one array of objects. Every value is read as text, so no id is rounded."""
    import duckdb

    source = [glob.escape(str(path))]
    options = f"maximum_object_size={limits.LINE.most}, ignore_errors={lenient}"
    with _naming(path, duckdb.Error), cursor() as database:
        keys = f"SELECT json_keys(json) FROM read_json_objects(?, {options}) LIMIT 2000"
        found = database.execute(keys, source).fetchall()
    # DuckDB takes names that differ only in case for one name.
    header = list({key.lower(): key for (keys,) in found for key in keys or () if key}.values())

    def batches(columns: list[int], size: int) -> Iterator[list[pa.Array]]:
        types = {header[at]: "VARCHAR" for at in columns}
        with _naming(path, duckdb.Error, OSError), cursor() as database:
            query = f"FROM read_json(?, columns=?, records=true, {options})"
            for batch in database.sql(query, params=[*source, types]).to_arrow_reader(size):
                yield batch.columns

    if not header:
        raise RecsysError(f"{path.name} has no rows.")
    return _typed(path.name, header, batches, _with_malformed if lenient else Batch, "record")


def _with_malformed(columns: list[pa.Array], places: Sequence[int]) -> Batch:
    """DuckDB makes a row of nulls from a line that it cannot parse."""
    rows = np.flatnonzero(np.logical_and.reduce([column.is_null() for column in columns]))
    return Batch(columns, places, dict.fromkeys(rows.tolist(), "it is malformed or empty"))


def _workbook(path: Path, given: Collection[str], scratch: Callable[[], Path]) -> Table:
    """The sheet with the most rows, read like the CSV file that it would be saved as."""
    from python_calamine import CalamineError, CalamineWorkbook

    with _naming(path, CalamineError), path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
        sheets = [
            book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names
        ]
    sheet = max(sheets, key=lambda sheet: sheet.height)
    copy = Path(mkdtemp(dir=scratch()), path.name)
    with copy.open("w", encoding="utf-8", newline="") as text:
        for row in sheet.to_python(skip_empty_area=False):
            csv.writer(text).writerow(cell_text(cell).replace("\n", " ") for cell in row)
    table = replace(read_delimited(copy, given, ","), unit="row")
    if np.count_nonzero([other.height for other in sheets]) < 2:
        return table
    return _remarked(table, f"{path.name} has several sheets. Read the longest, {sheet.name!r}.")


def _remarked(table: Table, remark: str) -> Table:
    return replace(table, remarks=[*table.remarks, remark])


@contextmanager
def _naming(path: Path, *kinds: type[Exception]) -> Iterator[None]:
    try:
        yield
    except kinds as error:
        reason = str(error).replace(str(path), path.name).splitlines()[0].rstrip(". ")
        reason = re.sub(r"^[\w ]+ Error: ", "", reason)
        raise RecsysError(
            f"Cannot read {path.name}: {reason}. Repair or export it again."
        ) from None
