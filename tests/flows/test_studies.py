import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import recsys
from recsys.algorithms.approximation import reconstruction_errors
from recsys.data.sources import named
from recsys.errors import RecsysError
from recsys_flows import analyses
from recsys_flows.spec import ExperimentSpec, presets
from tests.flows.shop import servers_at

slow = pytest.mark.slow

STUDIES = ["mae-descent", "rank-sweep", "svd-cur-cf", "svd-imputation", "svd-vs-als"]
DOCS = Path(__file__).parents[2] / "docs" / "studies.md"
COPIES = {
    "svd-vs-als": "amazon-electronics",
    "svd-imputation": "ml-100k",
    "svd-cur-cf": "ml-latest-small-2016",
    "rank-sweep": "ml-100k",
    "mae-descent": "ml-100k",
}


@pytest.mark.parametrize("study", STUDIES)
def test_a_study_is_a_sound_spec_on_a_public_data_set(study):
    assert study in presets()
    spec = ExperimentSpec.of(study)
    spec.check()
    assert spec.name == study
    assert named(spec.data.source).url.startswith("https://")


def test_a_misspelt_analysis_is_refused_before_anything_runs():
    with pytest.raises(RecsysError, match="Did you mean 'learning-curves'"):
        ExperimentSpec(analyses=["learning-curve"]).check()


def test_the_docs_list_every_analysis():
    listed = re.findall(r"^\| `([a-z-]+)` \|", DOCS.read_text().partition("## Analyses")[2], re.M)
    assert sorted(listed) == analyses.available()


def test_only_comparing_column_means_gives_an_error_as_small_as_the_published_one(real_data):
    subset = recsys.load(real_data / "amazon-electronics", min_user_ratings=6)
    for factors, expected in ((2, 0.057), (10, 0.040)):
        model = recsys.fit("svd", subset, factors=factors, normalise="none")
        errors = reconstruction_errors(model.scorer, model.seen)
        assert errors["column_mean_error"] == pytest.approx(expected, abs=5e-4)
        assert errors["reconstruction_error"] > 1


class Study:
    def __init__(self, base=None, /, **changes):
        from recsys_flows.experiment import experiment

        self.outcome = experiment(ExperimentSpec.of(base, **changes))

    def text(self, path):
        from recsys_flows.tracking.history import artifact

        return artifact(self.outcome.run_id, path).decode()

    def table(self, name, **options):
        return pd.read_csv(io.StringIO(self.text(f"tables/{name}.csv")), index_col=0, **options)

    def metric(self, name):
        return pd.Series({r.label: r.metrics.get(name) for r in self.outcome.results}).dropna()


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    with servers_at(tmp_path_factory.mktemp("home")) as home:
        yield home


@pytest.fixture(scope="module")
def real(real_data, home):
    """Each study on a local copy of its data, run when it is first asked for."""

    class Studies(dict):
        def __missing__(self, name):
            self[name] = Study(name, data={"source": real_data / COPIES[name]})
            return self[name]

    return Studies()


@pytest.fixture(scope="module")
def everything(home):
    """All the analyses, on the demo data."""
    models = ["svd:factors=[2,8]", "cur:factors=4", "sgd:epochs=6", "item-knn"]
    return Study(name="everything", models=models, analyses=analyses.available())


@pytest.fixture(scope="module")
def parts():
    return recsys.split(recsys.load())


@slow
@pytest.mark.parametrize("study", STUDIES)
def test_a_study_runs_on_ones_own_file(study, home, tmp_path):
    recsys.load().to_frame().drop(columns="time").rename(columns={"value": "stars"}).to_csv(
        tmp_path / "mine.csv", index=False
    )
    page = Study(study, data={"source": tmp_path / "mine.csv"}).text("report.html")
    # Without attributes, nothing can describe a cold item.
    assert re.findall(r"analysis (\S+) does not apply", page) == ["cold-items"] * (
        study == "mae-descent"
    )


