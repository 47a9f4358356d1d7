"""Who rated or used what, and what is known about both."""

import hashlib
import json
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import coo_array

from recsys.arrays import Floats, Mask, Rows, Sparse, Times
from recsys.data.ids import IdIndex
from recsys.data.tags import Tags

Feedback = Literal["ratings", "implicit"]


class Scale(NamedTuple):
    """The lowest and the highest rating."""

    low: float
    high: float

    @property
    def liked(self) -> float:
        """Where the top quarter of the scale starts: 4 on a scale of 1 to 5."""
        return self.low + 0.75 * (self.high - self.low)


@dataclass(frozen=True, eq=False, repr=False)
class Interactions:
    """Parallel arrays, one entry per rating or event.

    With ratings, a pair of user and item occurs once. With implicit feedback it may repeat, and
    the matrices add its values up. Every user has at least one entry. `items` is the catalogue:
    it also holds the item file's items that nobody has rated.

    Attributes are tables indexed by id, which need not cover every id. An item's name is in the
    column `title`. Other columns are numbers, or text in which `|` separates several labels.
    """

    users: IdIndex
    items: IdIndex
    user: Rows
    item: Rows
    value: Floats
    feedback: Feedback
    time: Times | None = None
    user_attributes: pd.DataFrame | None = None
    item_attributes: pd.DataFrame | None = None
    tags: Tags | None = None

    def __post_init__(self) -> None:
        for column in (self.user, self.item, self.value, self.time):
            if column is not None:
                column.flags.writeable = False

    def __len__(self) -> int:
        return len(self.value)

    def __repr__(self) -> str:
        kind = "ratings" if self.feedback == "ratings" else "implicit interactions"
        return f"<{len(self):,} {kind}, {len(self.users):,} users, {len(self.items):,} items>"

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.users), len(self.items)

    @cached_property
    def scale(self) -> Scale | None:
        """None for implicit feedback."""
        if self.feedback == "implicit":
            return None
        return Scale(float(self.value.min()), float(self.value.max()))

    @cached_property
    def by_user(self) -> Sparse:
        """The users × items matrix."""
        entries = coo_array((self.value, (self.item, self.user)), shape=self.shape[::-1])
        # Two counting sorts, by item and then by user, beat the comparison sort of each row that
        # SciPy would run. The flag spares the first one's result from being sorted.
        entries.has_canonical_format = True
        matrix = entries.tocsr().T.tocsr()
        matrix.sum_duplicates()
        return matrix

    @cached_property
    def by_item(self) -> Sparse:
        """The items × users matrix."""
        return self.by_user.T.tocsr()

    @cached_property
    def titles(self) -> list[str] | None:
        """One per item, empty where it is not known."""
        if self.item_attributes is None or "title" not in self.item_attributes:
            return None
        return list(self.item_attributes["title"].reindex(self.items.ids).fillna(""))

    @cached_property
    def item_descriptions(self) -> pd.DataFrame | None:
        """The item attributes, with the users' tags as one more."""
        if self.item_attributes is None or self.tags is None:
            return self.item_attributes
        return self.item_attributes.assign(tags=self.tags.by_item())

    @cached_property
    def fingerprint(self) -> str:
        """Changes with any id, value, time, attribute or tag."""
        digest = hashlib.sha256(self.feedback.encode())
        for index in (self.users, self.items):
            digest.update(json.dumps(index.ids.tolist()).encode())
        for column in (self.user, self.item, self.value, self.time):
            if column is not None:
                digest.update(np.ascontiguousarray(column).data)
        for table in (self.user_attributes, self.item_attributes, self.tags and self.tags.uses):
            if table is not None:
                digest.update(pd.util.hash_pandas_object(table).to_numpy().data)
        return digest.hexdigest()[:16]

    def pairs(self, among: Mask | None = None) -> NDArray[np.int64]:
        """A number for each entry, or each one `among` them, that is equal for equal pairs."""
        keep = slice(None) if among is None else among
        numbers = self.user[keep] * np.int64(len(self.items))
        numbers += self.item[keep]
        return numbers

    def select(self, keep: Mask) -> Self:
        """The kept entries, without the users and items that only the others mention."""
        listed = [] if self.item_attributes is None else self.item_attributes.index
        users, user = _compact(self.users, self.user[keep], self.users.rows([]))
        items, item = _compact(self.items, self.item[keep], self.items.rows(listed))
        time = None if self.time is None else self.time[keep]
        return replace(
            self,
            users=users,
            items=items,
            user=user,
            item=item,
            value=self.value[keep],
            time=time,
            tags=self.tags and self.tags.select(keep, time),
        )

    def to_frame(self) -> pd.DataFrame:
        """Columns `user`, `item`, `value` and, where there are times, `time`."""
        frame = pd.DataFrame(
            {
                "user": self.users.ids[self.user],
                "item": self.items.ids[self.item],
                "value": self.value,
            }
        )
        return frame if self.time is None else frame.assign(time=self.time.astype("datetime64[ms]"))


def _compact(index: IdIndex, rows: Rows, also: Rows) -> tuple[IdIndex, Rows]:
    used = np.zeros(len(index), bool)
    used[rows] = used[also[also >= 0]] = True
    return IdIndex(index.ids[used]), (np.cumsum(used, dtype=np.int32) - 1)[rows]
