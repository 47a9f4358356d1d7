from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import pytrec_eval
from scipy.stats import spearmanr

import recsys
from recsys.data.demo import demo
from recsys.evaluation.metrics import ranking, spearman

TREC = {
    "ndcg": "ndcg_cut_{}",
    "precision": "P_{}",
    "recall": "recall_{}",
    "map": "map_cut_{}",
    "mrr": "recip_rank",
    "hit_rate": "success_{}",
}


@pytest.fixture(scope="module")
def parts():
    return recsys.split(demo(), "time")


def ratings(rows):
    return recsys.load(pd.DataFrame(rows, columns=["user", "item", "rating"]), feedback="ratings")


def of_lists(hits, relevant, k):
    return {
        name: v.mean() for name, v in ranking(np.array(hits, bool), np.array(relevant), k).items()
    }


def test_the_worked_example():
    expected = {"precision": 1 / 3, "recall": 1 / 2, "map": 1 / 4, "ndcg": 0.3869, "mrr": 1 / 2}
    assert of_lists([[0, 1, 0]], [2], 3) == pytest.approx(expected | {"hit_rate": 1}, abs=1e-4)


def test_one_hit_in_ten_is_a_precision_of_a_tenth():
    assert of_lists([[1] + [0] * 9], [1], 10)["precision"] == 0.1


def test_a_user_with_an_empty_list_counts():
    train = ratings([("full", "x", 5), ("full", "y", 1), ("other", "x", 5)])
    test = ratings([("full", "z", 5), ("other", "y", 5)])
    assert recsys.evaluate(recsys.fit("popular", train), test).metrics["ndcg_at_10"] == 0.5


@pytest.mark.parametrize("k", [1, 10, 25])
def test_ranking_metrics_equal_trec_evals(parts, k):
    model, liked = recsys.fit("ials", parts[0]), parts[1].to_frame().query("value >= 4")
    qrels = {user: dict.fromkeys(rows["item"], 1) for user, rows in liked.groupby("user")}
    lists = model.recommend(list(qrels), k).groupby("user")
    run = {user: dict(zip(rows["item"], -1.0 * rows["rank"], strict=True)) for user, rows in lists}
    measures = {name: measure.format(k) for name, measure in TREC.items()}
    theirs = pd.DataFrame(
        pytrec_eval.RelevanceEvaluator(qrels, set(measures.values())).evaluate(run)
    ).T
    ours = recsys.evaluate(model, parts[1], k)
    for name, measure in measures.items():
        assert ours.metrics[f"{name}_at_{k}"] == pytest.approx(theirs[measure].mean())
        np.testing.assert_allclose(ours.per_user[f"{name}_at_{k}"][theirs.index], theirs[measure])


def test_rating_metrics_cover_every_rating_and_count_the_cold_ones(parts):
    model, test = recsys.fit("als", parts[0]), parts[1].to_frame()
    seen = parts[0].to_frame()
    predicted = model.predict(test["user"], test["item"])
    errors = predicted - test["value"]
    warm = test["user"].isin(seen["user"]) & test["item"].isin(seen["item"])
    found = recsys.evaluate(model, parts[1]).metrics
    assert found["cold_ratings"] == (~warm).sum() > 0
    assert found["rmse"] == pytest.approx(np.sqrt((errors**2).mean()))
    assert found["warm/rmse"] == pytest.approx(np.sqrt((errors[warm] ** 2).mean()))
    assert found["mae"] == pytest.approx(errors.abs().mean())
    assert found["spearman"] == pytest.approx(spearmanr(predicted, test["value"]).statistic)


def test_breakdowns_follow_the_training_counts(parts):
    model, seen = recsys.fit("ials", parts[0]), parts[0].to_frame()
    found, counts = recsys.evaluate(model, parts[1]), seen["user"].value_counts()
    ndcg, history = found.per_user["ndcg_at_10"], counts.reindex(found.per_user.index, fill_value=0)
    assert found.metrics["cold_users/ndcg_at_10"] == pytest.approx(ndcg[history == 0].mean())
    heavy = ndcg[history > counts.median()].mean()
    assert found.metrics["heavy_users/ndcg_at_10"] == pytest.approx(heavy)

    listed = model.recommend(ndcg.dropna().index)
    shares = seen["item"].value_counts() / len(counts)
    assert found.metrics["coverage_at_10"] == listed["item"].nunique() / len(model.items)
    assert found.metrics["popularity_at_10"] == pytest.approx(shares[listed["item"]].mean())
    liked = parts[1].to_frame().query("value >= 4")
    head = liked[liked["item"].isin(shares.index[shares >= shares.quantile(0.8)])]
    recalled = len(head.merge(listed, on=["user", "item"])) / len(head)
    assert found.metrics["head_items/recall_at_10"] == pytest.approx(recalled)


def test_equal_scores_rank_at_chance_level():
    """Item numbers here follow popularity, as they often do."""
    rng, found = np.random.default_rng(0), []
    for trial in range(20):
        rows = {
            (u, f"{trial}-{int(200 * rng.random() ** 3)}", 4 + u % 2)
            for u in range(150)
            for _ in range(8)
        }
        train, test = recsys.split(ratings(sorted(rows)))
        found.append(recsys.evaluate(recsys.fit("mean", train), test).metrics["recall_at_10"])
    assert np.mean(found) == pytest.approx(10 / 180, abs=0.025)


def test_training_pairs_in_the_test_data_are_counted_and_not_scored():
    train, test = recsys.split(demo(), "random")
    model = recsys.fit("als", train)
    clean, mixed = (recsys.evaluate(model, data).metrics for data in (test, demo()))
    assert mixed == pytest.approx(clean | {"repeats": len(train)})
    with pytest.raises(recsys.RecsysError, match="trained on all of this data"):
        recsys.evaluate(model, train)


def test_with_repeats_on_a_seen_item_is_recommended_and_is_a_hit():
    events = recsys.load(pd.DataFrame({"user": ["a", "b", "b"], "item": ["x", "x", "y"]}))
    model = replace(recsys.fit("popular", events), repeats=True)
    assert model.recommend("a", n=1)["item"].tolist() == ["x"]
    assert recsys.evaluate(model, events).metrics["recall_at_10"] == 1


def test_spearman_ranks_negative_values_ties_and_both_zeros():
    truth, noise = np.random.default_rng(0).normal(size=(2, 999)).astype(np.float32)
    truth, predicted = truth.round(), (truth + noise).round(1)
    assert spearman(truth, predicted) == pytest.approx(spearmanr(truth, predicted).statistic)
