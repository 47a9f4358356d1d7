"""On a real scheduler, with worker processes under memory limits."""

import json
import os
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import recsys
from recsys.algorithms import Context, create
from recsys.cluster import ClusterWorkers
from recsys.data.synthetic import synthetic
from recsys.training import train

pytestmark = pytest.mark.slow

DATA = synthetic(3000, 800, 120_000, seed=3)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        LocalCluster(
            n_workers=3,
            threads_per_worker=1,
            memory_limit="1GiB",
            host="127.0.0.1",
            dashboard_address=None,
            local_directory=tmp_path_factory.mktemp("dask"),
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def command(home, *arguments):
    program = [sys.executable, "-c", "from recsys_flows.cli import main; main()"]
    env = {**os.environ, "RECSYS_HOME": str(home)}
    return subprocess.run([*program, *map(str, arguments)], env=env, capture_output=True, text=True)


def assert_same(model, name):
    users = np.arange(len(DATA.users))
    expected = recsys.fit(name, DATA).scorer.scores(users)
    np.testing.assert_allclose(model.scorer.scores(users), expected, atol=1e-4)


def entries_held(dask_worker):
    parcels = (getattr(value, "contents", ()) for value in list(dask_worker.data.values()))
    return sum(len(p[1]) for p in parcels if len(p) == 3 and getattr(p[1], "dtype", "") == np.int32)


@pytest.mark.parametrize("name", ["als", "ials"])
def test_a_sharded_model_equals_the_local_one_and_no_worker_holds_all_ratings(client, name):
    held = []
    context = Context(
        workers=ClusterWorkers(), on_epoch=lambda _: held.append(client.run(entries_held))
    )
    assert_same(train(create(name), DATA, context), name)
    # Each rating is held twice, by user and by item, and never moves.
    assert sum(held[-1].values()) == 2 * len(DATA)
    assert max(held[-1].values()) < 0.75 * len(DATA)
    assert held[0] == held[-1]


def test_a_worker_killed_in_the_middle_changes_nothing(client):
    victims = list(client.run(os.getpid).values())

    def kill(epoch):
        if epoch.number in (2, 5):
            os.kill(victims.pop(), signal.SIGKILL)

    assert_same(
        train(create("ials"), DATA, Context(workers=ClusterWorkers(), on_epoch=kill)), "ials"
    )
    assert len(victims) == 1
    client.wait_for_workers(3, 60)


def test_folds_trials_and_exports_on_a_cluster_equal_those_on_one_machine(client, tmp_path):
    run = ["run", "--json", "--model", "sgd", "--model", "als:epochs=3", "--model", "sgd:lr=9"]
    run += ["--split", "kfold", "--folds", 2, "--tune", 5]
    found = {}
    for place, flags in (("here", []), ("there", ["--cluster", client.scheduler.address])):
        home, out = tmp_path / place, tmp_path / f"{place}.parquet"
        before = len(client.get_task_stream())
        done = command(home, *run, *flags)
        assert "diverged" in done.stderr
        tasks = len(client.get_task_stream()) - before
        assert command(home, "recommend", "--all", "--out", out, *flags).returncode == 0
        results = {r["label"]: r["metrics"].get("rmse") for r in json.loads(done.stdout)["results"]}
        found[place] = results, pd.read_parquet(out), tasks
    assert found["there"][0] == pytest.approx(found["here"][0], abs=1e-5)
    pd.testing.assert_frame_equal(found["there"][1], found["here"][1], atol=1e-4)
    # Five models on two folds, and five trials for each.
    assert found["there"][2] >= 5 * 2 * 5 > found["here"][2]


def test_a_lone_model_is_sharded_over_a_local_cluster(tmp_path):
    done = command(tmp_path, "run", "--model", "ials", "--cluster", "local:2")
    assert done.returncode == 0, done.stderr
    assert "ials trains across all the workers" in done.stderr
    assert "Traceback" not in done.stderr


def test_the_gate_decides_on_a_cluster(client, shop):
    there = {"cluster": client.scheduler.address}
    assert shop.retrain("popular", **there) == "promoted popular, bias"
    shop.grow(260)
    assert shop.retrain("ials:factors=2", **there) == "promoted ials"
    assert shop.knows(259)
