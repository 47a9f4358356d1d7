"""No container engine is needed: the file's own commands and environment run as processes."""

import json
import os
import re
import subprocess
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import httpx
import pytest

from tests.flows.machine import (
    PROJECT,
    RECSYS,
    Machine,
    PrefectApi,
    closed_port,
    ratings_csv,
    require,
    until,
)

pytestmark = pytest.mark.slow

OURS = ["prefect", "mlflow", "runner"]


def read_compose(**env):
    command = require("docker-compose"), "--env-file", os.devnull, "config", "--format", "json"
    env = {"PATH": os.environ["PATH"], "PWD": str(PROJECT), **env}
    return json.loads(subprocess.check_output(command, cwd=PROJECT, env=env))


@pytest.fixture(scope="module")
def services():
    return read_compose()["services"]


class TestTheFile:
    def test_only_the_uis_are_published_and_only_on_this_machine(self, services):
        ports = [port for service in services.values() for port in service.get("ports", [])]
        published = {(port["host_ip"], port["published"]) for port in ports}
        assert published == {("127.0.0.1", "4200"), ("127.0.0.1", "5000")}

    def test_postgres_has_no_password_and_so_no_network(self, services):
        assert "PASSWORD" not in json.dumps(services).upper()
        assert services["postgres"]["network_mode"] == "none"

    def test_one_image_that_is_not_root_serves_the_rest(self, services):
        assert len({services[name]["image"] for name in OURS}) == 1
        assert not any("user" in services[name] for name in OURS)
        assert re.findall(r"^USER (\w+)", (PROJECT / "Dockerfile").read_text(), re.M) == ["recsys"]

    def test_the_data_folder_has_the_same_path_inside_as_outside(self, services):
        [data] = [mount for mount in services["runner"]["volumes"] if mount["type"] == "bind"]
        assert data["source"] == data["target"] == str(PROJECT / "data")


class Stack:
    """Stands in for the engine: volumes become folders, and host names become 127.0.0.1."""

    def __init__(self, machine, compose, volumes):
        self.machine, self.compose, self.volumes = machine, compose, volumes
        self.ports = {"4200": closed_port(), "5000": closed_port()}
        self.postgres = require("initdb", *Path("/usr/lib/postgresql").glob("*/bin")).parent
        path = os.pathsep.join([str(RECSYS.parent), str(self.postgres), os.environ["PATH"]])
        self.env = {"PATH": path, "PGPORT": str(closed_port())}
        self.processes = {}

    def inside(self, name, text):
        """`text`, as it reads in the service's container, for this machine."""
        text = re.sub(r"\b(4200|5000)\b", lambda port: str(self.ports[port[0]]), text)
        text = re.sub(r"0\.0\.0\.0|(?<=//)(prefect|mlflow)(?=:)", "127.0.0.1", text)
        for mount in self.compose["services"][name]["volumes"]:
            if mount["type"] == "volume":
                text = text.replace(mount["target"], str(self.volumes / mount["source"]))
        return text

    def environment(self, name):
        image = re.findall(r"^ENV (\w+)=(\S+)", (PROJECT / "Dockerfile").read_text(), re.M)
        variables = dict(image) | self.compose["services"][name]["environment"]
        return self.env | {
            key: self.inside(name, value) for key, value in variables.items() if value is not None
        }

    def start(self, name):
        command = [self.inside(name, word) for word in self.compose["services"][name]["command"]]
        self.processes[name] = self.machine.start(*command, **self.environment(name))

    def start_postgres(self):
        """What the postgres image does with its variables and its first script."""
        variables = self.compose["services"]["postgres"]["environment"]
        data, socket = self.volumes / "database", self.volumes / "socket"
        user = f"--username={variables['POSTGRES_USER']}"
        # Postgres refuses to run as root.
        unprivileged = ["runuser", "--user", "nobody", "--"] if os.geteuid() == 0 else []

        def run(*command):
            env = self.machine.env | self.env
            subprocess.run([*unprivileged, *command], cwd=self.volumes, env=env, check=True)

        run("mkdir", socket)
        run("initdb", "--no-sync", user, f"--auth={variables['POSTGRES_HOST_AUTH_METHOD']}", data)
        options = f"-k {socket} -h 127.0.0.1"
        run("pg_ctl", "start", "--pgdata", data, "--log", data / "log", "--options", options)
        for statement in self.compose["configs"]["databases"]["content"].splitlines():
            run("psql", user, "--host", socket, "--command", statement, "postgres")
        self.stop_postgres = lambda: run("pg_ctl", "stop", "--pgdata", data, "--mode", "immediate")

    def wait_until_healthy(self, name):
        kind, *words = self.compose["services"][name]["healthcheck"]["test"]
        words = [self.inside(name, word) for word in words]
        command = ["sh", "-c", *words] if kind == "CMD-SHELL" else words

        def healthy():
            if process := self.processes.get(name):
                assert process.poll() is None, process.output()
            return self.machine.run(*command, check=False, **self.env).returncode == 0

        until(healthy)


