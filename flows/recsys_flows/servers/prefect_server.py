"""Prefect's server, quick to start and closed to other web sites.

python -m recsys_flows.servers.prefect_server PORT [--host ADDRESS --name HOSTNAME]
"""

import argparse
import asyncio
import gc
import os
import socket
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

from recsys_flows import settings
from recsys_flows.servers.addresses import HOST, local
from recsys_flows.servers.process import Server
from recsys_flows.servers.stores import migrate_once

if TYPE_CHECKING:
    from starlette.types import ASGIApp, Receive, Scope, Send

DATABASE_URL = "PREFECT_SERVER_DATABASE_CONNECTION_URL"
TEMPORARY = {
    # No scheduler and no UI.
    "PREFECT__SERVER_EPHEMERAL": "1",
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    "PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION": "false",
    "PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": "false",
}


def database() -> Path:
    return settings.prefect_folder() / "prefect.db"


def prefect_server(port: int, *, temporary: bool) -> Server:
    """Start the server on the local database, without waiting for it."""
    env = {
        DATABASE_URL: f"sqlite+aiosqlite:///{database()}",
        "PREFECT_SERVER_DATABASE_MIGRATE_ON_START": "false",
        **(TEMPORARY if temporary else {}),
    }
    return Server("Prefect server", ["-m", __name__, str(port)], env, f"{local(port)}/api/ready")


def refuse_other_sites(app: "ASGIApp", names: Collection[str]) -> "ASGIApp":
    """CORS only hides the answers from a web page; its requests could still start runs."""
    from starlette.datastructures import Headers
    from starlette.responses import PlainTextResponse

    async def guarded(scope: "Scope", receive: "Receive", send: "Send") -> None:
        if scope["type"] != "lifespan":
            headers = Headers(scope=scope)
            host = headers.get("host", "")
            # The port may differ from ours at the far end of an SSH tunnel.
            known = host.partition(":")[0] in names
            if not known or headers.get("origin") not in (None, f"http://{host}"):
                refusal = PlainTextResponse(f"Use this server at {HOST}.", status_code=403)
                return await refusal(scope, receive, send)
        return await app(scope, receive, send)

    return guarded


def _configure(port: int) -> None:
    settings.configure()
    os.environ.update(
        PREFECT_API_URL=f"{local(port)}/api",
        PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS=local(port),
        PREFECT_SERVER_UI_API_URL="/api",
        # By default the UI is copied into site-packages.
        PREFECT_SERVER_UI_STATIC_DIRECTORY=str(settings.prefect_folder() / "ui"),
        # At shutdown the recorder writes one last batch and drops the rest.
        PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE="10000",
        PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL="1",
        # A restart would forget when a killed run's hold on its schedule expires.
        PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE=(
            "prefect.server.concurrency.lease_storage.filesystem"
        ),
    )


def serve(port: int, host: str, name: str) -> None:
    listener = socket.create_server((host, port))
    # asyncio sets this only on sockets of its own making. Without it, each answer waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    _configure(port)
    # The imports make millions of lasting objects, which the collector would walk again and again.
    gc.disable()
    import uvicorn
    from prefect.server.api.server import create_app
    from prefect.server.database import provide_database_interface

    if os.environ[DATABASE_URL].startswith("sqlite"):
        migrate_once(
            database(), "prefect", lambda: asyncio.run(provide_database_interface().create_db())
        )
    app = refuse_other_sites(create_app(), {HOST, "localhost", name})
    gc.freeze()
    gc.enable()
    config = uvicorn.Config(app, log_level="warning", lifespan="on", timeout_graceful_shutdown=5)
    uvicorn.Server(config).run([listener])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("port", type=int)
    parser.add_argument("--host", default=HOST, help="the address to listen on")
    parser.add_argument("--name", default=HOST, help="another host name that clients may use")
    serve(**vars(parser.parse_args()))
