import numpy as np
import pandas as pd
import pytest
from scipy import stats

from recsys.evaluation.comparison import Estimate, versus

USERS = 200


def rankers(rng, count):
    """Equally good, on users who differ a lot."""
    ease = rng.beta(0.5, 2, USERS)
    scores = (rng.binomial(5, ease) / 5 for _ in range(count))
    return [Estimate.of(pd.DataFrame({"ndcg_at_10": s}), "ndcg_at_10") for s in scores]


def predictors(rng, count):
    """Equally good, with errors that go together within each user."""
    ratings = rng.geometric(0.1, USERS)
    errors = (ratings * rng.gamma(4, 0.25, USERS) for _ in range(count))
    return [
        Estimate.of(pd.DataFrame({"squared_error": e, "ratings": ratings}), "rmse") for e in errors
    ]


@pytest.mark.parametrize("models", [rankers, predictors])
@pytest.mark.parametrize("count", [2, 5])
def test_equal_models_are_called_different_about_one_time_in_twenty(models, count):
    rng, alarms = np.random.default_rng(0), []
    for _ in range(600):
        reference, *others = models(rng, count)
        verdicts = versus(reference, dict(enumerate(others))).values()
        alarms.append(any(standing != "tied" for standing, _ in verdicts))
    assert 0.025 < np.mean(alarms) < 0.075


def test_the_interval_holds_the_true_rmse_nineteen_times_in_twenty():
    rng = np.random.default_rng(0)
    estimates = [predictors(rng, 1)[0] for _ in range(600)]
    assert 0.92 < np.mean([abs(e.value - 1) < e.margin() for e in estimates]) < 0.975


def test_a_mean_over_users_gets_students_paired_test():
    first, second = np.random.default_rng(0).random((2, 40))
    a, b = (Estimate.of(pd.DataFrame({"m": values}), "m") for values in (first, second))
    assert a.p_value(b) == pytest.approx(stats.ttest_rel(first, second).pvalue)
    assert a.value + a.margin() == pytest.approx(
        stats.ttest_1samp(first, 0).confidence_interval().high
    )


def test_a_lower_error_is_better_and_too_few_users_are_tied():
    def estimate(error, users):
        errors = error + np.linspace(0, 0.1, users)
        return Estimate.of(pd.DataFrame({"absolute_error": errors, "ratings": 1}), "mae")

    assert versus(estimate(1, 50), {"low": estimate(0.5, 50)})["low"][0] == "better"
    assert versus(estimate(1, 5), {"low": estimate(0.5, 5)})["low"][0] == "tied"
