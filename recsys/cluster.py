"""Trains one model across Dask workers: the ratings stay on them, and the factors travel."""

from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

import numpy as np
from distributed import Client, Future, KilledWorker, get_client
from numpy.typing import NDArray

from recsys.arrays import Sparse
from recsys.errors import RecsysError
from recsys.workers import Shards, Workers, bands

_SHARD_ENTRIES = 8_000_000
_ATTEMPTS = 4
_WAIT_SECONDS = 60


@dataclass(frozen=True)
class ClusterWorkers(Workers):
    """`threads` are this process's own, which do the small dense steps between the passes."""

    client: Client = field(default_factory=get_client)

    def share(self, matrix: Sparse) -> Shards:
        slots = max(sum(self.client.nthreads().values()), 1)
        rounds = -(-matrix.nnz // (slots * _SHARD_ENTRIES)) or 1
        return _Scattered(self.client, matrix, bands(matrix.indptr, slots * rounds))


@dataclass
class _Scattered:
    client: Client
    matrix: Sparse
    rows: list[slice]
    placed: dict[int, tuple[str, Future[Any]]] = field(default_factory=dict)
    """Each band's worker, and its copy there."""

    def update(
        self, step: Callable[..., float], own: Sequence[NDArray[Any]], *shared: Any
    ) -> float:
        """A band is changed only by a whole result, so one whose worker dies is run again."""
        losses: dict[int, float] = {}
        for _ in range(_ATTEMPTS):
            pending = [band for band in range(len(self.rows)) if band not in losses]
            try:
                for band, future in self._submit(pending, step, own, shared).items():
                    losses[band], changed = self._result(band, future)
                    for array, part in zip(own, changed, strict=True):
                        array[self.rows[band]] = part
                return sum(losses.values())
            except (CancelledError, KilledWorker, OSError, KeyError):
                continue
        raise RecsysError("Dask workers keep dying. See their logs, or give them more memory.")

    def _submit(
        self, bands: list[int], step: Any, own: Sequence[NDArray[Any]], shared: tuple[Any, ...]
    ) -> dict[int, Future[Any]]:
        self._place()
        common = self._send(shared, list({self.placed[band][0] for band in bands}))
        futures = {}
        for band in bands:
            worker, shard = self.placed[band]
            mine = self._send([array[self.rows[band]] for array in own], [worker])
            # By name: a worker has the compiled kernel on disk, and would recompile a copy.
            arguments = step.__module__, step.__name__, shard, mine, common
            futures[band] = self.client.submit(_run, *arguments, workers=[worker], pure=False)
        return futures

    def _place(self) -> None:
        """Send each band that has no living worker to the worker with the fewest per thread."""
        self.client.wait_for_workers(1, _WAIT_SECONDS)
        threads, matrix = self.client.nthreads(), self.matrix
        self.placed = {band: at for band, at in self.placed.items() if at[0] in threads}
        load = Counter(worker for worker, _ in self.placed.values())
        for band in sorted(set(range(len(self.rows))) - set(self.placed)):
            worker = min(threads, key=lambda worker: (load[worker] + 1) / threads[worker])
            indptr = matrix.indptr[self.rows[band].start : self.rows[band].stop + 1]
            entries = slice(indptr[0], indptr[-1])
            shard = indptr - indptr[0], matrix.indices[entries], matrix.data[entries]
            self.placed[band] = worker, self._send(shard, [worker])
            load[worker] += 1

    def _send(self, value: Any, workers: list[str]) -> Future[Any]:
        """To one of `workers`; the others fetch it. A broadcast would hang if one of them died."""
        future: Future[Any] = self.client.scatter(_Parcel(value), workers, hash=False)
        return future

    def _result(self, band: int, future: Future[Any]) -> tuple[float, list[NDArray[Any]]]:
        """A task that is bound to a dead worker can wait for ever, so look now and then."""
        while self.placed[band][0] in self.client.nthreads():
            with suppress(TimeoutError):
                return future.result(timeout=2)  # type: ignore[no-any-return]
        raise CancelledError


@dataclass
class _Parcel:
    """Dask would take tuples apart, named ones too."""

    contents: Any


def _run(
    module: str, name: str, shard: _Parcel, own: _Parcel, shared: _Parcel
) -> tuple[float, list[NDArray[Any]]]:
    mine = [np.array(array) for array in own.contents]
    return getattr(import_module(module), name)(*shard.contents, *mine, *shared.contents), mine
