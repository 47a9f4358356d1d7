"""What runs have left on disk: each thing's size, its last use, and whether it may be dropped."""

import shutil
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout
from mlflow import MlflowClient
from mlflow.entities import LoggedModel
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from recsys.atomic import PARTIAL
from recsys.data.preparing import Prepared
from recsys.home import cache
from recsys_flows.settings import artifact_root
from recsys_flows.tracking import history, registry
from recsys_flows.tracking.models import BYTES, FLOW_RUN, OWNER, owner, size_of
from recsys_flows.tracking.records import PER_USER
from recsys_flows.tracking.runs import LiveRun

DOWNLOADS, PREPARED, FITS = "downloads", "prepared data", "fits"
LEFTOVERS, MODELS, REGISTERED = "unfinished files", "runs' models", "registered models"
KINDS = (DOWNLOADS, PREPARED, FITS, LEFTOVERS, MODELS, REGISTERED)

_FOLDERS = {"downloads": DOWNLOADS, "prepared": PREPARED, "fits": FITS, "library": FITS}
_STALE_SECONDS = 3600
"""A program that is no run may be unpacking data in the cache, and it makes no claim."""


@dataclass(frozen=True)
class Item:
    kind: str
    size: int
    used: float
    drop: Callable[[], bool] | None
    """None if it must stay. Returns whether it went: a run may have just taken it up."""
    in_artifact_root: bool = False


def cached(live: Sequence[LiveRun]) -> Iterator[Item]:
    """Whatever a `live` run has written or reused since it started stays."""
    since = min((run.started for run in live), default=time.time() + 1)
    splits = {run.split_fingerprint for run in live}
    for name, kind in _FOLDERS.items():
        for entry, paths in _entries(cache() / name).items():
            # Until a run has its split, it may be reading any download or opening any split.
            reading = kind != FITS and None in splits
            needed = reading or (kind == PREPARED and _fingerprint(entry) in splits - {None})
            # Every run packs the same copy of the library into its models.
            needed |= name == "library" and bool(live)
            used = _last_change(paths)
            drop = None if needed or used >= since else partial(_drop_entry, entry, since)
            yield Item(kind, sum(map(size_of, paths)), used, drop)
        for draft in (cache() / name).glob(f"{PARTIAL}*"):
            yield _leftover(draft, since)
    for draft in cache().glob(f"{PARTIAL}*"):
        yield _leftover(draft, min(since, time.time() - _STALE_SECONDS))


def models(live: Sequence[LiveRun], keep: int) -> Iterator[Item]:
    """Those logged from this `RECSYS_HOME`: on a team's server the others are not ours to drop."""
    client = MlflowClient()
    # A version's source names its model by id, or by a path that has the id in it.
    sources = {part for each in registry.all_versions() for part in str(each.source).split("/")}
    ours, running = f"tags.`{OWNER}` = '{owner()}'", {run.run_id for run in live}
    for experiment in history.every(client.search_experiments):
        found = list(history.every(client.search_logged_models, [experiment.experiment_id], ours))
        latest = history.judged_runs(experiment, keep) if found and keep else []
        kept = running | {run.info.run_id for run in latest}
        for model in found:
            registered = model.model_id in sources
            stays = registered or model.tags[FLOW_RUN] in kept
            yield Item(
                REGISTERED if registered else MODELS,
                int(model.tags[BYTES]),
                model.creation_timestamp / 1000,
                None if stays else partial(_drop_model, model),
                model.artifact_location.startswith(artifact_root().as_uri()),
            )


def prepared(split_fingerprint: str) -> Path | None:
    """Where the cache has a run's data, if it still does."""
    entries = _entries(cache() / "prepared")
    return next((entry for entry in entries if _fingerprint(entry) == split_fingerprint), None)


def _entries(folder: Path) -> dict[Path, list[Path]]:
    """Each entry, with the files beside it: its lock, a download's version, a search's trials."""
    entries = defaultdict(list)
    for path in folder.glob("[!.]*"):
        entries[path.with_suffix("")].append(path)
    return entries


def _last_change(paths: Sequence[Path]) -> float:
    times = [0.0]
    for path in paths:
        # Looking at a lock can change its time.
        if path.suffix != ".lock":
            with suppress(FileNotFoundError):
                times.append(path.stat().st_mtime)
    return max(times)


def _fingerprint(prepared: Path) -> str | None:
    with suppress(OSError, ValueError, TypeError):
        return Prepared.open(prepared).fingerprint
    return None


def _leftover(draft: Path, since: float) -> Item:
    used = _last_change([draft])
    return Item(LEFTOVERS, size_of(draft), used, partial(_remove, draft) if used < since else None)


def _drop_entry(entry: Path, since: float) -> bool:
    lock = entry.with_suffix(".lock")
    with suppress(Timeout), FileLock(lock, blocking=False):
        beside = list(entry.parent.glob(f"{entry.name}.*"))
        if _last_change([entry, *beside]) >= since:
            return False
        if entry.exists():
            # Out of sight first: if we are killed, nobody must find half an entry.
            _remove(entry.rename(entry.with_name(f"{PARTIAL}{uuid.uuid4().hex}")))
        for path in beside:
            # Windows cannot delete the lock that we hold.
            with suppress(OSError):
                path.unlink()
        return True
    return False


def _remove(folder: Path) -> bool:
    shutil.rmtree(folder, ignore_errors=True)
    return not folder.exists()


def _drop_model(model: LoggedModel) -> bool:
    """With each user's scores of it. MLflow's own deletion leaves the files where they are."""
    client = MlflowClient()
    get_artifact_repository(model.artifact_location).delete_artifacts()
    scored = get_artifact_repository(client.get_run(str(model.source_run_id)).info.artifact_uri)
    if any(file.path == PER_USER for file in scored.list_artifacts()):
        scored.delete_artifacts(PER_USER)
    client.delete_logged_model(model.model_id)
    return True
