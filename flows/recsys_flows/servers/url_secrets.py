"""A schedule's parameters hold redacted URLs. The whole ones wait in a Prefect secret."""

import hashlib
from contextlib import suppress
from typing import Any, cast
from urllib.parse import parse_qsl, urlencode

from prefect.blocks.system import Secret

from recsys.data.spec import DataSpec
from recsys.redaction import redact


def put_aside(schedule: str, data: DataSpec) -> None:
    """Keep those of the schedule's URLs that hold a secret."""
    secret = {field: url for field, url in data.locations.items() if redact(url) != url}
    if secret:
        # As text: Prefect's UI masks a string, but shows a dictionary.
        Secret(value=urlencode(secret)).save(_block(schedule), overwrite=True)
    else:
        forget(schedule)


def restore(schedule: str, parameters: dict[str, Any]) -> dict[str, Any]:
    """A run's parameters with their secrets. A URL that was edited for the run gets none."""
    # Prefect raises ValueError for a block that does not exist.
    with suppress(ValueError, KeyError):
        spec = parameters["spec"]
        secret = dict(parse_qsl(cast(Secret[str], Secret.load(_block(schedule))).get()))
        whole = {key: url for key, url in secret.items() if spec["data"].get(key) == redact(url)}
        return {**parameters, "spec": {**spec, "data": {**spec["data"], **whole}}}
    return parameters


def forget(schedule: str) -> None:
    with suppress(ValueError):
        Secret.delete(_block(schedule))


def _block(schedule: str) -> str:
    # A block's name may hold only lower-case letters, digits and dashes.
    return f"recsys-urls-{hashlib.sha256(schedule.encode()).hexdigest()[:16]}"