@slow
def test_reconstruction_error_is_that_of_a_dense_svd_and_is_never_logged_as_rmse(everything, parts):
    from mlflow import MlflowClient

    train, test = parts
    ratings = train.to_frame().pivot(index="user", columns="item", values="value").astype(float)
    centred = ratings.sub(ratings.mean(axis=1), axis=0).to_numpy()
    left, values, right = np.linalg.svd(np.nan_to_num(centred), full_matrices=False)
    expected = np.sqrt(np.nanmean((left[:, :8] * values[:8] @ right[:8] - centred) ** 2))
    held_out = recsys.evaluate(recsys.fit("svd", train, factors=8), test).metrics["rmse"]

    logged = MlflowClient().get_run(everything.outcome.result("svd:factors=8").run_id).data.metrics
    row = everything.table("reconstruction").loc["svd:factors=8"]
    assert [logged["reconstruction_error"], row["Reconstruction error"]] == pytest.approx(
        [expected] * 2, abs=1e-4
    )
    assert [logged["rmse"], row["Held-out RMSE"]] == pytest.approx([held_out] * 2, abs=1e-4)
    assert held_out > expected + 0.01


@slow
def test_a_learning_curve_ends_at_the_validation_score_and_not_the_test_score(everything):
    row = everything.table("learning-curves").loc["sgd"]
    assert row["Epochs"] == 6
    for metric in ("rmse", "mae"):
        last = row[f"Last {metric.upper()}"]
        assert last == pytest.approx(everything.metric(f"validation_{metric}")["sgd"], abs=1e-5)
        assert last != pytest.approx(everything.metric(metric)["sgd"], abs=1e-3)


@slow
def test_popularity_shares_are_those_of_everyones_lists(everything, parts):
    train = parts[0]
    counts = train.to_frame()["item"].value_counts()
    top = counts.index[:4]  # 1% of the demo's 420 items.
    lists = recsys.fit("item-knn", train).recommend(train.users.ids)
    shares = everything.table("popularity")["Top 1% of items"]
    assert counts.iloc[3] > counts.iloc[4]
    assert shares["the training data"] == pytest.approx(counts[top].sum() / len(train))
    assert shares["item-knn"] == pytest.approx(lists["item"].isin(top).mean())


@slow
def test_folded_in_users_do_about_as_well_as_trained_ones_and_far_better_than_the_floor(everything):
    table = everything.table("new-users")
    trained, folded = table["NDCG@10, trained with"], table["NDCG@10, folded in"]
    assert folded["item-knn"] != trained["item-knn"]
    assert folded["item-knn"] == pytest.approx(trained["item-knn"], abs=0.05)
    assert folded["item-knn"] > 2 * folded["popular"]


@slow
def test_only_content_recommends_cold_items(everything):
    scores = everything.table("cold-items")["NDCG@10"]
    assert scores["content"] > 0.05
    assert scores[["item-knn", "popular"]].max() < 0.01


@slow
def test_the_items_that_cur_chose_are_shown_by_title(everything, parts):
    chosen = everything.table("cur-samples", dtype=str)
    expected = recsys.fit("cur", parts[0], factors=4).recipe.facts["chosen_items"][:10]
    assert chosen.index.astype(str).tolist() == expected
    assert chosen["Title"].tolist() == parts[0].item_attributes["title"][expected].tolist()


@slow
def test_svd_vs_als_gives_the_samples_statistics(real):
    before, after = real["svd-vs-als"].table("unfiltered").to_dict("records")
    assert [before[key] for key in ("Rows", "Users", "Items")] == [50_000, 46_554, 3_446]
    assert before["Mean"] == pytest.approx(4.03524, abs=1e-5)
    assert before["Standard deviation"] == pytest.approx(1.35555, abs=2e-5)
    assert [after[key] for key in ("Rows", "Users", "Items")] == [810, 87, 517]
    histogram = real["svd-vs-als"].text("plots/before-the-filters.svg")
    assert all(f">{bar}<" in histogram for bar in ("5: 55.3%", "4: 20.3%", "1: 10.9%"))


