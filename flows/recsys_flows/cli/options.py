"""The flags that commands share. Those of a spec derive from its fields."""

import inspect
from collections.abc import Callable, Iterator
from functools import wraps
from typing import Annotated, Any, Literal

import typer
from pydantic import BaseModel

from recsys.data.spec import DataSpec, SplitSpec
from recsys_flows.spec import ExperimentSpec, presets

Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Name = Annotated[
    str | None, typer.Option("--name", help="The experiment. Needed if there is more than one.")
]
RunArgument = Annotated[
    str | None, typer.Argument(help="A run's id, or its start. By default, the latest run.")
]

_FLAGS = {"source": "data", "kind": "split", "models": "model", "analyses": "analysis"}
_TABLES: dict[str, type[BaseModel]] = {"data": DataSpec, "": ExperimentSpec, "split": SplitSpec}
_METAVARS = {"models": "NAME[:key=value]", "analyses": "NAME", "tune": "TRIALS", "source": "DATA"}
_Command = Callable[..., None]


def spec_flags(part: Literal["all", "data"] = "all") -> Callable[[_Command], _Command]:
    """Give a command flags in place of its parameter `spec`, which it gets built and checked.

    With "data", they are the argument DATA and the flags of a `DataSpec`, and `spec` is one.
    """

    def decorate(command: _Command) -> _Command:
        own = inspect.signature(command).parameters
        fields = [f for f in _fields() if part == "all" or f[0] == "data"]
        flags = [_flag(table, key) for table, key in fields]
        if part == "data":
            about = DataSpec.model_fields["source"].description
            flags[0] = _parameter(
                "source", Annotated[str, typer.Argument(help=about, metavar="DATA")]
            )
        else:
            flags.insert(0, _base())

        @wraps(command)
        def with_spec(**given: Any) -> None:
            changes: dict[str, Any] = {}
            for table, key in fields:
                if given[key] not in (None, []):
                    (changes.setdefault(table, {}) if table else changes)[key] = given[key]
            spec = ExperimentSpec.of(given.get("base"), **changes)
            spec.check()
            arguments = {key: value for key, value in given.items() if key in own}
            command(**arguments, spec=spec if part == "all" else spec.data)

        kept = [p.replace(kind=p.KEYWORD_ONLY) for key, p in own.items() if key != "spec"]
        with_spec.__signature__ = inspect.Signature([*kept, *flags])  # type: ignore[attr-defined]
        with_spec.__annotations__ = {p.name: p.annotation for p in (*kept, *flags)}
        return with_spec

    return decorate


def _fields() -> Iterator[tuple[str, str]]:
    for table, model in _TABLES.items():
        yield from ((table, key) for key, info in model.model_fields.items() if info.description)


def _flag(table: str, key: str) -> inspect.Parameter:
    info, flag = _TABLES[table].model_fields[key], _FLAGS.get(key, key).replace("_", "-")
    kind: Any = list[str] if info.default == [] else info.annotation
    about = f"{info.description} Default: {info.default}." if info.default else info.description
    complete = _model_names if key == "models" else None
    option = typer.Option(
        f"--{flag}", help=about, metavar=_METAVARS.get(key), autocompletion=complete
    )
    return _parameter(key, Annotated[kind | None, option], default=None)


def _model_names() -> list[str]:
    from recsys.algorithms import available

    return list(available())


def _base() -> inspect.Parameter:
    about = f"A TOML spec, or a study: {', '.join(presets())}. Flags override it."
    argument = typer.Argument(help=about, metavar="PRESET|SPEC.toml", autocompletion=presets)
    return _parameter("base", Annotated[str | None, argument], default=None)


def _parameter(name: str, annotation: Any, **default: Any) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, **default)
