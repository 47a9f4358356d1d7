import base64
import json
import os
import shlex
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import pytest

from tests.flows.machine import RECSYS, Machine, closed_port, says, until
from tests.flows.shop import Shop, ratings_csv

pytestmark = pytest.mark.slow

HALTING = """
import sys, time
from pathlib import Path
from recsys_flows.cli import main

name, flag = sys.argv.pop(1), Path(sys.argv.pop(1))

def halt(event, arguments):
    if event == "os.rename" or (event == "open" and "w" in (arguments[1] or "")):
        if str(arguments[0]).endswith(name):
            flag.touch()
            time.sleep(600)

sys.addaudithook(halt)
main()
"""
"""`recsys`, which halts when it is about to write or rename a file of a given name."""


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    """With a champion, of the experiment `work`."""
    with Machine(tmp_path_factory.mktemp("machine")) as machine:
        machine.shop = Shop(machine.folder)
        machine.run(RECSYS, "run", "--name=work", "--data=data.csv", "--model=popular")
        machine.run(RECSYS, "promote")
        yield machine


def mlflow_rows(machine, query):
    with closing(sqlite3.connect(machine.home / "mlflow" / "mlflow.db", timeout=60)) as database:
        return database.execute(query).fetchall()


def the_one_line(done):
    assert done.returncode == 1, done.stderr
    assert "Traceback" not in done.stderr
    [line] = [line for line in done.stderr.splitlines() if line.startswith("Error: ")]
    assert done.stderr.endswith(f"{line}\n")
    assert len(line) < 400
    return line


def secrets_in(machine, printed):
    files = [path for path in machine.home.rglob("*") if path.is_file()]
    texts = {"output": printed.encode(), **{path: path.read_bytes() for path in files}}
    return [place for place, text in texts.items() if b"hunter2" in text or b"sesame" in text]


@pytest.mark.parametrize("name", ["SIGKILL", "SIGTERM", "SIGINT"])
def test_a_signal_in_any_stage_loses_nothing_and_leaves_nothing_running(machine, publisher, name):
    shop, flag, number = machine.shop, machine.folder / "stalled", signal.Signals[name]
    users, fits, printed = 200 + number, machine.folder / "fits", []
    publisher.text = ratings_csv(users)
    run = "run", "--name=work", f"--data={publisher.url}", "--model=bias", "--model=moody.py"

    def interrupt(*command, when=flag.exists):
        flag.unlink(missing_ok=True)
        process = machine.start(*command)
        until(lambda: when() or process.poll() is not None)
        # A terminal sends Ctrl-C to the whole group. `kill` reaches the one process.
        (os.killpg if name == "SIGINT" else os.kill)(process.pid, number)
        assert process.wait(60) in (-number, 128 + number), process.output()
        assert "Traceback" not in process.output()
        printed.append(process.output())
        until(lambda: not machine.processes())

    def halting_at(file):
        return sys.executable, "-c", HALTING, file, flag

    publisher.open.clear()
    interrupt(RECSYS, *run, when=publisher.stalled.is_set)
    publisher.open.set()
    interrupt(*halting_at("fold-0.npy"), *run)
    shop.mood.write_text("stall")
    interrupt(RECSYS, *run)
    shop.mood.unlink()
    interrupt(*halting_at("MLmodel"), *run[:-2], run[-1])

    fits.unlink()
    (machine.folder / "top.csv").write_text("yesterday's")
    interrupt(*halting_at("top.csv"), "recommend", "--all", "--out=top.csv")
    assert "Using the champion" in printed[-1]
    assert (machine.folder / "top.csv").read_text() == "yesterday's"
    statuses = mlflow_rows(machine, "select distinct status from runs")
    assert set(statuses) - {("FAILED",)} == {("FINISHED",), ("KILLED",)}

    done = machine.run(RECSYS, *run, "--json")
    assert json.loads(done.stdout)["winner"] == "moody"
    # Only the refit on all the data was left to do, and all the data came.
    assert fits.read_text().split() == [str(12 * users)]
    states = "select state_type from flow_run union select state_type from task_run"
    assert {state for [state] in machine.prefect_rows(states)} <= {"COMPLETED", "CRASHED", "FAILED"}
    assert list((machine.home / "cache").glob("*/.partial-*")) == []
    assert secrets_in(machine, "".join([*printed, done.stdout, done.stderr])) == []


def test_the_secrets_of_a_url_that_fails_show_nowhere(machine, publisher):
    publisher.status = 403
    done = machine.run(RECSYS, "run", "--name=work", f"--data={publisher.url}", check=False)
    assert "403" in the_one_line(done)
    assert secrets_in(machine, done.stdout + done.stderr) == []


