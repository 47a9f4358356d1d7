"""`Interactions` as a folder of arrays that processes share through the page cache."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from recsys.data.ids import IdIndex
from recsys.data.interactions import Feedback, Interactions
from recsys.data.tags import Tags


def write(data: Interactions, folder: Path) -> None:
    for name in ("user", "item", "value", "time"):
        if (column := getattr(data, name)) is not None:
            np.save(folder / f"{name}.npy", column)
    for name in ("users", "items"):
        ids = pa.array(getattr(data, name).ids, pa.large_string())
        parquet.write_table(pa.table({"id": ids}), folder / f"{name}.parquet")
    for name in ("user_attributes", "item_attributes"):
        if (table := getattr(data, name)) is not None:
            table.to_parquet(folder / f"{name}.parquet", index=True)
    if data.tags:
        data.tags.uses.to_parquet(folder / "tags.parquet")


def read(folder: Path, feedback: Feedback) -> Interactions:
    def index(name: str) -> IdIndex:
        return IdIndex(parquet.ParquetFile(folder / f"{name}.parquet").read()["id"].to_numpy())

    fields: dict[str, Any] = {path.stem: mapped(path) for path in folder.glob("*.npy")}
    fields |= {path.stem: pd.read_parquet(path) for path in folder.glob("*_attributes.parquet")}
    if (folder / "tags.parquet").exists():
        fields["tags"] = Tags(pd.read_parquet(folder / "tags.parquet"))
    return Interactions(index("users"), index("items"), feedback=feedback, **fields)


def mapped(path: Path) -> np.ndarray:
    """A plain read-only array: NumPy's memmap subclass would spread to every result."""
    return np.asarray(np.load(path, mmap_mode="r"))
