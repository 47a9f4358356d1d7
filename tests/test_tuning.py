import pytest

import recsys
from recsys.algorithms import create
from recsys.data.demo import demo
from recsys.tuning import Tuning


@pytest.fixture(scope="module")
def parts():
    return recsys.split(demo(), "random")


def rmse(algorithm, parts):
    return recsys.evaluate(recsys.fit(algorithm, parts[0]), parts[1]).metrics["rmse"]


def test_tuning_improves_on_a_bad_start_prunes_and_keeps_fixed_parameters(parts):
    start = create("sgd", factors=16, reg=0.3, lr=0.002)
    best, trials = Tuning(start, *parts, "rmse", fixed=["factors"]).run(16)
    assert len(trials) == 16
    assert trials[0].params == start.model_dump()
    assert {trial.params["factors"] for trial in trials} == {16}
    assert "pruned" in {trial.state for trial in trials}
    assert rmse(best, parts) < rmse(start, parts) - 0.01


def test_epochs_stop_where_validation_was_best(parts):
    start = create("sgd", reg=0.005, lr=0.03, epochs=50)
    best, (trial,) = Tuning(start, *parts, "rmse").run(1)
    assert best.epochs == 10
    assert rmse(best, parts) == pytest.approx(trial.value)


def test_an_interrupted_search_resumes_to_the_same_result(parts, tmp_path):
    tuning, done = Tuning(create("ials", factors=16), *parts, "ndcg_at_10", fixed=["factors"]), []

    def interrupt(number):
        if number == 4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tuning.run(8, tmp_path / "journal", interrupt)
    resumed, unbroken = tuning.run(8, tmp_path / "journal", done.append), tuning.run(8)
    assert done == [5, 6, 7, 8]
    assert resumed[0] == unbroken[0]
    assert [trial[:3] for trial in resumed[1]] == [trial[:3] for trial in unbroken[1]]


def test_a_trial_that_diverges_does_not_end_the_search(parts):
    best, trials = Tuning(create("sgd", lr=9), *parts, "rmse").run(2)
    assert [trial.state for trial in trials] == ["failed", "complete"]
    assert best.lr < 1
