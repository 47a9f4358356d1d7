"""A text file as UTF-8, which is what the parsers read."""

import codecs
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp

from recsys.data import limits
from recsys.errors import RecsysError

# Tried in this order, after a byte-order mark. Detectors that weigh letters take a few accents in
# a table of figures for the wrong code page, and even UTF-8 for Windows-1252.
_ENCODINGS = ["utf-8", "windows-1252", "latin-1"]
_BARE_RETURN = re.compile(rb"\r[^\n]")


def encoding_of(path: Path) -> str:
    """The encoding that Beautiful Soup finds for the first lines that are not ASCII."""
    with path.open("rb") as file:
        blocks = iter(lambda: file.read(1 << 16) + file.readline(limits.LINE.most), b"")
        sample = next((block for block in blocks if not block.isascii()), None)
    if sample is None:
        return "utf-8"
    from bs4 import UnicodeDammit

    whole = sample + bytes(-len(sample) % 4)  # A line of UTF-16 ends in the middle of a pair.
    return str(UnicodeDammit(whole, user_encodings=_ENCODINGS).original_encoding)


def as_utf8(path: Path, encoding: str, scratch: Callable[[], Path]) -> Path:
    """The file, or a copy of it, in UTF-8 with no byte-order mark and no old Mac line ends."""
    with path.open("rb") as file:
        start = file.read(1 << 13)
    marked = start.startswith(codecs.BOM_UTF8)
    if codecs.lookup(encoding).name == "utf-8" and not marked and not _BARE_RETURN.search(start):
        return path
    target = Path(mkdtemp(dir=scratch()), path.name)
    with (
        decoding(path, encoding),
        path.open(encoding=encoding) as text,
        target.open("w", encoding="utf-8", newline="") as copy,
    ):
        copy.write(text.read(1).removeprefix("\ufeff"))
        shutil.copyfileobj(text, copy)
    return target


@contextmanager
def decoding(path: Path, encoding: str = "utf-8") -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise RecsysError(
            f"{path.name} is not all text in {encoding}. Save it as UTF-8, or name its encoding, "
            "as in --encoding latin-1."
        ) from None
