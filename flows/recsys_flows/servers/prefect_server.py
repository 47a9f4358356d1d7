"""Prefect's server on the local database: `python -m recsys_flows.servers.prefect_server PORT`."""

import asyncio
import gc
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from recsys_flows.servers.addresses import HOST, local
from recsys_flows.servers.process import Child, running
from recsys_flows.servers.stores import migrate_once
from recsys_flows.settings import PREFECT_URL, prefect_folder

if TYPE_CHECKING:
    from starlette.types import ASGIApp, Receive, Scope, Send

TEMPORARY = {
    # No scheduler and no UI.
    "PREFECT__SERVER_EPHEMERAL": "1",
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    "PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION": "false",
    "PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": "false",
}


def database() -> Path:
    return prefect_folder() / "prefect.db"


@contextmanager
def prefect_server(port: int, *, temporary: bool) -> Iterator[Child]:
    """Start the server, without waiting for it."""
    env = {
        PREFECT_URL: f"{local(port)}/api",
        "PREFECT_SERVER_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{database()}",
        "PREFECT_SERVER_DATABASE_MIGRATE_ON_START": "false",
        "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": local(port),
        "PREFECT_SERVER_UI_API_URL": "/api",
        # By default the UI is copied into site-packages.
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(prefect_folder() / "ui"),
        # At shutdown the recorder writes one last batch and drops the rest.
        "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "10000",
        "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
        **(TEMPORARY if temporary else {}),
    }
    with running("Prefect server", ["-m", __name__, str(port)], env) as server:
        yield server


def refuse_other_sites(app: "ASGIApp", port: int) -> "ASGIApp":
    """CORS only hides the answers from a web page; its requests could still start runs."""
    from starlette.datastructures import Headers
    from starlette.responses import PlainTextResponse

    async def guarded(scope: "Scope", receive: "Receive", send: "Send") -> None:
        if scope["type"] != "lifespan":
            headers = Headers(scope=scope)
            host = headers.get("host", "")
            # The port may differ from ours at the far end of an SSH tunnel.
            known = host.partition(":")[0] in (HOST, "localhost")
            if not known or headers.get("origin") not in (None, f"http://{host}"):
                refusal = PlainTextResponse(f"Open {local(port)} instead.", status_code=403)
                return await refusal(scope, receive, send)
        return await app(scope, receive, send)

    return guarded


def main(port: int) -> None:
    listener = socket.create_server((HOST, port))
    # The imports make millions of lasting objects, which the collector would walk again and again.
    gc.disable()
    import uvicorn
    from prefect.server.api.server import create_app
    from prefect.server.database import provide_database_interface

    migrate_once(
        database(), "prefect", lambda: asyncio.run(provide_database_interface().create_db())
    )
    app = refuse_other_sites(create_app(), port)
    gc.freeze()
    gc.enable()
    config = uvicorn.Config(app, log_level="warning", lifespan="on", timeout_graceful_shutdown=5)
    uvicorn.Server(config).run([listener])


if __name__ == "__main__":
    main(int(sys.argv[1]))
