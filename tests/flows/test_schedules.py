import os
import signal
import socket
import time
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import httpx
import pytest

from tests.flows.machine import (
    RECSYS,
    Machine,
    PrefectApi,
    closed_port,
    ratings_csv,
    require,
    says,
    until,
)

pytestmark = pytest.mark.slow

NEVER = "0 3 29 2 *"
EVERY_TEN_SECONDS = "* * * * * */10"


class Up(PrefectApi):
    """A running `recsys up`."""

    def __init__(self, machine):
        port, mlflow_port = closed_port(), closed_port()
        super().__init__(port)
        self.machine, self.mlflow_ui = machine, f"http://127.0.0.1:{mlflow_port}"
        self.ratings = "ratings.csv"
        (machine.folder / self.ratings).write_text(ratings_csv())
        self.process = machine.start(
            RECSYS, "up", f"--prefect-port={port}", f"--mlflow-port={mlflow_port}"
        )
        says(self.process, "Ctrl-C")

    def prefect_servers(self):
        command = ["-m", "recsys_flows.servers.prefect_server"]
        return [p for p in self.machine.processes() if (p.info["cmdline"] or [])[2:4] == command]


def add(machine, name, *flags, cron=NEVER, check=True):
    command = RECSYS, "schedule", "add", name, "--cron", cron, "--model", "popular", *flags
    return machine.run(*command, check=check)


def hourly():
    """A schedule whose next time is half an hour away."""
    return f"{(datetime.now(UTC).minute + 30) % 60} * * * *"


@pytest.fixture
def machine(tmp_path):
    with Machine(tmp_path) as machine:
        yield machine


@pytest.fixture(scope="module")
def up(tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("up")) as machine:
        yield Up(machine)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--cron", "0 3 * *"], "'0 3 * *' names no time"),
        (["--cron", "0 3 31 2 *"], "'0 3 31 2 *' names no time"),
        (["--timezone", "Paris"], "Europe/Paris"),
        (["--name", "other"], "Drop --name"),
        (["--export", "top.txt"], ".csv or .parquet"),
        (["--data", "ratings.csv", "--export", "./ratings.csv"], "would overwrite the data"),
    ],
)
def test_a_mistake_gets_one_line_before_any_server_starts(machine, flags, words):
    (machine.folder / "ratings.csv").write_text(ratings_csv())
    done = add(machine, "nightly", *flags, check=False)
    [line] = done.stderr.splitlines()
    assert done.returncode != 0
    assert words in line
    assert not (machine.home / "logs").exists()


def test_schedules_are_kept_with_nothing_up_and_add_says_so(machine):
    added = add(machine, "nightly", "--timezone", "Asia/Tokyo", cron="0 3 * * *")
    assert "recsys up" in added.stderr
    next_run = datetime.fromisoformat(machine.schedules()["nightly"]["next_run"])
    assert f"{next_run.astimezone(ZoneInfo('Asia/Tokyo')):%H:%M}" == "03:00"
    assert next_run - datetime.now(UTC) < timedelta(days=1)

    machine.run(RECSYS, "schedule", "pause", "nightly")
    assert "paused" in machine.run(RECSYS, "schedule", "list").stdout
    assert "03:00 JST" in machine.run(RECSYS, "schedule", "resume", "nightly").stdout

    misspelt = machine.run(RECSYS, "schedule", "remove", "nighty", check=False)
    assert "Did you mean 'nightly'?" in misspelt.stderr
    machine.run(RECSYS, "schedule", "remove", "nightly")
    assert machine.prefect_rows("select id from flow_run union select id from deployment") == []
    assert machine.processes() == []


@pytest.mark.parametrize("flag", ["--prefect-port", "--mlflow-port"])
def test_a_taken_port_is_named_with_the_flag_that_changes_it(machine, flag):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        ports = {"--prefect-port": closed_port(), "--mlflow-port": closed_port()}
        ports[flag] = taken.getsockname()[1]
        done = machine.run(RECSYS, "up", *(f"{k}={v}" for k, v in ports.items()), check=False)
    [line] = done.stderr.splitlines()
    assert f"port {ports[flag]}: address already in use. Choose one with {flag}" in line


def test_a_second_up_points_to_the_first(up):
    ports = f"--prefect-port={closed_port()}", f"--mlflow-port={closed_port()}"
    [line] = up.machine.run(RECSYS, "up", *ports, check=False).stderr.splitlines()
    assert up.ui in line
    assert up.mlflow_ui in line


@pytest.mark.parametrize("header", [{"Origin": "https://other.example"}, {"Host": "other.example"}])
def test_another_web_site_cannot_use_the_local_prefect_server(up, header):
    with httpx.Client(base_url=up.ui, trust_env=False) as client:
        assert client.post("/api/flows/count", headers={"Origin": up.ui}).status_code == 200
        assert client.post("/api/flows/count", headers=header).status_code == 403


def test_a_run_uses_the_server_that_is_up_and_links_to_it(up):
    run = up.machine.start(RECSYS, "run", "--data", up.ratings, "--model", "popular")
    servers = set()
    while run.poll() is None:
        servers |= {server.pid for server in up.prefect_servers()}
        time.sleep(0.5)
    assert (run.returncode, len(servers)) == (0, 1)
    assert f"{up.mlflow_ui}/#/experiments/" in str(up.post("/artifacts/filter"))


def test_a_schedule_added_while_up_fires_on_its_relative_paths(up):
    flags = "--data", up.ratings, "--export", "top.csv"
    assert "recsys up" not in add(up.machine, "often", *flags, cron=EVERY_TEN_SECONDS).stderr
    assert up.endings("often")[0]["type"] == "COMPLETED"
    up.machine.run(RECSYS, "schedule", "remove", "often")
    assert "item" in (up.machine.folder / "top.csv").read_text()


