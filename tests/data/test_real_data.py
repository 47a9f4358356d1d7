"""The expected figures are the publishers', or counted from the files by other means."""

import pytest

from recsys import load
from recsys.data.profile import profile
from tests.data.rows import prepared


@pytest.mark.parametrize(
    ("name", "size", "feedback", "attributes"),
    [
        ("ml-100k", (100_000, 943, 1682), "ratings", "title genres year"),
        ("ml-1m", (1_000_209, 6040, 3706), "ratings", "title genres year"),
        ("ml-latest-small-2016", (100_004, 671, 9066), "ratings", "title genres year tags"),
        ("ml-latest-small.zip", (100_836, 610, 9724), "ratings", "title genres year tags"),
        ("lastfm", (92_834, 1892, 17_632), "implicit", "title"),
        ("movietweetings", (100_000, 16_554, 10_506), "ratings", "title genres year"),
    ],
)
def test_a_known_set_loads_with_its_titles(real_data, name, size, feedback, attributes):
    facts = profile(load(real_data / name))
    assert (facts.rows, facts.users.count, facts.items.count) == size
    assert (facts.feedback, " ".join(facts.item_attributes)) == (feedback, attributes)
    assert facts.item_attributes["title"] == 0


@pytest.mark.parametrize(
    ("name", "rows", "item"),
    [
        ("amazon-2018-ratings.csv", 546, "B00005N7P0"),
        ("amazon-2018-reviews.json.gz", 2375 - 73, "B00005N7P0"),
        ("amazon-2023-ratings.csv", 2535, "B07J3GH1W1"),
        ("book-crossing.csv", 39_268, '"8804501367"'),
        ("recbole.inter", 2000, "242"),
    ],
)
def test_each_format_that_users_bring_loads(real_data, name, rows, item):
    data = load(real_data / "formats" / name)
    assert (len(data), data.feedback) == (rows, "ratings")
    assert item in data.items.ids


def test_the_standard_movielens_split_has_titles_and_users(real_data):
    (fold,) = prepared(real_data / "ml-100k/u1.base", test=real_data / "ml-100k/u1.test").folds
    assert (len(fold.train), len(fold.test), len(fold.train.user_attributes)) == (
        80_000,
        20_000,
        943,
    )
    assert "Misérables, Les (1995)" in fold.train.titles


def test_the_amazon_sample_is_found_too_thin_to_personalise(real_data):
    facts = profile(load(real_data / "amazon-electronics"))
    assert facts.users.single_share > 0.9
    assert "little can be personal" in facts.findings[0]
