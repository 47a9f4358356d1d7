"""Which files of a folder or an archive hold what."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path, PurePath
from typing import Generic, TypeVar

from recsys.data import limits
from recsys.errors import RecsysError

P = TypeVar("P", bound=PurePath)

_PACKED = r"(\.(gz|bz2|xz))?"
_TABLE = rf"\.(csv|tsv|txt|dat|data|inter|json|jsonl|ndjson|parquet|pq|xlsx){_PACKED}"
_PART = rf".*{_TABLE}|.*\.gz|part-[\d-]+"
_NOT_DATA = r"[._~].*|(readme|licen[cs]e|changelog|notes)(\..*)?"
_RATINGS = rf"u\.data|user_artists\.dat|.*\.inter|(ratings|interactions){_TABLE}"
_BESIDE = {
    "items": rf".*\.item|(items|movies|artists|books|products){_TABLE}",
    "users": rf".*\.user|(users|customers){_TABLE}",
    "tags": rf"(tags|user_taggedartists){_TABLE}",
}
_PUBLISHED = {
    r"u\.data|u[1-5ab]\.(base|test)": ("u.item", "u.user"),
    r"ratings\.dat": ("movies.dat", "users.dat", "tags.dat"),
    r"ratings\.csv": ("movies.csv", "tags.csv"),
    r"user_artists\.dat": ("artists.dat", "tags.dat", "user_taggedartists.dat"),
}
"""The files that publishers put beside a ratings file of that name."""


@dataclass(frozen=True)
class Layout(Generic[P]):
    ratings: list[P]
    beside: dict[str, list[P]] = field(default_factory=dict)
    """The files of `items`, `users` and `tags`."""

    @property
    def files(self) -> list[P]:
        return [*self.ratings, *(path for paths in self.beside.values() for path in paths)]


def on_disk(path: Path) -> Layout[Path]:
    """The layout of a folder, or of one file and what its publisher put beside it."""
    if path.is_dir():
        found = list(islice(path.rglob("*"), limits.MEMBERS.most + 1))
        limits.MEMBERS.check(len(found), str(path))
        inside = among((file.relative_to(path) for file in found if file.is_file()), str(path))
        beside = {kind: [path / file for file in files] for kind, files in inside.beside.items()}
        return Layout([path / file for file in inside.ratings], beside)
    if path.exists() and not path.is_file():
        raise RecsysError(
            f"{path} is a pipe or a device, which can be read only once. Save it first."
        )
    names = next((names for main, names in _PUBLISHED.items() if _is(path, main)), ())
    return _with_sides([path], [file for name in names if (file := path.with_name(name)).is_file()])


def among(paths: Iterable[P], where: str) -> Layout[P]:
    """The layout of these relative paths: one ratings file by its name, or else parts."""
    files = sorted(
        (path for path in paths if not any(_is(name, _NOT_DATA) for name in _steps(path))),
        key=_in_number_order,
    )
    if len(files) == 1:
        return Layout(files)
    tables = [path for path in files if not any(_is(path, side) for side in _BESIDE.values())]
    ratings = [path for path in tables if _is(path, _RATINGS)]
    if len({path.name for path in ratings}) > 1:
        names = ", ".join(map(str, ratings[:5]))
        raise RecsysError(f"{where} has several ratings files: {names}. Give the path of one.")
    # ratings.csv beside ratings-2.csv is a first part, not the whole.
    stem = re.escape(ratings[0].name.partition(".")[0]) if ratings else ""
    parts = rf"{stem}[\W_]*\d[\d\W_]*{_TABLE}" if ratings else _PART
    ratings += [path for path in tables if _is(path, parts) and path not in ratings]
    if not ratings:
        raise RecsysError(f"{where} has no CSV, TSV, Parquet, JSON or xlsx file of ratings.")
    near = {PurePath(), ratings[0].parent}
    return _with_sides(ratings, [path for path in files if path.parent in near])


def _with_sides(ratings: list[P], others: list[P]) -> Layout[P]:
    beside = {kind: [path for path in others if _is(path, name)] for kind, name in _BESIDE.items()}
    return replace(Layout(ratings), beside={kind: files for kind, files in beside.items() if files})


def _is(path: PurePath, pattern: str) -> bool:
    return re.fullmatch(pattern, path.name, re.IGNORECASE) is not None


def _steps(path: PurePath) -> list[PurePath]:
    return [PurePath(name) for name in path.parts if name != ".."]


def _in_number_order(path: PurePath) -> str:
    """part-2 comes before part-10: without times, the later row of a pair is the one kept."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), path.as_posix())
