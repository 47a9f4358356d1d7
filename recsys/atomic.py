"""Writes that a reader sees whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

PARTIAL = ".partial-"


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield a path for a file or folder, which replaces `target` if the block ends well."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=target.parent, prefix=PARTIAL) as scratch:
        draft = Path(scratch, target.name)
        yield draft
        if draft.is_dir() and target.is_dir():
            # A rename cannot replace a folder that has files in it.
            target.rename(draft.with_name(f"{target.name}.old"))
        draft.replace(target)
