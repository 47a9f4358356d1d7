"""Which data to use, and how to clean and split it."""

import codecs
import re
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator

from recsys.data.sources import DEMO, NAMES, file_name, is_url, named
from recsys.errors import RecsysError, unknown
from recsys.redaction import redact

SplitKind = Literal["auto", "last", "random", "time", "kfold", "cold-items"]
ROLES = ("user", "item", "rating", "count", "time")
"""What a column can be taken for. A count, such as plays, is implicit feedback."""

_FILES = ("source", "test", "items", "users")
_SUFFIXES = r"(\.(csv|tsv|txt|dat|data|base|inter|json|jsonl|ndjson|parquet|xlsx|zip|gz|tar|tgz))+$"


class DataSpec(BaseModel):
    """Where the data is, how to read it, and which part of it to keep."""

    # An error must not repeat its input, which may be a URL with a password.
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    source: str = Field(
        DEMO, description="A file, folder, archive or URL, or a name such as ml-100k or lastfm."
    )
    test: str | None = Field(None, description="A file to test on, in place of a split.")
    items: str | None = Field(None, description="A file of item titles and attributes.")
    users: str | None = Field(None, description="A file of user attributes.")
    columns: str | None = Field(
        None,
        description="Which column is what: by name, as in user=buyer,item=sku,time=none, "
        "or in the file's order, as in item,user,rating,time.",
    )
    feedback: Literal["auto", "ratings", "implicit"] = Field(
        "auto", description="Whether the values are ratings, or counts such as plays and purchases."
    )
    dates: Literal["auto", "day-first", "month-first"] = Field(
        "auto", description="How to read a date such as 01/02/2024."
    )
    decimal: Literal["auto", "point", "comma"] = Field(
        "auto", description="The decimal mark, for reading a number such as 1,250."
    )
    encoding: str | None = Field(
        None, description="The text's encoding, if it is not UTF-8, UTF-16 or Windows-1252."
    )
    skip_bad_rows: bool = Field(
        False, description="Drop and count the rows that cannot be read, instead of stopping."
    )
    first_rows: int | None = Field(None, ge=1, description="Read only the first N rows.")
    top_items: int | None = Field(None, ge=1, description="Keep only the N most rated items.")
    min_user_ratings: int = Field(1, ge=1, description="Drop users with fewer ratings than this.")
    min_item_ratings: int = Field(1, ge=1, description="Drop items with fewer ratings than this.")

    @field_validator(*_FILES, mode="before")
    @classmethod
    def _path_as_text(cls, location: Any) -> Any:
        return str(location.expanduser().absolute()) if isinstance(location, Path) else location

    @field_validator("columns", mode="before")
    @classmethod
    def _columns_as_text(cls, columns: Any) -> Any:
        if isinstance(columns, Mapping):
            return ",".join(f"{role}={name}" for role, name in columns.items())
        return ",".join(columns) if isinstance(columns, list | tuple) else columns

    @property
    def name(self) -> str:
        """A short name for the data, fit to name an experiment."""
        path = file_name(self.source) if is_url(self.source) else self.source
        stem = re.sub(_SUFFIXES, "", Path(path).absolute().name if path else "", flags=re.I)
        return re.sub(r"[^\w.-]+", "-", stem).strip("-.") or "data"

    @property
    def locations(self) -> dict[str, str]:
        """The names, paths and URLs that are given, by field."""
        return {field: value for field in _FILES if (value := getattr(self, field)) is not None}

    def absolute(self) -> Self:
        """The same spec, valid from any working folder."""
        paths = {
            field: str(Path(location).expanduser().absolute())
            for field, location in self.locations.items()
            if is_path(location)
        }
        return self.model_copy(update=paths)

    def with_known_columns(self) -> Self:
        """The same spec, with the order of columns that a named set is published in."""
        public = named(self.source)
        return self.model_copy(update={"columns": self.columns or (public and public.columns)})

    def check(self) -> None:
        """Raise for the mistakes that show without reading or downloading anything."""
        parse_columns(self.columns)
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError:
            raise RecsysError(
                f"Unknown encoding {self.encoding!r}. Try latin-1 or cp1251."
            ) from None
        for location in self.locations.values():
            if not is_path(location) or (location and Path(location).expanduser().exists()):
                continue
            if "://" in location:
                raise RecsysError(f"Cannot read {redact(location)}: a URL must be http or https.")
            name = Path(location).name
            near = get_close_matches(name, NAMES, n=1) if "." not in name else []
            hint = f"Did you mean {near[0]!r}?" if near else "Check the path."
            raise RecsysError(f"There is no file, folder or data set {location!r}. {hint}")


class SplitSpec(BaseModel):
    """How to hold data out."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    kind: SplitKind = Field(
        "auto",
        description="What to hold out: each user's last ratings (the default where there are "
        "times), random ones, all after one time, each of k folds, or whole items.",
    )
    holdout: float = Field(0.2, gt=0, lt=1, description="The share to hold out.")
    folds: int = Field(5, ge=2, le=100, description="The number of folds of the kfold split.")
    repeats: bool = Field(
        False, description="Recommend items that a user already has, and score them as hits."
    )


def is_path(location: str) -> bool:
    """A name always means the public set: write `./ml-100k` for a folder of that name."""
    return location != DEMO and not is_url(location) and named(location) is None


def parse_columns(columns: str | None) -> dict[str, str]:
    """The column given for each role: a name, a position counted from 1, or `none`."""
    chosen: dict[str, str] = {}
    for position, entry in enumerate(columns.split(",") if columns else [], start=1):
        role, equals, column = (word.strip() for word in entry.partition("="))
        role = {"timestamp": "time", "value": "rating"}.get(role.lower(), role.lower())
        if role in ("", "-", "_") and not equals:
            continue
        if role not in ROLES:
            raise unknown("role in --columns", role, ROLES)
        if role in chosen:
            raise RecsysError(f"--columns names the {role} twice. Name each role once.")
        chosen[role] = column if equals else f"#{position}"
    return chosen
