import numpy as np
import pandas as pd
import pytest

import recsys
from recsys.algorithms.approximation import reconstruction_errors
from recsys.data.synthetic import synthetic
from recsys.errors import TooLargeError
from tests.algorithms.dense import dense, from_dense, ratings, scores


def textbook(r, normalise, impute):
    """The filled matrix, and the centre and the unit of each row."""
    centre = 0 if normalise == "none" else np.nanmean(r, axis=1, keepdims=True)
    unit = np.nanstd(r, axis=1, ddof=1, keepdims=True) if normalise == "z-score" else 1
    z = (r - centre) / unit
    gaps = {
        "zero": 0,
        "user-mean": np.nanmean(z, axis=1, keepdims=True),
        "item-mean": np.nanmean(z, axis=0),
        "global-mean": np.nanmean(z),
    }
    return np.where(np.isnan(z), gaps[impute], z), centre, unit


def truncated(a, rank):
    u, s, vt = np.linalg.svd(a, full_matrices=False)
    return u[:, :rank] * s[:rank] @ vt[:rank], s


@pytest.mark.parametrize("shape", [(30, 20), (140, 170), (170, 140)], ids=str)
@pytest.mark.parametrize("impute", ["zero", "user-mean", "item-mean", "global-mean"])
@pytest.mark.parametrize("normalise", ["none", "centre", "z-score"])
def test_it_is_the_truncated_svd_of_the_filled_matrix(normalise, impute, shape):
    data = ratings(*shape)
    a, centre, unit = textbook(dense(data), normalise, impute)
    low_rank, values = truncated(a, 5)
    model = recsys.fit("svd", data, factors=5, normalise=normalise, impute=impute)
    np.testing.assert_allclose(scores(model), centre + unit * low_rank, atol=2e-3)
    np.testing.assert_allclose(model.recipe.facts["singular_values"], values[:5], rtol=1e-5)
    assert model.recipe.facts["total_energy"] == pytest.approx(values @ values, rel=1e-5)


@pytest.mark.parametrize("energy", [0.1, 0.5, 0.9, 0.999])
@pytest.mark.parametrize("shape", [(30, 20), (400, 500)], ids=str)
def test_the_energy_rule_takes_the_least_rank_that_keeps_the_share(energy, shape):
    data = ratings(*shape)
    _, values = truncated(textbook(dense(data), "centre", "zero")[0], 1)
    kept = np.cumsum(values**2) / (values @ values)
    facts = recsys.fit("svd", data, energy=energy).recipe.facts
    assert facts["rank"] == np.argmax(kept >= energy) + 1
    assert facts["kept_energy"] == pytest.approx(kept[facts["rank"] - 1])


def test_factors_caps_the_energy_rule():
    assert recsys.fit("svd", ratings(30, 20), energy=0.99, factors=3).recipe.facts["rank"] == 3


@pytest.mark.parametrize("params", [{"factors": 140}, {"energy": 1}], ids=str)
def test_full_rank_gives_the_ratings_back(params):
    data = ratings(140, 170)
    model = recsys.fit("svd", data, normalise="z-score", impute="item-mean", **params)
    np.testing.assert_allclose(scores(model)[data.user, data.item], data.value, atol=1e-4)


@pytest.mark.parametrize("normalise", ["none", "centre", "z-score"])
@pytest.mark.parametrize("params", [{}, {"energy": 0.9}], ids=str)
def test_a_matrix_of_rank_one_or_zero_is_reproduced(normalise, params):
    data = from_dense(np.arange(150.0)[:, None] % 5 + np.zeros(160))
    model = recsys.fit("svd", data, normalise=normalise, **params)
    np.testing.assert_allclose(scores(model), dense(data), atol=1e-4)


def test_implicit_feedback_is_decomposed_as_it_is():
    data = synthetic(60, 40, 600, feedback="implicit")
    expected, _ = truncated(np.isfinite(dense(data)), 4)
    np.testing.assert_allclose(scores(recsys.fit("svd", data, factors=4)), expected, atol=1e-4)


