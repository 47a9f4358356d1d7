from recsys_flows.cli.options import Json, Name
from recsys_flows.cli.output import plain, print_json, say


def rollback(name: Name = None, json: Json = False) -> None:
    """Restore the champion before this one: both its ranker and its rating predictor.

    Repeat it to go further back. A schedule does not bring back what was rolled back.

    Example: recsys rollback --name demo
    """
    from recsys_flows.tracking import history, registry

    history.open_store()
    old, new = registry.rollback(history.experiment(name).name)
    if json:
        print_json(new.summary())
    else:
        print(plain(f"{new.name}@champion is back at {new}."))
    say(f"It was {old}.")
