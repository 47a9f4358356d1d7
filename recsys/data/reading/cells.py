"""One table's rows as numbers, batch by batch, without the rows that cannot be read."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from recsys.arrays import Floats, Mask
from recsys.data import limits
from recsys.data.reading.numbering import code
from recsys.data.reading.numbers import Numbers
from recsys.data.reading.roles import VALUES, Roles
from recsys.data.reading.table import Batch, Table, as_cells, matches
from recsys.data.reading.times import NO_TIME, time_reader
from recsys.data.spec import DataSpec

_NO_ID = r"^$|\n|^\d\.\d+[eE]\+\d+$"


class Chunk(NamedTuple):
    columns: dict[str, NDArray[Any]]
    """`user` and `item` as places in `ids`; `value` and `time` where the table has them."""
    ids: dict[str, pa.Array | None]
    bad: NDArray[np.intp]
    """For each bad row, the number of good rows before it."""
    fault: str
    """Where the first bad row is, and what is wrong with it."""


def chunks(table: Table, roles: Roles, spec: DataSpec) -> Iterator[Chunk]:
    readers: dict[str, Callable[[pa.Array], NDArray[Any]]] = {}
    for role, column in roles.items():
        if role == "time":
            readers[role] = time_reader(table, column, spec.dates)
        elif role in VALUES:
            readers[role] = Numbers(table, column, spec.decimal)

    def convert(batch: Batch) -> Chunk:
        columns, ids, faulty = {}, {}, {}
        for role, cells in zip(roles, batch.columns, strict=True):
            if role == "time":
                columns[role] = readers[role](cells)
                faulty[role] = columns[role] == NO_TIME
            elif role in VALUES:
                columns["value"] = _single(readers[role](cells))
                faulty[role] = ~np.isfinite(columns["value"])
            else:
                columns[role], ids[role] = code(cells)
                if ids[role] is not None and (wrong := _no_ids(ids[role], table.name)) is not None:
                    faulty[role] = wrong[columns[role]]
        dropped = np.logical_or.reduce([np.zeros(len(batch.places), bool), *faulty.values()])
        dropped[list(batch.broken)] = True
        if not dropped.any():
            return Chunk(columns, ids, np.empty(0, np.intp), "")
        bad = _not_empty(batch, dropped)
        fault = _fault(table, roles, batch, faulty, int(bad[0])) if bad.size else ""
        kept = {name: column[~dropped] for name, column in columns.items()}
        return Chunk(kept, ids, np.cumsum(~dropped)[bad], fault)

    return table.map(list(roles.values()), convert)


def _single(values: NDArray[np.float64]) -> Floats:
    with np.errstate(over="ignore"):
        return values.astype(np.float32)


def _no_ids(ids: pa.Array, where: str) -> Mask | None:
    """The texts that cannot be ids, if there are any."""
    lengths = np.asarray(pc.binary_length(ids))
    limits.ID_LENGTH.check(lengths.max(initial=0), f"An id in {where}")
    # A look at the bytes is many times faster than the pattern.
    text = bytes(ids.buffers()[2] or b"")
    return matches(ids, _NO_ID) if b"\n" in text or b"+" in text or not lengths.all() else None


def _not_empty(batch: Batch, dropped: Mask) -> NDArray[np.intp]:
    """The dropped rows that hold something. Empty rows are no fault."""
    rows = np.flatnonzero(dropped)
    filled = [matches(as_cells(cells.take(rows)), "(?s).") for cells in batch.columns]
    return rows[np.logical_or.reduce([np.isin(rows, list(batch.broken)), *filled])]


def _fault(table: Table, roles: Roles, batch: Batch, faulty: dict[str, Mask], row: int) -> str:
    where = f"{table.name}, {table.unit} {batch.places[row]:,}"
    if row in batch.broken:
        return f"{where}: {batch.broken[row]}"
    role = next(role for role, wrong in faulty.items() if wrong[row])
    cell = as_cells(batch.columns[list(roles).index(role)][row : row + 1])[0].as_py()
    what = f"{where}: the {role} in {table.label(roles[role])}"
    if not cell:
        return f"{what} is blank"
    if role in ("user", "item"):
        why = "has a line break or an open quote" if "\n" in cell else "lost digits to rounding"
        return f"{what}, {cell[:60]!r}, {why}"
    return f"{what}, {cell[:60]!r}, is not a {'date or time' if role == 'time' else 'number'}"
