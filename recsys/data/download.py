"""From names, paths and URLs to local files, with a digest of what they hold."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from recsys.data.layouts import on_disk
from recsys.data.sources import DEMO, Source, is_url, named
from recsys.data.spec import DataSpec
from recsys.errors import RecsysError

Progress = Callable[[int, int | None], None]
"""Takes the bytes so far, and their total if the server gives one."""


class Download(BaseModel, frozen=True):
    """Local paths, by the spec's field, and no URL. The demo data has no `source`."""

    paths: dict[str, Path]
    digest: str
    stamps: list[str]
    """The size and the time of each file just before it was digested."""

    @classmethod
    def of(cls, paths: dict[str, Path]) -> Self:
        digest = hashlib.sha256()
        with readable():
            stamps = stamps_of(paths)
            for field, path in _files(paths):
                with path.open("rb") as file:
                    # A file's name can say what its columns are.
                    digest.update(ascii((field, path.name)).encode())
                    digest.update(hashlib.file_digest(file, "sha256").digest())
        return cls(paths=paths, digest=digest.hexdigest(), stamps=stamps)

    def is_current(self) -> bool:
        """Whether the digest still describes the files."""
        return stamps_of(self.paths) == self.stamps


def download(spec: DataSpec, progress: Progress | None = None) -> Download:
    """Fetch what is not local, and digest every file that reading will use."""
    return Download.of(local_paths(spec, progress))


def local_paths(spec: DataSpec, progress: Progress | None = None) -> dict[str, Path]:
    spec.check()
    paths = {}
    for field, location in spec.locations.items():
        public = named(location)
        if public or is_url(location):
            from recsys.data.fetching import fetch

            report = progress or (lambda done, total: None)
            paths[field] = fetch(public or Source(location), public is not None, report)
        elif (field, location) != ("source", DEMO):
            paths[field] = Path(location).expanduser().absolute()
    return paths


def stamps_of(paths: dict[str, Path]) -> list[str]:
    with readable():
        stats = [path.stat() for _, path in _files(paths)]
    return [f"{stat.st_size}:{stat.st_mtime_ns}:{stat.st_ctime_ns}" for stat in stats]


@contextmanager
def readable() -> Iterator[None]:
    """Turns a file that is gone or forbidden into a message."""
    try:
        yield
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise RecsysError(f"Cannot use {error.filename}: {error.strerror}.") from None


def _files(paths: dict[str, Path]) -> list[tuple[str, Path]]:
    return [(field, file) for field, path in paths.items() for file in on_disk(path).files]
