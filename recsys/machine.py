"""What this machine, or the container on it, has to offer."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

from recsys.errors import TooLargeError

GIB = 2**30


@cache
def cores() -> int:
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with suppress(OSError, ValueError):
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        return min(count or 1, -(-quota // period))
    return count or 1


def free_memory() -> int:
    """Bytes that this process could still use."""
    free = int(psutil.virtual_memory().available)
    with suppress(OSError, ValueError):
        limit = int(Path("/sys/fs/cgroup/memory.max").read_text())
        return min(free, limit - int(psutil.Process().memory_info().rss))
    return free


def require_memory(needed: float, what: str, way_out: str) -> None:
    """Refuse before allocating. Small requests are not worth the look."""
    if needed > GIB / 16 and needed > (free := free_memory()):
        raise TooLargeError(
            f"{what} needs about {needed / GIB:,.1f} GiB, and {free / GIB:,.1f} GiB is free. "
            f"{way_out}"
        )
