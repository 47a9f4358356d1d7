"""MLflow's UI on the local database. Runs write to that file themselves."""

import os

from recsys_flows import settings
from recsys_flows.servers.addresses import HOST, local
from recsys_flows.servers.process import Server


def mlflow_server(port: int) -> Server:
    """Start the server, without waiting for it."""
    arguments = [
        *("-m", "mlflow", "server", "--host", HOST, "--port", str(port)),
        *("--workers", "1", "--uvicorn-opts", "--log-level warning"),
        *("--no-serve-artifacts", "--default-artifact-root", settings.artifact_root().as_uri()),
    ]
    env = {
        # Not among the arguments, which every user of the machine can read.
        "MLFLOW_BACKEND_STORE_URI": os.environ[settings.MLFLOW_URI],
        "MLFLOW_LOGGING_LEVEL": "WARNING",
        # Its job runners, which we do not use, take 2 GB.
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    return Server("MLflow server", arguments, env, f"{local(port)}/health")
