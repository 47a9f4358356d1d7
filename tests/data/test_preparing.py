from concurrent.futures import ThreadPoolExecutor

import pytest

from recsys import RecsysError, load
from recsys.data import preparing
from recsys.data.download import download
from recsys.data.preparing import Prepared, prepare
from recsys.data.spec import DataSpec, SplitSpec
from tests.data.rows import pairs, prepared, rows

HEADER = "user,item,rating\n"
TRAIN = HEADER + "".join(f"u{u},i{i},{(u + i) % 5 + 1}\n" for u in range(8) for i in range(5))


@pytest.mark.parametrize("kind", ["last", "random", "time", "kfold", "cold-items"])
def test_fit_validation_and_test_are_parts_of_the_whole(kind):
    result = prepared("demo", SplitSpec(kind=kind, folds=2))
    assert len(result.folds) == (2 if kind == "kfold" else 1)
    for fold in result.folds:
        assert sorted(rows(fold.fit) + rows(fold.validation)) == rows(fold.train)
        assert sorted(rows(fold.train) + rows(fold.test)) == rows(result.data)
        if kind == "time":
            assert fold.fit.time.max() <= fold.validation.time.min()


def test_stored_data_is_the_loaded_data_and_the_demo_is_labelled():
    result, loaded = prepared("demo"), load("demo")
    assert (rows(result.data), result.data.titles) == (rows(loaded), loaded.titles)
    assert result.data.fingerprint == loaded.fingerprint
    assert "synthetic" in result.notes[0]


def test_the_cache_follows_content_and_options_not_paths_or_dates(write):
    first = prepared(write(TRAIN))
    assert prepared(write(TRAIN)).path == prepared(write(TRAIN, "copy/data.csv")).path == first.path
    others = [
        prepared(write(TRAIN), seed=1),
        prepared(write(TRAIN), first_rows=30),
        prepared(write(TRAIN), SplitSpec(holdout=0.3)),
        prepared(write(TRAIN.replace("u0,i0,1", "u0,i0,2"))),
    ]
    assert len({result.fingerprint for result in [first, *others]}) == 5


def test_an_edit_to_a_file_beside_the_ratings_is_noticed(write):
    for title in ("Up", "On"):
        write(f"movieId,title\ni0,{title}\n", "movies.csv")
        assert title in prepared(write(TRAIN, "ratings.csv")).data.titles


def test_runs_at_the_same_time_share_one_result(write):
    path = write(TRAIN + "together,i0,1\n")
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(prepared, [path] * 4))
    assert {(result.path, len(result.data)) for result in results} == {(results[0].path, 41)}


@pytest.mark.parametrize("tail", ["", "late,i1"], ids=["whole line", "half a line"])
def test_a_file_that_grows_while_it_is_read_does_not_poison_the_cache(write, monkeypatch, tail):
    before = f"{TRAIN}grows{len(tail)},i0,3\n"
    path, read = write(before), preparing.read

    def read_while_written(*arguments):
        monkeypatch.undo()
        write(f"{before}late,i0,2\n{tail}")
        try:
            return read(*arguments)
        finally:
            write(f"{before}late,i0,2\nlate,i1,2\n")

    monkeypatch.setattr(preparing, "read", read_while_written)
    assert len(prepared(path).data) == 43
    assert len(prepared(write(before)).data) == 41


def test_a_file_that_changed_since_its_download_is_digested_again(write):
    spec = DataSpec(source=write(TRAIN + "since,i0,1\n"))
    stale = download(spec)
    write(TRAIN + "since,i0,1\nsince,i1,1\n")
    assert len(Prepared.open(prepare(stale, spec, SplitSpec(), 0)).data) == 42
    assert len(prepared(write(TRAIN + "since,i0,1\n")).data) == 41


@pytest.mark.parametrize("feedback", ["ratings", "implicit"])
def test_test_rows_that_repeat_training_pairs_are_reported_and_not_scored(write, feedback):
    test = write(HEADER + "u0,i0,5\nu0,new,4\nstranger,i1,2\n", "test.csv")
    result = prepared(write(TRAIN), test=test, feedback=feedback)
    (fold,) = result.folds
    assert rows(fold.test) == [("stranger", "i1", 2), ("u0", "new", 4)]
    assert rows(fold.train) == rows(load(write(TRAIN)))
    assert "new" not in fold.train.items.ids
    assert result.counts["test_repeats"] == 1
    assert any("repeat a training pair" in note for note in result.notes)


def test_the_test_file_has_no_say_in_filters_or_validation(write):
    train = write(TRAIN + "u0,rare,3\n")
    tests = ["u1,rare,1\nu2,rare,5\nv,i0,2\n", "v,i1,9\n"]
    first, second = (
        prepared(train, test=write(HEADER + text, "test.csv"), min_item_ratings=2).folds[0]
        for text in tests
    )
    assert first.fit.fingerprint == second.fit.fingerprint
    assert first.validation.fingerprint == second.validation.fingerprint
    assert "rare" not in first.train.items.ids
    assert pairs(first.test) == {("v", "i0")}


def test_a_test_file_of_nothing_but_training_pairs_is_refused(write):
    with pytest.raises(RecsysError, match="No rows of the test file are left"):
        prepared(write(TRAIN), test=write(TRAIN, "test.csv"))
