import json
import re
import threading

import pandas as pd
import pytest

from recsys.errors import RecsysError
from tests.flows.machine import until

pytestmark = pytest.mark.slow


def evidence(shop):
    from recsys_flows.tracking.history import artifact

    return json.loads(artifact(shop.last_run.info.run_id, "decision.json"))


def test_a_better_model_takes_over_and_the_evidence_is_logged(shop):
    assert shop.retrain("popular") == "promoted popular, bias"
    assert shop.retrain("moody") == "promoted moody"
    assert shop.champions == ["moody", "bias"]
    assert "moody beats popular" in shop.champion().description
    assert "| `moody` | challenger |" in shop.last_run.data.tags["mlflow.note.content"]

    [_, challenger, *_] = evidence(shop)["ranker"]["comparisons"]
    [result] = [r for r in shop.command("compare")[0]["results"] if r["model"] == "moody"]
    assert challenger["value"] == pytest.approx(result["metrics"]["validation_ndcg_at_10"])
    assert challenger["value"] != pytest.approx(result["metrics"]["ndcg_at_10"])


def test_a_champion_that_left_the_spec_is_still_refitted_for_new_users(shop):
    shop.retrain("moody")
    shop.grow(220)
    assert not shop.knows("219")
    assert shop.retrain("ials:factors=2") == "refitted"
    assert shop.champions == ["moody", "bias"]
    assert shop.knows("219")


def test_a_tuned_champion_keeps_its_parameters(shop):
    shop.retrain("popular")
    shop.retrain("ials:factors=2,epochs=3", tune=3)
    tuned = shop.command("promote")["ranker"]["params"]
    shop.grow(220)
    assert shop.retrain("popular", tune=4, seed=1) == "refitted"
    assert evidence(shop)["ranker"]["recipe"]["params"] == tuned


def test_unchanged_data_trains_nothing_but_a_missing_export_is_written(shop):
    out = shop.folder / "top.csv"
    shop.retrain("moody", export=out)
    written, stamp = out.read_bytes(), out.stat().st_mtime_ns
    shop.file.touch()
    assert shop.retrain("moody", export=out, threads=1) == "unchanged"
    assert out.stat().st_mtime_ns == stamp
    out.unlink()
    assert shop.retrain("moody", export=out) == "unchanged"
    assert out.read_bytes() == written
    assert "winner" not in shop.last_run.data.tags

    shop.moody.write_text(shop.moody.read_text() + "\n# edited\n")
    assert shop.retrain("moody", export=out) == "kept"
    assert shop.champion().version == 1


def test_broken_data_fails_the_run_and_leaves_the_champion_and_the_export(shop):
    out, sound = shop.folder / "top.csv", shop.file.read_text()
    shop.retrain("popular", export=out)
    written = out.read_bytes()
    broken = {
        "data.csv": "user,item,rating\n",
        "shrunk from 2,400 rows to 1,000": "\n".join(sound.splitlines()[:1001]),
        "ratings from 3 to 10": re.sub(",5$", ",10", sound, flags=re.M),
    }
    # The last one twice: a failed run does not count as done.
    for words, text in [*broken.items(), [*broken.items()][-1]]:
        shop.file.write_text(text)
        with pytest.raises(RecsysError, match=f"Nothing was promoted.*{words}"):
            shop.retrain("popular", export=out)
        run = shop.last_run
        assert (run.info.status, run.data.tags["decision"]) == ("FAILED", "refused")
        assert words in evidence(shop)["reason"]
    assert (shop.champion().version, out.read_bytes()) == (1, written)


@pytest.mark.parametrize(
    ("mood", "words"), [("perverse", "worse than the floor"), ("fail", "cannot be trained")]
)
def test_a_champion_whose_recipe_has_gone_bad_is_not_refitted(shop, mood, words):
    shop.retrain("moody")
    shop.grow(220)
    shop.mood.write_text(mood)
    with pytest.raises(RecsysError, match=words):
        shop.retrain("moody")
    assert (shop.champion().version, shop.last_run.data.tags["decision"]) == (1, "refused")


@pytest.mark.parametrize("mood", ["fail", "fail 2640"])
def test_a_failed_challenger_fails_the_run_after_the_champion_is_refreshed(shop, mood):
    shop.retrain("popular")
    shop.grow(220)
    shop.mood.write_text(mood)
    with pytest.raises(RecsysError, match="moody failed: RuntimeError: not today"):
        shop.retrain("moody", export=shop.folder / "top.csv")
    assert (shop.last_run.info.status, shop.last_run.data.tags["decision"]) == (
        "FAILED",
        "refitted",
    )
    assert 219 in set(pd.read_csv(shop.folder / "top.csv")["user"])

    shop.mood.unlink()
    assert shop.retrain("moody") == "promoted moody"


def test_a_schedule_does_not_undo_a_rollback(shop):
    out = shop.folder / "top.csv"
    shop.retrain("popular", export=out)
    of_popular = out.read_bytes()
    shop.retrain("moody", export=out)
    assert out.read_bytes() != of_popular
    shop.command("rollback")

    assert shop.retrain("moody", export=out) == "unchanged"
    assert (shop.champion().version, out.read_bytes()) == (1, of_popular)
    for users in (210, 220):
        shop.grow(users)
        assert shop.retrain("moody") == "refitted"
    assert shop.champions[0] == "popular"
    assert shop.command("promote")["ranker"]["model"] == "moody"


def test_a_rollback_during_a_run_stands(shop):
    shop.retrain("popular")
    shop.grow(210)
    shop.retrain("popular")
    shop.mood.write_text("stall")

    def roll_back():
        until((shop.folder / "stalled").exists)
        try:
            shop.command("rollback")
        finally:
            shop.mood.unlink()

    threading.Thread(target=roll_back).start()
    with pytest.raises(RecsysError, match="changed during this run"):
        shop.retrain("moody")
    assert shop.champion().version == 1


def test_a_champion_whose_files_are_lost_is_made_again_from_unchanged_data(shop, home):
    shop.retrain("popular")
    [ids] = home.glob(f"mlflow/artifacts/*/models/{shop.champion().source[8:]}/**/ids.json")
    ids.unlink()
    assert shop.retrain("popular") == "refitted"
    assert shop.knows("0")


def test_implicit_feedback_has_a_ranker_and_no_predictor(shop):
    pd.read_csv(shop.file)[["user", "item"]].to_csv(shop.file, index=False)
    assert shop.retrain("popular", split={"kind": "kfold", "folds": 2}) == "promoted popular"
    assert shop.retrain("moody", split={"kind": "kfold", "folds": 2}) == "promoted moody"
    with pytest.raises(RecsysError, match="no model that predicts ratings"):
        shop.command("predict", "0", "i0")
