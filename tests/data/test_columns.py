import pytest

from recsys import RecsysError, load
from tests.data.rows import rows, seconds


def test_the_columns_and_the_kind_of_feedback_are_reported(write, said):
    load(write("Stars,Customer ID,note,ASIN\n4,a,fine,x\n2,b,poor,x\n"))
    assert "'Customer ID' as the user, 'ASIN' as the item, 'Stars' as the rating" in said()
    assert "Not used: 'note'" in said()
    assert "ratings from 2 to 4" in said()


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("user_id,customer_id,item,rating\nz,a,x,4\nz,b,x,2\n", "user=customer_id"),
        ("user,item,rating,plays\na,x,4,70\nb,x,2,9\n", "rating=rating"),
        ("Kunde;Artikel;Note\na;x;4\nb;x;2\n", "user=kunde,item=Artikel,rating=Note"),
        ("Kunde;Artikel;Note\na;x;4\nb;x;2\n", "user,item,rating"),
        ("user,item,Bewertung\na,x,4\nb,x,2\n", {"rating": "Bewertung"}),
        ("x,9,a,4,7\nx,9,b,2,7\n", "item,-,user,rating"),
        ("2020-01-02,4,x,a\n2020-01-03,2,x,b\n", "-,rating,item,user"),
    ],
)
def test_doubt_about_columns_names_the_option_that_settles_it(write, text, columns):
    with pytest.raises(RecsysError, match="--columns"):
        load(write(text))
    assert rows(load(write(text), columns=columns)) == [("a", "x", 4), ("b", "x", 2)]


@pytest.mark.parametrize("time", ["", "1600000000,"])
def test_a_file_in_reverse_order_without_a_header_is_not_guessed(write, time):
    with pytest.raises(RecsysError, match="--columns"):
        load(write("".join(f"{time}{n % 5 + 1},{n + 500},{n // 4}\n" for n in range(80))))


def test_amazons_item_first_files_are_not_swapped(write):
    lines = ["B00TESTAAA,A1EXAMPLE2USER,5.0,1500000000", "012345678X,AEXAMPLE3USER,3.0,1500000001"]
    swapped = [",".join([b, a, *rest]) for a, b, *rest in (line.split(",") for line in lines)]
    for text in (lines, swapped):
        assert set(load(write("\n".join(text))).items.ids) == {"B00TESTAAA", "012345678X"}


def test_a_third_column_of_times_is_no_rating(write):
    data = load(write("1,2,1600000000\n1,3,1600000005\n"))
    assert rows(data) == [("1", "2", 1, 1600000000), ("1", "3", 1, 1600000005)]


def test_an_unknown_column_or_option_is_named(write):
    path = write("user,item\n1,2\n")
    with pytest.raises(RecsysError, match=r"no column 'buyer'.*'user', 'item'"):
        load(path, columns="user=buyer")
    with pytest.raises(RecsysError, match="Did you mean 'first_rows'"):
        load(path, first_row=3)


@pytest.mark.parametrize("cell", ["", "five", "NaN", "inf", "1e99"])
def test_an_unreadable_rating_is_an_error_unless_such_rows_are_dropped(write, said, cell):
    path = write(f"Our ratings\nuser,item,rating\n1,1,4\n\n1,2,{cell}\n2,1,3\n")
    with pytest.raises(
        RecsysError, match=rf"data.csv, line 5: .*{cell or 'blank'}.*--skip-bad-rows"
    ):
        load(path)
    data = load(path, skip_bad_rows=True)
    assert rows(data) == [("1", "1", 4), ("2", "1", 3)]
    assert data.items.ids.tolist() == ["1"]
    assert "Dropped 1 bad row" in said()


@pytest.mark.parametrize("header", ["", "user,item,rating\n"])
@pytest.mark.parametrize("low", [0, -10])
def test_zero_and_negatives_are_ratings(write, header, low):
    data = load(write(f"{header}a,x,{low}\na,y,10\nb,x,0\n"))
    assert (data.feedback, data.scale, data.by_user.nnz) == ("ratings", (low, 10), 3)


