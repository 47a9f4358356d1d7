"""What `recsys up` keeps running: the two servers, less those that a team provides."""

import logging
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import psutil
from filelock import FileLock, Timeout

from recsys.errors import RecsysError
from recsys.home import home
from recsys_flows import settings
from recsys_flows.servers.addresses import Up, mlflow_ui, prefect_ui
from recsys_flows.servers.connection import prefect_api
from recsys_flows.servers.mlflow_server import mlflow_server
from recsys_flows.servers.prefect_server import prefect_server
from recsys_flows.servers.process import Server, free_port
from recsys_flows.servers.stores import tracking_store

log = logging.getLogger("recsys")


def stay_up(prefect_port: int, mlflow_port: int, on_ready: Callable[[], None]) -> None:
    """Serve the UIs and execute schedules until interrupted."""
    settings.configure()
    with _alone(), _servers(prefect_port, mlflow_port) as servers, prefect_api():
        from recsys_flows.servers.runner import Runner
        from recsys_flows.tracking.runs import end_abandoned

        with Runner() as runner:
            on_ready()
            while True:
                for server in servers:
                    _revive(server)
                end_abandoned()
                runner.poll()
                time.sleep(runner.poll_seconds)


@contextmanager
def _alone() -> Iterator[None]:
    lock = FileLock(home() / "up.lock", blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise RecsysError(
            f"`recsys up` is already running on {home()}: see {mlflow_ui()} and {prefect_ui()}."
        ) from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _servers(prefect_port: int, mlflow_port: int) -> Iterator[list[Server]]:
    team_prefect = settings.team_address(settings.PREFECT_URL)
    team_mlflow = (settings.team_address(settings.MLFLOW_URI) or "").startswith("http")
    up = Up(
        pid=os.getpid(),
        started=psutil.Process().create_time(),
        prefect_port=None if team_prefect else _vacant(prefect_port, "--prefect-port"),
        mlflow_port=None if team_mlflow else _vacant(mlflow_port, "--mlflow-port"),
    )
    if up.prefect_port and up.prefect_port == up.mlflow_port:
        raise RecsysError("--prefect-port and --mlflow-port are the same. Give each its own.")
    with ExitStack() as stack:
        servers = []
        if up.prefect_port:
            servers.append(stack.enter_context(prefect_server(up.prefect_port, temporary=False)))
        tracking_store()
        if up.mlflow_port:
            servers.append(stack.enter_context(mlflow_server(up.mlflow_port)))
        for server in servers:
            server.wait_until_ready()
        up.write()
        # The ports stay on record, for the links that runs print in the meantime.
        stack.callback(replace(up, started=0).write)
        yield servers


def _vacant(port: int, flag: str) -> int:
    try:
        return free_port(port)
    except OSError as error:
        reason = os.strerror(error.errno or 0).lower()
        raise RecsysError(f"Cannot use port {port}: {reason}. Choose one with {flag}.") from None


def _revive(server: Server) -> None:
    if not server.alive:
        log.warning("%s Starting it again.", server.obituary())
        server.stop()
        server.start()
        server.wait_until_ready()
