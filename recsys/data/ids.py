"""The user's ids and our row numbers."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from recsys.arrays import Rows


@dataclass(frozen=True, eq=False)
class IdIndex:
    """Distinct ids, as text: `196` and `"196"` are one id, `"007"` and `"7"` are two."""

    ids: NDArray[np.object_]

    @classmethod
    def of(cls, ids: Iterable[Any]) -> Self:
        """Number the distinct ids in the order of their hashes.

        That order does not depend on the order of a file's rows. It also says nothing about age or
        popularity, so rankings can break ties by row number and favour no kind of item.
        """
        distinct = np.array(list(dict.fromkeys(as_text(ids))), dtype=object)
        return cls(distinct[np.argsort(cls(distinct).hashes)])

    def __len__(self) -> int:
        return len(self.ids)

    def rows(self, ids: Iterable[Any]) -> Rows:
        """The row number of each id, -1 where it is unknown."""
        return np.fromiter(map(self._row_of.get, as_text(ids), repeat(-1)), np.int32)

    @cached_property
    def hashes(self) -> NDArray[np.uint64]:
        """One per id, the same on every machine."""
        return np.asarray(pd.util.hash_array(self.ids, categorize=False))

    @cached_property
    def _row_of(self) -> dict[str, int]:
        return dict(zip(self.ids.tolist(), range(len(self)), strict=True))


def as_text(ids: Iterable[Any]) -> Iterable[str]:
    # Arrays and Series are far slower to walk than their lists.
    return map(str, ids.tolist() if hasattr(ids, "tolist") else ids)
