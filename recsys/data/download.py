"""From names, paths and URLs to local files, with a digest of what they hold."""

import hashlib
from collections.abc import Callable
from pathlib import Path

from pydantic import BaseModel

from recsys.data.sources import DEMO
from recsys.data.spec import DataSpec

Progress = Callable[[int, int | None], None]


class Download(BaseModel, frozen=True):
    ratings: list[Path] = []
    test: list[Path] = []
    digest: str


def download(spec: DataSpec, progress: Progress | None = None) -> Download:
    spec.check()
    if spec.source == DEMO:
        return Download(digest=DEMO)
    path = Path(spec.source)
    if path.is_dir():
        path = next(
            p
            for n in (
                "u.data",
                "ratings.dat",
                "ratings.csv",
                "user_artists.dat",
                "ratings_Electronics.csv",
            )
            if (p := path / n).exists()
        )
    test = [Path(spec.test)] if spec.test else []
    digest = hashlib.sha256(b"".join(p.read_bytes() for p in [path, *test])).hexdigest()
    return Download(ratings=[path], test=test, digest=digest)