@pytest.fixture
def stack(tmp_path):
    with Machine(tmp_path) as machine, tempfile.TemporaryDirectory() as volumes:
        Path(volumes).chmod(0o777)
        stack = Stack(machine, read_compose(RECSYS_DATA=str(machine.folder)), Path(volumes))
        stack.start_postgres()
        yield stack
        for process in reversed(stack.processes.values()):
            process.terminate()
            process.wait()
        stack.stop_postgres()


def test_a_schedule_from_the_host_fires_through_the_services_and_outlives_them(stack):
    stack.wait_until_healthy("postgres")
    for names in (["prefect", "mlflow"], ["runner"]):
        for name in names:
            stack.start(name)
        for name in names:
            stack.wait_until_healthy(name)
    host, prefect = stack.machine, PrefectApi(stack.ports["4200"])
    mlflow = f"http://127.0.0.1:{stack.ports['5000']}"
    search = f"{mlflow}/api/2.0/mlflow/experiments/search?max_results=9"

    # Between containers, the services go by their names.
    for url, name in [
        (f"{prefect.ui}/api/hello", "prefect:4200"),
        (search, stack.inside("mlflow", "mlflow:5000")),
    ]:
        assert httpx.get(url, headers={"Host": name}, trust_env=False).status_code == 200
        assert httpx.get(url, headers={"Host": "other.example"}, trust_env=False).status_code == 403

    host.env |= {"PREFECT_API_URL": f"{prefect.ui}/api", "MLFLOW_TRACKING_URI": mlflow}
    (host.folder / "ratings.csv").write_text(ratings_csv())
    flags = "--data", "ratings.csv", "--model", "popular", "--export", "top.csv"
    added = host.run(RECSYS, "schedule", "add", "shop", "--cron", "* * * * * */10", *flags)
    assert "recsys up" not in added.stderr
    assert prefect.endings("shop")[0]["type"] == "COMPLETED"
    assert "item" in (host.folder / "top.csv").read_text()
    assert any(path.is_file() for path in (stack.volumes / "artifacts").rglob("*"))
    assert not [*stack.volumes.glob("*/*/*.db"), *host.home.glob("*/*.db")]
    advice = host.run(RECSYS, "recommend", "--name", "shop", "--user", "u0", "-n", "3", "--json")
    assert len(json.loads(advice.stdout)) == 3

    for name in ("runner", "prefect"):
        stack.processes[name].kill()
        stack.processes[name].wait()
    killed = datetime.now(UTC)
    stack.start("prefect")
    stack.wait_until_healthy("prefect")
    stack.start("runner")
    until(
        lambda: any(
            run["state_type"] == "COMPLETED" and datetime.fromisoformat(run["start_time"]) > killed
            for run in prefect.runs("shop")
        )
    )
