import numpy as np
import pytest

import recsys
from tests.algorithms.dense import dense, from_dense, ratings, scores

JOINTS = pytest.mark.parametrize("joint", ["least-squares", "intersection"])


def chosen(model):
    facts = model.recipe.facts
    return model.users.rows(facts["chosen_users"]), model.items.rows(facts["chosen_items"])


@JOINTS
@pytest.mark.parametrize("sampling", ["norm", "uniform"])
def test_it_joins_the_columns_and_rows_that_it_names(joint, sampling):
    data = ratings(60, 50)
    a = np.nan_to_num(dense(data))
    model = recsys.fit(
        "cur", data, samples=12, energy=1, joint=joint, sampling=sampling, normalise="none"
    )
    users, items = chosen(model)
    c, r = a[:, items], a[users]
    if joint == "least-squares":
        u = np.linalg.pinv(c) @ a @ np.linalg.pinv(r)
    else:
        row_scale, column_scale = scales(a, users, items, sampling)
        u = column_scale @ np.linalg.pinv(row_scale @ r[:, items] @ column_scale) @ row_scale
    np.testing.assert_allclose(scores(model), c @ u @ r, rtol=1e-3, atol=1e-2)


def scales(a, users, items, sampling, draws=12):
    """Repeats the draws of seed 0, which are of items first."""
    rng, found = np.random.default_rng(0), []
    for axis, kept in ((0, items), (1, users)):
        weight = (a**2).sum(axis) if sampling == "norm" else np.ones(a.shape[1 - axis])
        chance = weight / weight.sum()
        times = rng.multinomial(draws, chance)
        assert set(kept) == set(np.flatnonzero(times))
        found.append(np.diag(np.sqrt(times / (draws * chance))[kept]))
    return found[::-1]


def test_the_energy_rule_cuts_the_svd_of_the_intersection():
    data = ratings(60, 50)
    a = np.nan_to_num(dense(data))
    model = recsys.fit("cur", data, samples=12, energy=0.9, joint="intersection", normalise="none")
    users, items = chosen(model)
    row_scale, column_scale = scales(a, users, items, "norm")
    c, r = a[:, items] @ column_scale, row_scale @ a[users]
    x, s, yt = np.linalg.svd(r[:, items] @ column_scale)
    rank = np.argmax(np.cumsum(s**2) >= 0.9 * s @ s) + 1
    assert model.recipe.facts["rank"] == rank < len(s)
    np.testing.assert_allclose(
        scores(model), c @ yt[:rank].T / s[:rank] @ x.T[:rank] @ r, atol=1e-3
    )


@JOINTS
def test_a_matrix_of_low_rank_is_recovered_from_a_few_rows_and_columns(joint):
    rng = np.random.default_rng(0)
    data = from_dense(rng.integers(3, size=(40, 3)) @ rng.integers(1, 4, size=(3, 30)) * 1.0)
    model = recsys.fit("cur", data, samples=16, joint=joint)
    np.testing.assert_allclose(scores(model), dense(data), atol=1e-3)


def test_a_users_own_ratings_fold_in_to_their_own_scores():
    data = ratings(60, 50)
    model = recsys.fit("cur", data, factors=3, impute="item-mean")
    folded = model.scorer.fold_in(data.by_user[[7]]).scores(np.zeros(1, np.int32))
    np.testing.assert_allclose(folded[0], scores(model)[7], atol=1e-5)


def test_more_factors_than_samples_are_refused():
    with pytest.raises(recsys.RecsysError, match="Raise samples"):
        recsys.fit("cur", ratings(60, 50), factors=10, samples=5)
