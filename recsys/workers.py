"""Spreads kernels over threads. A cluster replaces only `Workers.share`."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise
from typing import Any, Protocol, TypeVar

import numpy as np
import scipy.linalg  # noqa: F401  # Loads SciPy's own BLAS, so that it is limited too.
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from recsys.arrays import Rows, Sparse
from recsys.errors import RecsysError
from recsys.machine import cores

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")

_PIECES_PER_THREAD = 4


class Shards(Protocol):
    """A sparse matrix, cut into bands of rows that stay where they are worked on."""

    def update(
        self, step: Callable[..., float], own: Sequence[NDArray[Any]], *shared: Any
    ) -> float:
        """Sum `step(indptr, indices, values, *own, *shared)` over the bands.

        `own` arrays have an entry for each row. `step` gets its band of them, and may change it.
        """


@dataclass(frozen=True)
class Workers:
    threads: int = field(default_factory=cores)

    def __post_init__(self) -> None:
        if self.threads < 1:
            raise RecsysError(f"threads must be 1 or more, not {self.threads}.")

    def map(self, function: Callable[[_Job], _Result], jobs: Iterable[_Job]) -> list[_Result]:
        """Results in order. The calling thread works too, so calls may nest."""
        pending = list(enumerate(jobs))[::-1]
        results: list[Any] = [None] * len(pending)

        def work() -> None:
            while True:
                try:
                    number, job = pending.pop()
                except IndexError:
                    return
                results[number] = function(job)

        pool = _pool(self.threads)
        others = [pool.submit(work) for _ in range(min(self.threads, len(pending)) - 1)]
        try:
            work()
        finally:
            pending.clear()
            started = [other for other in others if not other.cancel()]
            wait(started)
        for other in started:
            other.result()
        return results

    def slices(self, count: int, least: int = 1, most: int | None = None) -> list[slice]:
        """Cut `count` things into a few pieces per thread, each of `least` to `most` things."""
        size = max(-(-count // (self.threads * _PIECES_PER_THREAD)), least)
        size = max(min(size, most or size), 1)
        return [slice(start, min(start + size, count)) for start in range(0, count, size)]

    def share(self, matrix: Sparse) -> Shards:
        pieces = min(self.threads * _PIECES_PER_THREAD, 1 + matrix.nnz // 10_000)
        return _Bands(self, matrix, bands(matrix.indptr, pieces))

    def blas(self) -> AbstractContextManager[Any]:
        """Lets BLAS use these threads. Outside such a block, fitting holds it to one."""
        return _blas().limit(limits=self.threads)  # type: ignore[no-any-return]


def bands(indptr: Rows, count: int) -> list[slice]:
    """At most `count` bands of rows with about equal work: a row costs about four entries."""
    work = indptr + 4 * np.arange(len(indptr))
    cuts = np.unique(np.searchsorted(work, np.linspace(work[0], work[-1], count + 1)))
    return [slice(start, stop) for start, stop in pairwise(cuts.tolist())]


@dataclass(frozen=True)
class _Bands:
    workers: Workers
    matrix: Sparse
    rows: list[slice]

    def update(
        self, step: Callable[..., float], own: Sequence[NDArray[Any]], *shared: Any
    ) -> float:
        def run(rows: slice) -> float:
            indptr = self.matrix.indptr[rows.start : rows.stop + 1]
            mine = (array[rows] for array in own)
            return step(indptr, self.matrix.indices, self.matrix.data, *mine, *shared)

        return sum(self.workers.map(run, self.rows))


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(threads - 1, 1), thread_name_prefix="recsys")


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
