from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from recsys import RecsysError, load, split
from recsys.data.demo import demo
from recsys.data.spec import SplitSpec
from recsys.data.splitting import hold_out, kfold, resolve
from recsys.data.synthetic import synthetic
from tests.data.rows import pairs, rows, seconds

KINDS = ["last", "random", "time", "cold-items"]


@pytest.fixture(scope="module")
def data():
    return synthetic(users=200, items=100, ratings=4000)


@pytest.mark.parametrize("kind", KINDS)
def test_a_split_holds_out_about_a_fifth_and_loses_nothing(data, kind):
    train, test = split(data, kind)
    assert sorted(rows(train) + rows(test)) == rows(data)
    share = len(test.items) / len(data.items) if kind == "cold-items" else len(test) / len(data)
    assert share == pytest.approx(0.2, abs=0.01)


@pytest.mark.parametrize("kind", KINDS)
def test_a_split_ignores_the_order_of_rows_and_the_ratings(data, kind):
    frame = data.to_frame().sample(frac=1, random_state=0).assign(value=lambda f: 6 - f.value)
    assert pairs(split(load(frame, feedback="ratings"), kind)[1]) == pairs(split(data, kind)[1])


@pytest.mark.parametrize("kind", ["random", "cold-items"])
def test_another_seed_holds_out_other_rows(data, kind):
    first, second = (pairs(split(data, kind, seed=seed)[1]) for seed in (0, 1))
    assert len(first & second) < 0.6 * len(first)


def test_last_holds_out_each_users_latest_and_leaves_each_some(data):
    train, test = (part.to_frame().groupby("user").time for part in split(data, "last"))
    assert (test.min() >= train.max()[test.min().index]).all()
    assert len(train) == len(data.users)
    assert ((test.size() - 0.2 * (test.size() + train.size())).dropna().abs() < 1).all()


def test_no_training_row_is_later_than_a_test_row_even_with_ties(data):
    month = 30 * 86_400_000
    train, test = split(replace(data, time=data.time // month * month), "time")
    assert train.time.max() <= test.time.min()
    assert len(test) == 800


def test_cold_items_are_not_in_the_catalogue_of_the_training_part(data):
    train, test = split(data, "cold-items")
    assert not set(train.items.ids) & set(test.items.ids)


def test_k_folds_test_every_pair_once(data):
    folds = list(kfold(data, 4))
    assert Counter(p for _, test in folds for p in pairs(test)) == Counter(pairs(data))
    assert all(pairs(train) == pairs(data) - pairs(test) for train, test in folds)
    assert [len(test) for _, test in folds] == [1000] * 4


def test_the_default_is_last_with_times_and_random_without(data):
    untimed = replace(data, time=None)
    assert rows(split(data)[1]) == rows(split(data, "last")[1])
    assert rows(split(untimed)[1]) == rows(split(untimed, "random")[1])
    with pytest.raises(RecsysError, match="needs times"):
        split(untimed, "time")


def test_seconds_milliseconds_and_dates_give_the_same_split(data, write):
    frame = data.to_frame()
    spellings = [data.time // 1000, data.time, frame.time.dt.strftime("%d.%m.%Y %H:%M:%S")]
    for time in spellings:
        path = write(frame.assign(time=time).to_csv(index=False))
        assert rows(split(load(path))[1]) == rows(split(data)[1])


def test_a_purchase_after_the_cut_does_not_reach_training():
    events = [
        ("a", "x", "2024-01-15"),
        ("b", "y", "2024-06-01"),
        ("a", "x", "2024-12-15"),
        ("b", "x", "2024-12-16"),
    ]
    data = load(pd.DataFrame(events, columns=["customer", "product", "date"]))
    train, test = split(data, "time", holdout=0.5)
    assert train.by_user[train.users.rows(["a"])[0], train.items.rows(["x"])[0]] == 1
    assert rows(test) == [("b", "x", 1, seconds("2024-12-16"))]
    assert pairs(split(data, "time", holdout=0.5, repeats=True)[1]) == {("a", "x"), ("b", "x")}


def test_a_random_split_keeps_the_events_of_a_pair_together():
    events = np.random.default_rng(0).integers(20, size=(2000, 2))
    train, test = split(
        load(pd.DataFrame(events, columns=["user", "item"])), "random", repeats=True
    )
    assert not pairs(train) & pairs(test)


def test_too_little_data_to_split_is_said(write):
    with pytest.raises(RecsysError, match="Too little data"):
        split(load(write("user,item,time\na,x,1\nb,x,2\n")), "last")


@pytest.mark.parametrize("kind", ["last", "time", "random"])
def test_validation_is_cut_like_a_given_test_part(kind):
    data = demo()
    given = next(hold_out(data, SplitSpec(kind=kind), seed=0))
    assert resolve(SplitSpec(), data, given).kind == kind
