from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recsys import RecsysError, load
from tests.data.rows import pairs, rows

COLUMNS = ["user", "item", "rating", "time"]
ids = st.sampled_from("abcdef")
tables = st.lists(
    st.tuples(ids, ids, st.integers(1, 5), st.integers(1, 4)), min_size=1, max_size=40
)


def test_the_latest_of_two_ratings_counts_or_the_last_without_times(write, said):
    path = write("user,item,rating,date\na,x,5,2024-06-01\na,x,2,2024-01-01\nb,x,3,2024-01-01\n")
    assert [row[:3] for row in rows(load(path))] == [("a", "x", 5), ("b", "x", 3)]
    assert "Dropped 1 duplicate" in said()
    assert rows(load(path, columns="time=none")) == [("a", "x", 2), ("b", "x", 3)]


@given(tables)
def test_each_pair_keeps_its_latest_rating(table):
    latest = {row[:2]: row for row in sorted(table, key=lambda row: row[3])}
    data = load(pd.DataFrame(table, columns=COLUMNS), feedback="ratings")
    assert rows(data) == sorted(latest.values())


@given(tables, st.sampled_from(["ratings", "implicit"]))
def test_the_matrices_are_sorted_and_add_up_repeated_events(table, feedback):
    data = load(pd.DataFrame(table, columns=COLUMNS), feedback=feedback)
    dense = np.zeros(data.shape)
    np.add.at(dense, (data.user, data.item), data.value)
    for matrix, expected in ((data.by_user, dense), (data.by_item, dense.T)):
        assert (matrix.toarray() == expected).all()
        assert matrix.indices.tolist() == np.nonzero(expected)[1].tolist()
        assert (matrix.indices.dtype, matrix.dtype) == (np.int32, np.float32)


@given(tables, st.integers(1, 4), st.integers(1, 4), st.sampled_from(["ratings", "implicit"]))
def test_the_k_core_is_what_repeated_dropping_leaves(table, least_user, least_item, feedback):
    core = {row[:2] for row in table}
    for _ in table:
        users, items = Counter(u for u, _ in core), Counter(i for _, i in core)
        core = {(u, i) for u, i in core if users[u] >= least_user and items[i] >= least_item}
    frame = pd.DataFrame(table, columns=COLUMNS)
    options = {"min_user_ratings": least_user, "min_item_ratings": least_item, "feedback": feedback}
    if core:
        assert pairs(load(frame, **options)) == core
    else:
        with pytest.raises(RecsysError, match="No rows are left"):
            load(frame, **options)


def test_top_items_count_users_and_shrink_the_catalogue(write, said):
    path = write("user,item\na,x\na,x\na,x\na,y\nb,y\nb,z\nc,z\n")
    data = load(
        path, top_items=2, min_user_ratings=2, items=write("item,title\nx,X\ny,Y\nw,W\n", "i.csv")
    )
    assert pairs(data) == {("b", "y"), ("b", "z")}
    assert set(data.items.ids) == {"y", "z"}
    assert "2 most rated items, which dropped 3 rows" in said()
    assert "dropped 2 users, 0 items and 2 rows" in said()


def test_first_rows_ignores_all_that_follows(write):
    data = load(write("user,item,rating\na,x,4\n\nb,x,2\nc,y,five\n"), first_rows=2)
    assert (rows(data), data.shape) == ([("a", "x", 4), ("b", "x", 2)], (2, 1))


def test_counts_of_zero_and_returns_are_no_interactions(write, said):
    assert rows(load(write("user,item,qty\na,x,2\na,y,0\nb,x,-1\n"))) == [("a", "x", 2)]
    assert "Dropped 2 row(s)" in said()


def test_loaded_data_and_the_demo_can_be_filtered_and_keep_their_titles():
    for source in ("demo", load("demo")):
        data = load(source, top_items=10)
        assert (len(data.items), data.feedback) == (10, "ratings")
        assert all(data.titles)
