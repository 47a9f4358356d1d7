"""Item and user files, as tables of attributes indexed by id."""

import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from recsys.data.notes import Notes
from recsys.data.reading.faults import BadRows
from recsys.data.reading.names import ROLE_NAMES, TITLE_NAMES, candidates, plain
from recsys.data.reading.numbering import without_point_zero
from recsys.data.reading.numbers import Numbers, is_number
from recsys.data.reading.table import Batch, Table, as_cells
from recsys.data.reading.times import NO_TIME, time_reader
from recsys.data.spec import DataSpec, parse_columns
from recsys.errors import RecsysError

_ML_GENRES = (
    *("unknown", "Action", "Adventure", "Animation", "Children's", "Comedy", "Crime"),
    *("Documentary", "Drama", "Fantasy", "Film-Noir", "Horror", "Musical", "Mystery", "Romance"),
    *("Sci-Fi", "Thriller", "War", "Western"),
)
_PUBLISHED = {
    "u.item": ["id", "title", "", "", "", *_ML_GENRES],
    "u.user": ["id", "age", "gender", "occupation", "zip"],
    "movies.dat": ["id", "title", "genres"],
    "users.dat": ["id", "gender", "age", "occupation", "zip"],
    "tags.dat": ["user", "item", "tag", "time"],
}
"""The columns of the published files that have no header."""
_CODES = r"zip|.*(zip|post|postal)_?code|occupation|gender|isbn|(.*_)?id"
_LABELS = ("genres", "tags", "categories")
_MISSING = r"|n/?a|nan|null|none|\\n|-|-?inf|#n/a|#[a-z/0]+[!?]|\(no genres listed\)"
_TOTAL = r"(?i)(grand )?totals?:?|sum|`+"
_CURRENCIES = "$€£¥ "
_TAG_NAMES = {role: ROLE_NAMES[role] for role in ("item", "user", "time")}
_TAG_NAMES |= {"tag": ["tags?", "tagid"], "name": ["tagvalue"]}


def read_attributes(table: Table, role: str, spec: DataSpec, notes: Notes) -> pd.DataFrame:
    """The attributes of each `user` or `item`: numbers as floats, the rest as text."""
    if not any(table.sample):
        raise RecsysError(f"There are no rows to read in {table.name}.")
    named = _with_header(table, role)
    key, *others = _wanted(named, role, spec).items()
    text = _as_text(named, [key[0], *(at for at, _ in others)], spec, notes)
    if len(text) and re.fullmatch(_TOTAL, text.iloc[-1, 0]) and (text.iloc[-1] == "").any():
        text = text[:-1]  # It would enter the catalogue.
    ids = pd.Index(_ids(text[key[0]]))
    columns = {
        name: _typed(text[at], name, Numbers(named, at, spec.decimal)) for at, name in others
    }
    frame = _completed(pd.DataFrame(columns, index=text.index).set_axis(ids))
    repeats = int(ids.duplicated().sum())
    for remark in table.remarks:
        notes.say(remark)
    found = ", ".join(frame.columns) or "nothing else"
    notes.say(f"In {table.name}, took {table.label(key[0])} as the {role}, with {found}.")
    notes.count(
        f"repeated_{role}_ids", repeats, f"{table.name} repeats {repeats:,} id(s). Kept the last."
    )
    return frame[~ids.duplicated(keep="last")].sort_index()


def read_tags(tables: Iterable[Table], spec: DataSpec, notes: Notes) -> pd.DataFrame:
    """Who gave which item which tag, and when. Last.fm names its tags in a second file."""
    uses, names = None, None
    for table in (_with_header(table, "item") for table in tables if any(table.sample)):
        header = table.header or []
        at = {role: c[0] for role, known in _TAG_NAMES.items() if (c := candidates(header, known))}
        if "tag" not in at:
            continue
        text = _as_text(table, list(at.values()), spec, notes).set_axis(list(at), axis=1)
        if "item" in at:
            uses = text.reindex(columns=["user", "item", "tag"], fill_value="")
            uses = uses.assign(user=_ids(uses["user"]), item=_ids(uses["item"]), time=NO_TIME)
            if "time" in at:
                cells = pa.array(np.asarray(text["time"]), pa.string())
                uses["time"] = time_reader(table, at["time"], spec.dates)(cells)
            notes.say(f"In {table.name}, took {table.label(at['tag'])} as the items' tags.")
        elif "name" in at:
            names = dict(zip(text["tag"], text["name"], strict=True))
    if uses is None:
        raise RecsysError("The tags have no item column or no tag column.")
    tags = uses["tag"] if names is None else uses["tag"].map(names)
    return uses.assign(tag=tags.str.lower().str.replace("|", " ").replace("", None)).dropna()


def _ids(cells: pd.Series) -> pd.Series:
    return without_point_zero(pa.array(cells, pa.string())).to_pandas()


