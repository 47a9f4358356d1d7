"""Prefect and MLflow, with nothing to start first.

    with connected():       # round a flow call; enter it before importing the flow
        ...
    tracking_store()        # before a command that needs only MLflow

A flow declared with `on_running=[claim]` is marked as crashed by the next command if it is killed.
"""

from recsys_flows.servers.abandoned import claim
from recsys_flows.servers.addresses import flow_run_url, is_up, mlflow_run_url, mlflow_ui
from recsys_flows.servers.connection import connected, prefect_api
from recsys_flows.servers.stores import tracking_store

__all__ = [
    "claim",
    "connected",
    "flow_run_url",
    "is_up",
    "mlflow_run_url",
    "mlflow_ui",
    "prefect_api",
    "tracking_store",
]
