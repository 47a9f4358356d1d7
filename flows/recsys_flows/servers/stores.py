"""Creates and upgrades the local databases, and checks that a team's MLflow server answers."""

import os
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock

from recsys.errors import RecsysError
from recsys_flows import settings
from recsys_flows.servers.addresses import public

PROBE_SECONDS = 5


def migrate_once(database: Path, package: str, migrate: Callable[[], None]) -> None:
    """Call `migrate` unless `database` is known to fit the installed version of `package`."""
    stamp, unfinished = database.with_suffix(".version"), database.with_suffix(".unfinished")
    installed = version(package)
    database.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(database.with_suffix(".lock")):
        if unfinished.exists() or not database.exists():
            # A first migration that was killed cannot be resumed, and has nothing to lose.
            unfinished.touch()
            for leftover in database.parent.glob(f"{database.name}*"):
                leftover.unlink()
        elif stamp.exists() and stamp.read_text() == installed:
            return
        try:
            migrate()
        except Exception as error:
            reason = str(error).partition("\n")[0]
            raise RecsysError(
                f"Cannot set up {database}: {reason}. Check the disk, or move a damaged file away."
            ) from error
        stamp.write_text(installed)
        unfinished.unlink(missing_ok=True)


def tracking_store() -> None:
    """Make `MlflowClient()` ready for use, or say why it cannot be."""
    settings.configure()
    if address := settings.team_address(settings.MLFLOW_URI):
        _probe(address)
    else:
        migrate_once(settings.mlflow_database(), "mlflow", _migrate_mlflow)


def _migrate_mlflow() -> None:
    from mlflow.store.db.utils import _upgrade_db, create_sqlalchemy_engine
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    uri = os.environ[settings.MLFLOW_URI]
    if settings.mlflow_database().exists():
        _upgrade_db(create_sqlalchemy_engine(uri))
    SqlAlchemyStore(uri, settings.artifact_root().as_uri())


def _probe(address: str) -> None:
    from mlflow import MlflowClient
    from sqlalchemy import create_engine

    impatient = {
        "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
        "MLFLOW_HTTP_REQUEST_TIMEOUT": str(PROBE_SECONDS),
    }
    try:
        if address.startswith(("postgresql", "mysql", "mssql")):
            # MLflow would try a database again and again, for two minutes.
            create_engine(address).connect().close()
        with settings.environment(impatient):
            MlflowClient().search_experiments(max_results=1)
    except ModuleNotFoundError as error:
        raise RecsysError(f"{public(address)} needs the module {error.name}. Install it.") from None
    except Exception as error:
        # MLflow's own message may hold the password, so only its code is passed on.
        code = getattr(error, "error_code", "")
        problem = (
            "refused us" if code in ("UNAUTHENTICATED", "PERMISSION_DENIED") else "is not answering"
        )
        raise RecsysError(
            f"The MLflow server at {public(address)} {problem}. Check it and your credentials,"
            f" or unset {settings.MLFLOW_URI} to track runs on this machine."
        ) from None
