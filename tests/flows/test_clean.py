import os
import threading
import time

import pytest

from recsys.errors import RecsysError
from tests.flows.machine import until
from tests.flows.shop import command

pytestmark = pytest.mark.slow


def bytes_in(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def models_of(shop, home):
    """The folders of its logged models that are still on disk."""
    from mlflow import MlflowClient

    place = MlflowClient().get_experiment_by_name(shop.name).artifact_location
    folder = home / "mlflow" / "artifacts" / place.rpartition("/")[2]
    return {f"models:/{file.parents[1].name}" for file in folder.glob("models/*/*/MLmodel")}


def test_clean_drops_caches_and_old_models_and_keeps_the_registered_and_the_latest(shop, home):
    from mlflow import MlflowClient

    promoted = shop.run("moody")
    shop.command("promote")
    old, latest = shop.run("popular"), shop.run("popular")
    by_a_colleague = old.result("bias").model_uri
    MlflowClient().create_registered_model("theirs")
    MlflowClient().create_model_version("theirs", by_a_colleague)
    for name in ("downloads/0123/data.csv", ".partial-stale/data.csv", ".partial-fresh/data.csv"):
        (home / "cache" / name).parent.mkdir(parents=True)
        (home / "cache" / name).write_bytes(bytes(1000))
    os.utime(home / "cache" / ".partial-stale", (0, 0))

    before, plan = models_of(shop, home), command("clean", "--dry-run")["kinds"]
    assert models_of(shop, home) == before
    assert plan["prepared data"]["bytes"] == bytes_in(home / "cache" / "prepared")
    assert sum(kind["bytes"] for kind in plan.values()) == pytest.approx(bytes_in(home), rel=0.05)

    done = command("clean")["kinds"]
    assert [kind["freed"] for kind in done.values()] == [kind["freed"] for kind in plan.values()]
    left = [path for path in (home / "cache").rglob("*") if path.is_file()]
    assert left == [home / "cache" / ".partial-fresh" / "data.csv"]
    kept = {*promoted.served.values(), by_a_colleague}
    of_latest = {*latest.served.values(), *(result.model_uri for result in latest.results)}
    assert models_of(shop, home) == kept | of_latest
    assert len(shop.command("compare")) == 3
    with pytest.raises(RecsysError, match="cleaned away"):
        shop.command("promote", old.run_id)

    command("clean", "--keep", 0)
    assert models_of(shop, home) == kept
    assert shop.knows("0")


def test_clean_spares_what_a_live_run_is_using(shop, home):
    shop.grow(150)
    shop.run("popular")
    [old] = (home / "cache" / "prepared").glob("*/")
    shop.grow(160)
    # So that the live run reuses fits and data from before its start.
    shop.run("popular")
    time.sleep(1)
    shop.mood.write_text("stall")

    def clean():
        until((shop.folder / "stalled").exists)
        try:
            command("clean", "--keep", 0)
        finally:
            shop.mood.unlink()

    threading.Thread(target=clean).start()
    outcome = shop.run("popular", "moody")
    assert not old.exists()
    made = {*outcome.served.values(), *(result.model_uri for result in outcome.results)}
    assert models_of(shop, home) == made
    assert len(list((home / "cache" / "fits").glob("*/"))) == 3 + 2


def test_models_from_another_home_are_not_ours_to_drop(shop, home):
    shop.run("popular")
    before, identity = models_of(shop, home), (home / "id").read_text()
    (home / "id").write_text("another")
    command("clean", "--keep", 0)
    (home / "id").write_text(identity)
    assert models_of(shop, home) == before


def test_a_schedule_on_growing_data_stays_within_its_bounds(shop, home, monkeypatch):
    from mlflow import MlflowClient

    command("clean", "--keep", 0)
    monkeypatch.setenv("RECSYS_DISK_GB", "0.002")
    monkeypatch.setenv("RECSYS_KEEP_CHAMPIONS", "2")
    client = MlflowClient()
    shop.run("popular")
    shop.command("promote")
    for night in range(2, 8):
        shop.grow(200 + night)
        shop.retrain("popular")
        if night == 3:
            client.set_registered_model_alias(shop.name, "pinned", "3")
    kinds = command("clean", "--dry-run")["kinds"]
    assert 1e6 < sum(kinds[k]["bytes"] for k in ("prepared data", "fits", "runs' models")) <= 2e6

    # Promoted by hand, pinned, and the two latest.
    for name in (shop.name, f"{shop.name}+predictor"):
        versions = client.search_model_versions(f"name = '{name}'")
        assert sorted(version.version for version in versions) == [1, 3, 6, 7]
    assert [shop.command("rollback")["version"] for _ in range(3)] == [6, 3, 1]


def test_a_bad_limit_is_named_before_any_training(shop, monkeypatch):
    monkeypatch.setenv("RECSYS_DISK_GB", "ten")
    with pytest.raises(RecsysError, match="Bad RECSYS_DISK_GB"):
        shop.run("moody")
    assert not (shop.folder / "fits").exists()
