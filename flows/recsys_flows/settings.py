"""Points Prefect and MLflow at `RECSYS_HOME`, or at a team's servers.

Both read the environment when they are imported, so `configure` comes first and imports neither.
"""

import hashlib
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote, urlsplit

from recsys.home import home

PREFECT_URL = "PREFECT_API_URL"
MLFLOW_URI = "MLFLOW_TRACKING_URI"
PREFECT_PORT = 4200
MLFLOW_PORT = 5000

DEFAULTS = {
    # Nothing phones home.
    "DO_NOT_TRACK": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
    # Left on, MLflow copies any uv project in the working folder into each logged model.
    "MLFLOW_UV_AUTO_DETECT": "false",
    # The terminal is the CLI's. Prefect's UI still gets each run's whole log.
    "MLFLOW_DISABLE_AGENT_HINT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_LOGGING_LEVEL": "CRITICAL",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
    "PREFECT_LOGGING_INTERNAL_LEVEL": "CRITICAL",
    "PREFECT_LOGGING_TO_API_WHEN_MISSING_FLOW": "ignore",
    # `recsys up` looks for due runs this often, and executes this many schedules at once.
    "PREFECT_RUNNER_POLL_FREQUENCY": "2",
    "PREFECT_RUNNER_PROCESS_LIMIT": "2",
    # MLflow's own seven retries wait four minutes for a server that has gone.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "3",
    # Half a minute: long enough for a server to restart.
    "PREFECT_CLIENT_MAX_RETRIES": "4",
}


def configure() -> None:
    """Set up the environment of this process and its children. Safe to call again."""
    for name, value in DEFAULTS.items():
        os.environ.setdefault(name, value)
    _move_login_out_of_address()
    # Private, since Prefect's database holds the schedules' passwords.
    prefect_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    os.environ["PREFECT_HOME"] = str(prefect_folder())
    os.environ["PREFECT_PROFILES_PATH"] = str(prefect_folder() / "profiles.toml")
    os.environ.pop("PREFECT_PROFILE", None)
    if not team_address(MLFLOW_URI):
        # Also while `recsys up` runs: its UI reads this file, and a run need not depend on it.
        os.environ.update(local_address(MLFLOW_URI, f"sqlite:///{mlflow_database()}"))
    if any(name.lower() in ("http_proxy", "all_proxy") for name in os.environ):
        direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
        hosts = direct.split(",") if direct else []
        if not {"127.0.0.1", "*"} & set(hosts):
            os.environ["no_proxy"] = ",".join([*hosts, "127.0.0.1"])


@contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Set environment variables until the block ends."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(before)


def local_address(variable: str, address: str) -> dict[str, str]:
    """`variable`, with a mark that tells child processes that it is not the user's choice."""
    return {variable: address, f"_RECSYS_{variable}": address}


def team_address(variable: str) -> str | None:
    """What the user has set `PREFECT_URL` or `MLFLOW_URI` to, if anything."""
    address = os.environ.get(variable)
    return address if address and address != os.environ.get(f"_RECSYS_{variable}") else None


def prefect_folder() -> Path:
    return home() / "prefect"


def mlflow_database() -> Path:
    return home() / "mlflow" / "mlflow.db"


def artifact_root() -> Path:
    return home() / "mlflow" / "artifacts"


def artifact_location(experiment: str) -> str | None:
    """What to pass to `create_experiment`. None leaves the choice to a team's server."""
    address = team_address(MLFLOW_URI)
    # Given a database of the user's own, MLflow would write artifacts into the working folder.
    if address and not address.startswith("sqlite"):
        return None
    readable = re.sub(r"[^A-Za-z0-9]+", "-", experiment)[:40]
    digest = hashlib.sha256(experiment.encode()).hexdigest()[:8]
    return (artifact_root() / f"{readable}-{digest}").as_uri()


def _move_login_out_of_address() -> None:
    """MLflow's errors repeat a server's address, and Prefect stores errors as they are."""
    address = urlsplit(os.environ.get(MLFLOW_URI, ""))
    if address.scheme in ("http", "https") and address.username is not None:
        os.environ[MLFLOW_URI] = address._replace(netloc=address.netloc.rpartition("@")[2]).geturl()
        os.environ["MLFLOW_TRACKING_USERNAME"] = unquote(address.username)
        os.environ["MLFLOW_TRACKING_PASSWORD"] = unquote(address.password or "")
