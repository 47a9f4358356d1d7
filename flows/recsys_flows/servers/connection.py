"""Gives a flow a Prefect server: the team's, that of `recsys up`, or a temporary one."""

import asyncio
import gc
import logging
import os
import threading
from collections.abc import Callable, Iterator
from concurrent import futures
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, cast

from recsys.errors import RecsysError
from recsys_flows import settings
from recsys_flows.servers.abandoned import mark_crashed
from recsys_flows.servers.addresses import local, local_prefect_port, public
from recsys_flows.servers.process import Server, free_port
from recsys_flows.servers.stores import PROBE_SECONDS, tracking_store

DRAIN_SECONDS = 60


@contextmanager
def connected() -> Iterator[None]:
    """Inside this block a flow can be called and MLflow used."""
    with prefect_api(meanwhile=_load):
        yield


@contextmanager
def prefect_api(meanwhile: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Inside this block Prefect's client works. `meanwhile` runs while the server starts."""
    settings.configure()
    # Or Prefect writes to the terminal about each batch of logs that it cannot deliver.
    logging.raiseExceptions = False
    with ExitStack() as stack:
        server, port = None, None
        if not (url := settings.team_address(settings.PREFECT_URL)):
            if not (port := local_prefect_port()):
                port = free_port()
                server = stack.enter_context(_temporary_server(port))
            url = f"{local(port)}/api"
            variables = settings.local_address(settings.PREFECT_URL, url)
            stack.enter_context(settings.environment(variables))
        meanwhile()
        from prefect.settings import PREFECT_API_URL, temporary_settings

        # Prefect may have been imported, and have read the environment, before we set it.
        stack.enter_context(temporary_settings({PREFECT_API_URL: url}))
        if server:
            server.wait_until_ready()
        else:
            _probe(url)
            if port:
                stack.enter_context(_standing_by(port))
        mark_crashed()
        try:
            yield
        except RecsysError:
            raise
        except Exception:
            # A server that has gone shows up as any of several errors, none of them clear.
            if server and not server.alive:
                raise RecsysError(server.obituary()) from None
            _probe(url)
            raise
        finally:
            _drain(url)


def _temporary_server(port: int) -> Server:
    # Not at the top: `python -m` warns about a module that its own package imports.
    from recsys_flows.servers.prefect_server import prefect_server

    return prefect_server(port, temporary=True)


@contextmanager
def _standing_by(port: int) -> Iterator[None]:
    """If `recsys up` stops, put a temporary server in its place, so that the run is not lost."""
    done = threading.Event()

    def stand_by() -> None:
        while not done.wait(0.5):
            if local_prefect_port() != port:
                with suppress(OSError), _temporary_server(free_port(port)) as server:
                    while server.alive and not done.wait(0.5):
                        pass

    thread = threading.Thread(target=stand_by, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def _load() -> None:
    """Do the slow imports, without the collector walking what they make again and again."""
    gc.disable()
    try:
        tracking_store()
        import mlflow
        import prefect.flow_engine  # noqa: F401

        mlflow.set_tracking_uri(os.environ[settings.MLFLOW_URI])
        mlflow.MlflowClient()
    finally:
        gc.freeze()
        gc.enable()


def _probe(url: str) -> None:
    import httpx
    from prefect.client.orchestration import get_client
    from prefect.settings import PREFECT_CLIENT_MAX_RETRIES, temporary_settings

    try:
        with temporary_settings({PREFECT_CLIENT_MAX_RETRIES: 0}):
            # Entering the client would ask for the server's version, and wrap any error.
            get_client({"timeout": PROBE_SECONDS}, sync_client=True).hello()
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        status = error.response.status_code if isinstance(error, httpx.HTTPStatusError) else None
        problem = f"answered {status}" if status else "is not answering"
        if status == httpx.codes.UNAUTHORIZED:
            advice = "Set PREFECT_API_AUTH_STRING to its user:password."
        elif settings.team_address(settings.PREFECT_URL):
            advice = f"Check it and that the address ends in /api, or unset {settings.PREFECT_URL}."
        else:
            advice = "Restart `recsys up`."
        raise RecsysError(f"The Prefect server at {public(url)} {problem}. {advice}") from None


def _drain(url: str) -> None:
    """Task runs and logs are sent in the background, and must arrive before the server stops."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    for worker in (EventsWorker, APILogWorker):
        _, unsent = cast(tuple[Any, Any], worker.drain_all(timeout=2))
        if unsent:
            with suppress(RecsysError):
                _probe(url)
                _, unsent = futures.wait(unsent, DRAIN_SECONDS)
        if unsent:
            _stop_sending()


def _stop_sending() -> None:
    """At exit Prefect would go on trying a server that has gone, seven seconds for each event."""
    from prefect._internal.concurrency.threads import get_global_loop

    for task in asyncio.all_tasks(get_global_loop().loop):
        if getattr(task.get_coro(), "__name__", None) == "_run":
            task.get_loop().call_soon_threadsafe(task.cancel)
