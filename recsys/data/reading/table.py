"""What every format is read into: named columns that arrive in batches."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsys.arrays import Mask
from recsys.data.ids import spelling

T = TypeVar("T")
SAMPLE = 100
"""The number of first rows that guesses about a table rest on."""


@dataclass(frozen=True)
class Batch:
    columns: list[pa.Array]
    places: Sequence[int]
    """The line or row number of each row."""
    broken: Mapping[int, str] = field(default_factory=dict)
    """What is wrong with the rows that could not be split into cells."""


@dataclass(frozen=True)
class Table:
    name: str
    header: list[str] | None
    sample: list[list[str]]
    """The first cells of each column, as text, without the blank ones."""
    pieces: Callable[[list[int]], Iterator[Callable[[], Batch]]]
    """For the wanted columns, one job per batch. The jobs may run at the same time."""
    unit: str = "row"
    separator: str | None = None
    remarks: Sequence[str] = ()

    def label(self, column: int) -> str:
        named = self.header and self.header[column]
        return repr(named) if named else f"column {column + 1}"

    def map(self, columns: list[int], convert: Callable[[Batch], T]) -> Iterator[T]:
        """Each batch converted, in order. A few are read ahead on other threads."""
        threads = min(pa.cpu_count(), 8)
        with ThreadPoolExecutor(threads) as pool:
            ahead: deque[Future[T]] = deque()
            for piece in self.pieces(columns):
                ahead.append(pool.submit(lambda piece: convert(piece()), piece))
                if len(ahead) > threads:
                    yield ahead.popleft().result()
            while ahead:
                yield ahead.popleft().result()

    def distinct(self, column: int) -> Iterator[pa.Array]:
        """The different cells of each batch of a column, as text."""
        return (as_cells(piece().columns[0].unique()) for piece in self.pieces([column]))


def as_cells(column: pa.Array) -> pa.Array:
    """Any column as trimmed text, with "" for what is missing. `196.0` becomes "196"."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return as_cells(column.dictionary_decode())
    exact = not (pa.types.is_floating(kind) or isinstance(kind, pa.BaseExtensionType))
    text = first_cast(column, pa.string()) if exact and not pa.types.is_nested(kind) else None
    if text is None:
        text = pa.array(map(cell_text, column.to_pylist()), pa.string())
    text = pc.utf8_trim_whitespace(text)
    text = text.fill_null("") if text.null_count else text
    if (
        pc.all(pc.string_is_ascii(text)).as_py()
        or not matches(text, r"[\pM\x{1160}-\x{11ff}]").any()
    ):
        return text
    return pa.array(map(spelling, text.to_pylist()), pa.string())  # Joins letters and accents.


def cell_text(cell: object) -> str:
    if isinstance(cell, list | tuple | set | np.ndarray):
        return "|".join(map(cell_text, cell))
    if isinstance(cell, bytes):
        return cell.hex()
    return "" if cell is None or cell != cell else spelling(cell)


def matches(cells: pa.Array, pattern: str) -> Mask:
    found: Mask = pc.match_substring_regex(cells, pattern).to_numpy(zero_copy_only=False)
    return found


def first_cast(column: pa.Array, *kinds: pa.DataType) -> pa.Array | None:
    """The column as the first of these types that every cell fits."""
    for kind in kinds:
        try:
            # A failing cast is slow, so a few cells go first.
            column[:4].cast(kind)
            return column.cast(kind)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            continue
    return None
