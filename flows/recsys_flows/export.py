"""Writes every user's recommendations to a file, a block of users at a time."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import csv, parquet

from recsys.atomic import atomic
from recsys.errors import RecsysError
from recsys.recommender import Recommender
from recsys.workers import Workers
from recsys_flows import cluster
from recsys_flows.progress import progress

_BLOCK_ROWS = 200_000
# A spreadsheet would run such a cell as a formula. A plain negative number is harmless.
_FORMULA = r"[=+\-@\t\r]"
_NUMBER = r"-\d+(\.\d+)?"


def check_target(out: Path) -> None:
    if out.suffix.lower() not in (".csv", ".parquet") or out.is_dir():
        raise RecsysError(f"Cannot write {out}: name a file that ends in .csv or .parquet.")


def export(
    model: Recommender, out: Path, n: int = 10, *, on_cluster: bool = False, **options: Any
) -> int:
    """Replace `out`, all at once, and return its number of rows. `options` go to `recommend`."""
    check_target(out)
    as_csv, rows = out.suffix.lower() == ".csv", 0
    blocks = (inert(block) if as_csv else block for block in _blocks(model, n, on_cluster, options))
    tables = (pa.Table.from_pandas(block, preserve_index=False) for block in blocks)
    first = next(tables)
    writer = csv.CSVWriter if as_csv else parquet.ParquetWriter
    with atomic(out) as draft, writer(draft, first.schema) as file:
        for table in chain([first], tables):
            file.write_table(table)
            rows += len(table)
    return rows


def with_titles(table: pd.DataFrame, model: Recommender) -> pd.DataFrame:
    """Adds a `title` column where titles are known, and joins the reasons into one text."""
    if "because" in table:
        names = (zip(items, model.title(items), strict=True) for items in table["because"])
        reasons = ["; ".join(title or item for item, title in named) for named in names]
        table = table.assign(because=pd.array(reasons, dtype="str"))
    if model.titles:
        titles = pd.array(model.title(table["item"]), dtype="str")
        table.insert(table.columns.get_loc("item") + 1, "title", titles)
    return table


def inert(table: pd.DataFrame) -> pd.DataFrame:
    """With a quote before each text that a spreadsheet would take for a formula."""
    table = table.copy(deep=False)
    for name in table.select_dtypes("str"):
        text = table[name]
        risky = text.str.match(_FORMULA) & ~text.str.fullmatch(_NUMBER)
        table[name] = text.mask(risky, "'" + text) if risky.any() else text
    return table


def _blocks(
    model: Recommender, n: int, on_cluster: bool, options: dict[str, Any]
) -> Iterator[pd.DataFrame]:
    size, block = max(_BLOCK_ROWS // max(n, 1), 1), partial(_block, options | {"n": n})
    parts = [slice(start, start + size) for start in range(0, len(model.users), size)]
    if on_cluster:
        blocks = cluster.spread(block, parts, replace(model, workers=Workers(1)))
    else:
        blocks = (block(part, model) for part in parts)
    with progress("Recommending") as advance:
        for done, lists in enumerate(blocks, start=1):
            yield lists
            advance(done, len(parts))


def _block(options: dict[str, Any], part: slice, model: Recommender) -> pd.DataFrame:
    lists = model.recommend(model.users.ids[part], **options)
    return with_titles(lists.drop(columns="fallback"), model)