@slow
def test_svd_vs_als_finds_no_held_out_error_near_the_published_one(real):
    study = real["svd-vs-als"]
    assert 1.05 < study.metric("rmse")["mean"] < 1.2
    assert study.metric("rmse").min() > 1
    assert "rmse" in study.outcome.result("mean").intervals
    plain = study.table("reconstruction").filter(like="normalise=none", axis=0)
    assert plain["Column-mean error"].between(0.03, 0.07).tolist() == [True, True]
    assert (plain["Held-out RMSE"] > 2).all()


@slow
def test_svd_vs_als_lists_four_items_for_the_files_first_three_users(real, real_data):
    users = pd.read_csv(real_data / "amazon-electronics/ratings_Electronics.csv", header=None)[0]
    first = users[users.map(users.value_counts()) > 5].unique()[:3]
    lists = real["svd-vs-als"].table("first-users").dropna(subset="Model")
    assert lists.index.unique().tolist() == first.tolist()
    assert set(lists.groupby(["User", "Model"]).size()) == {4}
    assert set(lists["Model"].str[:3]) == {"als", "svd"}


@slow
def test_svd_imputation_shows_that_more_rank_reconstructs_better_and_predicts_worse(real):
    table = real["svd-imputation"].table("reconstruction").filter(like="factors", axis=0)
    settings = table.index.str.extract(r"(?P<matrix>.*),factors=(?P<rank>\d+)")
    grid = table.set_index(pd.MultiIndex.from_frame(settings)).unstack()
    training, held_out = grid["Reconstruction error"], grid["Held-out RMSE"]
    assert held_out.shape == (12, 4)
    assert (training[["2", "10", "30", "100"]].diff(axis=1).iloc[:, 1:] < 0).all(axis=None)
    assert (held_out["100"] > held_out["10"]).all()
    assert "impute=item-mean" in held_out["10"].idxmin()
    assert (
        real["svd-imputation"].outcome.best["ranker"].startswith("svd:impute=zero,normalise=none")
    )


@slow
def test_svd_cur_cf_has_the_neighbour_methods_ahead(real):
    study = real["svd-cur-cf"]
    assert re.search(r"<dd>671</dd>.*<dd>1,000</dd>.*a random 30%", study.text("report.html"), re.S)
    table = study.table("all-metrics")
    knn, others = table.filter(like="knn", axis=0), table.filter(regex="svd|cur", axis=0)
    assert (len(knn), len(others)) == (2, 6)
    assert knn["RMSE"].max() < others["RMSE"].min()
    assert (knn.min() > others.max())[["Precision@10", "Spearman"]].all()


@slow
def test_rank_sweep_has_svd_overfit_where_the_penalised_models_do_not(real):
    table = real["rank-sweep"].table("reconstruction")
    for model in ("sgd", "als", "svd"):
        change = table.loc[f"{model}:factors=128"] - table.loc[f"{model}:factors=8"]
        assert change["Reconstruction error"] < 0
        assert (change["Held-out RMSE"] > 0) == (model == "svd")
    shares = real["rank-sweep"].table("popularity")["Top 5% of items"]
    assert shares["popular"] > shares["item-knn"] > 2 * shares["the training data"]


@slow
def test_mae_descent_has_each_loss_win_on_its_own_metric(real):
    study = real["mae-descent"]
    mae, rmse = (study.metric(metric).filter(like="stochastic") for metric in ("mae", "rmse"))
    assert "loss=absolute" in mae.idxmin()
    assert "loss=squared" in rmse.idxmin()
    cold = study.table("cold-items")
    assert cold["RMSE"].idxmin() == cold["NDCG@10"].idxmax() == "content"
