import statistics

import numpy as np
import pandas as pd
import pytest

from recsys import load
from recsys.data.demo import demo
from recsys.data.profile import profile
from recsys.data.synthetic import synthetic
from tests.data.rows import pairs


def test_a_profile_counts_what_a_hand_would(write):
    text = "user,item,rating,date\na,x,5,2020-01-02\na,y,4,2021-03-04\n"
    text += "b,x,1,2020-05-05\nc,x,5,2020-06-06\n"
    facts = profile(load(write(text), items=write("item,title\nx,X\nz,Z\n", "i.csv")))
    assert (facts.rows, facts.users.count, facts.items.count, facts.catalogue) == (4, 3, 2, 3)
    assert (facts.density, facts.liked_share) == (4 / 6, 3 / 4)
    assert (facts.values.mean, facts.values.median) == (3.75, 4.5)
    assert facts.values.std == pytest.approx(statistics.pstdev([5, 4, 1, 5]))
    assert [(bar.label, bar.count) for bar in facts.values.histogram] == [
        ("1", 1),
        ("4", 1),
        ("5", 2),
    ]
    assert facts.items.long_tail == [(1, 3), (2, 1)]
    assert f"{facts.first_time:%F} {facts.last_time:%F}" == "2020-01-02 2021-03-04"
    assert facts.item_attributes == {"title": 1 / 3}
    assert "67% of users have a single rating" in facts.findings[0]


@pytest.mark.parametrize(
    ("name", "values", "heights"),
    [("plays", range(1, 1001), [9, 90, 900, 1]), ("rating", np.arange(100) / 10 - 5, [10] * 10)],
)
def test_many_different_values_are_binned(name, values, heights):
    facts = profile(load(pd.DataFrame({"user": range(len(values)), "item": "x", name: values})))
    assert [bar.count for bar in facts.values.histogram] == heights


@pytest.mark.parametrize(
    ("users", "items", "ratings"), [(300, 200, 5000), (7, 5, 35), (90, 900, 90)]
)
def test_synthetic_data_has_exactly_the_distinct_pairs_asked_for(users, items, ratings):
    data = synthetic(users, items, ratings)
    assert (len(pairs(data)), len(data), len(set(data.user))) == (ratings, ratings, users)


def test_the_demo_follows_its_seed_and_has_tastes_to_learn():
    data = demo()
    assert data.fingerprint == demo().fingerprint != demo(seed=1).fingerprint
    assert len(set(data.titles)) == len(data.items)
    frame = data.to_frame()
    favourite = frame.user.astype(int) % 12 == frame.item.astype(int) % 12
    assert frame.value[favourite].mean() > frame.value[~favourite].mean() + 0.1
