"""Users' tags. A tag shows that its user had the item, so it goes where that entry goes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from recsys.arrays import Mask, Times

if TYPE_CHECKING:
    from recsys.data.interactions import Interactions

_MOST = 20


@dataclass(frozen=True, eq=False)
class Tags:
    uses: pd.DataFrame
    """`user`, `item`, `tag`, `time`, and the latest `entry` of that user and item, or -1."""

    @classmethod
    def of(cls, uses: pd.DataFrame, data: "Interactions") -> Self:
        user, item = data.users.rows(uses["user"]), data.items.rows(uses["item"])
        tagged = np.where((user >= 0) & (item >= 0), user * np.int64(len(data.items)) + item, -1)
        pairs = pd.Index(data.pairs())
        entries = np.flatnonzero(pairs.isin(tagged))
        if data.time is not None:
            entries = entries[np.argsort(data.time[entries], kind="stable")]
        latest = pd.Series(entries, pairs[entries]).groupby(level=0).last()
        entry = latest.reindex(tagged, fill_value=-1).to_numpy()
        return cls(uses.assign(entry=entry))

    def select(self, keep: Mask, times: Times | None) -> Self:
        """Without those of the other entries, and those later than all the kept `times`."""
        entry = self.uses["entry"].to_numpy()
        known = (entry < 0) | keep[entry]
        if times is not None and len(times):
            known &= self.uses["time"].to_numpy() <= times.max()
        renumbered = np.where(entry < 0, -1, np.cumsum(keep, dtype=np.int32)[entry] - 1)
        return type(self)(self.uses.assign(entry=renumbered)[known])

    def by_item(self) -> pd.Series:
        """Each item's most frequent tags, as labels."""
        counts = (
            self.uses.groupby(["item", "tag"]).size().sort_values(ascending=False, kind="stable")
        )
        top = counts.groupby("item").head(_MOST).reset_index()
        return (top["tag"] + "|").groupby(top["item"]).sum().str[:-1].rename_axis(None)
