from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any

import typer

from recsys_flows.cli.options import Json, Name
from recsys_flows.cli.output import print_json, print_table, say
from recsys_flows.cli.run import print_leaderboard

if TYPE_CHECKING:
    from mlflow.entities import Run


def compare(
    runs: Annotated[list[str] | None, typer.Argument(help="Runs' ids, or their starts.")] = None,
    name: Name = None,
    last: Annotated[int, typer.Option(min=1, help="How many runs to look back over.")] = 20,
    json: Json = False,
) -> None:
    """Show an experiment's runs over time and its latest leaderboard, or rank given runs' models.

    Models are ranked against each other only if they were tested on the same split.

    Example: recsys compare --name demo
    """
    from recsys_flows.tracking import history

    history.open_store()
    if runs:
        _side_by_side([history.run(run) for run in runs], json)
        return
    found = history.judged_runs(history.experiment(name), last)
    if json:
        print_json(
            [{**_facts(run), **history.outcome(run).model_dump(mode="json")} for run in found]
        )
        return
    if len(found) > 1:
        _print_rows([_facts(run) for run in reversed(found)])
        say("Figures from different splits show a trend; they do not rank the models.")
    print_leaderboard(history.outcome(found[0]))


def _facts(run: "Run") -> dict[str, Any]:
    from recsys.evaluation.names import label

    tags, metrics = run.data.tags, run.data.metrics
    return {
        "Started": f"{datetime.fromtimestamp(run.info.start_time / 1000):%Y-%m-%d %H:%M}",
        "Run": run.info.run_id[:8],
        "Split": tags["split_fingerprint"][:6],
        "Rows": round(metrics["data/train_rows"] + metrics["data/test_rows"]),
        "Winner": tags["winner"],
        **({"Decision": tags["decision"]} if "decision" in tags else {}),
        **{label(key): round(value, 4) for key, value in metrics.items() if "/" not in key},
    }


def _side_by_side(runs: list["Run"], as_json: bool) -> None:
    from recsys.evaluation.names import label
    from recsys_flows import leaderboard
    from recsys_flows.outcome import by_validation
    from recsys_flows.tracking import history

    groups: dict[str, dict[str, Any]] = {}
    for run in runs:
        outcome = history.outcome(run)
        start = {
            "split": outcome.split,
            "objective": outcome.objective,
            "metrics": {},
            "results": {},
        }
        group = groups.setdefault(outcome.split_fingerprint, start)
        group["metrics"] |= dict.fromkeys(outcome.main_metrics.values())
        for result in outcome.results:
            if run.info.run_id in (outcome.run_id, result.run_id) and not result.error:
                # A standing holds only within its own run.
                group["results"][result.run_id] = result.model_copy(update={"standing": {}})
    for group in groups.values():
        ranked = {r.run_id: r for r in by_validation(group["results"].values(), group["objective"])}
        group["results"] = list((ranked | group["results"]).values())
    if as_json:
        print_json(
            [
                {"split_fingerprint": mark, "results": [r.model_dump() for r in group["results"]]}
                for mark, group in groups.items()
            ]
        )
        return
    if len(groups) > 1:
        say("These runs used different data or splits, so each split is ranked apart.")
    for mark, group in groups.items():
        say(f"\nSplit {mark[:6]}: {group['split']}")
        _print_rows(
            [
                {"Model": result.label, "Run": result.run_id[:8]}
                | {label(metric): leaderboard.cell(result, metric) for metric in group["metrics"]}
                for result in group["results"]
            ]
        )


def _print_rows(rows: list[dict[str, Any]]) -> None:
    headings = list(dict.fromkeys(key for row in rows for key in row))
    print_table(headings, [[row.get(key, "") for key in headings] for row in rows])
