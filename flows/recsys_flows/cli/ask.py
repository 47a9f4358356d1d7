"""The commands that put a question to a model."""

from pathlib import Path
from typing import Annotated, Any

import typer

from recsys.errors import RecsysError
from recsys_flows.cli.options import Json, Name
from recsys_flows.cli.output import print_frame, say

Run = Annotated[
    str | None,
    typer.Option("--run", help="Use this run's model, or the one saved in this folder."),
]
Count = Annotated[int, typer.Option("-n", min=1, help="How many items.")]
_LIST = "items: ids with commas between, or @FILE with one id on each line."
Allow = Annotated[list[str] | None, typer.Option(help=f"Only these {_LIST}")]
Deny = Annotated[list[str] | None, typer.Option(help=f"Never these {_LIST}")]


def recommend(
    more: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="")] = None,
    user: Annotated[list[str] | None, typer.Option(help="A user's id. Repeat it for more.")] = None,
    rated: Annotated[
        list[str] | None,
        typer.Option(help="A new user's items: ITEM=VALUE..., or just ITEM for a favourite."),
    ] = None,
    everyone: Annotated[bool, typer.Option("--all", help="Every user; needs --out.")] = False,
    out: Annotated[Path | None, typer.Option(help="A .csv or .parquet file for --all.")] = None,
    n: Count = 10,
    explain: Annotated[
        bool, typer.Option("--explain", help="Say which items led to each.")
    ] = False,
    allow: Allow = None,
    deny: Deny = None,
    cluster: Annotated[
        str | None, typer.Option(help="Spread --all over Dask: a scheduler's address, or local:N.")
    ] = None,
    name: Name = None,
    run: Run = None,
    json: Json = False,
) -> None:
    """Recommend items to a known user, a new user, or everyone.

    Example: recsys recommend --rated 12=5 40=4 --explain
    """
    if sum(map(bool, (user, rated, everyone))) != 1 or everyone != bool(out) or (more and everyone):
        raise RecsysError("Give one of --user ID, --rated ITEM=VALUE..., or --all --out FILE.")
    from recsys_flows.choosing import choose_model
    from recsys_flows.cluster import attached
    from recsys_flows.export import check_target, export, with_titles

    options: dict[str, Any] = {"allow": _ids(allow), "deny": _ids(deny), "explain": explain}
    if out:
        check_target(out)
    model = choose_model("ranker", name, run)
    _name_unknown(model, [*(options["allow"] or []), *(options["deny"] or [])])
    if out:
        with attached(cluster):
            rows = export(model, out, n, on_cluster=bool(cluster), **options)
        say(f"Wrote {rows:,} recommendations to {out}.")
        return
    if rated:
        history = _history([*rated, *(more or [])], model)
        _name_unknown(model, list(history))
        lists = model.recommend(n=n, rated=history, **options)
    else:
        lists = model.recommend([*(user or []), *(more or [])], n, **options)
    for unknown in lists["user"][lists["fallback"]].unique():
        say(f"The model knows nothing of the user {unknown!r}, so these are the popular items.")
    shown = lists if json or lists["fallback"].any() else lists.drop(columns="fallback")
    print_frame(with_titles(shown, model), json)


def predict(
    user: Annotated[str, typer.Argument(help="A user's id.")],
    item: Annotated[str, typer.Argument(help="An item's id.")],
    name: Name = None,
    run: Run = None,
    json: Json = False,
) -> None:
    """Predict the rating that a user would give an item.

    Example: recsys predict 7 12
    """
    import pandas as pd

    from recsys_flows.choosing import choose_model
    from recsys_flows.export import with_titles

    model = choose_model("predictor", name, run)
    answer = pd.DataFrame({"user": [user], "item": [item], "rating": model.predict(user, item)})
    rows = model.users.rows([user]), model.items.rows([item])
    if (deviation := model.scorer.deviation(*rows)) is not None:
        answer["uncertainty"] = deviation
    for kind, given, row in zip(("user", "item"), (user, item), rows, strict=True):
        if row[0] < 0:
            say(f"The model does not know the {kind} {given!r}, so this is its fallback.")
    print_frame(with_titles(answer, model), json)


def similar(
    item: Annotated[str, typer.Argument(help="An item's id.")],
    n: Count = 10,
    allow: Allow = None,
    deny: Deny = None,
    name: Name = None,
    run: Run = None,
    json: Json = False,
) -> None:
    """List the items that are most like one item.

    Example: recsys similar 12 -n 5
    """
    from recsys_flows.choosing import choose_model
    from recsys_flows.export import with_titles

    model = choose_model("ranker", name, run)
    found = model.similar(item, n, allow=_ids(allow), deny=_ids(deny))
    about = model.title(item)[0] or item
    say(
        f"{model.recipe.algorithm} finds nothing like {about}." if found.empty else f"Like {about}:"
    )
    print_frame(with_titles(found, model), json)


def _ids(given: list[str] | None) -> list[str] | None:
    if not given:
        return None
    ids = []
    for entry in given:
        if entry.startswith("@"):
            ids += Path(entry[1:]).expanduser().read_text(encoding="utf-8-sig").splitlines()
        elif entry.lower().endswith((".txt", ".csv")):
            raise RecsysError(f"To read the ids in the file {entry}, write @{entry}.")
        else:
            ids += entry.split(",")
    return [text for item in ids if (text := item.strip())]


def _history(entries: list[str], model: Any) -> dict[str, float]:
    history = {}
    for entry in entries:
        item, _, value = entry.rpartition("=")
        if not item or model.items.rows([entry])[0] >= 0:
            item, value = entry, str(model.scale.high if model.scale else 1)
        try:
            history[item] = float(value)
        except ValueError:
            raise RecsysError(f"Write {entry!r} as ITEM=VALUE, with a number for VALUE.") from None
    return history


def _name_unknown(model: Any, items: list[str]) -> None:
    if unknown := [
        item for item, row in zip(items, model.items.rows(items), strict=True) if row < 0
    ]:
        others = f" and {len(unknown) - 5:,} more" if len(unknown) > 5 else ""
        say(f"The model does not know these items: {', '.join(unknown[:5])}{others}.")
