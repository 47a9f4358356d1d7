"""The user's ids and our row numbers."""

from collections.abc import Iterable, Sized
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import repeat
from typing import Any, Self
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from recsys.arrays import Rows

_MANY = 2000
_composed = partial(normalize, "NFC")  # `é` is one id, be it one character or two.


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
        return cls.numbering(np.array(list(dict.fromkeys(as_text(ids))), dtype=object))[0]

    @classmethod
    def numbering(cls, distinct: NDArray[np.object_]) -> tuple[Self, Rows]:
        """The index of these distinct texts, and the row that each of them gets."""
        hashes = cls(distinct).hashes
        order = np.argsort(hashes)
        index, rows = cls(distinct[order]), np.empty(len(order), np.int32)
        rows[order] = np.arange(len(order))
        vars(index)["hashes"] = hashes[order]
        return index, rows

    def __len__(self) -> int:
        return len(self.ids)

    def rows(self, ids: Iterable[Any]) -> Rows:
        """The row number of each id, -1 where it is unknown."""
        if isinstance(ids, Sized) and len(ids) >= _MANY:
            # Spelling and looking up each distinct id once is faster. Arrow refuses mixed types.
            with suppress(pa.ArrowException, TypeError, OverflowError):
                coded = _coded(ids)
                places: Rows = coded.indices.to_numpy()  # Raises if there are gaps.
                return self._each(coded.dictionary.to_pylist()).take(places)
        return self._each(ids)

    def _each(self, ids: Iterable[Any]) -> Rows:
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
    listed = ids.tolist() if hasattr(ids, "tolist") else list(ids)
    if set(map(type, listed)) <= {str, int}:
        return map(_composed, map(str, listed))
    return map(spelling, listed)


def spelling(value: Any) -> str:
    """A value as text. pandas turns the id 196 into 196.0 when its column has a gap."""
    if isinstance(value, float | np.floating) and abs(float(value)) < 2**53 and value % 1 == 0:
        return str(int(value))
    return _composed(str(value))


def _coded(ids: Any) -> pa.DictionaryArray:
    coded = pa.array(ids).dictionary_encode()
    return coded.combine_chunks() if isinstance(coded, pa.ChunkedArray) else coded
