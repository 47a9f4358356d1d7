"""Keeps disk use bounded, by dropping caches and the models of old runs."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Annotated, Any

from mlflow.exceptions import MlflowException
from pydantic import Field, FiniteFloat, PositiveInt, TypeAdapter, ValidationError

from recsys.errors import RecsysError
from recsys.home import cache, home
from recsys_flows import belongings
from recsys_flows.belongings import DOWNLOADS, LEFTOVERS, REGISTERED, Item
from recsys_flows.progress import log
from recsys_flows.tracking import registry, runs
from recsys_flows.tracking.models import size_of

RECORDS = "run records and logs"


@dataclass
class Usage:
    bytes: int = 0
    freed: int = 0


def limit() -> int:
    """The most bytes of caches and unregistered models that a run leaves."""
    return int(1e9 * _setting("RECSYS_DISK_GB", "10", Annotated[FiniteFloat, Field(ge=0)]))


def champions_to_keep() -> int:
    return int(_setting("RECSYS_KEEP_CHAMPIONS", "10", PositiveInt))


def clean(keep: int = 1, dry_run: bool = False) -> dict[str, Usage]:
    """Drop all that can go, but the models of each experiment's `keep` latest runs."""
    usage = {kind: Usage() for kind in belongings.KINDS}
    with _stock(keep) as items:
        local_models = sum(item.size for item in items if item.in_artifact_root)
        records = size_of(home()) - size_of(cache()) - local_models
        for item in items:
            usage[item.kind].bytes += item.size
            if item.drop and (dry_run or item.drop()):
                usage[item.kind].freed += item.size
    return usage | {RECORDS: Usage(max(records, 0))}


@contextmanager
def within_limit() -> Iterator[None]:
    """Round a run's work: however that ends, the oldest things are dropped down to the limit."""
    # A bad setting stops the run now, not after the training.
    most, _ = limit(), champions_to_keep()
    try:
        yield
    except MlflowException:
        # Trimming needs the store too, and would only wait for it again.
        raise
    except Exception:
        # The run's own error matters more, and may have the same cause.
        with suppress(Exception):
            _trim(most)
        raise
    try:
        _trim(most)
    except (OSError, MlflowException) as error:
        log.warning("Could not drop old caches and models: %s", runs.reason_of(error))


def _trim(most: int) -> None:
    with _stock(keep=1) as items:
        # A download may have been put there by hand, and each address has just one.
        counted = [item for item in items if item.kind not in (DOWNLOADS, REGISTERED)]
        excess, freed = sum(item.size for item in counted) - most, 0
        for item in sorted(counted, key=lambda item: (item.kind != LEFTOVERS, item.used)):
            if (freed < excess or item.kind == LEFTOVERS) and item.drop and item.drop():
                freed += item.size
    if excess > 0 and freed:
        log.info("Dropped %.1f MB of old caches and models, for RECSYS_DISK_GB.", freed / 1e6)


@contextmanager
def _stock(keep: int) -> Iterator[list[Item]]:
    """Everything on disk. No run starts and nothing is promoted until the block ends."""
    with registry.lock(), runs.no_new_runs() as live:
        yield [*belongings.cached(live), *belongings.models(live, keep)]


def _setting(name: str, default: str, kind: Any) -> Any:
    try:
        return TypeAdapter(kind).validate_python(os.environ.get(name) or default)
    except ValidationError as error:
        raise RecsysError(f"Bad {name}: {error.errors()[0]['msg']}.") from None
