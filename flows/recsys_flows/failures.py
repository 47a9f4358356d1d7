"""Words for the failures of the machine and of the stores, which libraries report as tracebacks."""

import os
import re
import shutil

from recsys.errors import RecsysError
from recsys.home import home
from recsys.redaction import redact
from recsys_flows.servers.addresses import public
from recsys_flows.settings import MLFLOW_URI

_LEAST_BYTES = 10_000_000
# MLflow and SQLAlchemy keep only the text of what they wrap, and NumPy gives only its counts.
_NO_ROOM = re.compile(
    r"No space left on device|Disk quota exceeded|disk is full|\d+ requested and \d+ written"
)


def require_room() -> None:
    """Before a run: on a full disk, Prefect's server would try its database for minutes."""
    if _is_full():
        raise RecsysError(_full_disk())


def explain(error: Exception) -> str | None:
    """What went wrong and what to do. None for a bug, whose traceback is worth having."""
    if _NO_ROOM.search(str(error)) or (_is_full() and not isinstance(error, RecsysError)):
        return _full_disk()
    if isinstance(error, RecsysError | OSError):
        return redact(str(error))
    if type(error).__module__.startswith("mlflow."):
        reason = redact(str(error).partition("\n")[0]).rstrip(".")
        if "Max retries exceeded" in reason:
            reason = "it has stopped answering"
        return f"MLflow at {public(os.environ[MLFLOW_URI])} failed: {reason}. Check it and rerun."
    return None


def _is_full() -> bool:
    return _free() < _LEAST_BYTES


def _free() -> int:
    """`RECSYS_HOME` itself may be what could not be made."""
    return shutil.disk_usage(next(filter(os.path.exists, (home(), *home().parents)))).free


def _full_disk() -> str:
    return (
        f"The disk is full. {home()} has {_free() / 1e6:,.0f} MB free now. Make room, there with "
        "`recsys clean`, and try again: finished work is reused."
    )
