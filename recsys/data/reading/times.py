"""Times in the usual spellings, as milliseconds since 1970. A time without a zone is UTC."""

import re
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import cached_property, lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser

from recsys.arrays import Doubles, Times
from recsys.data.reading.numbers import Numbers, is_number, rough
from recsys.data.reading.table import Table, as_cells, first_cast
from recsys.errors import RecsysError

NO_TIME = np.iinfo(np.int64).min
_SPREADSHEET_1970 = 25_569
_CLOCK = (
    r"(?i)^(?P<before>.*?)(?:(?:T|[\s,]+(?:at )?)(?P<h>[01]?\d|2[0-3]):(?P<m>[0-5]\d)"
    r"(?::(?P<s>[0-6]\d(?:\.\d+)?))?\s*(?:(?P<half>[ap])\.?m\.?)?\s*(?:Z|UTC|GMT)?"
    r"(?:(?P<sign>[+-])(?P<zh>\d\d):?(?P<zm>\d\d)?)?(?P<after> \d{4})?)?$"
)
_FIGURES = re.compile(r"(\d\d?)[\s/.,-]+(\d\d?)[\s/.,-]+(\d\d|\d{4})\.?")
_COMPACT = r"^((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)(?:([0-2]\d)([0-5]\d)([0-5]\d))?$"


def looks_like_times(sample: list[str]) -> bool:
    """Whether most of these cells are dates, or seconds and the like between 1973 and 2100."""

    def is_time(cell: str) -> bool:
        if is_number(cell):
            number = max(rough([cell]), default=0)
            recent = any(1e8 <= number / unit < 4.1e9 for unit in (1, 1e3, 1e6, 1e9))
            return recent or bool(re.match(_COMPACT, cell))
        parts = re.match(_CLOCK, cell)
        day = parts["before"] + (parts["after"] or "") if parts else ""
        return not np.isnan([_day(day, True), _day(day, False)]).all()

    return 2 * sum(map(is_time, sample[:10])) > len(sample[:10])


def time_reader(table: Table, column: int, dates: str) -> Callable[[pa.Array], Times]:
    """Reads one column of a table. What is no time becomes `NO_TIME`."""
    sample = table.sample[column][:20]
    numbers, text = Numbers(table, column, "auto"), _Dates(table, column, dates)
    figures = [cell for cell in sample if is_number(cell)]
    compact = bool(figures) and all(re.match(_COMPACT, cell) for cell in figures)
    serials = rough(figures)
    serial = bool(serials) and all(30_000 < number < 60_000 for number in serials)

    def read(cells: pa.Array) -> Times:
        if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
            return _milliseconds(cells)
        if compact:
            spelt = pc.replace_substring_regex(as_cells(cells), _COMPACT, r"\1-\2-\3 \4:\5:\6")
            return text(pc.replace_substring(spelt, " ::", ""))
        if 2 * len(figures) <= len(sample):
            return text(as_cells(cells))
        if serial:
            return _whole((numbers(cells) - _SPREADSHEET_1970) * 86_400 * 1000)
        whole = None if cells.null_count else first_cast(cells, pa.int64())
        return _since_1970(numbers(cells) if whole is None else whole.to_numpy())

    return read


def _since_1970(numbers: Times | Doubles) -> Times:
    """Seconds, milliseconds, microseconds or nanoseconds, each told by its size."""
    if numbers.dtype == np.int64 and len(numbers):
        low, high = numbers.min(), numbers.max()
        if low > -1e10 and high < 1e10:
            return np.asarray(numbers * 1000, np.int64)
        if low >= 1e10 and high < 1e13:
            return np.asarray(numbers, np.int64)
    unit = np.searchsorted([1e10, 1e13, 1e16], np.abs(numbers), side="right")
    return _whole(numbers * np.array([1e3, 1, 1e-3, 1e-6])[unit])


def _whole(milliseconds: Doubles) -> Times:
    return np.where(np.abs(milliseconds) < 2e14, np.rint(milliseconds), NO_TIME).astype(np.int64)


def _milliseconds(stamps: pa.Array) -> Times:
    cut = stamps.cast(pa.timestamp("ms", getattr(stamps.type, "tz", None)), safe=False)
    return np.asarray(cut.cast(pa.int64()).fill_null(NO_TIME))


class _Dates:
    """Dates as text. Arrow takes the clock off, and dateutil reads each distinct day once."""

    def __init__(self, table: Table, column: int, order: str) -> None:
        self.table, self.column, self.order = table, column, order

    def __call__(self, cells: pa.Array) -> Times:
        if (iso := first_cast(cells, pa.timestamp("us"), pa.timestamp("us", "UTC"))) is not None:
            return _milliseconds(iso)
        coded = cells.dictionary_encode()
        days, clock = _split(coded.dictionary)
        distinct = days.dictionary.to_pylist()
        day_first = any(map(_FIGURES.fullmatch, distinct)) and self._day_first
        midnights = np.array([_day(day, day_first) for day in distinct])
        return _whole(midnights[np.asarray(days.indices)] + clock).take(np.asarray(coded.indices))

    @cached_property
    def _day_first(self) -> bool:
        """What the first date that leaves no doubt says."""
        if self.order != "auto":
            return self.order == "day-first"
        doubtful = ""
        for cells in self.table.distinct(self.column):
            for day in filter(_FIGURES.fullmatch, _split(cells)[0].dictionary.to_pylist()):
                one, other = _day(day, True), _day(day, False)
                if np.isnan(one) != np.isnan(other):
                    return bool(np.isnan(other))
                doubtful = doubtful or (day if abs(one - other) > 0 else "")
        if not doubtful:
            return True
        raise RecsysError(
            f"{self.table.name}: {doubtful!r} in {self.table.label(self.column)} may have the day "
            "or the month first. Say which with --dates day-first or --dates month-first."
        )


def _split(cells: pa.Array) -> tuple[pa.DictionaryArray, Doubles]:
    """The day of each cell as text, and the milliseconds from its midnight in UTC."""
    found = pc.extract_regex(cells, _CLOCK)
    part = {name: pc.struct_field(found, name).fill_null("") for name in found.type.names}

    def number(name: str) -> Doubles:
        return np.asarray(pc.utf8_lpad(part[name], 1, "0").cast(pa.float64()))

    def equals(name: str, text: str) -> Doubles:
        return np.asarray(pc.equal(pc.ascii_lower(part[name]), text), float)

    hour = np.where(equals("half", ""), number("h"), number("h") % 12 + 12 * equals("half", "p"))
    zone = (60 * number("zh") + number("zm")) * (1 - 2 * equals("sign", "-"))
    days = pc.binary_join_element_wise(part["before"], part["after"], "").dictionary_encode()
    return days, 1000 * (60 * (60 * hour + number("m") - zone) + number("s"))


@lru_cache(maxsize=1 << 16)
def _day(text: str, day_first: bool) -> float:
    """Its midnight, or NaN unless the text has a day, a month and a year, and nothing else."""
    figures = _FIGURES.fullmatch(text)
    month = int(figures[1 + day_first]) if figures else None
    if figures:
        text = f"{month}/{figures[2 - day_first]}/{figures[3]}"
    if ":" in text or len(text) > 40 or len(re.findall(r"\d+|[^\W\d]+", text)) < 3:
        return np.nan
    try:
        days = {parser.parse(text, default=datetime(2000 + n, n, n), ignoretz=True) for n in (1, 3)}
    except (ValueError, OverflowError):
        return np.nan
    day = days.pop()
    if days or month not in (None, day.month):
        return np.nan
    return (day - datetime(1970, 1, 1)) / timedelta(milliseconds=1)
