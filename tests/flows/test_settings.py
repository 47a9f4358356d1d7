import os
from unittest import mock

import pytest

from recsys.errors import RecsysError
from recsys_flows import settings
from recsys_flows.servers import flow_run_url, is_up, mlflow_run_url
from recsys_flows.servers.addresses import Up
from recsys_flows.servers.stores import migrate_once
from tests.flows.machine import bare_environment


@pytest.fixture(autouse=True)
def _own_environment(tmp_path):
    with mock.patch.dict(os.environ, bare_environment(), clear=True):
        os.environ["RECSYS_HOME"] = str(tmp_path)
        yield


def test_state_goes_under_recsys_home_even_for_a_user_of_prefect(tmp_path):
    os.environ.update(PREFECT_HOME="/somewhere/else", PREFECT_PROFILE="cloud")
    settings.configure()
    assert os.environ["PREFECT_HOME"] == str(tmp_path / "prefect")
    assert os.environ["MLFLOW_TRACKING_URI"] == f"sqlite:///{tmp_path}/mlflow/mlflow.db"
    assert "PREFECT_PROFILE" not in os.environ


def test_other_users_cannot_read_prefects_database(tmp_path):
    settings.configure()
    assert (tmp_path / "prefect").stat().st_mode & 0o077 == 0


def test_telemetry_is_off_unless_the_user_turns_it_on():
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "false"
    settings.configure()
    assert os.environ["MLFLOW_DISABLE_TELEMETRY"] == "false"
    assert os.environ["PREFECT_SERVER_ANALYTICS_ENABLED"] == "false"


def test_the_local_store_follows_recsys_home_and_is_never_taken_for_a_teams(tmp_path):
    settings.configure()
    os.environ["RECSYS_HOME"] = str(tmp_path / "other")
    settings.configure()
    assert os.environ["MLFLOW_TRACKING_URI"] == f"sqlite:///{tmp_path}/other/mlflow/mlflow.db"
    assert settings.team_address("MLFLOW_TRACKING_URI") is None


def test_a_teams_server_is_kept_and_stores_the_artifacts():
    os.environ["MLFLOW_TRACKING_URI"] = "https://mlflow.example"
    settings.configure()
    assert os.environ["MLFLOW_TRACKING_URI"] == "https://mlflow.example"
    assert settings.artifact_location("films") is None


def test_experiments_with_like_names_get_their_own_folders_inside_the_home(tmp_path):
    places = {settings.artifact_location(name) for name in ["a/b", "a b", "../a-b"]}
    assert len(places) == 3
    assert {place.rpartition("/")[0] for place in places} == {f"file://{tmp_path}/mlflow/artifacts"}


def test_local_servers_are_not_asked_for_through_a_proxy():
    os.environ.update(HTTP_PROXY="http://proxy.example:3128", no_proxy="intranet")
    settings.configure()
    assert os.environ["no_proxy"] == "intranet,127.0.0.1"


def test_links_to_a_teams_servers_hold_no_password():
    os.environ["MLFLOW_TRACKING_URI"] = "https://ann:hunter2@mlflow.example/"
    os.environ["PREFECT_API_URL"] = "https://ann:hunter2@prefect.example/api"
    run = "https://mlflow.example/#/experiments/1/runs/abc?workflowType=machine_learning"
    assert mlflow_run_url("1", "abc") == run
    assert flow_run_url("abc") == "https://prefect.example/runs/flow-run/abc"


def test_a_reused_process_id_is_not_taken_for_recsys_up():
    Up(pid=os.getpid(), started=1.0, prefect_port=4301, mlflow_port=5301).write()
    assert not is_up()
    assert flow_run_url("abc") == "http://127.0.0.1:4301/runs/flow-run/abc"


def test_a_database_whose_creation_was_cut_short_is_made_again(tmp_path):
    database = tmp_path / "store.db"

    def killed():
        database.write_text("half")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        migrate_once(database, "pytest", killed)
    migrate_once(database, "pytest", lambda: database.touch(exist_ok=False))
    migrate_once(database, "pytest", killed)
    assert database.read_text() == ""


def test_a_failed_upgrade_keeps_the_database(tmp_path):
    database = tmp_path / "store.db"
    migrate_once(database, "pytest", lambda: database.write_text("runs"))
    with pytest.raises(RecsysError, match=r"store\.db: division by zero"):
        migrate_once(database, "ruff", lambda: 1 / 0)
    migrate_once(database, "ruff", lambda: None)
    assert database.read_text() == "runs"