def test_four_runs_start_at_once_on_an_empty_home(tmp_path):
    with Machine(tmp_path) as machine:
        Shop(machine.folder)
        command = RECSYS, "run", "--data=data.csv", "--model=moody.py"
        four = [machine.start(*command) for _ in range(4)]
        for process in four:
            assert process.wait() == 0, process.output()
        statuses = mlflow_rows(machine, "select status, count(*) from runs group by status")
        assert statuses == [("FINISHED", 4 * (1 + 3))]
        # For validation, for the test and for serving: each was fitted once, and shared.
        assert len((machine.folder / "fits").read_text().split()) == 3


@pytest.mark.parametrize("command", ["run", "promote"])
def test_an_unreachable_tracking_server_is_named_without_its_password(machine, command):
    place = f"127.0.0.1:{closed_port()}"
    uri = f"http://ann:hunter2@{place}"
    done = machine.run(RECSYS, command, check=False, MLFLOW_TRACKING_URI=uri)
    assert f"{place} is not answering" in the_one_line(done)
    assert secrets_in(machine, done.stdout + done.stderr) == []


def test_a_tracking_server_still_gets_the_login_in_its_address(machine, publisher):
    uri = f"http://ann:hunter%402@127.0.0.1:{publisher.server_port}"
    the_one_line(machine.run(RECSYS, "promote", check=False, MLFLOW_TRACKING_URI=uri))
    assert publisher.login == f"Basic {base64.b64encode(b'ann:hunter@2').decode()}"


def test_a_teams_tracking_server_holds_the_champion_and_its_death_gets_one_line(tmp_path):
    with Machine(tmp_path, MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false") as machine:
        shop, port = Shop(machine.folder), closed_port()
        flags = f"--port={port}", "--workers=1", "--backend-store-uri=sqlite:///team.db"
        serve = RECSYS.with_name("mlflow"), "server", *flags
        server = machine.start(*serve, MLFLOW_DISABLE_TELEMETRY="true")
        says(server, "Application startup complete")
        uri = {"MLFLOW_TRACKING_URI": f"http://ann:hunter2@127.0.0.1:{port}"}
        for command in (("run", "--model=popular", "--data=data.csv"), ("promote",)):
            machine.run(RECSYS, *command, **uri)
        machine.run(RECSYS, "clean", "--keep=0", **uri)
        assert len(list(machine.folder.glob("mlartifacts/**/MLmodel"))) == 2
        assert "champion" in machine.run(RECSYS, "predict", "0", "i0", **uri).stderr

        def kill():
            until((machine.folder / "stalled").exists)
            os.killpg(server.pid, signal.SIGKILL)
            shop.mood.unlink()

        shop.mood.write_text("stall")
        threading.Thread(target=kill).start()
        done = machine.run(RECSYS, "run", "--model=moody.py", "--data=data.csv", check=False, **uri)
        assert f"127.0.0.1:{port}" in the_one_line(done)
        assert secrets_in(machine, done.stdout + done.stderr) == []


@pytest.mark.parametrize("when", ["before", "during"])
def test_a_full_disk_gets_one_line_and_clean_still_works(machine, when):
    private = "unshare", "--user", "--map-root-user", "--mount"
    probe = *private, "mount", "-t", "tmpfs", "tmpfs", machine.home
    if not shutil.which("unshare") or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("cannot mount a small tmpfs")
    copy = shutil.copytree(machine.home, machine.root / f"home-{when}")
    recsys, filler = shlex.quote(str(RECSYS)), 'cat /dev/zero > "$RECSYS_HOME/filler" 2> /dev/null'
    if when == "during":
        machine.shop.mood.write_text("stall")
        filler = f"(until [ -e stalled ]; do sleep 0.1; done; {filler}; rm mood) &"
    script = f"""
        mount -t tmpfs -o size=100m tmpfs "$RECSYS_HOME" && cp -a "$0/." "$RECSYS_HOME" || exit
        rm -f stalled
        {filler}
        {recsys} run --name=work --data=data.csv --model=moody.py; status=$?
        {recsys} clean 2>&1 && {recsys} recommend --user=0 2>&1 && echo recovered
        exit $status
    """
    done = machine.run(*private, "sh", "-c", script, copy, check=False)
    line = the_one_line(done)
    assert "disk is full" in line
    assert "recsys clean" in line
    assert "recovered" in done.stdout
