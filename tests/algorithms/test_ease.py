"""ease against one ridge regression for each item, solved densely."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import recsys
from recsys.algorithms import create
from recsys.data.ids import IdIndex
from recsys.data.synthetic import synthetic
from recsys.errors import TooLargeError
from tests.algorithms.dense import predictions, scores

TALL, WIDE = synthetic(150, 90, 2500, seed=1), synthetic(30, 90, 900, seed=2)
either_shape = pytest.mark.parametrize("data", [TALL, WIDE], ids=["many users", "many items"])


def regressions(x, reg, dropout):
    gram = x.T @ x
    normal, weights = gram + np.diag(reg + dropout * gram.diagonal()), np.zeros_like(gram)
    for item in range(len(gram)):
        rest = np.arange(len(gram)) != item
        weights[rest, item] = np.linalg.solve(normal[rest][:, rest], gram[rest, item])
    return weights


@either_shape
def test_each_item_is_regressed_on_all_the_others(data, monkeypatch):
    for module in ("ease", "inversion"):
        monkeypatch.setattr(f"recsys.algorithms.{module}.BAND", 16)
    ratings = data.by_user.toarray().astype(float)
    weights = regressions(ratings / np.sqrt(np.mean(data.value**2.0)), 5, 0.3)
    model = recsys.fit("ease", data, reg=5, dropout=0.3)
    np.testing.assert_allclose(scores(model), ratings @ weights, atol=1e-4)
    np.testing.assert_allclose(predictions(model), ratings @ weights, atol=1e-4)
    np.testing.assert_allclose(model.scorer.similarity(7), weights[7], atol=1e-5)

    history, items = data.by_user[[3]], np.arange(0, 80, 9, dtype=np.int32)
    expected = weights[history.indices][:, items].T * history.data
    np.testing.assert_allclose(model.scorer.contributions(history, items), expected, atol=1e-5)


@either_shape
def test_neighbours_keeps_each_items_largest_weights(data):
    params = {"signal": "seen", "reg": 20}
    whole, pruned = (recsys.fit("ease", data, **params, neighbours=n).scorer for n in (None, 12))
    for item in range(0, 80, 7):
        weights, kept = whole.similarity(item), pruned.similarity(item)
        assert np.count_nonzero(kept) == 12
        np.testing.assert_allclose(kept[kept != 0], weights[kept != 0], atol=1e-6)
        assert np.abs(weights[kept == 0]).max() <= np.abs(kept[kept != 0]).min() + 1e-6


def test_an_item_that_nobody_rated_scores_zero_and_changes_no_other(tmp_path):
    items = IdIndex(np.r_[["unrated"], TALL.items.ids].astype(object))
    recsys.fit("ease", replace(TALL, items=items, item=TALL.item + 1)).save(tmp_path / "model")
    found = scores(recsys.Recommender.load(tmp_path / "model"))
    assert not found[:, 0].any()
    np.testing.assert_allclose(found[:, 1:], scores(recsys.fit("ease", TALL)), atol=1e-5)


def test_a_large_catalogue_with_few_users_is_exact_and_small_on_disk(tmp_path):
    model = recsys.fit("ease", synthetic(200, 60_000, 60_000))
    model.save(tmp_path / "model")
    assert len(model.items) > 15_000
    assert "neighbours" not in model.recipe.facts
    assert sum(path.stat().st_size for path in (tmp_path / "model").iterdir()) < 4e6


def test_too_many_items_and_users_are_refused_with_a_way_out():
    ids = np.arange(50_000)
    data = recsys.load(pd.DataFrame({"user": ids, "item": ids}))
    assert not create("ease").suits(data)
    with pytest.raises(TooLargeError, match=r"50,000 items.*--top-items"):
        recsys.fit("ease", data)


def test_a_penalty_too_low_to_solve_with_is_named():
    twins = recsys.load(pd.DataFrame({"user": np.arange(32) // 2, "item": np.arange(32) % 2}))
    with pytest.raises(recsys.RecsysError, match="reg is too low"):
        recsys.fit("ease", twins, reg=1e-12, dropout=0)