def test_contributions_are_what_each_rating_adds():
    data = ratings(30, 20)
    model = recsys.fit("svd", data, factors=4, normalise="z-score")
    shares = model.scorer.contributions(data.by_user[[3]], np.arange(20, dtype=np.int32))
    mean = np.nanmean(dense(data)[3])
    np.testing.assert_allclose(mean + shares.sum(axis=1), scores(model)[3], atol=1e-4)


@pytest.mark.parametrize("normalise", ["none", "centre"])
def test_unknown_ids_get_a_mean_and_not_the_zero_of_a_gap(normalise):
    model = recsys.fit("svd", from_dense(np.array([[3.0, 5.0], [1.0, 7.0]])), normalise=normalise)
    low, high, *means = model.predict(["new", "new", 0, "new"], [0, 1, "new", "new"])
    assert 2 <= low < 4 < high <= 6
    assert means == pytest.approx([4, 4])


def test_reconstruction_errors_are_those_of_the_dense_matrices():
    data = ratings(30, 20)
    r = dense(data)
    low_rank, _ = truncated(np.nan_to_num(r), 3)
    model = recsys.fit("svd", data, factors=3, normalise="none")
    columns = (low_rank - np.nan_to_num(r)).mean(axis=0)
    assert reconstruction_errors(model.scorer, model.seen) == pytest.approx(
        {
            "reconstruction_error": np.sqrt(np.nanmean((low_rank - r) ** 2)),
            "column_mean_error": np.sqrt(np.mean(columns**2)),
        },
        rel=1e-4,
    )


def test_a_rank_above_the_size_is_refused_but_the_default_shrinks():
    data = ratings(6, 4)
    with pytest.raises(recsys.RecsysError, match="rank 4 at most"):
        recsys.fit("svd", data, factors=5)
    model = recsys.fit("svd", data)
    assert recsys.fit("svd", data, **model.recipe.params).recipe.facts["rank"] == 4


def test_an_energy_rule_that_cannot_fit_is_refused_with_the_way_out(monkeypatch):
    monkeypatch.setattr("recsys.machine.free_memory", lambda: 2**29)
    data = synthetic(8000, 6000, 40_000)
    with pytest.raises(TooLargeError, match=r"90% of the energy.*Lower energy"):
        recsys.fit("svd", data, energy=0.9)
    assert recsys.fit("svd", data, energy=0.05).recipe.facts["kept_energy"] >= 0.05


@pytest.fixture(scope="module")
def movielens(real_data):
    names = ["user", "item", "rating"]
    return pd.read_csv(real_data / "ml-100k/u.data", sep="\t", names=names, usecols=range(3))


def test_movielens_has_the_published_singular_values_and_rank(movielens):
    facts = recsys.fit("svd", recsys.load(movielens), energy=0.9).recipe.facts
    assert facts["singular_values"][:3] == pytest.approx([81.8364, 50.4748, 38.7802], abs=5e-5)
    assert facts["rank"] == 320


def test_full_rank_returns_the_centred_ratings_of_recommenderlab(movielens, real_data):
    films = pd.read_csv(real_data / "ml-100k/u.item", sep="|", header=None, encoding="latin-1")
    data = recsys.load(movielens[movielens["item"].isin(films.drop_duplicates(1)[0])])
    assert (len(data), data.shape) == (99_392, (943, 1664))
    assert len(data) / (943 * 1664) == pytest.approx(0.06334122, abs=5e-9)

    # Toy Story, GoldenEye and Four Rooms are items 1, 2 and 3.
    user, item = data.users.rows([1, 1, 1, 2, 5]), data.items.rows([1, 2, 3, 1, 1])
    published = [1.394834, -0.6051661, 0.3948339, 0.295082, 1.125714]
    scorer = recsys.fit("svd", data, factors=943).scorer
    centred = scorer.rule.filling(data.by_user)[0].dense()
    assert centred[user, item] == pytest.approx(published, abs=5e-7)
    reconstructed = scorer.users.factors @ scorer.items.factors.T
    assert reconstructed[user, item] == pytest.approx(published, abs=5e-6)
