import tracemalloc

import numpy as np
import pandas as pd
import pytest

import recsys
from recsys.data.demo import demo
from recsys.data.synthetic import synthetic
from tests.algorithms.dense import dense, predictions, ratings, scores

BOTH = pytest.mark.parametrize("name", ["item-knn", "user-knn"])
# Rows of the first meet most columns, and rows of the second only a few.
DENSITIES = pytest.mark.parametrize("shape", [(50, 40, 0.4), (300, 250, 0.025)], ids=str)


def similarities(x, measure, shrinkage):
    """Between columns."""
    known, x = np.isfinite(x) * 1.0, np.nan_to_num(x)
    if measure == "cosine":
        norms = np.linalg.norm(x, axis=0)
        s = x.T @ x / (np.outer(norms, norms) + shrinkage * (x**2).sum() / known.sum())
    else:
        shared, squares = known.T @ known, (x**2).T @ known
        s = x.T @ x / np.sqrt(squares * squares.T + 1e-30) * (shared - 1) / (shared - 1 + shrinkage)
    np.fill_diagonal(s, 0)
    return s.clip(0)


def largest(s, count):
    """Each row's."""
    return s * (np.argsort(np.argsort(-s, axis=1), axis=1) < count)


@BOTH
@DENSITIES
@pytest.mark.parametrize("measure", ["cosine", "pearson"])
def test_a_rating_is_the_baseline_plus_the_mean_residual_of_the_nearest(name, shape, measure):
    data, turn = ratings(*shape), np.transpose if name == "user-knn" else np.asarray
    baseline = scores(recsys.fit("bias", data))
    errors = turn(dense(data) - baseline)
    stored = largest(similarities(errors, measure, 5), 12)
    used = [largest(stored * np.isfinite(row), 3) for row in errors]
    corrections = [
        s @ np.nan_to_num(row) / (s.sum(axis=1) + 0.2) for s, row in zip(used, errors, strict=True)
    ]
    model = recsys.fit(
        name, data, similarity=measure, shrinkage=5, neighbours=3, stored=12, damping=0.2
    )
    np.testing.assert_allclose(predictions(model), baseline + turn(corrections), atol=1e-4)


@BOTH
@DENSITIES
def test_lists_are_by_the_votes_of_the_nearest(name, shape):
    data = ratings(*shape)
    data = recsys.load(data.to_frame().eval("value = abs(value)"), feedback="implicit")
    x = np.log1p(dense(data))
    if name == "item-knn":
        expected = np.nan_to_num(x) @ largest(similarities(x, "cosine", 2), 4)
    else:
        expected = largest(similarities(x.T, "cosine", 2), 4) @ np.nan_to_num(x)
    model = recsys.fit(name, data, shrinkage=2, neighbours=4)
    np.testing.assert_allclose(scores(model), expected, atol=1e-5)
    np.testing.assert_allclose(predictions(model), expected, atol=1e-5)

    allowed = np.arange(len(data.items)) % 3 > 0
    lists = model.top(np.arange(len(data.users), dtype=np.int32), 30, allowed)
    expected[np.isfinite(x) | ~allowed] = -np.inf
    np.testing.assert_allclose(lists.scores, -np.sort(-expected)[:, :30], atol=1e-5)
    listed = np.take_along_axis(np.c_[expected, np.full(len(x), -np.inf)], lists.items, axis=1)
    np.testing.assert_allclose(listed, lists.scores, atol=1e-5)


@BOTH
def test_a_list_goes_on_with_popular_items_where_the_neighbours_end(name):
    pairs = [("loner", "rare"), *((user, item) for user in range(4) for item in "abcd"[user:])]
    model = recsys.fit(name, recsys.load(pd.DataFrame(pairs, columns=["user", "item"])))
    assert model.recommend("loner")["item"].tolist() == ["d", "c", "b", "a"]


def test_item_knn_folds_in_exactly_and_its_contributions_add_up():
    data, items = ratings(50, 40), np.arange(40, dtype=np.int32)
    model, history = recsys.fit("item-knn", data), data.by_user[[9]]
    folded = model.scorer.fold_in(history).predict(0 * items, items)
    np.testing.assert_allclose(folded, predictions(model)[9], atol=1e-4)
    shares = model.scorer.contributions(history, items)
    np.testing.assert_allclose(shares.sum(axis=1), scores(model)[9], atol=1e-5)


@BOTH
def test_lists_are_far_better_than_the_popular_items(name):
    train, test = recsys.split(demo(), "random")
    ours, floor = (recsys.evaluate(recsys.fit(n, train), test).metrics for n in (name, "popular"))
    assert ours["ndcg_at_10"] > 1.5 * floor["ndcg_at_10"]


@pytest.mark.parametrize("source", ["demo", "ml-100k"])
def test_item_knn_predicts_as_well_as_surprise(source, request):
    if source != "demo":
        source = request.getfixturevalue("real_data") / source / "u.data"
    train, test = recsys.split(recsys.load(source), "random")
    ours, theirs = (
        recsys.evaluate(recsys.fit(name, train), test, only="ratings").metrics["rmse"]
        for name in ("item-knn", "surprise-knn")
    )
    assert ours < theirs + 0.002


@pytest.mark.slow
@BOTH
def test_150000_users_are_fitted_and_served_within_2_gib(name):
    data = synthetic(150_000, 100_000, 1_200_000)
    tracemalloc.start()
    try:
        lists = recsys.fit(name, data, threads=2).recommend(data.users.ids)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert len(lists) == 1_500_000
    # The rest is for the interpreter, the libraries and the data.
    assert peak < 1.5 * 2**30
