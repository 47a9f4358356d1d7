from recsys.errors import RecsysError
from recsys_flows.cli.options import Json, Name, RunArgument
from recsys_flows.cli.output import plain, print_json


def promote(run: RunArgument = None, name: Name = None, json: Json = False) -> None:
    """Make a run's best ranker and best rating predictor, refitted on all the data, the champion.

    `recommend`, `similar` and `predict` then use it, and MLflow serves it as NAME@champion.
    Give a model's own run to promote that model in place of the best.

    Example: recsys promote --name demo
    """
    from recsys_flows.promoting import promote_run
    from recsys_flows.tracking import history

    history.open_store()
    found = history.run(run, name)
    if run and name and found.info.experiment_id != history.experiment(name).experiment_id:
        raise RecsysError(f"Run {run} is not one of {name}'s, so it cannot be its champion.")
    champion, changed = promote_run(found)
    if json:
        print_json(champion.summary())
    else:
        print(plain(f"{champion.name}@champion is {'now' if changed else 'already'} {champion}."))
