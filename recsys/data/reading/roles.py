"""Which column holds the user, the item, the value and the time."""

import re
from collections.abc import Callable

from recsys.data.reading.names import ROLE_NAMES, candidates, plain
from recsys.data.reading.numbers import is_number, rough
from recsys.data.reading.table import Table
from recsys.data.reading.times import looks_like_times
from recsys.data.spec import DataSpec, parse_columns
from recsys.errors import RecsysError

Roles = dict[str, int]
"""The column of `user`, `item`, `time` and at most one of `VALUES`, where the table has them."""
VALUES = ("rating", "count", "value")

_ASIN = re.compile(r"B[0-9A-Z]{9}|\d{9}[\dX]").fullmatch
_REVIEWER = re.compile(r"A[0-9A-Z]{8,}").fullmatch


def find_roles(table: Table, spec: DataSpec) -> Roles:
    """What `--columns` says, and the rest by name or, without a header, by place and content."""
    given = parse_columns(spec.columns)
    roles = {role: _named(table, name) for role, name in given.items() if name.lower() != "none"}
    if len(set(roles.values())) < len(roles) or {"rating", "count"} <= set(roles):
        raise RecsysError("--columns must give each column one role, and one rating or count.")
    settled = {*given, *(VALUES if set(given) & set(VALUES) else ())}
    if spec.columns and "=" not in spec.columns:
        settled |= set(ROLE_NAMES)
    if table.header:
        _add_by_name(table, roles, settled, spec.feedback)
    else:
        _add_by_place(table, roles, settled)
    for role in ("user", "item"):
        if role not in roles:
            raise _ask(table, f"no column is named like the {role}", f"{role}=NAME")
    return {role: roles[role] for role in ROLE_NAMES if role in roles}


def roles_in_words(table: Table, roles: Roles) -> str:
    taken = ", ".join(f"{table.label(at)} as the {role}" for role, at in roles.items())
    left = [
        table.label(at)
        for at, cells in enumerate(table.sample)
        if cells and at not in roles.values()
    ]
    unused = f" Not used: {_listed(left)}." if left else ""
    hint = "" if table.header else " If that is wrong, give the order with --columns."
    return f"took {taken}.{unused}{hint}"


def _named(table: Table, name: str) -> int:
    header = table.header or []
    for same in (str.strip, plain):
        if found := [at for at, column in enumerate(header) if same(column) == same(name)]:
            return found[0]
    if (place := name.removeprefix("#")).isdecimal() and 0 < int(place) <= len(table.sample):
        return int(place) - 1
    raise _ask(table, f"there is no column {name.removeprefix('#')!r}", "user=NAME,item=NAME")


def _add_by_name(table: Table, roles: Roles, settled: set[str], feedback: str) -> None:
    assert table.header
    for role in ("user", "item", "value", "time"):
        if role in settled:
            continue
        free = ["" if at in roles.values() else name for at, name in enumerate(table.header)]
        if role == "value":
            found = _value_candidates(free, feedback)
        elif role == "time":
            found = dict.fromkeys(_time_candidates(table, free), role)
        else:
            found = dict.fromkeys(candidates(free, ROLE_NAMES[role]), role)
        if len(found) > 1:
            first, kind = next(iter(found.items()))
            doubt = f"{' and '.join(map(table.label, found))} could each be the {role}"
            raise _ask(table, doubt, f"{kind}={table.header[first]}")
        roles |= {kind: column for column, kind in found.items()}
    if "value" in settled or set(roles) & set(VALUES) or feedback == "implicit":
        return
    for at, name in enumerate(table.header if {"user", "item"} <= set(roles) else []):
        spare = at not in roles.values() and not re.fullmatch(
            r"|unnamed\d+|index|.*id", plain(name)
        )
        if spare and _small_scale(table.sample[at]):
            doubt = f"no column is named like a rating, but {table.label(at)} looks like one"
            raise _ask(table, doubt, f"rating={name} or rating=none")


def _value_candidates(header: list[str], feedback: str) -> dict[int, str]:
    found = {kind: dict.fromkeys(candidates(header, ROLE_NAMES[kind]), kind) for kind in VALUES}
    preferred = {"ratings": found["rating"] or found["value"], "implicit": found["count"]}
    return preferred.get(feedback) or (found["rating"] or found["value"]) | found["count"]


def _time_candidates(table: Table, header: list[str]) -> list[int]:
    timely = [name if looks_like_times(table.sample[at]) else "" for at, name in enumerate(header)]
    patterns = ROLE_NAMES["time"]
    if found := candidates(timely, patterns) or candidates(header, patterns):
        return found
    # Other dates, such as a birthday or a release, are rarely the time of the event.
    return candidates(
        timely, [r"(?!.*(birth|release|sign|regist|join|publi)).*(date|time|stamp|ed(at|on))"]
    )


def _add_by_place(table: Table, roles: Roles, settled: set[str]) -> None:
    free = [at for at, cells in enumerate(table.sample) if cells and at not in roles.values()]
    ids = [role for role in ("user", "item") if role not in settled]
    rest = [role for role in ("value", "time") if role not in settled]
    if len(free) < len(ids):
        raise _ask(table, "a user and an item column are needed", "user=1,item=2")
    cells = [table.sample[at] for at in free]
    if len(ids) == 2 and _mostly(_ASIN, cells[0]) and _mostly(_REVIEWER, cells[1]):
        ids.reverse()  # Amazon's files of 2018 have the item first.
    after = dict(zip(free[len(ids) :], cells[len(ids) :], strict=True))
    times = [at for at, sample in after.items() if looks_like_times(sample)]
    others = [at for at in after if at not in times]
    if (
        not times
        and len(others) == 2
        and rough(after[others[1]])
        and not _small_scale(after[others[1]])
    ):
        times = [others.pop()]  # Steps or days, counted from a start of the file's own.
    found = {"value": others, "time": times}
    misplaced = (
        # The reverse order would read without an error, and mean nothing.
        any(_small_scale(sample, least=50) for sample in cells[: len(ids)])
        and not any(_small_scale(after[at]) for at in others)
        and bool(after)
    ) or any(looks_like_times(sample) and not is_number(sample[0]) for sample in cells[: len(ids)])
    if misplaced or any(len(found[role]) > 1 for role in rest):
        raise _ask(table, "there is no header, and the order is not plain", "item,user,rating,time")
    roles |= dict(zip(ids, free, strict=False))
    roles |= {role: found[role][0] for role in rest if found[role]}


def _mostly(test: Callable[[str], object], cells: list[str]) -> bool:
    return 2 * sum(bool(test(cell)) for cell in cells) > len(cells)


def _small_scale(cells: list[str], least: int = 0) -> bool:
    """Whether the cells look like ratings. Ids in a sorted file are few too, but never fall."""
    numbers = rough(cells)
    if len(numbers) < max(0.9 * len(cells), least, 1) or (least and numbers == sorted(numbers)):
        return False
    return max(map(abs, numbers)) <= 10 and max(numbers) > 1 and len(set(numbers)) > 1


def _ask(table: Table, doubt: str, example: str) -> RecsysError:
    first = [repr(cells[0][:30] if cells else "") for cells in table.sample]
    shown = _listed([*map(repr, table.header)] if table.header else first)
    return RecsysError(
        f"{table.name}: {doubt}. Its {'columns are' if table.header else 'first row is'} {shown}. "
        f"Say which is which, as in --columns {example}."
    )


def _listed(words: list[str]) -> str:
    return ", ".join(words[:12]) + (f" and {len(words) - 12} more" if len(words) > 12 else "")
