"""A child process that cannot outlive its parent."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from recsys.errors import RecsysError
from recsys.home import home
from recsys_flows.servers.addresses import HOST

# -P: a file in the working folder must not shadow a module.
PYTHON = [sys.executable, "-P"]
START_SECONDS = 300
LOG_BYTES = 5_000_000


@dataclass(frozen=True)
class Child:
    name: str
    process: subprocess.Popen[bytes]
    log: Path

    def check(self) -> None:
        """Raise if the process has ended."""
        if self.process.poll() is not None:
            lines = self.log.read_text(errors="replace").splitlines()
            reason = next((line for line in reversed(lines) if "Error" in line), "")
            raise RecsysError(f"The {self.name} has stopped; see {self.log}. {reason}".strip())

    def wait_for(self, url: str) -> None:
        """Return once `url` answers."""
        import httpx

        deadline = time.monotonic() + START_SECONDS
        with httpx.Client(trust_env=False, timeout=2) as client:
            while time.monotonic() < deadline:
                self.check()
                try:
                    client.get(url).raise_for_status()
                    return
                except httpx.HTTPError:
                    time.sleep(0.05)
        raise RecsysError(f"The {self.name} did not start in {START_SECONDS} s; see {self.log}.")


@contextmanager
def running(name: str, arguments: Sequence[str], env: Mapping[str, str]) -> Iterator[Child]:
    """Run Python with `arguments` until the block ends."""
    log = home() / "logs" / f"{name.lower().replace(' ', '-')}.log"
    log.parent.mkdir(parents=True, exist_ok=True)
    if log.exists() and log.stat().st_size > LOG_BYTES:
        log.replace(log.with_suffix(".old"))
    with log.open("ab") as output:
        process = subprocess.Popen(
            [*PYTHON, str(Path(__file__).with_name("tether.py")), *PYTHON, *arguments],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            # Prefect reads .env and prefect.toml from the working folder.
            cwd=log.parent,
            env={**os.environ, "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "WARNING", **env},
            # Ctrl-C must not reach a server before the run has told it how it ended.
            start_new_session=True,
        )
    try:
        yield Child(name, process, log)
    finally:
        process.communicate()


def free_port(port: int = 0) -> int:
    """`port`, or any free one. Raises OSError if it is taken."""
    with socket.create_server((HOST, port)) as probe:
        return int(probe.getsockname()[1])
