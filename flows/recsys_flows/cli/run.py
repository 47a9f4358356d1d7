import shlex
from typing import TYPE_CHECKING

from recsys_flows.cli.options import Json, spec_flags
from recsys_flows.cli.output import print_json, print_table, say
from recsys_flows.spec import ExperimentSpec

if TYPE_CHECKING:
    from recsys_flows.outcome import Outcome


@spec_flags()
def run(spec: ExperimentSpec, json: Json = False) -> None:
    """Compare models on your data, and log everything to MLflow.

    With no arguments, it runs on synthetic demo data.

    Example: recsys run --data ratings.csv --model als --model ials:factors=128
    """
    from recsys_flows.failures import require_room
    from recsys_flows.outcome import ModelsFailedError
    from recsys_flows.servers import connected

    require_room()
    with connected():
        from recsys_flows.experiment import experiment

        try:
            _show(experiment(spec.absolute()), json)
        except ModelsFailedError as error:
            _show(error.outcome, json)
            raise


def print_leaderboard(outcome: "Outcome") -> None:
    from recsys_flows import leaderboard

    headings, rows, legend = leaderboard.table(outcome)
    say(f"\n{outcome.name}, run {outcome.run_id[:8]}, tested on {outcome.split}")
    print_table(headings, rows)
    say(f"{legend}\n\n{leaderboard.verdict(outcome)}")


def _show(outcome: "Outcome", as_json: bool) -> None:
    if as_json:
        print_json(outcome.model_dump(mode="json"))
        return
    print_leaderboard(outcome)
    name = f"--name {shlex.quote(outcome.name)}"
    say(
        f"\nNext:\n  recsys report {name}\n  recsys recommend {name} --user ID\n"
        "  recsys up   # the MLflow and Prefect UIs"
    )
