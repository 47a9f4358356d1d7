"""Tells a live run from a killed one, which Prefect and MLflow both show as running for ever.

A claim is a locked file, and the system ends the lock with its process.
"""

import hashlib
from contextlib import suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout


class Claims:
    """Those under `root`, in a folder for each server, since only a run's own can end it."""

    def __init__(self, root: Path, server: str | None) -> None:
        self._root = root
        self._folder = root / hashlib.sha256((server or "").encode()).hexdigest()[:8]
        self._folder.mkdir(parents=True, exist_ok=True)

    def hold(self, name: str) -> BaseFileLock:
        """The claim lasts until this lock is released or forgotten, or its process ends."""
        lock = FileLock(self._folder / name, thread_local=False, blocking=False)
        with self.turn():
            lock.acquire()
        return lock

    def abandoned(self) -> list[Path]:
        """Delete each once its run has been ended."""
        with self.turn():
            return [path for path in self._folder.iterdir() if _is_free(path)]

    def live(self) -> list[str]:
        """Their names, whichever their server."""
        with self.turn():
            return [path.name for path in self._root.glob("*/*") if not _is_free(path)]

    def turn(self) -> BaseFileLock:
        """Holds back new claims. One that has just been made must be locked before it is seen."""
        return FileLock(self._root.with_suffix(".lock"), is_singleton=True)


def _is_free(path: Path) -> bool:
    with suppress(Timeout), FileLock(path, blocking=False):
        return True
    return False
