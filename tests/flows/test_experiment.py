"""The experiment flow, on real Prefect and MLflow."""

import json
import sys
from io import BytesIO

import pandas as pd
import pytest

import recsys
from recsys import RecsysError
from recsys.data.demo import demo
from recsys_flows.spec import ExperimentSpec
from tests.flows.machine import RECSYS, Machine, until
from tests.flows.shop import command


@pytest.fixture(scope="module")
def client(home):
    from mlflow import MlflowClient

    return MlflowClient()


@pytest.fixture(scope="module")
def default_run(client):
    return command("run")


def run(**fields):
    from recsys_flows.experiment import experiment

    return experiment(ExperimentSpec(**fields))


def children(client, run_id):
    experiment = client.get_run(run_id).info.experiment_id
    found = client.search_runs([experiment], f"tags.`mlflow.parentRunId` = '{run_id}'")
    return {child.info.run_name: child for child in found}


def test_the_default_run_picks_its_winner_on_validation_data(default_run):
    metrics = {result["model"]: result["metrics"] for result in default_run["results"]}
    floors, baselines = {"mean", "bias", "popular"}, {"implicit-als", "surprise-svd"}
    assert (
        set(metrics)
        == {"svd", "als", "ials", "sgd", "ease", "bayes", "hybrid"} | floors | baselines
    )
    assert default_run["winner"] == max(metrics, key=lambda m: metrics[m]["validation_ndcg_at_10"])
    assert "rmse" not in metrics["ials"]
    assert any("synthetic" in note for note in default_run["notes"])


def test_each_model_has_a_complete_child_run(client, default_run):
    parent, als = (
        client.get_run(default_run["run_id"]),
        children(client, default_run["run_id"])["als"],
    )
    train, test = recsys.split(demo())
    expected = recsys.evaluate(recsys.fit("als", train), test).metrics
    assert {key: als.data.metrics[key] for key in expected} == pytest.approx(expected, abs=1e-4)
    assert {"factors", "reg", "epochs", "biases", "seed"} <= set(als.data.params)
    assert len(client.get_metric_history(als.info.run_id, "loss")) == int(als.data.params["epochs"])
    assert als.data.metrics["fit_seconds"] > 0
    for tag in ("data_fingerprint", "split_fingerprint", "version.numba", "prefect.flow_run_id"):
        assert als.data.tags[tag] == parent.data.tags[tag]
    assert als.info.status == parent.info.status == "FINISHED"
    assert "| `als` |" in parent.data.tags["mlflow.note.content"]

    from recsys_flows.tracking.history import artifact

    per_user = pd.read_parquet(BytesIO(artifact(als.info.run_id, "per_user.parquet")))
    assert per_user["ndcg_at_10"].mean() == pytest.approx(als.data.metrics["ndcg_at_10"])


def test_prefect_has_each_stage_as_a_task_and_links_back(client, default_run):
    from prefect import get_client

    flow_run_id = client.get_run(default_run["run_id"]).data.tags["prefect.flow_run_id"]
    with get_client(sync_client=True) as prefect:
        assert f"mlflow:{default_run['run_id']}" in prefect.read_flow_run(flow_run_id).tags
        until(lambda: "report" in {task.name for task in prefect.read_task_runs()})
        names = {task.name for task in prefect.read_task_runs()}
    assert {"download", "preprocess", "train als", "evaluate als"} <= names


def test_a_logged_model_recommends_in_a_new_process(default_run, tmp_path):
    import mlflow

    [als] = [result for result in default_run["results"] if result["model"] == "als"]
    folder = mlflow.artifacts.download_artifacts(als["model_uri"], dst_path=tmp_path / "model")
    code = (
        "import sys, mlflow, pandas; model = mlflow.pyfunc.load_model(sys.argv[1]);"
        "assert model.metadata.signature;"
        "print(*model.predict(pandas.DataFrame({'user': [7]}), params={'n': 4})['item'])"
    )
    printed = Machine(tmp_path).run(sys.executable, "-c", code, folder).stdout.split()
    assert printed == recsys.fit("als", recsys.split(demo())[0]).recommend(7, 4)["item"].tolist()


def test_the_winner_that_recommends_knows_the_held_out_ratings(default_run):
    listed = command("recommend", "--name", "demo", "--user", 7, "-n", 1000)
    rated = demo().to_frame().query("user == '7'")["item"]
    assert {row["item"] for row in listed} == set(demo().items.ids) - set(rated)


def test_a_failed_model_is_marked_and_the_others_finish(client):
    from recsys_flows.outcome import ModelsFailedError

    with pytest.raises(ModelsFailedError, match="lr=9 is too high") as raised:
        run(name="failing", models=["sgd:lr=9", "als"])
    runs = children(client, raised.value.outcome.run_id)
    assert {name for name, child in runs.items() if child.info.status != "FINISHED"} == {"sgd"}
    assert runs["sgd"].info.status == "FAILED"
    assert "lr=9" in runs["sgd"].data.tags["error"]
    assert raised.value.outcome.best["predictor"] == "als"