@pytest.mark.parametrize(
    "text",
    [
        "user,item\na,x\n",
        "user,item,rating\na,x,1\nb,x,1\n",
        "user,item,plays\na,x,2\nb,x,3\n",
        "a,x,2\nb,x,900\n",
    ],
)
def test_counts_ones_and_no_values_are_implicit_feedback(write, text):
    data = load(write(text))
    assert (data.feedback, data.scale) == ("implicit", None)


@pytest.mark.parametrize("values", [[5, 80, 35], [1] * 50 + [2, 3, 5]])
def test_values_that_could_be_ratings_or_counts_need_the_option(write, values):
    path = write("".join(f"u{n},x,{value}\n" for n, value in enumerate(values)))
    with pytest.raises(RecsysError, match="--feedback"):
        load(path)
    assert [load(path, feedback=kind).feedback for kind in ("ratings", "implicit")] == [
        "ratings",
        "implicit",
    ]


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1,250", "3"], {"decimal": "point"}, [1250, 3]),
        (["1,250", "3"], {"decimal": "comma"}, [1.25, 3]),
        (["1.250", "3,5"], {}, [1250, 3.5]),
        (["1,250", "1,000,000"], {}, [1250, 1e6]),
        (["1.250", "3.5"], {}, [1.25, 3.5]),
        (["1\xa0250", "３"], {}, [1250, 3]),
    ],
)
def test_other_cells_or_the_option_settle_the_decimal_mark(write, cells, options, expected):
    path = write("user;item;plays\na;x;{}\nb;x;{}\n".format(*cells))
    assert load(path, **options).value.tolist() == expected


@pytest.mark.parametrize("cell", ["1,250", "1.250"])
def test_a_number_with_two_readings_is_not_guessed(write, cell):
    with pytest.raises(RecsysError, match=f"'{cell}'.*--decimal"):
        load(write(f"user;item;plays\na;x;{cell}\nb;x;3\n"))


@pytest.mark.parametrize(
    "cell",
    [
        *("1706706000", "1706706000.0", "1706706000000", "1706706000000000", "1706706000000000000"),
        *("2024-01-31 13:00", "2024-01-31T13:00:00Z", "2024-01-31T15:00:00+02:00"),
        *("2024-01-31 13:00:00 UTC", "2024/01/31 13:00:00", "20240131130000", "45322.541666666664"),
        *("31/01/2024 13:00", "31.01.24 13:00", "1/31/2024 1:00 PM", "31-Jan-2024 13:00"),
        *("January 31, 2024 at 1:00 pm", "Wed, 31 Jan 2024 08:00:00 -0500"),
        "Wed Jan 31 13:00:00 +0000 2024",
    ],
)
def test_a_time_is_the_same_in_every_spelling(write, cell):
    assert load(write(f"user\titem\tdate\na\tx\t{cell}\n")).time / 1000 == seconds(
        "2024-01-31 13:00"
    )


def test_day_or_month_first_is_settled_by_any_row_or_by_the_option(write):
    text = "user,item,date\n" + "a,x,01/02/2024\n" * 40_000
    with pytest.raises(RecsysError, match=r"01/02/2024.*--dates"):
        load(write(text))
    assert load(write(text), dates="month-first").time[0] / 1000 == seconds("2024-01-02")
    assert load(write(text + "a,x,13/02/2024\n")).time[0] / 1000 == seconds("2024-02-01")


@pytest.mark.parametrize("cell", ["", "soon", "02/13/2024", "31/02/2024", "May 2024", "12:30"])
def test_an_unreadable_time_is_an_error_unless_times_are_left_out(write, cell):
    path = write(f"user,item,date\na,x,13/01/2024\nb,x,14/01/2024\na,y,{cell}\n")
    with pytest.raises(RecsysError, match=r"line 4: the time.*time=none"):
        load(path)
    assert load(path, columns="time=none").time is None
