import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_rel

from recsys.data.interactions import Scale
from recsys_flows.entrants import Entrant
from recsys_flows.gate import Contender, DataShape, decide, fault_in

NDCG = "ndcg_at_10"
STARS = Scale(1, 5)


def contender(label, scores, history=1, tries=1, metric=NDCG):
    table = pd.DataFrame({metric: scores, "history": history, "ratings": 1})
    return Contender(Entrant(label=label, source=label), table, tries)


@pytest.fixture
def noisy():
    """Scores of 200 users round a given mean."""
    rng = np.random.default_rng(0)
    return lambda mean: mean + rng.normal(0, 0.1, 200)


def test_the_best_of_the_challengers_that_win_takes_over(noisy):
    means = {"worse": 0.2, "good": 0.4, "best": 0.5}
    challengers = [contender(label, noisy(mean)) for label, mean in means.items()]
    verdict = decide(NDCG, contender("old", noisy(0.3)), challengers, None)
    assert (verdict.action, verdict.recipe.label) == ("takeover", "best")
    assert [row.label for row in verdict.comparisons] == ["old", "best", "good", "worse"]


def test_a_lead_that_may_be_chance_leaves_the_champion(noisy):
    old = noisy(0.3)
    new = old + np.resize([0.21, -0.2], 200)
    verdict = decide(NDCG, contender("old", old), [contender("new", new)], None)
    assert new.mean() > old.mean()
    assert (verdict.action, verdict.recipe.label) == ("refit", "old")


def test_the_p_value_is_the_paired_t_tests_times_all_that_was_tried(noisy):
    old, new = noisy(0.3), noisy(0.33)
    challengers = [contender("new", new, tries=4), contender("other", noisy(0.1))]
    verdict = decide(NDCG, contender("old", old), challengers, None)
    assert verdict.comparisons[1].p_value == pytest.approx(5 * ttest_rel(old, new).pvalue)


def test_for_an_error_lower_is_better(noisy):
    old, low, high = (
        contender(label, noisy(mean), metric="squared_error")
        for label, mean in (("old", 0.8), ("low", 0.6), ("high", 1.0))
    )
    assert decide("rmse", old, [high, low], high).recipe.label == "low"
    assert decide("rmse", old, [high], low).action == "refuse"


@pytest.mark.parametrize("users", [0, 29])
def test_too_few_users_decide_nothing(noisy, users):
    old, new = contender("old", noisy(0.1)[:users]), contender("new", noisy(0.9)[:users])
    verdict = decide(NDCG, old, [new], floor=new)
    assert (verdict.action, verdict.recipe.label) == ("refit", "old")
    assert "too few" in verdict.reason


def test_a_validation_part_without_the_metric_decides_nothing(noisy):
    old, new = (contender(label, noisy(1), metric="other") for label in ("old", "new"))
    assert decide(NDCG, old, [new], None).action == "refit"


def test_only_users_that_every_model_knows_count(noisy):
    scores, known = noisy(0.3), np.arange(200) < 100
    old = contender("old", np.where(known, scores, 0), history=known)
    verdict = decide(NDCG, old, [contender("new", scores)], None)
    assert (verdict.action, verdict.users) == ("refit", 100)


def test_a_model_worse_than_the_floor_is_refused_and_one_level_with_it_is_not(noisy):
    old, floor = contender("old", noisy(0.1)), contender("popular", noisy(0.3))
    assert "old is worse than the floor, popular" in decide(NDCG, old, [], floor).reason
    assert decide(NDCG, old, [contender("new", noisy(0.2))], floor).action == "refuse"
    assert decide(NDCG, old, [contender("new", noisy(0.3))], floor).action == "takeover"


@pytest.mark.parametrize(
    ("users", "challengers", "trials"), [(30, 1, 1), (200, 8, 1), (200, 1, 50)]
)
def test_luck_takes_over_in_at_most_one_run_of_twenty(users, challengers, trials):
    """All models are equally good, and a tuned challenger is the luckiest of its trials."""
    rng, runs = np.random.default_rng(0), 150

    def luckiest(label, tries):
        scores = rng.random((tries, users)) * (rng.random((tries, users)) < 0.3)
        return contender(label, scores[scores.mean(axis=1).argmax()], tries=tries)

    verdicts = [
        decide(
            NDCG, luckiest("old", 1), [luckiest("new", trials) for _ in range(challengers)], None
        )
        for _ in range(runs)
    ]
    assert sum(verdict.action == "takeover" for verdict in verdicts) <= 0.05 * runs


@pytest.mark.parametrize(
    ("rows", "scale", "words"),
    [
        (600, STARS, "shrunk from 1,000 rows to 600"),
        (1000, Scale(1, 10), "ratings from 1 to 10, and the champion's had ratings from 1 to 5"),
        (1000, Scale(0, 5), "from 0 to 5"),
        (1000, Scale(4, 5), "from 4 to 5"),
        (1000, None, "implicit feedback"),
    ],
)
def test_broken_data_is_named(rows, scale, words):
    assert words in fault_in(DataShape(rows=rows, scale=scale), DataShape(rows=1000, scale=STARS))


@pytest.mark.parametrize(("rows", "scale"), [(900, STARS), (50_000, STARS), (1000, Scale(0.5, 5))])
def test_growth_a_few_deletions_and_half_stars_are_no_fault(rows, scale):
    assert fault_in(DataShape(rows=rows, scale=scale), DataShape(rows=1000, scale=STARS)) is None
