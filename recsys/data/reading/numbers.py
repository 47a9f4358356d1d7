"""Numbers, with a decimal point or a decimal comma."""

import re
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsys.arrays import Doubles
from recsys.data.reading.table import Table, as_cells, first_cast, matches
from recsys.errors import RecsysError

_MARKS = {"point": (".", ","), "comma": (",", ".")}
"""The decimal mark, and the one between thousands."""
_PATTERNS = {
    name: rf"^[+-]?(([0-9]+|[1-9][0-9]{{0,2}}([{group} '][0-9]{{3}})+)([{mark}][0-9]*)?"
    rf"|[{mark}][0-9]+)([eE][+-]?[0-9]+)?$"
    for name, (mark, group) in _MARKS.items()
}
_EITHER = re.compile("|".join(_PATTERNS.values()))


def is_number(cell: str) -> bool:
    return _EITHER.match(cell) is not None


def rough(cells: list[str]) -> list[float]:
    """The numbers among a sample's cells, good enough to tell what a column holds."""
    return [float(c.replace(",", ".")) for c in cells if re.fullmatch(r"-?\d+([.,]\d+)?", c)]


class Numbers:
    """Reads one column of a table. What is no finite number becomes NaN."""

    def __init__(self, table: Table, column: int, decimal: str) -> None:
        self.table, self.column, self.decimal = table, column, decimal
        # Semicolons come from spreadsheets in countries that write a thousand as 1.000.
        self.plain = decimal == "point" or (decimal == "auto" and table.separator != ";")

    def __call__(self, cells: pa.Array) -> Doubles:
        cast = first_cast(cells, pa.float64()) if self.plain else None
        if cast is None:
            coded = as_cells(cells).dictionary_encode()
            cast = pa.array(self._parse(coded.dictionary)).take(coded.indices)
        return _finite(cast.to_numpy(zero_copy_only=False))

    def _parse(self, cells: pa.Array) -> Doubles:
        point, comma = self._readings(cells)
        if (np.abs(point - comma) > 0).any() and self._mark == "comma":
            point, comma = comma, point
        return np.where(np.isnan(point), comma, point)

    def _readings(self, cells: pa.Array) -> tuple[Doubles, Doubles]:
        cells = pc.utf8_normalize(cells, "NFKC")
        for spelling, number in (("−", "-"), ("(?i)^true$", "1"), ("(?i)^false$", "0")):
            cells = pc.replace_substring_regex(cells, spelling, number)
        point, comma = _reading(cells, "point"), _reading(cells, "comma")
        if self.plain:
            comma[matches(cells, r"^[^.,]*\.[^.,]*$")] = np.nan
        return point, comma

    @cached_property
    def _mark(self) -> str:
        """For cells such as 1,250: what the first cell that leaves no doubt says."""
        if self.decimal != "auto":
            return self.decimal
        doubtful = ""
        for cells in self.table.distinct(self.column):
            point, comma = self._readings(cells)
            if (sure := np.flatnonzero(np.isnan(point) != np.isnan(comma))).size:
                return "comma" if np.isnan(point[sure[0]]) else "point"
            if (differ := np.flatnonzero(np.abs(point - comma) > 0)).size:
                doubtful = doubtful or cells[int(differ[0])].as_py()
        raise RecsysError(
            f"{self.table.name}: {doubtful!r} in {self.table.label(self.column)} may have a "
            "decimal point or a decimal comma. Say which with --decimal point or --decimal comma."
        )


def _reading(cells: pa.Array, name: str) -> Doubles:
    mark, group = _MARKS[name]
    valid = pc.if_else(matches(cells, _PATTERNS[name]), cells, "nan")
    bare = pc.replace_substring_regex(valid, f"[{group} ']", "")
    return _finite(np.array(pc.replace_substring(bare, mark, ".").cast(pa.float64())))


def _finite(values: Doubles) -> Doubles:
    finite = np.isfinite(values)
    return values if finite.all() else np.where(finite, values, np.nan)