def test_a_sweep_over_folds_gives_a_run_per_point_with_mean_and_spread(client):
    outcome = run(name="sweep", models=["als:factors=[2,4]"], split={"kind": "kfold", "folds": 3})
    runs = children(client, outcome.run_id)
    assert set(runs) == {"als:factors=2", "als:factors=4", "bias", "popular"}
    point = runs["als:factors=2"]
    folds = pd.Series([m.value for m in client.get_metric_history(point.info.run_id, "folds/rmse")])
    assert len(folds) == 3
    assert [point.data.metrics[key] for key in ("rmse", "rmse_std")] == pytest.approx(
        [folds.mean(), folds.std()]
    )


def test_changing_the_test_ratings_changes_no_model_and_no_choice(client, tmp_path):
    from recsys_flows.tracking.models import load_model

    train, test = (
        part.to_frame().rename(columns={"value": "rating"}) for part in recsys.split(demo())
    )
    train.to_csv(tmp_path / "train.csv", index=False)
    outcomes = []
    for name, ratings in (("true", test["rating"]), ("flipped", 6 - test["rating"])):
        test.assign(rating=ratings).to_csv(tmp_path / f"{name}.csv", index=False)
        data = {"source": tmp_path / "train.csv", "test": tmp_path / f"{name}.csv"}
        outcomes.append(run(name=name, data=data, models=["als", "hybrid"], tune=3))
    true, flipped = outcomes
    assert true.best == flipped.best
    for a, b in zip(true.results, flipped.results, strict=True):
        assert (a.label, a.params) == (b.label, b.params)
        assert a.metrics["ndcg_at_10"] != b.metrics["ndcg_at_10"]
        first, second = (load_model(r.model_uri).recommend(range(50)) for r in (a, b))
        pd.testing.assert_frame_equal(first, second)
    trials = children(client, true.result("als").run_id).values()
    assert len(trials) == 3
    best = min(trial.data.metrics["validation_rmse"] for trial in trials)
    assert true.result("als").metrics["validation_rmse"] == pytest.approx(best, abs=1e-3)


def test_compare_ranks_only_runs_that_share_a_split(client):
    first, second, other = (
        run(name="apart", models=[model], seed=seed).run_id
        for model, seed in (("als", 0), ("ials", 0), ("ials", 1))
    )
    groups = command("compare", first[:8], second, other)
    assert [len(group["results"]) for group in groups] == [6, 3]
    assert groups[0]["results"][0]["model"] == "ials"
    assert [one["run_id"] for one in command("compare", "--name", "apart")] == [
        other,
        second,
        first,
    ]


def test_with_several_experiments_a_command_asks_which(default_run):
    run(name="another", models=["popular"])
    with pytest.raises(RecsysError, match=r"--name: another.*demo"):
        command("similar", 12)


@pytest.mark.slow
def test_a_failure_gives_an_exit_status_and_leaves_the_working_folder_empty(tmp_path):
    with Machine(tmp_path) as machine:
        done = machine.run(RECSYS, "run", "--model", "sgd:lr=9", "--json", check=False)
    assert done.returncode == 1
    assert json.loads(done.stdout)["winner"] == "popular"
    assert "Traceback" not in done.stderr
    assert not [*machine.folder.iterdir(), *machine.user_home.glob(".prefect")]


def test_a_run_survives_another_that_records_the_same_data_in_the_same_instant(client):
    from mlflow.entities import DatasetInput
    from mlflow.store.tracking.dbmodels.models import SqlDataset
    from sqlalchemy import event

    rivals = []

    def get_there_first(mapper, connection, row):
        if not rivals:
            rivals.append(client.create_run(row.experiment_id).info.run_id)
            client.log_inputs(rivals[0], [DatasetInput(row.to_mlflow_entity())])

    event.listen(SqlDataset, "before_insert", get_there_first)
    try:
        outcome = run(name="same-instant", models=["popular"])
    finally:
        event.remove(SqlDataset, "before_insert", get_there_first)
    ours, theirs = (
        client.get_run(each).inputs.dataset_inputs for each in (outcome.run_id, *rivals)
    )
    assert [each.dataset for each in ours] == [theirs[0].dataset]


def test_the_latest_experiments_are_those_that_ran_last(client):
    from recsys_flows.tracking.history import latest_experiments

    for name in ("first", "second", "first"):
        run(name=name, models=["popular"])
    client.create_experiment("somebody else's")
    assert [each.name for each in latest_experiments(2)] == ["first", "second"]
