import signal
from contextlib import suppress
from typing import Annotated

import typer

from recsys_flows.cli.output import say
from recsys_flows.settings import MLFLOW_PORT, PREFECT_PORT


def up(
    mlflow_port: Annotated[
        int, typer.Option(min=1, max=65535, help="MLflow's port.")
    ] = MLFLOW_PORT,
    prefect_port: Annotated[
        int, typer.Option(min=1, max=65535, help="Prefect's port.")
    ] = PREFECT_PORT,
) -> None:
    """Serve the MLflow and Prefect UIs on 127.0.0.1 and execute schedules, until Ctrl-C.

    A server that MLFLOW_TRACKING_URI or PREFECT_API_URL names is used instead of started.

    Example: recsys up --mlflow-port 5001
    """
    from recsys_flows.servers.addresses import mlflow_experiment_url, mlflow_ui, prefect_ui
    from recsys_flows.servers.up import stay_up

    def announce() -> None:
        from recsys_flows.tracking import history

        print(f"MLflow   {mlflow_ui()}\nPrefect  {prefect_ui()}", flush=True)
        for experiment in history.latest_experiments(5):
            say(f"Runs of {experiment.name}: {mlflow_experiment_url(experiment.experiment_id)}")
        say('MLflow starts in its "GenAI" view. Runs are under "Model training", at the top left.')
        say("Executing schedules. Ctrl-C stops everything.")

    # This is how the command is meant to end, so neither signal is a failure.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        stay_up(prefect_port, mlflow_port, announce)
