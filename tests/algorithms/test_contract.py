"""What every algorithm must do. A new one is tested here as soon as it is found."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

import recsys
from recsys.algorithms import Between, available, create
from recsys.data.demo import demo
from recsys.data.synthetic import synthetic

ALL = list(available())
PERSONAL = [name for name in ALL if available()[name].role != "floor"]
RATING = [name for name in ALL if available()[name].task != "ranking"]
IMPLICIT = [name for name in ALL if available()[name].task != "rating"]
# Where folding in is the training step itself.
EXACT_FOLD_IN = ["bias", "svd", "cur", "als", "ials", "item-knn", "content", "ease"]
QUICK = {"surprise-svdpp": {"epochs": 3}}

every_model = pytest.mark.parametrize("name", ALL)


@cache
def parts():
    return recsys.split(demo(), "random")


def fit(name, data, **params):
    return recsys.fit(name, data, **QUICK.get(name, {}) | params)


@cache
def fitted(name):
    return fit(name, parts()[0], threads=2)


def table(rows, **options):
    """Data whose items have a genre, so that `content` can take part."""
    data = recsys.load(pd.DataFrame(rows, columns=["user", "item", "rating"]), **options)
    return with_genres(data)


def with_genres(data):
    genres = [f"g{int(item) % 3}" for item in data.items.ids]
    return replace(data, item_attributes=pd.DataFrame({"genres": genres}, index=data.items.ids))


def history(data, user):
    mine = data.to_frame().query("user == @user")
    return dict(zip(mine["item"], mine["value"], strict=True))


@every_model
def test_every_parameter_has_help_and_a_search_range_within_its_bounds(name):
    kind = available()[name]
    assert kind.__doc__
    assert all(field.description for field in kind.model_fields.values())
    for key, values in kind.search_space().items():
        for value in values[:2] if isinstance(values, Between) else values:
            assert getattr(create(name, **{key: value}), key) == value


@every_model
def test_lists_are_the_best_unseen_items_in_order(name):
    model, users = fitted(name), np.arange(0, 500, 7, dtype=np.int32)
    scores = model.scorer.scores(users)
    scores[model.seen[users].nonzero()] = -np.inf
    lists = model.top(users, 10)
    tolerance = {"rtol": 1e-4, "atol": 1e-4}
    np.testing.assert_allclose(lists.scores, -np.sort(-scores)[:, :10], **tolerance)
    np.testing.assert_allclose(
        np.take_along_axis(scores, lists.items, 1), lists.scores, **tolerance
    )


@every_model
def test_an_unknown_user_gets_the_popular_items_marked_as_a_fallback(name):
    counts = parts()[0].to_frame()["item"].value_counts()
    found = fitted(name).recommend(["nobody", "3"], n=3).set_index("user")
    assert counts[found.loc["nobody", "item"]].tolist() == counts.head(3).tolist()
    assert found["fallback"].tolist() == [True] * 3 + [False] * 3


@every_model
def test_an_empty_query_gets_an_empty_answer(name):
    found = fitted(name).recommend([])
    assert found.empty
    assert {"user", "item", "rank", "score"} <= set(found)


@pytest.mark.parametrize("name", RATING)
def test_predictions_are_on_the_scale_for_unknown_ids_too(name):
    predicted = fitted(name).predict(["1", "nobody", "1", "nobody"], ["1", "1", "none", "none"])
    assert ((predicted >= 1) & (predicted <= 5)).all()
    assert predicted[3] == pytest.approx(parts()[0].value.mean(), abs=0.5)


@every_model
def test_a_saved_model_gives_the_same_answers(name, tmp_path):
    model = fitted(name)
    model.save(tmp_path / "model")
    loaded = recsys.Recommender.load(tmp_path / "model")
    assert {path.suffix for path in (tmp_path / "model").iterdir()} == {".json", ".npy"}
    for ask in (
        lambda model: model.recommend(["1", "2", "nobody"]),
        lambda model: model.recommend(rated={"1": 5, "2": 1}),
        lambda model: model.similar("1"),
    ):
        pd.testing.assert_frame_equal(ask(loaded), ask(model))
    assert loaded.recipe == model.recipe
    assert recsys.evaluate(loaded, parts()[1]).metrics == recsys.evaluate(model, parts()[1]).metrics


@every_model
def test_one_thread_and_two_give_the_same_model(name):
    users = np.arange(50, dtype=np.int32)
    alone = fit(name, parts()[0], threads=1).scorer.scores(users)
    np.testing.assert_allclose(alone, fitted(name).scorer.scores(users), rtol=2e-3, atol=2e-3)


@pytest.mark.parametrize("name", PERSONAL)
def test_it_learns_more_than_a_constant_does(name):
    found = recsys.evaluate(fitted(name), parts()[1]).metrics
    constant = recsys.evaluate(fitted("mean"), parts()[1]).metrics
    if available()[name].task == "rating":
        assert found["rmse"] < constant["rmse"]
    else:
        assert found["ndcg_at_10"] > 1.5 * constant["ndcg_at_10"]


@pytest.mark.parametrize("name", PERSONAL)
def test_a_new_user_gets_personal_results_without_their_own_items(name):
    first, second = (history(parts()[0], user) for user in ("1", "2"))
    lists = [fitted(name).recommend(rated=rated, deny=first | second) for rated in (first, second)]
    assert lists[0]["item"].tolist() != lists[1]["item"].tolist()
    assert not lists[0]["fallback"].any()
    assert not set(fitted(name).recommend(rated=first, n=500)["item"]) & set(first)


@pytest.mark.parametrize("name", EXACT_FOLD_IN)
def test_a_users_own_ratings_fold_in_to_their_own_results(name):
    model = fitted(name)
    for user in ("1", "20", "300"):
        folded = model.recommend(user, rated=history(parts()[0], user))
        np.testing.assert_allclose(folded["score"], model.recommend(user)["score"], atol=2e-3)


@pytest.mark.parametrize("name", [name for name in PERSONAL if name not in EXACT_FOLD_IN])
def test_users_who_are_folded_in_beat_the_floor_for_unknown_users(name):
    train, test = parts()
    new = np.array([int(user) % 5 == 0 for user in train.users.ids])[train.user]
    model, newcomers = fit(name, train.select(~new)), train.select(new)
    column = model.items.rows(newcomers.items.ids)[newcomers.item]
    entries = (newcomers.value[column >= 0], (newcomers.user[column >= 0], column[column >= 0]))
    seen = csr_array(entries, shape=(len(newcomers.users), len(model.items)))
    folded = replace(model, scorer=model.scorer.fold_in(seen), users=newcomers.users, seen=seen)
    theirs = test.select(newcomers.users.rows(test.users.ids)[test.user] >= 0)
    found = recsys.evaluate(folded, theirs).metrics
    floor = recsys.evaluate(recsys.fit("bias", train.select(~new)), theirs).metrics
    if model.predicts_ratings:
        assert found["rmse"] < floor["rmse"]
    else:
        assert found["ndcg_at_10"] > floor["ndcg_at_10"]


@pytest.mark.parametrize("name", PERSONAL)
def test_similar_items_come_best_first_without_the_item_itself(name):
    found = fitted(name).similar("1", n=5)
    assert len(found) == 5
    assert "1" not in set(found["item"])
    assert found["score"].is_monotonic_decreasing


@pytest.mark.parametrize("name", IMPLICIT)
def test_it_ranks_implicit_feedback_and_has_no_rmse(name):
    train, test = recsys.split(with_genres(synthetic(200, 150, 4000, feedback="implicit")))
    found = recsys.evaluate(fit(name, train), test).metrics
    assert "rmse" not in found
    assert 0 < found["ndcg_at_10"] < 1


@pytest.mark.parametrize("name", sorted(set(ALL) - set(IMPLICIT)))
def test_a_rating_model_refuses_implicit_feedback(name):
    with pytest.raises(recsys.RecsysError, match="implicit feedback"):
        fit(name, synthetic(20, 20, 100, feedback="implicit"))


@every_model
@pytest.mark.parametrize(
    "rows",
    [
        [(n, n, 1.0) for n in range(10)],
        [(u, i, [0, 3, i % 6][u % 3]) for u in range(12) for i in range(12) if (u + i) % 4],
    ],
    ids=["identity", "users whose ratings are all 0 or all equal"],
)
def test_degenerate_data_gives_finite_results(name, rows):
    data = table(rows, feedback="ratings")
    model = fit(name, data)
    assert np.isfinite(model.scorer.scores(np.arange(10, dtype=np.int32))).all()
    assert np.isfinite(model.recommend(rated={"1": data.scale.low})["score"]).all()
    assert len(model.recommend(data.users.ids, n=1)) == len(data.users)
