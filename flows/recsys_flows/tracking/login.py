"""Keeps a tracking server's password out of MLflow's errors, which Prefect stores as they are."""

import os
from urllib.parse import unquote, urlsplit

from recsys_flows.settings import MLFLOW_URI


def take_out_of_address() -> None:
    """Move it to MLflow's own variables, for this process and its children."""
    address = urlsplit(os.environ.get(MLFLOW_URI, ""))
    if address.scheme in ("http", "https") and address.username is not None:
        os.environ[MLFLOW_URI] = address._replace(netloc=address.netloc.rpartition("@")[2]).geturl()
        os.environ["MLFLOW_TRACKING_USERNAME"] = unquote(address.username)
        os.environ["MLFLOW_TRACKING_PASSWORD"] = unquote(address.password or "")
