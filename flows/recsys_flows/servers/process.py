"""A child process that cannot outlive its parent."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from recsys.errors import RecsysError
from recsys.home import home
from recsys.redaction import redact
from recsys_flows.servers.addresses import HOST

# -P: a file in the working folder must not shadow a module.
PYTHON = [sys.executable, "-P"]
START_SECONDS = 300
LOG_BYTES = 5_000_000


class Child:
    """Python with `arguments`, started at once and stopped when its `with` block ends."""

    def __init__(
        self, name: str, arguments: Sequence[str], env: Mapping[str, str] | None = None
    ) -> None:
        self.name = name
        self.log = home() / "logs" / f"{name.lower().replace(' ', '-')}.log"
        self._command = [*PYTHON, str(Path(__file__).with_name("tether.py")), *PYTHON, *arguments]
        self._env = {
            **os.environ,
            # A relative path would mean another folder to the child.
            "RECSYS_HOME": str(home()),
            "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "WARNING",
            **(env or {}),
        }
        self.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()

    def start(self) -> None:
        self.log.parent.mkdir(parents=True, exist_ok=True)
        if self.log.exists() and self.log.stat().st_size > LOG_BYTES:
            self.log.replace(self.log.with_suffix(".old"))
        with self.log.open("ab") as output:
            self._log_start = output.tell()
            self._process = subprocess.Popen(
                self._command,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                # Prefect reads .env and prefect.toml from the working folder.
                cwd=self.log.parent,
                env=self._env,
                # Ctrl-C must not reach a server before the run has told it how it ended.
                start_new_session=True,
            )

    def stop(self) -> None:
        """Return once the process and all that it started have ended."""
        assert self._process.stdin
        self._process.stdin.close()
        self._process.wait()

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def obituary(self) -> str:
        """Says that the process has ended and, where its log tells, why."""
        lines = self.log.read_bytes()[self._log_start :].decode(errors="replace").splitlines()
        reason = next((line for line in reversed(lines) if "Error: " in line), "")
        reason = reason.removeprefix("recsys.errors.RecsysError: ")
        return f"The {self.name} has stopped; see {self.log}. {redact(reason)}".strip()


class Server(Child):
    """A child that is ready once `health`, a URL, answers."""

    def __init__(
        self, name: str, arguments: Sequence[str], env: Mapping[str, str], health: str
    ) -> None:
        super().__init__(name, arguments, env)
        self._health = health

    def wait_until_ready(self) -> None:
        import httpx

        deadline = time.monotonic() + START_SECONDS
        with httpx.Client(trust_env=False, timeout=2) as client:
            while time.monotonic() < deadline:
                if not self.alive:
                    raise RecsysError(self.obituary())
                try:
                    client.get(self._health).raise_for_status()
                    return
                except httpx.HTTPError:
                    time.sleep(0.05)
        raise RecsysError(f"The {self.name} did not start in {START_SECONDS} s; see {self.log}.")


def free_port(port: int = 0) -> int:
    """`port`, or any free one. Raises OSError if it is taken."""
    with socket.create_server((HOST, port)) as probe:
        return int(probe.getsockname()[1])
