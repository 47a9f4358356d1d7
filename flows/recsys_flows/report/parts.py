"""What the report is made of. Each part goes into the page, and to MLflow as a file of its own."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

# XML forbids most of these, and the rest would reverse the text that follows them.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff]")


@dataclass(frozen=True)
class Figure:
    name: str
    """Of its file, without the suffix. Unique in the report."""
    svg: str
    caption: str = ""


@dataclass(frozen=True, eq=False)
class Table:
    """A column `Model` holds labels, and is shown with their colours."""

    name: str
    title: str
    frame: pd.DataFrame
    caption: str = ""
    formats: Mapping[str, str] = field(default_factory=dict)
    """By column, where numbers should not have three decimals."""
    with_bars: bool = False
    """Whether a bar under each number shows its size."""


@dataclass(frozen=True, eq=False)
class Lists(Table):
    """Items for a few users, shown side by side: User, Model, Item, Title, Value and Hit."""

    users: Mapping[str, str] = field(default_factory=dict)
    """A heading for each user."""


@dataclass(frozen=True)
class Section:
    title: str
    parts: Sequence[Figure | Table] = ()
    text: Sequence[str] = ()
    """Paragraphs, ahead of the parts."""
    metrics: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    """By a model's label: more to log on its run."""


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", text)
