import os
import shutil
import signal
import sys

import pytest

from tests.flows.machine import RECSYS, Machine, PrefectApi, closed_port, says, until

pytestmark = pytest.mark.slow

FLOW = """
import sys, time
from pathlib import Path
from recsys.errors import RecsysError
from recsys_flows.servers import claim, connected

try:
    with connected():
        import mlflow
        from prefect import flow, get_run_logger, task

        @task
        def step(number):
            if number == int(sys.argv[2]):
                time.sleep(2)
                print("stuck", flush=True)
                while not Path("go on").exists():
                    time.sleep(0.1)

        @flow(on_running=[claim])
        def steps():
            mlflow.MlflowClient().create_run("0")
            for number in range(int(sys.argv[1])):
                step(number)
            get_run_logger().info("last words")

        steps()
except RecsysError as error:
    sys.exit(str(error))
"""


def a_flow(tasks=1, stuck_at=-1):
    return sys.executable, "-c", FLOW, str(tasks), str(stuck_at)


@pytest.fixture
def machine(tmp_path):
    with Machine(tmp_path) as machine:
        yield machine


@pytest.fixture(scope="module")
def databases(tmp_path_factory):
    """A home whose databases exist and are empty, since they take seconds to make."""
    with Machine(tmp_path_factory.mktemp("databases")) as machine:
        machine.run(sys.executable, "-c", FLOW.replace("steps()\n", "pass\n"))
    return machine.home


@pytest.fixture
def machine_in_use(machine, databases):
    shutil.copytree(databases, machine.home)
    return machine


def states(machine, table):
    return dict(machine.prefect_rows(f"select state_type, count(*) from {table} group by 1"))


def test_four_flows_at_once_on_an_empty_home_lose_nothing_and_leave_nothing(machine):
    flows = [machine.start(*a_flow(tasks=200)) for _ in range(4)]
    assert [(flow.wait(), flow.output()) for flow in flows] == [(0, "")] * 4
    assert machine.processes() == []
    assert states(machine, "flow_run") == {"COMPLETED": 4}
    assert states(machine, "task_run") == {"COMPLETED": 800}
    assert machine.prefect_rows("select count(*) from log where message = 'last words'") == [(4,)]
    assert [*machine.folder.iterdir(), *machine.user_home.iterdir()] == []


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"])
def test_a_signal_orphans_no_server_and_leaves_nothing_running(machine_in_use, name):
    machine = machine_in_use
    flow = machine.start(*a_flow(tasks=3, stuck_at=1))
    says(flow, "stuck")
    os.killpg(flow.pid, signal.Signals[name])
    assert flow.wait() != 0
    until(lambda: not machine.processes())
    machine.run(*a_flow(tasks=0))
    assert states(machine, "flow_run") == {"CRASHED": 1, "COMPLETED": 1}
    assert states(machine, "task_run") == {"CRASHED": 1, "COMPLETED": 1}


def test_a_flow_that_is_still_going_is_not_taken_for_crashed(machine_in_use):
    machine = machine_in_use
    says(machine.start(*a_flow(stuck_at=0)), "stuck")
    machine.run(*a_flow())
    assert states(machine, "flow_run") == {"RUNNING": 1, "COMPLETED": 1}


def test_a_flow_outlives_the_recsys_up_whose_server_it_uses(machine_in_use):
    machine = machine_in_use
    ports = f"--prefect-port={closed_port()}", f"--mlflow-port={closed_port()}"
    up = machine.start(RECSYS, "up", *ports)
    says(up, "Ctrl-C")
    flow = machine.start(*a_flow(tasks=20, stuck_at=1))
    says(flow, "stuck")
    up.terminate()
    assert up.wait() == 0
    (machine.folder / "go on").touch()
    assert (flow.wait(), flow.output()) == (0, "stuck\n")
    assert machine.processes() == []
    assert states(machine, "flow_run") == {"COMPLETED": 1}
    assert states(machine, "task_run") == {"COMPLETED": 20}


def test_a_teams_server_that_goes_during_a_flow_is_named_in_one_line(machine_in_use):
    machine, port = machine_in_use, closed_port()
    server = machine.start(
        *(sys.executable, "-m", "recsys_flows.servers.prefect_server", str(port)),
        PREFECT_SERVER_DATABASE_CONNECTION_URL=(
            f"sqlite+aiosqlite:///{machine.home}/prefect/prefect.db"
        ),
    )
    until(PrefectApi(port).answers)
    team = {"PREFECT_API_URL": f"http://127.0.0.1:{port}/api", "PREFECT_CLIENT_MAX_RETRIES": "0"}
    flow = machine.start(*a_flow(tasks=100, stuck_at=1), **team)
    says(flow, "stuck")
    server.kill()
    (machine.folder / "go on").touch()
    until(flow.poll)
    [_, line] = flow.output().splitlines()
    assert f"127.0.0.1:{port}/api is not answering" in line


def test_a_power_cut_while_the_databases_are_made_does_no_harm(machine):
    machine.start(*a_flow())
    until((machine.home / "prefect" / "prefect.db").exists)
    machine.power_off()
    machine.run(*a_flow())
    assert states(machine, "flow_run") == {"COMPLETED": 1}


def test_files_in_the_working_folder_do_not_redirect_a_run(machine):
    (machine.folder / ".env").write_text(f"PREFECT_API_URL=http://127.0.0.1:{closed_port()}/api")
    machine.run(*a_flow(), RECSYS_HOME="../state")
    assert states(machine, "flow_run") == {"COMPLETED": 1}


@pytest.mark.parametrize(
    ("variable", "server"), [("PREFECT_API_URL", "Prefect"), ("MLFLOW_TRACKING_URI", "MLflow")]
)
def test_an_unreachable_server_is_named_in_one_line_without_its_password(machine, variable, server):
    place = f"127.0.0.1:{closed_port()}/api"
    done = machine.run(*a_flow(), check=False, **{variable: f"http://ann:hunter2@{place}"})
    [line] = done.stderr.splitlines()
    assert line.startswith(f"The {server} server at http://{place} is not answering.")
    assert variable in line
    assert machine.processes() == []


def test_an_unreachable_database_is_named_without_its_password(machine):
    place = f"127.0.0.1:{closed_port()}/runs"
    uri = f"postgresql+psycopg2://ann:hunter2@{place}"
    [line] = machine.run(*a_flow(), check=False, MLFLOW_TRACKING_URI=uri).stderr.splitlines()
    assert f"postgresql+psycopg2://{place} is not answering" in line


@pytest.mark.parametrize("store", ["prefect", "mlflow"])
def test_a_damaged_database_is_named_and_left_alone(machine, store):
    database = machine.home / store / f"{store}.db"
    database.parent.mkdir(parents=True)
    database.write_text("This is not SQLite. " * 100)
    [line] = machine.run(*a_flow(), check=False).stderr.splitlines()
    assert str(database) in line
    assert "not a database" in line
    assert database.read_text() == "This is not SQLite. " * 100
