import pytest

import recsys
from recsys.data.download import download
from recsys.data.preparing import Prepared, prepare
from recsys.data.spec import DataSpec, SplitSpec

START = 1_000_000_000


def tags_of(data):
    return data.item_descriptions["tags"].dropna().to_dict()


@pytest.fixture
def films(write):
    """Each of 20 users rates ten films, one a day, and tags each with their own name."""
    rows = [(f"u{u}", i, START + 86_400 * ((i + u) % 10)) for u in range(20) for i in range(10)]
    write("movieId,title\n" + "".join(f"{i},Film {i}\n" for i in range(10)), "movies.csv")
    tags = "".join(f"{user},{item},{user},{START}\n" for user, item, _ in rows)
    write(f"userId,movieId,tag,timestamp\n{tags}", "tags.csv")
    ratings = "".join(f"{user},{item},{1 + item % 5},{time}\n" for user, item, time in rows)
    return write(f"userId,movieId,rating,timestamp\n{ratings}", "ratings.csv")


def taggers(data):
    return {(user, item) for item, tags in tags_of(data).items() for user in tags.split("|")}


def raters(data):
    return set(data.to_frame()[["user", "item"]].itertuples(index=False, name=None))


def test_tags_are_listed_by_how_often_they_were_given(write):
    write("movieId,title\n7,Up\n", "movies.csv")
    write("userId,movieId,tag\n1,7,balloons\n1,7,Sad\n2,7,sad\n", "tags.csv")
    data = recsys.load(write("user,item,rating\n1,007,4\n2,7,2\n", "ratings.csv"))
    assert tags_of(data) == {"7": "sad|balloons"}


def test_last_fm_tags_are_named_by_their_second_file(write):
    write("id\tname\n5\tThe Band\n", "artists.dat")
    write("tagID\ttagValue\n1\tmetal\n2\tjazz\n", "tags.dat")
    write("userID\tartistID\ttagID\tday\n2\t5\t2\t1\n", "user_taggedartists.dat")
    data = recsys.load(write("userID\tartistID\tweight\n2\t5\t70\n", "user_artists.dat").parent)
    assert data.item_descriptions.loc["5"].to_dict() == {"title": "The Band", "tags": "jazz"}


@pytest.mark.parametrize("kind", ["random", "last", "time", "cold-items"])
def test_no_part_has_the_tags_of_the_pairs_held_out_from_it(films, kind):
    spec = DataSpec(source=str(films))
    prepared = Prepared.open(prepare(download(spec), spec, SplitSpec(kind=kind), 0))
    [fold] = prepared.folds
    for part in (prepared.data, fold.train, fold.fit, recsys.split(fold.train, "random")[0]):
        assert taggers(part) == raters(part)
    assert len(fold.fit) < len(fold.train) < 200


def test_a_training_part_has_no_tag_from_after_its_last_entry(films, write):
    early, late = START + 86_400, START + 9 * 86_400
    write(f"userId,movieId,tag,timestamp\nann,1,early,{early}\nann,1,late,{late}\n", "tags.csv")
    data = recsys.load(films)
    assert tags_of(data) == {"1": "early|late"}
    assert tags_of(recsys.split(data, "time")[0]) == {"1": "early"}


def test_cleaning_loaded_data_again_keeps_its_tags(films):
    again = recsys.load(recsys.load(films), top_items=3)
    assert taggers(again) == raters(again) != set()


def test_ids_that_went_through_floats_still_find_their_entries(write):
    write("movieId,title\n7,Up\n", "movies.csv")
    write("userId,movieId,tag\n1.0,7.0,sad\n2.0,7.0,fun\n", "tags.csv")
    data = recsys.load(write("user,item,rating\n1,7,4\n2,7,2\n", "ratings.csv"))
    assert tags_of(data.select(data.value == 4)) == {"7": "sad"}
