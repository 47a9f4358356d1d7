"""The report as one HTML page, which loads nothing and runs no script."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template

from recsys.data.sources import DEMO
from recsys.redaction import redact
from recsys_flows import leaderboard
from recsys_flows.fitting import versions
from recsys_flows.report import palette
from recsys_flows.report.evidence import Evidence
from recsys_flows.report.parts import Figure, Lists, Section, Table, printable


def render(evidence: Evidence, sections: Sequence[Section]) -> str:
    outcome = evidence.outcome
    return _template().render(
        outcome=outcome,
        data=evidence.spec.data.name,
        synthetic=evidence.spec.data.source == DEMO,
        facts=evidence.profile,
        day=f"{datetime.now().astimezone():%Y-%m-%d %H:%M %Z}",
        verdict=leaderboard.verdict(outcome),
        board=leaderboard.table(outcome),
        colour=lambda label: evidence.colours.get(label, palette.DATA),
        sections=sections,
        toml=redact(evidence.spec.to_toml()),
        versions=versions(),
    )


def _cells(table: Table) -> Iterator[list[tuple[str, float | None]]]:
    """Each row's texts. A number comes with its share of the table's largest."""
    numbers = table.frame.select_dtypes("number")
    largest = max(numbers.max(), default=0) or 1
    formats = {name: ",.3f" if kind.kind == "f" else "," for name, kind in numbers.dtypes.items()}
    formats |= table.formats

    def cell(column: str, value: Any) -> tuple[str, float | None]:
        if pd.isna(value):
            return "", None
        return (
            (format(value, formats[column]), value / largest)
            if column in formats
            else (value, None)
        )

    for row in table.frame.to_dict("records"):
        yield [cell(*entry) for entry in row.items()]


def _as_text(value: Any) -> Any:
    # Markup that the template made itself is a subclass, and must stay one.
    return printable(value) if type(value) is str else value


@cache
def _template() -> Template:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_as_text,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"cells": _cells, "redact": redact}
    environment.tests |= {
        "figure": lambda part: isinstance(part, Figure),
        "lists": lambda part: isinstance(part, Lists),
    }
    return environment.get_template("page.html")
