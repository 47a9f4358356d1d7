"""Logs a saved `Recommender` as an MLflow model, and gets it back."""

import uuid
import warnings
import zipfile
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import mlflow
from filelock import FileLock
from mlflow.exceptions import MlflowException
from mlflow.models import Model, ModelSignature
from mlflow.types.schema import AnyType, ColSpec, ParamSchema, ParamSpec, Schema
from mlflow.utils.file_utils import local_file_uri_to_path
from mlflow.utils.uri import is_local_uri

import recsys
from recsys import home
from recsys.atomic import atomic
from recsys.errors import RecsysError
from recsys.recommender import Recommender
from recsys_flows.fitting import code_digest
from recsys_flows.tracking.runs import PARENT

OWNER, FLOW_RUN, BYTES = "recsys.home", "recsys.run", "recsys.bytes"
"""A model's tags, by which cleaning knows whose it is and its size without reading it."""

# Never `recsys` itself: that name on PyPI is someone else's package.
_NEEDED = (
    *("mlflow", "numpy", "scipy", "pandas", "pyarrow", "numba", "llvmlite"),
    *("threadpoolctl", "psutil", "pydantic", "platformdirs"),
)
_OUTPUT = {"user": "string", "item": "string", "rank": "long", "score": "float"}

SIGNATURE = ModelSignature(
    # Any type, because 196 and "196" are one user.
    inputs=Schema(
        [ColSpec(AnyType(), name, required=False) for name in ("user", "rated", "item", "time")]
    ),
    outputs=Schema(
        [ColSpec(kind, name) for name, kind in (_OUTPUT | {"fallback": "boolean"}).items()]
    ),
    params=ParamSchema(
        [
            ParamSpec("n", "long", 10),
            *(ParamSpec(name, "string", [], shape=(-1,)) for name in ("allow", "deny")),
        ]
    ),
)


def log_model(run_id: str, folder: Path, name: str = "model") -> str:
    """Returns the model's URI."""
    client, library = mlflow.MlflowClient(), _library()
    run, size = client.get_run(run_id), size_of(folder) + size_of(library)
    tags = {OWNER: owner(), FLOW_RUN: run.data.tags.get(PARENT, run_id), BYTES: str(size)}
    logged = client.create_logged_model(run.info.experiment_id, name, run_id, tags)
    # MLflow asks for an input example, which would make it load each model once more.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        info = Model.log(
            artifact_path=None,
            flavor=mlflow.pyfunc,
            name=name,
            run_id=run_id,
            model_id=logged.model_id,
            python_model=str(Path(__file__).with_name("pyfunc.py")),
            artifacts={"model": str(folder), "library": str(library)},
            signature=SIGNATURE,
            pip_requirements=_requirements(),
        )
    return str(info.model_uri)


def load_model(uri: str) -> Recommender:
    """Reads the arrays alone: no code from the store is run."""
    with TemporaryDirectory() as scratch:
        if not (saved := _fetch(uri, scratch)):
            raise RecsysError(
                f"The model {uri} is gone: it may have been cleaned away. Run the experiment again."
            )
        try:
            return Recommender.load(saved)
        except RecsysError as error:
            raise RecsysError(str(error).replace(f"in {saved}", uri)) from error


def model_id(uri: str) -> str:
    return uri.removeprefix("models:/")


def owner() -> str:
    """Tells this `RECSYS_HOME` from the others that log to a team's server."""
    file = home.home() / "id"
    with FileLock(file.with_suffix(".lock")):
        if not file.exists():
            with atomic(file) as draft:
                draft.write_text(uuid.uuid4().hex)
    return file.read_text()


def size_of(path: Path) -> int:
    """The bytes in a file or under a folder, which others may be changing."""
    total = 0
    with suppress(FileNotFoundError):
        for each in (path, *path.rglob("*")):
            with suppress(FileNotFoundError):
                total += 0 if each.is_dir() else each.stat().st_size
    return total


def _fetch(uri: str, scratch: str) -> Path | None:
    """The saved model's folder: where it lies, if that is on this machine, or else a copy."""
    try:
        place = mlflow.MlflowClient().get_logged_model(model_id(uri)).artifact_location
        if is_local_uri(place, is_tracking_or_registry_uri=False):
            folder = local_file_uri_to_path(place)
        else:
            folder = mlflow.artifacts.download_artifacts(place, dst_path=scratch)
    except MlflowException as error:
        # A server that is down, or no room for the copy, says nothing of the model.
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        return None
    saved = Path(folder, "artifacts", "model")
    return saved if saved.is_dir() else None


@cache
def _requirements() -> list[str]:
    return [f"{name}=={version(name)}" for name in _NEEDED]


def _library() -> Path:
    archive = home.cache() / "library" / code_digest()[:16] / "recsys.zip"
    if not archive.exists():
        package = Path(recsys.__file__).parent
        with atomic(archive) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as files:
            for path in sorted(package.rglob("*.py")):
                files.writestr(path.relative_to(package.parent).as_posix(), path.read_bytes())
    return archive
