"""Rows between reading and `Interactions`, while they are being cleaned."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from recsys.arrays import Mask
from recsys.data.ids import IdIndex
from recsys.data.interactions import Feedback, Interactions

_BLOCK = 1 << 15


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
        return Interactions(
            *(users, items, user, item, value, self.feedback, self.columns.get("time")),
            user_attributes=attributes.get("user"),
            item_attributes=attributes.get("item"),
        )

    def _renumber(self, role: str, listed: Any) -> IdIndex:
        rows = np.require(self.columns[role], requirements="W")
        blocks = [rows[start : start + _BLOCK] for start in range(0, len(rows), _BLOCK)]
        used = np.zeros(len(self.ids[role]), bool)
        for block in blocks:
            used[block.astype(np.intp)] = True
        ids = self.ids[role].filter(used)
        if len(listed):
            ids = pc.unique(pa.concat_arrays([ids, pa.array(np.asarray(listed), ids.type)]))
        index, numbers = IdIndex.numbering(ids.to_numpy(zero_copy_only=False))
        new = np.empty(len(used), np.int32)
        new[used] = numbers[: np.count_nonzero(used)]
        for block in blocks:
            block[:] = new.take(block)
        self.columns[role] = rows
        return index
