"""A file's bytes as text."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from recsys.data import limits
from recsys.errors import RecsysError

# Tried in this order, after a byte-order mark. Detectors that weigh letters take a few accents in
# a table of figures for the wrong code page, and even UTF-8 for Windows-1252.
_ENCODINGS = ["utf-8", "windows-1252", "latin-1"]


def encoding_of(path: Path) -> str:
    """The encoding that Beautiful Soup finds for the first lines that are not ASCII."""
    with path.open("rb") as file:
        blocks = iter(lambda: file.read(1 << 18) + file.readline(limits.LINE.most), b"")
        sample = next((block for block in blocks if not block.isascii()), None)
    if sample is None:
        return "utf-8"
    from bs4 import UnicodeDammit

    whole = sample + bytes(-len(sample) % 4)  # A line of UTF-16 ends in the middle of a pair.
    return str(UnicodeDammit(whole, user_encodings=_ENCODINGS).original_encoding)


@contextmanager
def opened(path: Path, encoding: str) -> Iterator[TextIO]:
    """The text without its byte-order mark, and with every kind of line end as a newline."""
    try:
        with path.open(encoding=encoding) as text:
            if text.read(1) != "\ufeff":
                text.seek(0)
            yield text
    except UnicodeError:
        raise RecsysError(
            f"{path.name} is not all text in {encoding}. Save it as UTF-8, or name its encoding, "
            "as in --encoding latin-1."
        ) from None