def _with_header(table: Table, role: str) -> Table:
    if table.header:
        return table
    width = len(table.sample)
    if len(names := _PUBLISHED.get(table.name, [])) != width:
        names = ["id", *(f"column_{at + 1}" for at in range(1, width))]
        if role == "item" and width > 1 and not all(map(is_number, table.sample[1])):
            names[1] = "title"
    return replace(table, header=names)


def _wanted(table: Table, role: str, spec: DataSpec) -> dict[int, str]:
    """The name of each useful column, the id's first."""
    assert table.header
    given = re.escape(plain(parse_columns(spec.columns).get(role, role + "id")))
    surest, bare, by_name = ROLE_NAMES[role]
    keys = candidates(table.header, [given, surest, "id", bare, by_name]) or [0]
    if len(keys) > 1:
        raise RecsysError(
            f"{table.name}: {' and '.join(map(table.label, keys))} could each be the {role}. Say "
            f"which, as in --columns {role}={table.header[keys[0]]}, or rename it {role}_id."
        )
    free = ["" if at == keys[0] else name for at, name in enumerate(table.header)]
    titles = candidates(free, TITLE_NAMES)[:1] if role == "item" else []
    wanted = {keys[0]: "id"}
    for at, column in enumerate(free):
        name = re.sub(r"\W+", "_", re.sub(r":(token|float)(_seq)?$", "", column).lower()).strip("_")
        name = "title" if at in titles else {"genre": "genres", "tag": "tags"}.get(name, name)
        links = any(cell.startswith(("http://", "https://")) for cell in table.sample[at][:5])
        if name and name not in wanted.values() and (name == "title" or not links):
            wanted[at] = name
    return wanted


def _as_text(table: Table, columns: list[int], spec: DataSpec, notes: Notes) -> pd.DataFrame:
    """The columns by position, without the rows that lack the first."""

    def convert(batch: Batch) -> tuple[pd.DataFrame, list[str]]:
        cells = {at: as_cells(c).to_pandas() for at, c in zip(columns, batch.columns, strict=True)}
        frame = pd.DataFrame(cells)
        faults = dict.fromkeys(np.flatnonzero(frame[columns[0]] == "").tolist(), "the id is blank")
        empty = set(np.flatnonzero((frame == "").all(axis=1)).tolist())
        faults |= batch.broken
        return frame.drop(list(faults)), [
            f"{table.name}, {table.unit} {batch.places[row]:,}: {faults[row]}"
            for row in sorted(faults.keys() - empty)
        ]

    frames, faults = zip(*table.map(columns, convert), strict=True)
    bad = BadRows(spec.skip_bad_rows)
    for some in filter(None, faults):
        bad.add(len(some), some[0])
    bad.report(notes)
    return pd.concat(frames, ignore_index=True)


def _typed(cells: pd.Series, name: str, numbers: Numbers) -> pd.Series:
    if name == "title":
        return cells.where(cells != "")
    cells = cells.where(~cells.str.lower().str.fullmatch(f"(?:{_MISSING})"))
    known = cells.dropna().str.strip(_CURRENCIES)
    if not re.fullmatch(_CODES, name) and 2 * sum(map(is_number, known[:20])) > len(known[:20]):
        values = numbers(pa.array(np.asarray(cells.fillna("").str.strip(_CURRENCIES)), pa.string()))
        # One slip in a column of years should not turn them all into labels.
        if np.isfinite(values).sum() >= 0.9 * len(known):
            return pd.Series(values, cells.index)
    listed = cells.str.match(r"""\[(["'].*["'])?\]$""", na=False)
    if listed.any():
        bare = cells.str.replace(r"""^\[["']?|["']?\]$""", "", regex=True)
        return cells.mask(listed, bare.str.replace(r"""["'],\s*["']""", "|", regex=True))
    if name in _LABELS and not known.str.contains("|", regex=False).any():
        return cells.str.replace(r"\s*[,;]\s*", "|", regex=True)
    return cells


def _completed(frame: pd.DataFrame) -> pd.DataFrame:
    """With MovieLens' genre flags as labels, the year from the title, and the columns in order."""
    flags = [re.sub(r"\W", "_", genre.lower()) for genre in _ML_GENRES]
    if set(flags) <= set(frame.columns):
        names = np.array(_ML_GENRES[1:])
        genres = ["|".join(names[row]) or None for row in frame[flags[1:]].to_numpy() == 1]
        frame = frame.drop(columns=flags).assign(genres=pd.array(genres, "str"))
    if "title" in frame and "year" not in frame:
        years = frame["title"].str.extract(r"\(((?:18|19|20)\d\d)\)[^\d]*$", expand=False)
        if years.notna().mean() > 0.5:
            frame = frame.assign(year=years.astype(float))
    frame = frame.dropna(axis=1, how="all")
    return frame[sorted(frame.columns, key=lambda name: (name != "title", name))]
