import numpy as np
import pandas as pd
import pytest

from recsys import RecsysError, load
from recsys.data.ids import IdIndex
from tests.data.rows import rows

CONTAINERS = {
    "texts": lambda ids: [str(n) for n in ids],
    "integers": list,
    "floats": lambda ids: np.array(ids, float),
    "array": np.array,
    "text array": lambda ids: np.array(ids).astype(str),
    "series": pd.Series,
    "text series": lambda ids: pd.Series(ids).astype(str),
    "categories": lambda ids: pd.Series(ids, dtype="category"),
    "mixed": lambda ids: [(str, int, float)[at % 3](n) for at, n in enumerate(ids)],
    "generator": lambda ids: (n for n in ids),
}


@pytest.mark.parametrize("times", [1, 1000])
@pytest.mark.parametrize("container", CONTAINERS)
def test_an_id_is_found_however_the_caller_spells_it(container, times):
    index = IdIndex(np.array(["22", "007", "196"], object))
    assert index.rows(CONTAINERS[container]([196, 7, 22] * times)).tolist() == [2, -1, 0] * times


def test_a_gap_among_many_ids_is_unknown():
    index = IdIndex(np.array(["5", "196"], object))
    assert index.rows(pd.Series([196, None, 5] * 1000)).tolist() == [1, -1, 0] * 1000


@pytest.mark.parametrize("other", ["007", "+7", "0x7", "-7", "7.0.1"])
def test_two_spellings_of_a_number_are_two_items(write, other):
    data = load(write(f"user,item,rating\n0,7,4\n0,{other},2\n"))
    assert rows(data) == sorted([("0", "7", 4), ("0", other, 2)])


@pytest.mark.parametrize("name", ["data.csv", "data.jsonl", "data.parquet"])
def test_ids_that_look_missing_or_huge_are_ordinary(tmp_path, name):
    ids = ["NA", "null", "nan", "None", "12345678901234567890", "12345678901234567891"]
    frame, path = pd.DataFrame({"user": ids, "item": ids}), tmp_path / name
    if name == "data.jsonl":
        frame.to_json(path, orient="records", lines=True)
    else:
        getattr(frame, f"to_{path.suffix[1:]}")(path, index=False)
    assert rows(load(path)) == sorted((n, n, 1) for n in ids)


def test_a_long_number_in_json_keeps_its_digits(write):
    data = load(write('{"user": 123456789012345678901234, "item": 5}\n', "data.jsonl"))
    assert rows(data) == [("123456789012345678901234", "5", 1)]


def test_ids_that_went_through_floats_are_whole_again(write):
    expected = [("196", "1", 1), ("196", "2", 1)]
    assert rows(load(write("user,item\n196.0,1\n196,2\n"))) == expected
    assert rows(load(pd.DataFrame({"user": [196.0, 196.0], "item": [1, 2]}))) == expected


def test_an_id_rounded_by_a_spreadsheet_is_refused(write):
    with pytest.raises(RecsysError, match=r"line 3.*9\.78014E\+12.*lost digits"):
        load(write("user,isbn\n1,0140449132\n1,9.78014E+12\n"))


def test_an_accent_is_the_same_as_one_character_or_two(write):
    data = load(write("user,item\nJos\u00e9,1\nJose\u0301,2\n"))
    assert data.users.ids.tolist() == ["Jos\u00e9"]
    assert data.users.rows(["Jose\u0301"]).tolist() == [0]


def test_numbers_and_text_in_different_parts_share_one_numbering(write):
    write("user,item\n5,1\n3,2\n", "parts/a.csv")
    write("user,item\nx,1\n5,3\n", "parts/b.csv")
    folder = write("user,item\n3,4\n99999999999,1\n", "parts/c.csv").parent
    found = [row[:2] for row in rows(load(folder))]
    assert found == [
        ("3", "2"),
        ("3", "4"),
        ("5", "1"),
        ("5", "3"),
        ("99999999999", "1"),
        ("x", "1"),
    ]


def test_a_million_text_ids_keep_their_rows():
    numbers = np.random.default_rng(0).integers(50_000, size=1_200_000)
    users = "u" + pd.Series(numbers).astype(str)
    data = load(pd.DataFrame({"user": users, "item": numbers % 7}))
    assert (data.users.ids[data.user] == users.to_numpy()).all()
    assert (data.items.ids.astype(int)[data.item] == numbers % 7).all()
