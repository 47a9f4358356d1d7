"""Where the UIs are, or will be once `recsys up` runs."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path
from urllib.parse import urlsplit
from uuid import UUID

import psutil

from recsys.atomic import atomic
from recsys.home import home
from recsys_flows.settings import MLFLOW_PORT, MLFLOW_URI, PREFECT_PORT, PREFECT_URL, team_address

HOST = "127.0.0.1"
TRAINING_VIEW = "workflowType=machine_learning"
"""Without this query a browser gets MLflow's view for language models, until its user switches."""


@dataclass(frozen=True)
class Up:
    """The record that the latest `recsys up` left. A port is None for a team's server."""

    pid: int
    started: float
    prefect_port: int | None
    mlflow_port: int | None

    @classmethod
    def read(cls) -> "Up | None":
        try:
            return cls(**json.loads(_record().read_text()))
        except (FileNotFoundError, ValueError, TypeError):
            return None

    def write(self) -> None:
        with atomic(_record()) as draft:
            draft.write_text(json.dumps(asdict(self)))

    def alive(self) -> bool:
        try:
            process = psutil.Process(self.pid)
            # Process ids are reused; the start time tells the owners apart.
            same = abs(process.create_time() - self.started) < 2
            return same and process.status() != psutil.STATUS_ZOMBIE
        except psutil.Error:
            return False


def _record() -> Path:
    return home() / "up.json"


def is_up() -> bool:
    """Whether `recsys up` is running on this `RECSYS_HOME`."""
    up = Up.read()
    return up is not None and up.alive()


def local_prefect_port() -> int | None:
    """The port of the Prefect server that `recsys up` is running here, if it is."""
    up = Up.read()
    return up.prefect_port if up and up.alive() else None


def local(port: int) -> str:
    return f"http://{HOST}:{port}"


def public(address: str) -> str:
    """`address` without its user, password and query."""
    parts = urlsplit(address)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}".rstrip("/")


def prefect_ui() -> str:
    if address := team_address(PREFECT_URL):
        return public(os.environ.get("PREFECT_UI_URL") or address).removesuffix("/api")
    up = Up.read()
    return local((up and up.prefect_port) or PREFECT_PORT)


def mlflow_ui() -> str:
    address = team_address(MLFLOW_URI)
    if address and address.startswith("http"):
        return public(os.environ.get("RECSYS_MLFLOW_UI_URL") or address)
    up = Up.read()
    return local((up and up.mlflow_port) or MLFLOW_PORT)


def flow_run_url(flow_run_id: UUID | str) -> str:
    return f"{prefect_ui()}/runs/flow-run/{flow_run_id}"


def mlflow_experiment_url(experiment_id: str) -> str:
    """Its table of runs."""
    return f"{mlflow_ui()}/#/experiments/{experiment_id}/runs?{TRAINING_VIEW}"


def mlflow_run_url(experiment_id: str, run_id: str) -> str:
    return f"{mlflow_ui()}/#/experiments/{experiment_id}/runs/{run_id}?{TRAINING_VIEW}"
