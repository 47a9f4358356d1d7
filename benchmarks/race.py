"""Times two ways of doing one job, turn and turn about."""

import ctypes
import gc
import io
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass
from functools import partial
from statistics import median
from typing import Any, NamedTuple

import psutil
import pyarrow

THREADS = 2
HEADINGS = (
    "Job",
    "Data",
    "Peer",
    "Ours",
    "Peer's",
    "Ratio",
    "Goal",
    "Quality: ours, peer's",
    "MiB",
)
_SECONDS_PER_RACE = 15
_SETTLE_SECONDS = 0.1


class Side(NamedTuple):
    run: Callable[[], Any]
    quality: Callable[[Any], float]
    """Of what `run` returns. Not timed."""


@dataclass(frozen=True)
class Race:
    job: str
    data: str
    peer_name: str
    goal: float
    measure: str
    """What the quality is."""
    ours: Side
    peer: Side

    def run(self, repeats: int) -> list[str]:
        """A first turn gives quality and memory. Only in a slow race does its time count too."""
        # Ours loads its kernels first, which is no part of the job's memory.
        self.ours.run()
        qualities, memories, first = [], [], []
        for side in (self.ours, self.peer):
            with peak_memory() as peak:
                started = time.perf_counter()
                result = side.run()
                first.append(time.perf_counter() - started)
            qualities.append(f"{side.quality(result):.5g}")
            memories.append(f"{peak() / 2**20:.0f}")
            del result
        turns = min(repeats, int(_SECONDS_PER_RACE / sum(first)))
        times = [[seconds(side.run) for side in (self.ours, self.peer)] for _ in range(turns)]
        times += [first] if turns < min(repeats, 2) else []
        ours, peer = zip(*times, strict=True)
        ratio = median(peer) / median(ours)
        return [
            *(self.job, self.data, self.peer_name, _spread(ours), _spread(peer)),
            f"{ratio:.1f}×" if ratio >= 2 else f"{ratio:.2f}×",
            f"{self.goal:.3g}×" + ("" if ratio >= self.goal else " missed"),
            f"{self.measure} {', '.join(qualities)}",
            ", ".join(memories),
        ]


def seconds(work: Callable[[], Any]) -> float:
    gc.collect()
    # OpenMP and BLAS threads spin for a while after their work, at the next turn's cost.
    time.sleep(_SETTLE_SECONDS)
    started = time.perf_counter()
    result = work()
    elapsed = time.perf_counter() - started
    del result
    return elapsed


@contextmanager
def peak_memory() -> Iterator[Callable[[], int]]:
    """The most that this process and its children grow by, sampled."""

    def resident() -> int:
        total = 0
        for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
            with suppress(psutil.Error):
                total += process.memory_info().rss
        return total

    def watch() -> None:
        while not done.wait(0.02):
            samples.append(resident())

    # Memory that the allocators have kept would hide what the job needs.
    gc.collect()
    pyarrow.default_memory_pool().release_unused()
    getattr(ctypes.CDLL(None), "malloc_trim", int)(0)
    samples, done = [resident()], threading.Event()
    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield lambda: max(samples) - samples[0]
    finally:
        samples.append(resident())
        done.set()
        watcher.join()


def duration(time: float) -> str:
    return f"{time:.3g} s" if time >= 1 else f"{1000 * time:.3g} ms"


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """The peers' progress bars are kept out of it."""
    show = partial(print, file=sys.stdout, flush=True)
    show(f"\n| {' | '.join(headings)} |\n|{'---|' * len(headings)}")
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        for row in rows:
            show(f"| {' | '.join(row)} |")


def _spread(times: Sequence[float]) -> str:
    if len(times) == 1:
        return f"{duration(times[0])} once"
    return f"{duration(median(times))} ±{(max(times) - min(times)) / 2 / median(times):.0%}"
