"""hybrid: its formula and its choice of weights, on data in which the right choice is known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax

import recsys
from recsys.algorithms import Context, create
from recsys.algorithms.blending.peers import peers
from recsys.algorithms.blending.recency import Timeline
from recsys.algorithms.blending.weighing import most_likely
from recsys.data.demo import demo
from recsys.data.spec import SplitSpec
from recsys.data.synthetic import synthetic
from recsys.scorers.signal import Signal
from recsys.training import train
from tests.algorithms.dense import predictions, scores


def fit(data, **split):
    return train(create("hybrid"), data, Context(split=SplitSpec(**split)))


def ndcg(model, test):
    return recsys.evaluate(model, test).metrics["ndcg_at_10"]


def events(user, item, minute):
    time = pd.Timestamp("2024-01-01") + pd.to_timedelta(minute, unit="min")
    return recsys.load(pd.DataFrame({"user": user, "item": item, "time": time}))


def test_the_score_is_the_weighted_sum_of_its_terms():
    model = fit(demo())
    users, expected = np.arange(500, dtype=np.int32), 0
    for term in model.scorer.terms:
        s = term.scorer.scores(users).astype(float)
        if term.unit is None:
            s /= np.sqrt(np.mean(s**2, axis=1, keepdims=True)).clip(1e-20)
        value = s / (1 + s**2) ** 0.25 if term.unit is None else s / term.unit
        expected += model.recipe.facts["weights"][term.name] * value
    np.testing.assert_allclose(scores(model), expected, atol=1e-3)
    np.testing.assert_allclose(predictions(model), expected, atol=1e-3)


def test_the_weights_maximise_the_likelihood():
    rng = np.random.default_rng(0)
    values, usual = rng.normal(size=(80, 12, 3)), np.array([4.0, 0, 0])
    credit = (rng.random((80, 12)) < 0.1 * np.exp(values @ [-1, 0.5, 0])) * rng.random((80, 1))

    def loss(w):
        return np.sum((w - usual) ** 2) / 2 - np.sum(credit * log_softmax(values @ w, axis=1))

    found = most_likely(*map(np.float32, (values, np.zeros((80, 12)), credit)), usual)
    np.testing.assert_allclose(found, minimize(loss, usual).x, atol=0.02)


def test_successors_are_counted_by_distance_and_ties_count_both_ways():
    data = events(["u"] * 3, list("abc"), [0, 1, 1])
    rows, timeline = data.items.rows(list("abc")), Timeline.of(data)
    np.testing.assert_allclose(timeline.recency(3).toarray()[0, rows], [np.exp(-0.5), 1, 1])
    after = timeline.successions(np.ones(3, bool))[0].scorer.weights.rows(rows)[:, rows]
    one, two = np.exp([-0.1, -0.2])
    assert after[0].sum() == pytest.approx((one + two) / (one + two + 20))
    tied = one / (one + 40)
    np.testing.assert_allclose(after[1:], [[0, 0, tied], [0, tied, 0]], rtol=1e-6)


def test_items_that_are_seen_but_disliked_sink():
    rng = np.random.default_rng(0)
    user, item = np.nonzero(rng.random((300, 60)) < np.where(np.arange(60) < 15, 0.6, 0.15))
    frame = pd.DataFrame({"user": user, "item": item, "rating": np.where(item < 15, 3, 5)})
    data = recsys.load(frame, feedback="ratings")
    for name, share in (("ease", 1), ("hybrid", 0)):
        listed = recsys.fit(name, data).recommend(data.users.ids, n=1)["item"].astype(int)
        assert (listed < 15).mean() == pytest.approx(share, abs=0.1)


def test_under_the_last_split_it_learns_what_comes_next():
    user, step = np.indices((300, 10)).reshape(2, -1)
    part, test = recsys.split(events(user, (7 * user + step) % 150, step), "last")
    assert ndcg(fit(part, kind="last"), test) > 0.95
    assert ndcg(recsys.fit("ease", part), test) < 0.8


def test_under_the_cold_items_split_it_ranks_unrated_items_by_their_attributes():
    part, test = recsys.split(demo(), "cold-items")
    model = fit(part, kind="cold-items")
    assert ndcg(model, test) > ndcg(recsys.fit("content", part), test) > 0.05


def test_with_repeats_it_offers_again_what_users_come_back_to():
    rng = np.random.default_rng(0)
    user, step = np.indices((100, 30)).reshape(2, -1)
    item = rng.integers(200, size=(100, 3))[user, rng.integers(3, size=len(user))]
    part, test = recsys.split(events(user, item, step), "last", repeats=True)
    assert ndcg(fit(part, repeats=True), test) > 0.85


@pytest.mark.parametrize("kind", ["kfold", "time", "last", "cold-items"])
def test_implicit_feedback_with_no_times_is_blended_under_any_split(kind):
    data = replace(synthetic(200, 150, 4000, feedback="implicit"), time=None)
    facts = fit(data, kind=kind).recipe.facts
    assert "bayes" not in facts["weights"]
    # With no item file, an item that is held out whole is unknown.
    assert facts["validated"] == (kind != "cold-items")


def test_data_too_small_to_split_gets_the_fixed_weights():
    model = fit(events(["u", "v", "v"], list("aab"), [0, 1, 2]))
    assert not model.recipe.facts["validated"]
    assert model.recommend("u")["item"].tolist() == ["b"]


def test_items_beyond_the_head_are_still_recommended():
    part, test = recsys.split(demo(), "random")
    model = train(create("hybrid", head=10), part, Context(split=SplitSpec(kind="random")))
    assert ndcg(model, test) > ndcg(recsys.fit("ials", part), test)


def test_the_reasons_for_an_item_are_the_users_items_that_go_with_it():
    user, step = np.indices((200, 4)).reshape(2, -1)
    data = recsys.load(pd.DataFrame({"user": user, "item": 5 * (user % 8) + (user + step) % 5}))
    found = fit(data).recommend(rated=["0", "1", "2", "20"], allow=["3", "21"], explain=True)
    because = dict(zip(found["item"], found["because"], strict=True))
    assert set(because["3"]) == {"0", "1", "2"}
    assert because["21"][0] == "20"


def test_kin_is_a_kernel_ridge_regression_that_leaves_each_user_out():
    data = synthetic(40, 30, 400)
    r = data.by_user.toarray().astype(float)
    z = r * (np.count_nonzero(r, axis=0) + 5) ** -0.25
    z /= np.linalg.norm(z, axis=1, keepdims=True)
    k, targets = (z @ z.T) ** 2, r / np.count_nonzero(r, axis=1, keepdims=True) ** 0.25

    def from_others(user, others):
        ridged = k[np.ix_(others, others)] + 2.5 * np.eye(len(others))
        return k[user, others] @ np.linalg.solve(ridged, targets[others])

    [kin] = peers(data, Signal("value"), Context())
    everyone = np.arange(len(r), dtype=np.int32)
    left_out = [from_others(user, np.delete(everyone, user)) for user in everyone]
    np.testing.assert_allclose(kin.scorer.scores(everyone), left_out, atol=1e-4)
    as_new = kin.scorer.fold_in(data.by_user[[7]]).scores(everyone[:1])[0]
    np.testing.assert_allclose(as_new, from_others(7, everyone), atol=1e-4)
    shares = kin.scorer.contributions(data.by_user[[7]], everyone[:5])
    np.testing.assert_allclose(shares.sum(axis=1), as_new[:5], atol=1e-4)


def test_users_attributes_guide_their_lists_where_their_items_say_nothing():
    rng = np.random.default_rng(0)
    user = np.arange(600)
    own = 1 + 5 * (user % 2) + rng.integers(5, size=len(user))
    frame = pd.DataFrame({"user": np.r_[user, user[:500]], "item": np.r_[0 * user, own[:500]]})
    groups = pd.DataFrame({"user": user, "club": np.where(user % 2, "odd", "even")})
    model = fit(recsys.load(frame, users=groups), kind="random")
    listed = model.recommend(user[500:], n=1)["item"].astype(int)
    np.testing.assert_array_equal((listed - 1) // 5, user[500:] % 2)
