"""Rows between reading and `Interactions`, while they are being cleaned."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from recsys.arrays import Mask, Rows, blocks
from recsys.data.ids import IdIndex
from recsys.data.interactions import Feedback, Interactions
from recsys.data.tags import Tags

_BLOCK = 1 << 15
"""NumPy widens its indices to 64 bits, which for a whole column would take twice its size."""


@dataclass
class Entries:
    """Changed in place, one column at a time, so that large data is never held twice."""

    ids: dict[str, pa.Array]
    """The ids that the numbers in the columns `user` and `item` stand for."""
    columns: dict[str, NDArray[Any]]
    """`user`, `item`, `value`; `time` if there is one; `given` marks a test file's rows."""
    feedback: Feedback

    def __len__(self) -> int:
        return len(self.columns["value"])

    @property
    def training(self) -> Mask | slice:
        return ~self.columns["given"] if "given" in self.columns else slice(None)

    def drop(self, rows: Mask) -> int:
        """Drop these rows, and say how many they were."""
        dropped = int(np.count_nonzero(rows))
        if dropped:
            kept = ~rows
            for name in self.columns:
                self.columns[name] = self.columns[name][kept]
        return dropped

    def interactions(self, attributes: dict[str, pd.DataFrame]) -> Interactions:
        """The finished data. The item attributes add their items to the catalogue."""
        listed = attributes["item"].index if "item" in attributes else []
        users, items = self._renumber("user", []), self._renumber("item", listed)
        user, item, value = (self.columns[name] for name in ("user", "item", "value"))
        data = Interactions(
            *(users, items, user, item, value, self.feedback, self.columns.get("time")),
            user_attributes=attributes.get("user"),
            item_attributes=attributes.get("item"),
        )
        return (
            replace(data, tags=Tags.of(attributes["tags"], data)) if "tags" in attributes else data
        )

    def _renumber(self, role: str, listed: Any) -> IdIndex:
        rows = self.columns[role]
        used = _used(rows, len(self.ids[role]))
        ids = self.ids[role].take(used)
        if len(listed):
            ids = pc.unique(pa.concat_arrays([ids, pa.array(np.asarray(listed), ids.type)]))
        index, numbers = IdIndex.numbering(ids.to_numpy(zero_copy_only=False))
        _replace(rows, used, numbers[: len(used)])
        return index


def compacted(rows: Rows, size: int) -> NDArray[np.intp]:
    """Number the distinct `rows`, all below `size`, from 0 and in place. Returns the old ones."""
    used = _used(rows, size)
    _replace(rows, used, np.arange(len(used), dtype=np.int32))
    return used


def _used(rows: Rows, size: int) -> NDArray[np.intp]:
    used = np.zeros(size, bool)
    for block in blocks(rows, _BLOCK):
        used[block.astype(np.intp)] = True
    return np.flatnonzero(used)


def _replace(rows: Rows, old: NDArray[np.intp], new: Rows) -> None:
    table = np.empty(old.max(initial=0) + 1, np.int32)
    table[old] = new
    for block in blocks(rows, _BLOCK):
        block[:] = table.take(block)
