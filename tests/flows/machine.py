"""A user's machine, for tests that start real processes on it."""

import json
import os
import random
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import httpx
import psutil
import pytest

PROJECT = Path(__file__).parents[2]
RECSYS = Path(sys.executable).with_name("recsys")
PATIENCE_SECONDS = 240
FINAL = ("Completed", "Failed", "Crashed", "Cancelled")


def until(condition):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.2)
    return value


def require(program, *folders):
    """The path of a program. Without it the test is skipped, except in CI."""
    path = os.pathsep.join([os.environ["PATH"], *map(str, folders)])
    if not (found := shutil.which(program, path=path)):
        assert not os.environ.get("CI"), f"{program} is not installed"
        pytest.skip(f"{program} is not installed")
    return Path(found).resolve()


def closed_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def ratings_csv(users=60):
    """A small file in which each user keeps to one half of the items."""
    dice = random.Random(0)
    rows = [
        f"u{user},i{item},{dice.randint(3, 5)}"
        for user in range(users)
        for item in dice.sample(range(user % 2, 40, 2), 12)
    ]
    return "\n".join(["user,item,rating", *rows, ""])


def bare_environment():
    """Without the settings that other tests in this process have made."""
    ours = ("PREFECT", "MLFLOW", "_MLFLOW", "RECSYS", "_RECSYS", "DO_NOT_TRACK")
    return {name: value for name, value in os.environ.items() if not name.startswith(ours)}


class Machine:
    """An empty `RECSYS_HOME`, user's home and working folder."""

    def __init__(self, root, **env):
        self.root = root
        self.home, self.user_home, self.folder = root / "state", root / "user", root / "work"
        self.user_home.mkdir(parents=True)
        self.folder.mkdir()
        self.env = bare_environment() | {
            "RECSYS_HOME": str(self.home),
            "HOME": str(self.user_home),
            "TEST_MACHINE": str(root),
            **env,
        }
        self._started = 0

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.power_off()

    def run(self, *command, check=True, **env):
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=self.env | env,
            capture_output=True,
            text=True,
            timeout=2 * PATIENCE_SECONDS,
        )
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done

    def start(self, *command, **env):
        """Start a process. Its `output()` is all that it has printed."""
        self._started += 1
        log = self.root / f"process-{self._started}.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                command,
                cwd=self.folder,
                env=self.env | env,
                stdout=output,
                stderr=output,
                start_new_session=True,
                # Tests that were started in the background would pass on their deafness to Ctrl-C.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        process.output = log.read_text
        return process

    def processes(self):
        """All that were started on this machine and still run, orphans included."""
        return [
            process
            for process in psutil.process_iter(["environ", "cmdline"])
            if (process.info["environ"] or {}).get("TEST_MACHINE") == str(self.root)
        ]

    def power_off(self):
        while processes := self.processes():
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.kill()

    def prefect_rows(self, query):
        with closing(sqlite3.connect(self.home / "prefect" / "prefect.db", timeout=60)) as database:
            return database.execute(query).fetchall()

    def schedules(self):
        listed = json.loads(self.run(RECSYS, "schedule", "list", "--json").stdout)
        return {schedule["name"]: schedule for schedule in listed}


def says(process, text):
    """Wait for a process to print `text`."""

    def printed():
        ended = process.poll() is not None
        assert text in process.output() or not ended, process.output()
        return text in process.output()

    until(printed)


class PrefectApi:
    """What a user can see and do in Prefect's UI."""

    def __init__(self, port):
        self.ui = f"http://127.0.0.1:{port}"

    def answers(self):
        try:
            return httpx.get(f"{self.ui}/api/ready", trust_env=False).is_success
        except httpx.TransportError:
            return False

    def post(self, path, **body):
        def answer():
            response = httpx.post(f"{self.ui}/api{path}", json=body, trust_env=False, timeout=60)
            # 503 means that SQLite is busy.
            return response.status_code != 503 and response

        return until(answer).raise_for_status().json()

    def deployment(self, name):
        [found] = self.post("/deployments/filter", deployments={"name": {"any_": [name]}})
        return found["id"]

    def trigger(self, name, **body):
        return self.post(f"/deployments/{self.deployment(name)}/create_flow_run", **body)["id"]

    def runs(self, name):
        """The schedule's runs that have begun or ended, oldest first."""
        runs = self.post(
            "/flow_runs/filter",
            deployments={"name": {"any_": [name]}},
            sort="EXPECTED_START_TIME_ASC",
        )
        return [run for run in runs if run["state_type"] != "SCHEDULED"]

    def endings(self, name, count=1):
        """Wait for `count` runs to end, and return their states. A skipped run is not one."""

        def ended():
            states = [run["state"] for run in self.runs(name) if run["state_name"] in FINAL]
            return len(states) >= count and states

        return until(ended)
