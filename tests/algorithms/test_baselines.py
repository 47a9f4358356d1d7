"""An exported baseline answers as its own library does."""

import numpy as np
import pytest
import surprise
from implicit.cpu.als import AlternatingLeastSquares
from implicit.cpu.bpr import BayesianPersonalizedRanking
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

import recsys
from recsys.data.synthetic import synthetic

DATA = synthetic(80, 60, 1500, seed=2)


@pytest.mark.parametrize(
    ("name", "kind"),
    [("implicit-als", AlternatingLeastSquares), ("implicit-bpr", BayesianPersonalizedRanking)],
)
def test_implicit_baselines_give_the_librarys_lists(name, kind):
    seen, users = csr_matrix(DATA.by_user.sign()), np.arange(80, dtype=np.int32)
    with threadpool_limits(1):
        theirs = kind(factors=8, random_state=0, num_threads=1)
        theirs.fit(seen, show_progress=False)
    items, scores = theirs.recommend(users, seen, N=5)
    ours = recsys.fit(name, DATA, factors=8).top(users, 5)
    np.testing.assert_array_equal(ours.items, items)
    np.testing.assert_allclose(ours.scores, scores, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "kind"), [("surprise-svd", surprise.SVD), ("surprise-svdpp", surprise.SVDpp)]
)
def test_surprise_baselines_give_the_librarys_predictions(name, kind, monkeypatch):
    fitted, fit = [], kind.fit
    monkeypatch.setattr(kind, "fit", lambda self, data: fitted.append(self) or fit(self, data))
    ours = recsys.fit(name, DATA, epochs=3)
    user, item = (rows.ravel().astype(np.int32) for rows in np.mgrid[-1:20, -1:20])
    theirs = [fitted[0].predict(u, i).est for u, i in zip(user, item, strict=True)]
    np.testing.assert_allclose(ours.ratings(user, item), theirs, atol=1e-5)


def test_the_defaults_beat_the_libraries_on_the_standard_movielens_split(real_data):
    train, test = (recsys.load(real_data / "ml-100k" / name) for name in ("u1.base", "u1.test"))
    found = {
        name: recsys.evaluate(recsys.fit(name, train), test).metrics
        for name in ("als", "sgd", "surprise-svd", "ials", "implicit-als", "popular")
    }
    assert found["surprise-svd"]["rmse"] == pytest.approx(0.951, abs=0.005)
    assert found["implicit-als"]["ndcg_at_10"] == pytest.approx(0.30, abs=0.02)
    assert found["popular"]["ndcg_at_10"] == pytest.approx(0.24, abs=0.02)
    assert max(found["als"]["rmse"], found["sgd"]["rmse"]) < 0.94
    assert found["ials"]["ndcg_at_10"] > 0.42
