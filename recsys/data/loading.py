"""From anything that holds ratings to clean `Interactions`."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
import pyarrow as pa
from pydantic import ValidationError
from scipy.sparse import issparse

from recsys import home
from recsys.arrays import Mask
from recsys.atomic import PARTIAL
from recsys.data import demo
from recsys.data.cleaning import clean
from recsys.data.download import local_paths, readable
from recsys.data.entries import Entries
from recsys.data.interactions import Interactions
from recsys.data.layouts import Layout
from recsys.data.notes import Notes
from recsys.data.reading.attributes import read_attributes, read_tags
from recsys.data.reading.collecting import collect
from recsys.data.reading.formats import frame_table, matrix_table, open_table
from recsys.data.reading.table import Table
from recsys.data.sources import DEMO
from recsys.data.spec import DataSpec
from recsys.data.unpacking import unpacked
from recsys.errors import RecsysError, unknown

Inputs = dict[str, Any]
"""By the spec's field: a local path, or data that is in memory."""


def load(source: Any = DEMO, **options: Any) -> Interactions:
    """Clean `Interactions` from a name, path, URL, DataFrame or users × items sparse matrix.

    The options are the fields of `DataSpec`; `items` and `users` may be DataFrames too. What was
    read and dropped is logged at level INFO, on the logger "recsys".
    """
    if isinstance(source, Interactions) and not options:
        return source
    if options.get("test") is not None:
        raise RecsysError("load reads one data set. Load the test file with a call of its own.")
    given = {"source": source} | options
    in_memory = {
        field: value
        for field, value in given.items()
        if isinstance(value, pd.DataFrame | Interactions) or issparse(value)
    }
    spec = _spec({field: value for field, value in given.items() if field not in in_memory})
    notes = Notes()
    data, _ = read(local_paths(spec) | in_memory, spec, notes)
    notes.log()
    return data


def read(inputs: Inputs, spec: DataSpec, notes: Notes) -> tuple[Interactions, Mask | None]:
    """The cleaned data, and which of its entries come from a test file if there is one."""
    if "source" not in inputs:
        notes.say(demo.NOTE)
        if not inputs and spec == DataSpec():
            return demo.demo(), None
        inputs = inputs | {"source": demo.demo()}
    spec = spec.with_known_columns()
    with readable(), ExitStack() as stack:
        opener = _Opener(inputs, spec, cache(lambda: _scratch(stack)))
        if isinstance(source := inputs["source"], Interactions) and spec.feedback == "auto":
            spec = spec.model_copy(update={"feedback": source.feedback})
        entries = collect(opener.tables("source"), opener.tables("test"), spec, notes)
        attributes = _attributes(opener, entries, notes)
    kept = clean(entries, spec, notes)
    if kept is not None and "item" in attributes:
        attributes["item"] = attributes["item"][attributes["item"].index.isin(kept.to_pylist())]
    data = entries.interactions(attributes)
    if len(data) > 10_000_000:
        pa.default_memory_pool().release_unused()
    return data, entries.columns.get("given")


class _Opener:
    """Opens the tables behind each field of the spec, when they are needed."""

    def __init__(self, inputs: Inputs, spec: DataSpec, scratch: Callable[[], Path]) -> None:
        self.inputs, self.spec, self.scratch = inputs, spec, scratch
        self.layouts = {
            field: unpacked(path, scratch)
            for field, path in inputs.items()
            if isinstance(path, Path)
        }

    def tables(self, field: str) -> Iterator[Table]:
        data = self.inputs.get(field)
        if field in self.layouts:
            yield from self._open(self.layouts[field].ratings)
        elif isinstance(data, Interactions):
            yield frame_table(data.to_frame(), "the data")
        elif isinstance(data, pd.DataFrame):
            yield frame_table(data, "the DataFrame" if field == "source" else f"the {field} table")
        elif data is not None:
            yield matrix_table(data)

    def beside(self, kind: str) -> list[Table]:
        """The `items`, `users` or `tags` that came with the ratings."""
        return list(self._open(self.layouts.get("source", Layout([])).beside.get(kind, [])))

    def _open(self, paths: list[Path]) -> Iterator[Table]:
        return (open_table(path, self.spec, self.scratch) for path in paths)


def _attributes(opener: _Opener, entries: Entries, notes: Notes) -> dict[str, pd.DataFrame]:
    """Of `item`, `user` and `tags`. A file found beside the ratings need not be readable."""
    source = opener.inputs["source"]
    found = {"tags": source.tags.uses} if isinstance(source, Interactions) and source.tags else {}
    for role in ("item", "user"):
        if f"{role}s" in opener.inputs:
            found[role] = _matching(list(opener.tables(f"{role}s")), role, opener, entries, notes)
        elif (own := getattr(source, f"{role}_attributes", None)) is not None:
            found[role] = own
        else:
            try:
                if tables := opener.beside(f"{role}s"):
                    found[role] = _matching(tables[:1], role, opener, entries, notes)
                if role == "item" and role in found and (tables := opener.beside("tags")):
                    found["tags"] = read_tags(tables, opener.spec, notes)
            except RecsysError as error:
                notes.say(f"Left out a file that lies beside the ratings. {error}")
    return found


def _matching(
    tables: list[Table], role: str, opener: _Opener, entries: Entries, notes: Notes
) -> pd.DataFrame:
    frame = pd.concat(read_attributes(table, role, opener.spec, notes) for table in tables)
    if not len(frame):
        raise RecsysError(f"There are no rows to read in {tables[0].name}.")
    ids = entries.ids[role].to_pandas()
    if not frame.index.isin(ids).any():
        raise RecsysError(
            f"{tables[0].name} has none of the ratings' {role} ids: it has {frame.index[0]!r} "
            f"where they have {ids[0]!r}. Name its id column {role}_id, and spell the ids alike."
        )
    return frame[~frame.index.duplicated(keep="last")]


def _spec(options: dict[str, Any]) -> DataSpec:
    for name in options.keys() - DataSpec.model_fields.keys():
        raise unknown("option", name, DataSpec.model_fields)
    try:
        return DataSpec(**options)
    except ValidationError as error:
        first = error.errors()[0]
        raise RecsysError(f"Cannot use the given {first['loc'][0]}: {first['msg']}.") from None


def _scratch(stack: ExitStack) -> Path:
    # The system's temporary folder may be held in memory.
    home.cache().mkdir(parents=True, exist_ok=True)
    return Path(stack.enter_context(TemporaryDirectory(dir=home.cache(), prefix=PARTIAL)))
