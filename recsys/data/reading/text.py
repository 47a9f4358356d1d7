"""A file's bytes as text."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from recsys.data import limits
from recsys.errors import RecsysError

# With every code page on offer, a few accents in a table of figures match the wrong one.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def encoding_of(path: Path) -> str:
    """The encoding that charset-normalizer finds for the first lines that are not ASCII."""
    with path.open("rb") as file:
        blocks = iter(lambda: file.read(1 << 18) + file.readline(limits.LINE.most), b"")
        sample = next((block for block in blocks if not block.isascii()), None)
    if sample is None:
        return "utf_8"
    from charset_normalizer import from_bytes

    whole = sample + b"\0" * (len(sample) % 2)  # A line of UTF-16 ends in the middle of a pair.
    best = from_bytes(whole, cp_isolation=_ENCODINGS, threshold=100, language_threshold=1).best()
    if best is None:
        raise _unreadable(path, "UTF-8, UTF-16 or Windows-1252")
    return best.encoding


@contextmanager
def opened(path: Path, encoding: str) -> Iterator[TextIO]:
    """The text, with every kind of line end as a newline."""
    try:
        with path.open(encoding="utf_8_sig" if encoding == "utf_8" else encoding) as text:
            yield text
    except UnicodeError:
        raise _unreadable(path, encoding) from None


def _unreadable(path: Path, encoding: str) -> RecsysError:
    return RecsysError(
        f"{path.name} is not text in {encoding}. Save it as UTF-8, or name its encoding, "
        "as in --encoding latin-1."
    )
