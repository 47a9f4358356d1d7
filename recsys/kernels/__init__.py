"""numba loops: arrays in, arrays out. They check no bounds, so their callers must."""

from collections.abc import Callable
from typing import TypeVar, cast

from numba import njit

_Function = TypeVar("_Function", bound=Callable[..., object])

# Sums may be reordered, so that they vectorise. Infinity and NaN keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp"}


def kernel(function: _Function) -> _Function:
    """Compile on first use, keep the result on disk, and run without the GIL."""
    compiled = njit(nogil=True, cache=True, fastmath=_FAST_MATH, error_model="numpy")(function)
    return cast(_Function, compiled)
