"""The Dask cluster of `--cluster`. Nothing here imports Dask until one is asked for."""

import logging
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from recsys.errors import RecsysError
from recsys.machine import cores
from recsys.redaction import redact
from recsys.workers import Workers

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 120


@contextmanager
def attached(address: str | None) -> Iterator[None]:
    """Inside this block, the cluster at `address`, if there is one, is Dask's default."""
    if not address:
        yield
        return
    if not (find_spec("distributed") and find_spec("prefect_dask")):
        raise RecsysError('--cluster needs Dask. In the checkout, run: pip install ".[cluster]"')
    from distributed import Client, LocalCluster

    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    with ExitStack() as stack:
        target: Any = address
        if local := re.fullmatch(r"local:(\d+)", address):
            cluster = LocalCluster(
                n_workers=int(local[1]),
                threads_per_worker=max(cores() // int(local[1]), 1),
                host="127.0.0.1",
                dashboard_address=None,
                local_directory=stack.enter_context(TemporaryDirectory()),
                silence_logs=logging.CRITICAL,
            )
            target = stack.enter_context(cluster)
        try:
            client = stack.enter_context(Client(target, timeout=_CONNECT_SECONDS))
            client.wait_for_workers(1, _WORKER_SECONDS)
        except (OSError, ValueError) as error:
            raise RecsysError(
                f"No Dask scheduler with a worker answers at {redact(address)}. Start one, or "
                "use --cluster local:2."
            ) from error
        yield


def on_worker() -> bool:
    from distributed import get_worker

    try:
        return get_worker() is not None
    except ValueError:
        return False


def workers_for(cluster: str | None, threads: int | None) -> Workers:
    """On a Dask worker, each task has one thread, since the worker runs one task per core."""
    if not cluster:
        return Workers(threads or cores())
    if on_worker():
        return Workers(1)
    from recsys.cluster import ClusterWorkers

    return ClusterWorkers(threads or cores())


def scheduler_address() -> str:
    from distributed import get_client

    return str(get_client().scheduler_info()["address"])


def slots() -> tuple[int, float]:
    """How many tasks run at once, and the memory that each can count on."""
    from distributed import get_client

    workers = get_client().scheduler_info(n_workers=-1)["workers"].values()
    memory = min((w["memory_limit"] or float("inf")) / w["nthreads"] for w in workers)
    return sum(worker["nthreads"] for worker in workers), memory


def require_shared(path: Path) -> None:
    from distributed import get_client

    if blind := [worker for worker, sees in get_client().run(path.exists).items() if not sees]:
        raise RecsysError(
            f"The Dask worker {blind[0]} cannot see {path}. Mount RECSYS_HOME at the same path "
            "on every worker."
        )


def spread(
    function: Callable[..., _Result], jobs: Iterable[_Job], *shared: Any
) -> Iterator[_Result]:
    """`function(job, *shared)` on the workers, in order, with few results waiting at any time."""
    from distributed import get_client, worker_client

    with worker_client() if on_worker() else nullcontext(get_client()) as client:
        sent = client.scatter(list(shared), hash=False) if shared else []
        waiting: deque[Any] = deque()
        most = 2 * sum(client.nthreads().values())
        for job in jobs:
            waiting.append(client.submit(partial(function, job), *sent, pure=False))
            if len(waiting) > most:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
