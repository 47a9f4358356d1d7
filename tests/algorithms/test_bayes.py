"""bayes: its draws against the textbook's, and its predictions against data of known make."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import recsys
from recsys.algorithms import Context, create
from recsys.algorithms.gibbs import products
from recsys.algorithms.gibbs.prior import Prior
from recsys.algorithms.gibbs.traits import Traits
from recsys.data.demo import demo
from recsys.kernels.gibbs import Drawn, Given, draw_rows
from recsys.kernels.simd import width_of
from recsys.training import train
from tests.algorithms.dense import from_dense, scores

DRAWS = 20_000


def rmse(model, test):
    return recsys.evaluate(model, test, only="ratings").metrics["rmse"]


def assert_standard_normal(samples):
    np.testing.assert_allclose(samples.mean(axis=0), 0, atol=0.04)
    np.testing.assert_allclose(np.cov(samples.T), np.eye(samples.shape[1]), atol=0.04)


@pytest.mark.parametrize(("rank", "count", "relax"), [(16, 3, 0), (16, 70, -0.8), (32, 70, -0.8)])
def test_a_rows_draw_has_the_textbook_mean_and_covariance(rank, count, relax):
    rng, f = np.random.default_rng(0), np.float32
    y, root = rng.normal(0, 0.4, (count, rank)), rng.normal(0, 0.3, (rank, rank))
    ratings, bias, tau = rng.normal(size=count), rng.normal(size=count), rng.uniform(1, 3, count)
    prior, prior_mean = root @ root.T + np.eye(rank), rng.normal(size=rank)
    precision = prior + (tau * y.T) @ y
    mean = np.linalg.solve(precision, prior @ prior_mean + (tau * y.T) @ (ratings - bias))
    whiten = np.linalg.cholesky(precision)

    # Copies of one row, which start from the posterior. A huge ν holds their trust at 1.
    start = mean + rng.normal(size=(DRAWS, rank)) @ np.linalg.inv(whiten)
    pull, normal = np.tile(prior @ prior_mean, (DRAWS, 1)), rng.normal(size=start.shape)
    rows = Drawn(*map(f, (pull, normal, np.full(DRAWS, 1e12), start, 0 * start, np.ones(DRAWS))))
    given = Given(f(y), f(bias), f(tau), f(prior), 1e12, float(relax))
    entries = np.int32(count * np.arange(DRAWS + 1)), np.int32(np.tile(np.arange(count), DRAWS))
    draw_rows(*entries, f(np.tile(ratings, DRAWS)), rows, given, width_of(rows.vectors))

    np.testing.assert_allclose(rows.means[0], mean, atol=1e-4)
    before, after = (start - mean) @ whiten, (rows.vectors - mean) @ whiten
    assert_standard_normal(after)
    assert np.mean(before * after) == pytest.approx(relax, abs=0.01)


def test_the_prior_finds_how_vectors_follow_traits_and_their_spread():
    rng = np.random.default_rng(0)
    values = np.c_[np.ones(DRAWS), rng.normal(size=(DRAWS, 4))].astype(np.float32)
    effects, root = rng.normal(size=(5, 3)), np.tri(3) / 2
    vectors = values @ effects + rng.normal(size=(DRAWS, 3)) @ root.T
    prior = Prior(Traits(values, np.int32([0, 1, 1, 2, 2]), None), np.ones(DRAWS, bool), 3)
    for _ in range(3):
        prior.draw(np.float32(vectors), rng)
    covariance = np.linalg.inv(prior.precision[:3, :3])
    np.testing.assert_allclose(covariance, root @ root.T, atol=0.03)
    np.testing.assert_allclose(prior.pull[:, :3] @ covariance, values @ effects, atol=0.1)


@pytest.mark.parametrize("buffer", [1, 1 << 25], ids=["compressed as it fills", "at the end"])
def test_the_sum_of_products_is_near_the_best_of_its_rank(buffer, monkeypatch):
    monkeypatch.setattr(products, "_BUFFER", buffer)
    rng = np.random.default_rng(0)
    p, q = rng.normal(size=(90, 4)), rng.normal(size=(70, 4))
    total, exact = products.ProductSum((np.ones(90), np.ones(70)), 4, 40, 12), 0
    for _ in range(40):
        turn = np.linalg.qr(rng.normal(size=(4, 4)))[0]
        sample = [(side + rng.normal(0, 0.5, side.shape)) @ turn for side in (p, q)]
        total.add(*sample)
        exact += sample[0] @ sample[1].T
    left, right = total.factors()
    least = np.linalg.norm(np.linalg.svd(exact, compute_uv=False)[12:])
    assert left.shape == (90, 12)
    assert np.linalg.norm(left @ right.T - exact) < 1.2 * least


def test_the_uncertainty_is_calibrated_on_held_out_ratings():
    part, test = recsys.split(demo(), "random")
    model, frame = recsys.fit("bayes", part), test.to_frame()
    pairs = frame["user"], frame["item"], frame["time"]
    errors = (frame["value"] - model.predict(*pairs)) / model.uncertainty(*pairs)
    assert errors.std() == pytest.approx(1, abs=0.07)
    assert (errors.abs() < 1.96).mean() == pytest.approx(0.95, abs=0.02)
    known = model.uncertainty(frame["user"], frame["item"]).mean()
    assert model.uncertainty("nobody", "nothing")[0] > 1.1 * known


def test_an_erratic_user_is_more_uncertain_than_a_steady_one():
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(60, 200)) * np.repeat([0.5, 1.0], 30)[:, None]
    model = recsys.fit("bayes", from_dense(5 + rng.normal(size=200) + noise), epochs=40)
    found = model.uncertainty(range(60), [0] * 60).reshape(2, 30).mean(axis=1)
    np.testing.assert_allclose(found, [0.5, 1.0], rtol=0.1)


@pytest.mark.parametrize("side", ["user", "item"])
def test_attributes_predict_for_rows_with_hardly_a_rating(side):
    rng, other = np.random.default_rng(0), {"user": "item", "item": "user"}[side]
    row, partner = np.repeat(np.arange(900), 2), np.arange(1800) % 7
    frame = pd.DataFrame({side: row, other: partner, "rating": rng.normal(5 + 2 * (row % 3), 0.5)})
    table = pd.DataFrame({"kind": list("abc") * 300}, index=map(str, range(900)))
    data = replace(recsys.load(frame, feedback="ratings"), **{f"{side}_attributes": table})
    part, test = recsys.split(data, "random", holdout=0.4)
    # The item file lists its items, but a user with no rating is unknown.
    test = test.select(part.users.rows(test.users.ids)[test.user] >= 0)
    assert rmse(recsys.fit("bayes", part), test) < 0.6
    assert rmse(recsys.fit("bayes", part, attributes=False), test) > 0.7


def test_a_users_mood_on_a_day_is_learned_where_there_are_times():
    rng = np.random.default_rng(0)
    user, item = np.indices((40, 100)).reshape(2, -1)
    day = rng.integers(4, size=len(user))
    rating = rng.normal(5 + rng.normal(size=(40, 4))[user, day], 0.3)
    time = pd.Timestamp("2024-01-01") + pd.to_timedelta(day, unit="D")
    frame = pd.DataFrame({"user": user, "item": item, "rating": rating, "time": time})
    part, test = recsys.split(recsys.load(frame, feedback="ratings"), "random")
    model = recsys.fit("bayes", part)
    assert rmse(model, test) < 0.35
    assert rmse(recsys.fit("bayes", part, time=False), test) > 0.7
    then, later = (model.uncertainty("1", "1", [day])[0] for day in ("2024-01-02", "2030-01-01"))
    assert later > 2 * then


def test_looking_at_each_epoch_does_not_change_the_model():
    part, test = recsys.split(demo(), "random")
    seen = []
    context = Context(on_epoch=lambda epoch: seen.append((epoch.number, epoch.scorer())))
    watched = train(create("bayes", epochs=12), part, context)
    assert [number for number, _ in seen] == list(range(1, 13))
    assert rmse(replace(watched, scorer=seen[0][1]), test) > rmse(watched, test)
    np.testing.assert_array_equal(scores(watched), scores(recsys.fit("bayes", part, epochs=12)))


def test_the_model_does_not_grow_with_the_number_of_samples():
    few, many = (recsys.fit("bayes", demo(), factors=5, epochs=n).scorer for n in (10, 40))
    assert few.mean.items.factors.shape == many.mean.items.factors.shape == (420, 8)


def test_many_ratings_with_no_noise_are_fitted_exactly():
    ratings = np.tile(1.0 + np.arange(3000) % 5, (40, 1))
    model = recsys.fit("bayes", from_dense(ratings))
    np.testing.assert_allclose(model.predict([7] * 5, range(5)), [1, 2, 3, 4, 5], atol=0.02)


def test_where_each_user_has_one_rating_a_stranger_is_expected_to_give_the_items_mean():
    rng = np.random.default_rng(0)
    item = np.arange(12_000) % 20
    # Mostly five stars, and a share of one star that differs by item.
    rating = np.where(rng.random(len(item)) < item / 40, 1, 5)
    frame = pd.DataFrame({"user": np.arange(len(item)), "item": item, "rating": rating})
    model = recsys.fit("bayes", recsys.load(frame), epochs=30)
    means = frame.groupby("item")["rating"].mean()
    np.testing.assert_allclose(model.predict(["nobody"] * 20, means.index), means, atol=0.1)
