"""Further analyses that a spec can name. Any module of this package is found.

Each has `analyse(evidence) -> Section`, which raises `RecsysError` where it does not apply.
"""

import pkgutil
from collections.abc import Callable
from importlib import import_module
from typing import cast

from recsys.errors import RecsysError, unknown
from recsys_flows.progress import log, progress
from recsys_flows.report.evidence import Evidence
from recsys_flows.report.parts import Section

Analysis = Callable[[Evidence], Section]


def available() -> list[str]:
    return [module.name.replace("_", "-") for module in pkgutil.iter_modules(__path__)]


def find(name: str) -> Analysis:
    if name not in available():
        raise unknown("analysis", name, available())
    return cast(Analysis, import_module(f"{__name__}.{name.replace('-', '_')}").analyse)


def analyse(name: str, evidence: Evidence) -> Section:
    """The analysis of this name, or a section that says why there is none."""
    analysis = find(name)
    try:
        with progress(f"Analysis {name}"):
            return analysis(evidence)
    except RecsysError as error:
        log.warning("%s", remark := f"The analysis {name} does not apply. {error}")
        return Section(name.replace("-", " ").capitalize(), text=[remark])
