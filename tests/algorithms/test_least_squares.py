"""als, ials and bias against the normal equations, solved densely."""

import numpy as np
import pytest

import recsys
from recsys.algorithms import Context, create
from recsys.data.synthetic import synthetic
from recsys.training import train

DATA = synthetic(60, 45, 900, seed=1)
R = DATA.by_user.toarray().astype(float)
RATED = R > 0


def fit(name, **params):
    epochs = []
    model = train(create(name, **params), DATA, Context(on_epoch=epochs.append))
    return model.scorer, [epoch.loss for epoch in epochs]


def ridge(design, targets, weights, penalties):
    normal = (weights * design.T) @ design + np.diag(penalties)
    return np.linalg.solve(normal, (weights * design.T) @ targets)


@pytest.mark.parametrize("rank", [3, 16, 21])
def test_als_solves_each_users_ridge_regression(rank):
    model, losses = fit("als", factors=rank, reg=0.05, prior=7, bias_reg=2, epochs=5)
    sigma, mean, (users, items) = R[RATED].std(), R[RATED].mean(), (model.users, model.items)
    design = np.c_[items.factors, np.ones(len(items.bias))]
    for user, rated in enumerate(RATED):
        penalties = [0.05 * sigma * (rated.sum() + 7)] * rank + [2]
        expected = ridge(design, R[user] - mean - items.bias, rated, penalties)
        np.testing.assert_allclose([*users.factors[user], users.bias[user]], expected, atol=2e-4)

    errors = R - mean - users.bias[:, None] - items.bias - users.factors @ items.factors.T
    loss = (errors[RATED] ** 2).sum()
    for side, counts in ((users, RATED.sum(1)), (items, RATED.sum(0))):
        loss += 0.05 * sigma * (counts + 7) @ (side.factors**2).sum(1) + 2 * side.bias @ side.bias
    assert losses[-1] == pytest.approx(loss / len(DATA), rel=1e-4)
    assert losses == sorted(losses, reverse=True)


def test_als_without_biases_converges_to_the_textbook_optimum_for_items_too():
    model, _ = fit("als", factors=2, reg=0.1, prior=0, biases=False, epochs=200)
    assert not model.offset
    assert not model.users.bias.any()
    assert model.predict(*np.int32([[-1], [0]])) == pytest.approx(R[RATED].mean())
    for item, rated in enumerate(RATED.T):
        penalties = [0.1 * R[RATED].std() * rated.sum()] * 2
        expected = ridge(model.users.factors, R[:, item], rated, penalties)
        np.testing.assert_allclose(model.items.factors[item], expected, atol=5e-3)


@pytest.mark.parametrize(
    ("signal", "nu", "strength"),
    [("seen", 0, RATED), ("liked", 0, R >= 4), ("value", 1, R), ("log", 0.5, np.log1p(R))],
)
def test_ials_solves_each_users_weighted_regression(signal, nu, strength):
    model, losses = fit("ials", factors=7, reg=3, alpha=2, nu=nu, signal=signal, epochs=4)
    p, q, confidence, wanted = (
        model.users.factors,
        model.items.factors,
        1 + 2 * strength,
        strength > 0,
    )
    for user, weights in enumerate(confidence):
        expected = ridge(q, wanted[user], weights, [3 * weights.mean() ** nu] * 7)
        np.testing.assert_allclose(p[user], expected, atol=2e-4)

    loss = (confidence * (wanted - p @ q.T) ** 2).sum()
    loss += 3 * confidence.mean(1) ** nu @ (p**2).sum(1) + 3 * confidence.mean(0) ** nu @ (
        q**2
    ).sum(1)
    assert losses[-1] == pytest.approx(loss / len(DATA), rel=1e-4)


def test_bias_is_the_ridge_regression_on_user_and_item_indicators():
    model, _ = fit("bias", reg=5, epochs=50)
    design = np.c_[np.eye(len(DATA.users))[DATA.user], np.eye(len(DATA.items))[DATA.item]]
    expected = ridge(design, DATA.value - DATA.value.mean(), 1, [5] * design.shape[1])
    np.testing.assert_allclose([*model.users.bias, *model.items.bias], expected, atol=1e-3)


def test_mean_and_popular_are_what_their_names_say():
    assert recsys.fit("mean", DATA).predict("0", "0") == pytest.approx(R[RATED].mean())
    np.testing.assert_array_equal(fit("popular")[0].items.bias, RATED.sum(0))
    np.testing.assert_array_equal(fit("popular", signal="liked")[0].items.bias, (R >= 4).sum(0))


@pytest.mark.parametrize("name", ["als", "ials"])
def test_the_contributions_of_a_users_items_add_up_to_the_personal_score(name):
    model, _ = fit(name, factors=5, reg=0.01)
    items = np.arange(10, dtype=np.int32)
    personal = model.scores(np.array([3]))[0, items] - model.offset - model.items.bias[items]
    shares = model.contributions(DATA.by_user[[3]], items)
    np.testing.assert_allclose(shares.sum(axis=1), personal, atol=1e-3)
