"""Where all state lives: downloads, caches, and the local MLflow and Prefect stores."""

import os
from pathlib import Path

from platformdirs import user_data_path


def home() -> Path:
    """`RECSYS_HOME`, or the platform's per-user data folder."""
    return Path(os.environ.get("RECSYS_HOME") or user_data_path("recsys")).expanduser().resolve()


def cache() -> Path:
    """Everything under this folder can be made again."""
    return home() / "cache"
