import inspect
from typing import Annotated, Any

import typer

from recsys_flows.cli.options import Json
from recsys_flows.cli.output import print_json, print_table, say

_TASKS = {"rating": "predicts ratings", "ranking": "ranks", "both": "both"}


def models(
    name: Annotated[str | None, typer.Argument(help="Show this model's parameters.")] = None,
    json: Json = False,
) -> None:
    """List the models, or show one's formula and parameters.

    Example: recsys models ials
    """
    from recsys.algorithms import available, find

    kinds = [_describe(kind) for kind in ([find(name)] if name else available().values())]
    if json:
        print_json(kinds[0] if name else kinds)
    elif name:
        say(kinds[0]["about"])
        rows = [[key, *map(_text, p.values())] for key, p in kinds[0]["params"].items()]
        print_table(["Parameter", "Default", "Tuned over", "Meaning"], rows, left=range(4))
    else:
        rows = [[k["name"], k["role"], _TASKS[k["task"]], k["about"].split("\n")[0]] for k in kinds]
        print_table(["Model", "Role", "Task", "What it is"], rows, left=range(4))


def _describe(kind: Any) -> dict[str, Any]:
    space = kind.search_space()
    params = {
        key: {
            "default": None if info.is_required() else info.default,
            "search": space[key]._asdict()
            if hasattr(space.get(key), "low")
            else space.get(key, []),
            "help": info.description or "",
        }
        for key, info in kind.model_fields.items()
    }
    about = inspect.cleandoc(kind.__doc__ or "")
    return {
        "name": kind.name,
        "role": kind.role,
        "task": kind.task,
        "about": about,
        "params": params,
    }


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return f"{value['low']:g} to {value['high']:g}"
    if isinstance(value, list | tuple):
        return ", ".join(map(_text, value))
    return (
        "auto" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
    )
