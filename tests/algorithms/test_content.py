from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import recsys
from recsys.data.demo import demo
from tests.algorithms.dense import dense, predictions, ratings, scores


def with_genres(data):
    """And the TF-IDF vectors of those genres."""
    has = np.random.default_rng(0).random((len(data.items), 5)) < [0.9, 0.5, 0.4, 0.3, 0.2]
    has[~has.any(axis=1), 0] = True
    genres = ["|".join(np.array(list("abcde"))[row]) for row in has]
    f = has * np.log((len(has) + 1) / has.sum(axis=0))
    table = pd.DataFrame({"genres": genres}, index=data.items.ids)
    return replace(data, item_attributes=table), f / np.linalg.norm(f, axis=1, keepdims=True)


def test_a_score_is_the_product_of_the_items_vector_and_the_users_profile():
    data, f = with_genres(ratings(30, 40))
    model, liked = recsys.fit("content", data), dense(data) >= data.scale.liked
    np.testing.assert_allclose(scores(model), liked @ f @ f.T, atol=1e-5)
    user = int(liked.sum(axis=1).argmax())
    shares = model.scorer.contributions(data.by_user[[user]], np.arange(40, dtype=np.int32))
    each = f @ f.T * liked[user]
    np.testing.assert_allclose(shares, each[:, np.isfinite(dense(data)[user])], atol=1e-5)


def test_a_rating_is_the_baseline_plus_the_mean_residual_of_like_items():
    data, f = with_genres(ratings(30, 40))
    model = recsys.fit("content", data, damping=2)
    baseline = model.scorer.rater.baseline.scores(np.arange(30, dtype=np.int32))
    errors = dense(data) - baseline
    expected = baseline + np.nan_to_num(errors) @ f @ f.T / (np.isfinite(errors) @ f @ f.T + 2)
    np.testing.assert_allclose(predictions(model), expected, atol=1e-4)


def test_an_unrated_item_gets_the_bias_of_its_genre():
    rows = [(user, f"{genre}{n}", stars) for user in range(20) for n in range(9)
            for genre, stars in (("good", 5), ("bad", 1))]  # fmt: skip
    data = recsys.load(pd.DataFrame(rows, columns=["user", "item", "rating"]), feedback="ratings")
    table = pd.DataFrame({"genre": [item[:-1] for item in data.items.ids]}, index=data.items.ids)
    unrated = np.isin(data.item, data.items.rows(["good0", "bad0"]))
    model = recsys.fit("content", replace(data, item_attributes=table).select(~unrated))
    good, bad = model.predict(["new", "new"], ["good0", "bad0"])
    assert good > 4
    assert bad < 2
    assert model.recommend(0)["item"].tolist() == ["good0", "bad0"]


def test_it_beats_the_floor_on_items_that_nobody_has_rated():
    train, test = recsys.split(demo(), "cold-items")
    ours, floor = (recsys.evaluate(recsys.fit(n, train), test).metrics for n in ("content", "bias"))
    assert ours["rmse"] < floor["rmse"]
    assert ours["ndcg_at_10"] > floor["ndcg_at_10"] + 0.03


@pytest.mark.parametrize(
    "table",
    [None, pd.DataFrame({"genre": ["a", "a"]}, index=["other", "ids"])],
    ids=["no attributes", "attributes of other items"],
)
def test_without_attributes_it_is_refused_with_the_way_out(table):
    with pytest.raises(recsys.RecsysError, match="--items"):
        recsys.fit("content", replace(ratings(10, 10), item_attributes=table))
