import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import recsys
from recsys import Recommender, RecsysError
from recsys.data.demo import demo
from recsys.scorers.factors import Side


def ratings(rows):
    return recsys.load(pd.DataFrame(rows, columns=["user", "item", "rating"]), feedback="ratings")


@pytest.fixture(scope="module")
def model():
    return recsys.fit("als", demo())


def test_a_number_and_its_text_are_one_user(model):
    pd.testing.assert_frame_equal(model.recommend([196]), model.recommend("196"))
    assert model.recommend(196)["user"].tolist() == ["196"] * 10
    assert model.predict(np.array([196]), pd.Series([7], index=[5])) == model.predict("196", "7")


def test_a_list_is_never_padded():
    tiny = recsys.fit("ials", ratings([("a", "x", 5), ("a", "y", 3), ("b", "z", 4)]))
    assert tiny.recommend("a", n=3)["item"].tolist() == ["z"]
    assert len(tiny.recommend("b", n=10**9)) == 2


def test_predictions_are_clipped_and_rankings_are_not(model):
    items = Side(model.scorer.items.factors, model.scorer.items.bias + 10)
    generous = replace(model, scorer=replace(model.scorer, items=items))
    best = generous.recommend("1")
    assert best["item"].tolist() == model.recommend("1")["item"].tolist()
    assert generous.predict(best["user"], best["item"]).tolist() == [5] * 10


def test_allow_and_deny_limit_the_items_for_known_and_unknown_users(model):
    allowed = [*model.recommend("1", n=200)["item"].tail(4), "no such item"]
    found = model.recommend(["1", "nobody"], allow=allowed, deny=allowed[0])
    assert found.groupby("user")["item"].agg(set).tolist() == [set(allowed[1:4])] * 2
    assert model.recommend("1", allow=[]).empty


def test_a_new_user_with_no_known_item_gets_the_fallback(model):
    found = model.recommend(rated={"no such item": 5})
    assert found["fallback"].all()
    assert found["item"].tolist() == model.recommend("nobody")["item"].tolist()


def test_an_explanation_names_the_users_own_related_item():
    rows = [
        (f"{genre}{u}", f"{genre}{i}", 5 - u % 2)
        for genre in "ab"
        for u in range(9)
        for i in range(4)
    ]
    found = recsys.fit("ials", ratings(rows), factors=2).recommend(rated=["a0", "b0"], explain=True)
    assert [why[0] for why in found["because"]] == [f"{item[0]}0" for item in found["item"]]


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda m: m.recommend("1", n=0), "n must be 1 or more"),
        (lambda m: m.recommend(rated={"1": 50}), "from 1 to 5"),
        (lambda m: m.recommend(["1", "2"], rated={"1": 5}), "one user"),
        (lambda m: m.predict(["1", "2"], ["1"]), "2 users and 1 items"),
        (lambda m: m.predict("1", "1", [1_700_000_000]), "as a date"),
        (lambda m: m.similar("none"), "does not know the item 'none'"),
        (lambda m: m.uncertainty("1", "1"), "no uncertainty"),
        (lambda m: recsys.fit("popular", demo()).predict("1", "1"), "does not predict ratings"),
        (lambda m: recsys.fit("sgd", demo()).recommend("1", explain=True), "cannot explain"),
    ],
)
def test_a_wrong_question_gets_a_clear_error(model, ask, message):
    with pytest.raises(RecsysError, match=message):
        ask(model)


def test_saving_replaces_a_model_but_never_other_files(model, tmp_path):
    model.save(tmp_path / "model")
    recsys.fit("popular", demo()).save(tmp_path / "model")
    assert Recommender.load(tmp_path / "model").recipe.algorithm == "popular"
    (tmp_path / "model" / "notes.txt").write_text("mine")
    with pytest.raises(RecsysError, match="something other than a saved model"):
        model.save(tmp_path / "model")
    assert (tmp_path / "model" / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    "damage", [lambda data: data[: len(data) // 2], lambda data: data[:-3] + b"abc", lambda _: b""]
)
def test_damage_to_any_file_of_a_saved_model_is_noticed(model, tmp_path, damage):
    model.save(tmp_path / "model")
    for path in list((tmp_path / "model").iterdir()):
        whole = path.read_bytes()
        path.write_bytes(damage(whole))
        with pytest.raises(RecsysError, match="damaged"):
            Recommender.load(tmp_path / "model")
        path.write_bytes(whole)


def test_a_model_of_a_newer_format_says_to_upgrade(model, tmp_path):
    model.save(tmp_path / "model")
    path = tmp_path / "model" / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 2}))
    with pytest.raises(RecsysError, match="Upgrade recsys"):
        Recommender.load(tmp_path / "model")


def test_an_array_that_parts_of_a_model_share_is_saved_and_loaded_once(tmp_path):
    recsys.fit("ease", recsys.load("demo")).save(tmp_path)
    assert len(list(tmp_path.glob("*.indices.npy"))) == 1
    model = recsys.Recommender.load(tmp_path)
    assert np.shares_memory(model.seen.indices, model.scorer.history.indices)
