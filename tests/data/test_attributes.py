import pandas as pd
import pytest

from recsys import RecsysError, load

RATINGS = "user,item,rating\n1,007,4\n2,7,2\n"


def test_an_item_file_gives_titles_numbers_labels_and_unrated_items(write):
    items = (
        "Catalogue\nPrice;Name;Genre;Product ID;Link\n"
        "1,5;Léon (1994);Crime, Drama;007;https://shop.example/1\nn/a;NA;;7;\n"
        "3;Up (2009);Comedy;8;\n"
        "4,5;;;Total;\n"
    )
    data = load(write(RATINGS), items=write(items.encode("cp1252"), "shop.csv"))
    assert dict(zip(data.items.ids, data.titles, strict=True)) == {
        "007": "Léon (1994)",
        "7": "NA",
        "8": "Up (2009)",
    }
    assert data.item_attributes.loc["007"].to_dict() == {
        "title": "Léon (1994)",
        "genres": "Crime|Drama",
        "price": 1.5,
        "year": 1994,
    }
    assert data.item_attributes.loc["7"].drop("title").isna().all()


def test_lists_in_frames_and_json_become_labels(write):
    frame = pd.DataFrame({"item": ["7"], "tags": [["slow", "dark, long"]]})
    for items in (frame, write(frame.to_json(orient="records", lines=True), "i.jsonl")):
        assert load(write(RATINGS), items=items).item_attributes["tags"]["7"] == "slow|dark, long"


def test_a_user_file_adds_no_users_and_keeps_codes_as_text(write):
    data = load(write(RATINGS), users=write("id,age,zip\n1,30,01234\n9,40,99999\n", "u.csv"))
    assert set(data.users.ids) == {"1", "2"}
    assert data.user_attributes.loc["1"].to_dict() == {"age": 30, "zip": "01234"}


def test_an_item_file_with_other_ids_is_refused(write):
    with pytest.raises(RecsysError, match="none of the ratings' item ids"):
        load(write(RATINGS), items=write("item,title\nA,Up\n", "shop.csv"))


def test_an_unreadable_file_that_nobody_named_is_left_out(write, said):
    write("item,title\n7,Up,and away\n", "movies.csv")
    assert load(write(RATINGS, "ratings.csv")).titles is None
    assert "movies.csv, line 2" in said()


def test_a_movielens_split_finds_the_files_beside_it(write):
    flags = "|".join("1" if n in (1, 18) else "0" for n in range(19))
    write(f"1|Café, Le (1995)|01-Jan-1995||http://x.example|{flags}\n".encode("latin-1"), "u.item")
    write("1|24|M|writer|01002\n", "u.user")
    data = load(write("1\t1\t5\t874965758\n2\t1\t3\t874965759\n", "u1.base"))
    item, user = data.item_attributes.loc["1"], data.user_attributes.loc["1"]
    assert item.to_dict() == {"title": "Café, Le (1995)", "genres": "Action|Western", "year": 1995}
    assert user.to_dict() == {"age": 24, "gender": "M", "occupation": "writer", "zip": "01002"}
