"""One file per method. Any `Algorithm` with a name in this package is found."""

import importlib.util
import pkgutil
import sys
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from pydantic import ValidationError

from recsys.algorithms.base import Algorithm, Between, Context, Epoch, param
from recsys.errors import RecsysError, unknown

__all__ = ["Algorithm", "Between", "Context", "Epoch", "available", "create", "find", "param"]


@cache
def available() -> dict[str, type[Algorithm]]:
    """The built-in algorithms by name: the floors, then ours, then the baselines."""
    modules = (import_module(f"{__name__}.{info.name}") for info in pkgutil.iter_modules(__path__))
    kinds = [kind for module in modules for kind in _defined_in(module)]
    kinds.sort(key=lambda kind: (kind.role != "floor", kind.role == "baseline", kind.name))
    return {kind.name: kind for kind in kinds}


def find(name: str) -> type[Algorithm]:
    """By its name, or by the `path/to/file.py` or `package.module` that defines it."""
    if "." not in name:
        if kind := available().get(name.lower().replace("_", "-")):
            return kind
        raise unknown("model", name, available())
    try:
        module = _import_file(Path(name)) if name.endswith(".py") else import_module(name)
    except Exception as error:
        raise RecsysError(f"Cannot import the model {name}: {error}") from error
    if len(kinds := _defined_in(module)) != 1:
        raise RecsysError(f"{name} must define one Algorithm with a name, and has {len(kinds)}.")
    return kinds[0]


def create(name: str, /, **params: Any) -> Algorithm:
    """A parameter that is "auto" gets its default."""
    kind = find(name)
    for key in params:
        if key not in kind.model_fields:
            raise unknown(f"{kind.name} parameter", key, kind.model_fields)
    try:
        return kind(**{key: value for key, value in params.items() if value != "auto"})
    except ValidationError as error:
        problem = error.errors()[0]
        given = f" {problem['loc'][0]}={problem['input']}" if problem["loc"] else ""
        message = problem["msg"].removeprefix("Value error, ").rstrip(".")
        raise RecsysError(f"{kind.name}{given}: {message}.") from None


def _defined_in(module: ModuleType) -> list[type[Algorithm]]:
    return [
        kind
        for kind in vars(module).values()
        if isinstance(kind, type) and kind.__module__ == module.__name__
        if issubclass(kind, Algorithm) and "name" in vars(kind)
    ]


@cache
def _import_file(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(f"recsys_model_{path.stem}", path)
    assert spec is not None and spec.loader is not None  # noqa: PT018
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