def test_adding_a_name_again_replaces_its_times(up):
    add(up.machine, "twice", cron=hourly())
    add(up.machine, "twice", cron=NEVER)
    assert "-02-29T03:00" in up.machine.schedules()["twice"]["next_run"]


def test_a_schedule_runs_from_prefects_ui_and_shows_in_mlflows(up):
    from playwright.sync_api import expect, sync_playwright

    chromium = require("chromium")
    add(up.machine, "by-hand", "--data", up.ratings)
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        page = playwright.chromium.launch(executable_path=chromium, args=quiet).new_page()
        page.route(lambda url: "//127.0.0.1" not in url, lambda route: route.abort())
        page.set_default_timeout(120_000)
        page.goto(f"{up.ui}/deployments/deployment/{up.deployment('by-hand')}")
        page.get_by_role("button", name="Run", exact=True).click()
        page.get_by_text("Quick run").click()
        with page.expect_response("**/create_flow_run"):
            page.get_by_role("dialog").get_by_role("button", name="Run", exact=True).click()
        assert up.endings("by-hand")[0]["type"] == "COMPLETED"
        page.goto(f"{up.mlflow_ui}/#/experiments")
        expect(page.get_by_role("link", name="by-hand")).to_be_visible(timeout=120_000)


def test_a_url_keeps_working_and_its_secrets_show_nowhere(up, publisher):
    printed = add(up.machine, "private", "--data", publisher.url)
    up.trigger("private")
    assert up.endings("private")[0]["type"] == "COMPLETED"
    publisher.status = 403
    up.trigger("private")
    assert up.endings("private", 2)[1]["type"] == "FAILED"
    listed = up.machine.schedules()["private"]
    assert listed["last_state"] == "Failed"

    seen = [
        printed.stdout,
        printed.stderr,
        listed,
        up.process.output(),
        up.post("/block_documents/filter"),
    ]
    files = [path for path in up.machine.home.rglob("*") if path.is_file()]
    for secret in ("hunter2", "sesame"):
        assert secret not in str(seen)
        assert [
            path for path in files if path.exists() and secret.encode() in path.read_bytes()
        ] == []
    up.machine.run(RECSYS, "schedule", "remove", "private")
    assert up.post("/block_documents/filter") == []


def test_runs_of_one_schedule_wait_for_each_other_and_can_be_cancelled(up, publisher):
    add(up.machine, "queue", "--data", publisher.url)
    publisher.open.clear()
    first, _ = up.trigger("queue"), up.trigger("queue")
    until(publisher.stalled.is_set)
    # A whole other run comes and goes, so there was time and room to start the second.
    add(up.machine, "beside", "--data", up.ratings)
    up.trigger("beside")
    up.endings("beside")
    assert [run["id"] for run in up.runs("queue")] == [first]
    up.post(f"/flow_runs/{first}/set_state", state={"type": "CANCELLING"})
    until(lambda: "CANCELLED" in [run["state_type"] for run in up.runs("queue")])
    publisher.open.set()
    assert up.endings("queue", 2)[1]["type"] == "COMPLETED"
    up.machine.run(RECSYS, "schedule", "remove", "queue")


def test_with_two_runners_each_run_is_executed_once_and_alone(up, machine):
    team = {"PREFECT_API_URL": f"{up.ui}/api", "MLFLOW_TRACKING_URI": up.mlflow_ui}
    says(machine.start(RECSYS, "up", **team), "Ctrl-C")
    add(up.machine, "shared", "--data", up.ratings)
    for _ in range(2):
        up.trigger("shared")
    assert [state["type"] for state in up.endings("shared", 2)] == ["COMPLETED"] * 2
    first, second = sorted(up.runs("shared"), key=lambda run: run["start_time"])
    assert (first["run_count"], second["run_count"]) == (1, 1)
    assert first["end_time"] < second["start_time"]


def test_a_server_that_dies_is_started_again(up):
    [server] = up.prefect_servers()
    server.kill()
    says(up.process, "Starting it again")
    until(up.answers)
    assert up.process.poll() is None


def test_after_a_power_cut_in_a_run_one_run_makes_up_for_all_that_were_missed(machine, publisher):
    up = Up(machine)
    add(machine, "hourly", "--data", publisher.url, cron=hourly())
    publisher.open.clear()
    up.trigger("hourly")
    until(publisher.stalled.is_set)
    # Five hours pass.
    now = datetime.now(UTC)
    past = {"start_time": str(now - timedelta(hours=5)), "end_time": str(now), "min_runs": 5}
    up.post(f"/deployments/{up.deployment('hourly')}/schedule", **past)
    machine.power_off()
    publisher.open.set()

    up = Up(machine)
    up.endings("hourly", 2)
    states = [run["state_name"] for run in up.runs("hourly")]
    assert states == ["Completed", *["Skipped"] * 4, "Crashed"]
    assert machine.schedules()["hourly"]["last_state"] == "Completed"


@pytest.mark.parametrize(("name", "status"), [("SIGINT", 0), ("SIGKILL", -signal.SIGKILL)])
def test_a_signal_to_up_stops_its_servers_and_its_run(machine, publisher, name, status):
    up = Up(machine)
    add(machine, "stuck", "--data", publisher.url)
    publisher.open.clear()
    up.trigger("stuck")
    until(publisher.stalled.is_set)
    os.killpg(up.process.pid, signal.Signals[name])
    assert up.process.wait() == status
    until(lambda: not machine.processes())
    assert "Traceback" not in up.process.output()
    assert machine.schedules()["stuck"]["last_state"] == "Crashed"
    left = [*machine.folder.iterdir(), *machine.user_home.iterdir()]
    assert left == [machine.folder / up.ratings]
