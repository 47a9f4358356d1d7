"""The experiment flow: download, preprocess, train, evaluate, report."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from prefect import flow
from prefect.artifacts import create_link_artifact
from prefect.client.orchestration import get_client
from prefect.logging.handlers import APILogHandler
from prefect.runtime import flow_run

from recsys_flows import cleaning, cluster, tasks
from recsys_flows.contest import contest
from recsys_flows.outcome import ModelsFailedError, Outcome
from recsys_flows.progress import log
from recsys_flows.servers import claim, flow_run_url, mlflow_run_url
from recsys_flows.spec import ExperimentSpec
from recsys_flows.tracking import records, runs


@flow(flow_run_name="{spec.name}", on_running=[claim], persist_result=False)
def experiment(spec: ExperimentSpec) -> Outcome:
    """Compare models on one split of the data, and log everything to MLflow."""
    with tracked(spec) as run_id:
        files = tasks.download(spec)
        prepared = tasks.preprocess(files, spec, run_id)
        outcome = contest(spec, prepared, run_id)
        refit_best(outcome, spec, prepared)
        tasks.report(outcome, spec, prepared)
        if outcome.failures:
            raise ModelsFailedError(outcome)
    return outcome


def refit_best(outcome: Outcome, spec: ExperimentSpec, prepared: Path) -> None:
    """The models that were scored have not seen the test part, and would recommend from it."""
    for use, label in outcome.best.items():
        twins = [uri for other, uri in outcome.served.items() if outcome.best[other] == label]
        outcome.served[use] = next(iter(twins), None) or tasks.refit(
            outcome.result(label), spec, prepared, outcome.run_id, use
        )


@contextmanager
def tracked(spec: ExperimentSpec) -> Iterator[str]:
    """The MLflow run of the current flow run. Each links to the other. Any cluster is attached."""
    links = {"prefect.flow_run_id": flow_run.id, "prefect.url": flow_run_url(flow_run.id)}
    to_prefect = APILogHandler()
    log.addHandler(to_prefect)
    try:
        with runs.parent_run(spec.name, links) as (experiment_id, run_id):
            with get_client(sync_client=True) as client:
                client.update_flow_run(flow_run.id, tags=[*flow_run.tags, f"mlflow:{run_id}"])
            create_link_artifact(mlflow_run_url(experiment_id, run_id), "This run in MLflow")
            records.log_spec(run_id, spec)
            with cleaning.within_limit(), cluster.attached(spec.cluster):
                yield run_id
    finally:
        log.removeHandler(to_prefect)
