"""A number for each id, the same in every batch.

Text is hashed once within its batch, on that batch's thread, and the batches' distinct ids are
merged. Small whole numbers, the most common ids, need no hashing: they stand for themselves.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from recsys.arrays import Rows
from recsys.data import limits
from recsys.data.entries import compacted
from recsys.data.reading.table import as_cells, first_cast, matches

_SMALL = 1 << 25


class Coded(NamedTuple):
    places: Rows
    ids: pa.Array | None
    """The text at each place. None where the places are the ids themselves."""


class Column:
    """An array that grows in place, so that it never exists twice."""

    def __init__(self, kind: type[np.generic]) -> None:
        self.kind, self.bytes = kind, bytearray()

    def add(self, values: NDArray[Any]) -> None:
        self.bytes += np.ascontiguousarray(values, self.kind).data

    def array(self) -> NDArray[Any]:
        return np.frombuffer(self.bytes, self.kind)


class IdColumn:
    def __init__(self) -> None:
        self.rows = Column(np.int32)
        self.known: pa.Array | None = None
        """The ids that `rows` point to. None while the rows are the ids themselves."""
        self.waiting: list[tuple[Rows, pa.Array]] = []
        self.backlog = 0

    def add(self, coded: Coded) -> None:
        places, ids = coded
        if ids is None and not self.waiting and self.known is None:
            self.rows.add(places)
            return
        if ids is None:
            places, ids = _hashed(pa.array(places))
        self.waiting.append((places, ids.cast(pa.large_string())))
        self.backlog += len(ids) + len(places) // 4

    @property
    def due(self) -> bool:
        """A merge hashes the known ids again, so it waits until that is the smaller part of it."""
        return self.backlog > 4 * len(self.known or ()) + 1_000_000

    def merge(self) -> None:
        if self.known is None:
            rows = self.rows.array()
            self.known = pa.array(compacted(rows, rows.max(initial=0) + 1)).cast(pa.large_string())
            del rows  # A view would stop the column from growing.
        if self.waiting:
            texts = pa.concat_arrays([self.known, *(ids for _, ids in self.waiting)])
            coded = texts.dictionary_encode()
            numbers, start = coded.indices.to_numpy(), len(self.known)
            for places, ids in self.waiting:
                self.rows.add(numbers[start : start + len(ids)].take(places))
                start += len(ids)
            self.known, self.waiting, self.backlog = coded.dictionary, [], 0
        limits.IDS.check(len(self.known), "The data")


def merge(columns: list[IdColumn]) -> None:
    with ThreadPoolExecutor(1) as pool:
        others: Iterator[None] = pool.map(IdColumn.merge, columns[1:])
        columns[0].merge()
        list(others)


def code(cells: pa.Array) -> Coded:
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    text = cells.type in (pa.string(), pa.large_string())
    if (text or pa.types.is_integer(cells.type)) and not cells.null_count:
        numbers = first_cast(cells, pa.int32())
        if numbers is not None and (not text or _plainly_spelt(cells)):
            places = numbers.to_numpy()
            if places.view(np.uint32).max(initial=0) < _SMALL:
                return Coded(places, None)
    return Coded(*_hashed(cells if text or pa.types.is_primitive(cells.type) else as_cells(cells)))


def without_point_zero(ids: pa.Array) -> pa.Array:
    """Whole numbers that went through floats, as `196.0`, get their old spelling back."""
    if not pc.any(pc.ends_with(ids, ".0")).as_py() or not matches(ids, r"^(-?\d+(\.0)?)?$").all():
        return ids
    return pc.replace_substring_regex(ids, r"\.0$", "")


def _hashed(cells: pa.Array) -> tuple[Rows, pa.Array]:
    coded = pc.dictionary_encode(cells, null_encoding="encode")
    return coded.indices.to_numpy(), as_cells(coded.dictionary)


def _plainly_spelt(numbers: pa.Array) -> bool:
    """Whether no number has a sign or a leading zero, which make it another id."""
    _, offsets, text = numbers.buffers()
    starts: NDArray[np.integer] = np.frombuffer(offsets, "i4" if numbers.type == "string" else "i8")
    first = np.frombuffer(text, np.uint8).take(starts[numbers.offset :][: len(numbers)])
    doubtful = np.flatnonzero(first < ord("1"))
    return not doubtful.size or pc.all(pc.equal(numbers.take(doubtful), "0")).as_py()
