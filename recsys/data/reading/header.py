"""Where a table starts among the first rows of a file, and whether that row names the columns."""

import re
from collections.abc import Callable, Collection

from recsys.data.reading.names import is_known, plain
from recsys.data.reading.numbers import is_number

_MOST_ABOVE = 30


def find_start(rows: list[list[str]], given: Collection[str]) -> tuple[int, bool]:
    """The first row of the table, and whether it is a header. `given` are the user's names."""
    filled = [[cell for cell in row if cell] for row in rows[:_MOST_ABOVE]]
    first = next((at for at, cells in enumerate(filled) if not _is_title(cells)), 0)
    wanted = {plain(name) for name in given}
    best, most = first, 0
    for at, cells in enumerate(filled):
        if not any(map(is_number, cells)):
            known = len({cell for cell in cells if is_known(cell) or plain(cell) in wanted})
            if known > most and (at == first or known > 1):
                best, most = at, known
        elif most > 1 or _is_data(filled[at : at + 4], filled[-1]):
            break
    # Data may use a column's name as an id or a title, so one known name is not enough.
    if most > 1:
        return best, True
    return first, _stands_out(rows[first], rows[first + 1 :]) or "id" in map(plain, rows[first])


def _is_title(cells: list[str]) -> bool:
    return len(cells) < 2 or cells[0].startswith(("# ", "% ")) or cells[0].endswith(":")


def _is_data(rows: list[list[str]], later: list[str]) -> bool:
    """Whether these rows are as full as a later one, unlike the details above an export."""
    return all(len(cells) >= len(later) and any(map(is_number, cells)) for cells in rows)


def _stands_out(row: list[str], below: list[list[str]]) -> bool:
    """Whether the row has only words, one of them above a column of figures."""
    if any(map(is_number, row)):
        return False
    tests: list[Callable[[str], object]] = [is_number, re.compile(r"\d").search]
    for column, cell in enumerate(row):
        cells = [other[column] for other in below[:20] if column < len(other) and other[column]]
        for test in tests:
            if cell and not test(cell) and sum(bool(test(c)) for c in cells) > 0.8 * len(cells):
                return True
    return False
