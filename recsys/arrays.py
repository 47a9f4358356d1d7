"""Names for the kinds of array that pass between modules, and small steps on them."""

from typing import TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

Floats: TypeAlias = NDArray[np.float32]
Doubles: TypeAlias = NDArray[np.float64]
Rows: TypeAlias = NDArray[np.int32]
"""Row numbers of an `IdIndex`. -1 stands for an id that it does not know."""
Times: TypeAlias = NDArray[np.int64]
"""Milliseconds since 1970, UTC."""
Mask: TypeAlias = NDArray[np.bool_]
Sparse: TypeAlias = csr_array
"""float32 values, sorted indices. A stored zero is a rating of zero, not a gap."""
_Array = TypeVar("_Array", bound=np.ndarray)


def blocks(array: _Array, rows: int = 2048) -> list[_Array]:
    """Views of a few rows each, so that temporary arrays stay small and in the cache."""
    return [cast(_Array, array[start : start + rows]) for start in range(0, len(array), rows)]


def with_values(matrix: Sparse, values: np.ndarray) -> Sparse:
    """The same entries with other values."""
    entries = np.asarray(values, np.float32), matrix.indices, matrix.indptr
    return csr_array(entries, shape=matrix.shape)


def unit_rows(matrix: Sparse) -> Sparse:
    """Each row divided by its length."""
    lengths = np.sqrt(matrix.power(2).sum(axis=1))
    return with_values(matrix, matrix.data / lengths.repeat(np.diff(matrix.indptr)))
