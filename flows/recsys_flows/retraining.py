"""The flow that a schedule runs."""

from pathlib import Path

from prefect import flow

from recsys_flows import tasks
from recsys_flows.contest import contest
from recsys_flows.experiment import refit_best, tracked
from recsys_flows.export import export as write
from recsys_flows.outcome import ModelsFailedError
from recsys_flows.servers import claim
from recsys_flows.spec import ExperimentSpec
from recsys_flows.tracking.models import load_model


@flow(flow_run_name="{spec.name}", on_running=[claim], persist_result=False)
def retrain(spec: ExperimentSpec, export: str | None = None) -> None:
    """Retrain on the latest data, and optionally write everyone's recommendations to `export`."""
    with tracked(spec) as run_id:
        files = tasks.download(spec)
        prepared = tasks.preprocess(files, spec, run_id)
        outcome = contest(spec, prepared, run_id)
        refit_best(outcome, spec, prepared)
        tasks.report(outcome, spec, prepared)
        if export:
            write(load_model(outcome.served["ranker"]), Path(export))
        if outcome.failures:
            raise ModelsFailedError(outcome)
