import json
import logging
import shutil
import sys

import pytest

from recsys.errors import RecsysError
from tests.flows.machine import RECSYS, Machine
from tests.flows.shop import Shop, servers_at

pytestmark = pytest.mark.slow

KILLED_AT_A_WRITE = """
import os, sys
from sqlalchemy import Engine, event
from recsys_flows.cli import main

left = int(sys.argv.pop(1))

@event.listens_for(Engine, "before_cursor_execute")
def count(connection, cursor, statement, *more):
    global left
    if statement.startswith(("INSERT INTO model_versions", "UPDATE registered_model_aliases")):
        if not (left := left - 1):
            os.kill(os.getpid(), 9)

main()
"""


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("machine")) as machine, servers_at(machine.home):
        yield machine


@pytest.fixture
def shop(machine, tmp_path):
    return Shop(tmp_path)


def runs_of_both(shop):
    return [shop.champion(suffix).run_id for suffix in ("", "+predictor")]


def test_commands_use_the_champion_over_a_later_run_and_say_so(shop, caplog):
    shop.run("moody")
    assert shop.command("promote")["version"] == 1
    assert shop.command("promote")["version"] == 1
    shop.grow(220)
    later = shop.run("popular")

    assert not shop.knows("219")
    assert not shop.command("recommend", "--user", "219", "--run", later.run_id)[0]["fallback"]
    for arguments, model in [(("similar", "i0"), "moody"), (("predict", "0", "i1"), "bias")]:
        with caplog.at_level(logging.INFO, "recsys"):
            shop.command(*arguments)
        assert caplog.messages[-1] == f"Using the champion of {shop.name}, version 1: {model}."


def test_the_champion_has_seen_all_the_data(shop):
    shop.run("moody")
    shop.command("promote")
    rated = {line.split(",")[1] for line in shop.file.read_text().split() if line[:2] == "0,"}
    offered = {row["item"] for row in shop.command("recommend", "--user", "0", "-n", 40)}
    assert offered == {f"i{item}" for item in range(40)} - rated


def test_rollbacks_restore_both_models_and_walk_back_along_what_was_champion(shop):
    a, b, c = (shop.run(model).run_id for model in ("popular", "moody", "mean"))
    with pytest.raises(RecsysError, match="no champion"):
        shop.command("rollback")
    shop.command("promote", a)
    shop.command("promote", b)
    shop.command("rollback")
    shop.command("promote", c)
    shop.command("promote", b[:8])
    for expected in (c, a):
        shop.command("rollback")
        assert runs_of_both(shop) == [expected, expected]
    with pytest.raises(RecsysError, match="no champion before version 1"):
        shop.command("rollback")


def test_a_models_own_run_promotes_that_model_refitted(shop, machine):
    outcome = shop.run("moody", "mean")
    shop.command("promote", outcome.result("mean").run_id)
    assert shop.champions == ["moody", "mean"]
    ratings = [int(line[-1]) for line in shop.file.read_text().split()[1:]]
    [answer] = shop.command("predict", "0", "i1")
    assert answer["rating"] == pytest.approx(sum(ratings) / len(ratings), abs=1e-5)

    shutil.rmtree(machine.home / "cache")
    with pytest.raises(RecsysError, match="Run the experiment again"):
        shop.command("promote", outcome.result("popular").run_id)


def test_one_experiment_cannot_take_anothers_run_or_a_strangers_model(shop, tmp_path_factory):
    from mlflow import MlflowClient

    outcome, other = shop.run("popular"), Shop(tmp_path_factory.mktemp("other"))
    with pytest.raises(RecsysError, match="not one of"):
        shop.command("promote", other.run("popular").run_id)
    client = MlflowClient()
    client.create_registered_model(shop.name)
    client.create_model_version(shop.name, outcome.served["ranker"])
    client.set_registered_model_alias(shop.name, "champion", "1")
    with pytest.raises(RecsysError, match="not made by this recsys"):
        shop.command("promote")


def test_two_promotions_at_once_both_happen_one_after_the_other(shop, machine):
    ids = {shop.run(model).run_id for model in ("popular", "moody")}
    both = [machine.start(RECSYS, "promote", run_id) for run_id in ids]
    assert [process.wait() for process in both] == [0, 0], [process.output() for process in both]
    last, same = runs_of_both(shop)
    assert last == same
    assert {last, shop.command("rollback")["run_id"]} == ids


def test_a_promotion_killed_at_any_write_has_happened_whole_or_not_at_all(shop, machine):
    old = shop.run("popular").run_id
    shop.command("promote")
    new = shop.run("moody").run_id
    # The writes: the predictor's version, the ranker's, the ranker's alias, the predictor's.
    for write, expected in [(2, old), (3, old), (4, new)]:
        program = sys.executable, "-c", KILLED_AT_A_WRITE, str(write), "promote", new
        assert machine.run(*program, check=False).returncode == -9
        assert shop.knows("0")
        assert runs_of_both(shop) == [expected, expected]
    assert shop.command("rollback")["run_id"] == old


def test_a_damaged_or_newer_model_gets_one_line_and_is_not_promoted(shop, machine):
    sound = shop.run("popular").run_id
    shop.command("promote")
    shop.run("moody")
    shop.command("promote")
    [folder] = machine.home.glob(f"**/{shop.champion().source[8:]}/artifacts/artifacts/model")

    def complaint():
        done = machine.run(RECSYS, "recommend", "--user=0", f"--name={shop.name}", check=False)
        [line] = done.stderr.splitlines()
        assert done.returncode == 1
        assert f"champion of {shop.name}" in line
        assert "recsys rollback" in line
        return line

    array = folder / "scorer.users.factors.npy"
    array.write_bytes(array.read_bytes()[:200])
    assert "damaged" in complaint()
    description = json.loads((folder / "model.json").read_text())
    (folder / "model.json").write_text(json.dumps(description | {"format": 99}))
    assert "Upgrade recsys" in complaint()

    assert shop.command("rollback")["run_id"] == sound
    with pytest.raises(RecsysError, match="damaged or too new"):
        shop.command("promote")
    assert runs_of_both(shop) == [sound, sound]
