"""Errors that the user can put right. The CLI prints them as one line, without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class RecsysError(ValueError):
    """Says what is wrong, where, and what to do about it."""


class TooLargeError(RecsysError):
    """The request is sound, but would not fit in this machine's memory or a stated limit."""


def unknown(kind: str, name: str, choices: Iterable[str]) -> RecsysError:
    """The error for a misspelt name, with the nearest right one or else all of them."""
    names = list(choices)
    if near := get_close_matches(name.lower(), names, n=1):
        return RecsysError(f"Unknown {kind} {name!r}. Did you mean {near[0]!r}?")
    return RecsysError(f"Unknown {kind} {name!r}. Choose from: {', '.join(names) or 'none'}.")
