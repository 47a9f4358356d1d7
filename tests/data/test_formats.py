import bz2
import csv
import gzip
import io
import json
import lzma
import os
import zipfile
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from recsys import RecsysError, load
from recsys.data.reading.engine import cursor
from tests.data.rows import rows

CLEAN = "user,item,rating\nZoë,007,4.5\nZoë,7,1\nbo,7,3\n"
EXPECTED = [("Zoë", "007", 4.5), ("Zoë", "7", 1), ("bo", "7", 3)]
BODY = CLEAN.partition("\n")[2]
SAVED_AS = {
    "tabs": CLEAN.replace(",", "\t"),
    "double colons": CLEAN.replace(",", "::"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " "),
    "aligned": "user  item  rating\n Zoë   007     4.5\n Zoë     7       1\n  bo     7       3\n",
    "space after commas": CLEAN.replace(",", ", ").replace("007", '"007"'),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas, no header": BODY.replace(",", ";").replace(".", ","),
    "no header": BODY,
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "empty rows": "\n" + CLEAN.replace("\nbo", "\n\n  \n,,\nbo") + ",,\n\n",
    "title": "Our ratings, 2024\n\n" + CLEAN,
    "export details": "Exported,2024-01-31,\nRows,3,\n,,\n" + CLEAN,
    "title, no header": "Our ratings\n" + BODY,
    "stated separator": "sep=;\n" + CLEAN.replace(",", ";"),
    "last separator": CLEAN.replace("\n", ",\n"),
    "last separator in rows only": "user,item,rating\n" + BODY.replace("\n", ",\n"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "windows-1252": CLEAN.encode("cp1252"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16, big end first": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "json array": json.dumps(
        [dict(zip(("user", "item", "rating"), row, strict=True)) for row in EXPECTED], indent=1
    ),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_as_people_save_it_reads_like_the_clean_one(write, form):
    assert rows(load(write(SAVED_AS[form], "my [new] data.CSV"))) == EXPECTED


ids = st.text("abXY019éß€ ,;|'\"-_#", min_size=1, max_size=6).map(str.strip).filter(bool)
tables = st.dictionaries(
    st.tuples(ids, ids),
    st.tuples(st.integers(-20, 20).map(lambda n: n / 2), st.integers(10**9, 2 * 10**9)),
    min_size=1,
    max_size=12,
).map(lambda table: [(*pair, *rest) for pair, rest in table.items()])
headers = st.tuples(
    st.sampled_from(["userId", "CUSTOMER_ID", "reviewerID", "User"]),
    st.sampled_from(["movieId", "asin", "Product ID", "item"]),
    st.sampled_from(["rating", "Stars", "overall"]),
    st.sampled_from(["timestamp", "Date", "created_at"]),
)
TIMES = [
    lambda time: time,
    lambda time: time * 1000,
    lambda time: datetime.fromtimestamp(time, UTC).isoformat(),
    lambda time: datetime.fromtimestamp(time, UTC).strftime("%d %b %Y %I:%M:%S %p"),
]


@settings(max_examples=150)
@given(
    tables,
    headers,
    st.permutations(range(5)),
    st.sampled_from([",", ";", "\t", "|", "jsonl", "parquet", "frame"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(TIMES),
    st.sampled_from([bytes, gzip.compress]),
)
def test_a_table_written_in_any_form_reads_back_the_same(
    tmp_path_factory, table, header, order, form, encoding, quoting, spell, pack
):
    cells = [(*row[:3], spell(row[3]), 'so "good",\nreally') for row in table]
    frame = pd.DataFrame(cells, columns=[*header, "comment"]).iloc[:, list(order)]
    source = tmp_path_factory.getbasetemp() / "any-form"
    if form == "frame":
        source = frame
    elif form == "parquet":
        source.write_bytes(pack(frame.to_parquet()))
    elif form == "jsonl":
        text = frame.to_json(orient="records", lines=True, force_ascii=False)
        source.write_bytes(pack(text.encode(encoding)))
    else:
        text = frame.to_csv(sep=form, index=False, quoting=quoting, decimal=".,"[form == ";"])
        source.write_bytes(pack(text.encode(encoding)))
    assert rows(load(source, feedback="ratings")) == sorted(table)


def workbook(*sheets):
    """The least that makes an xlsx file."""

    def cell(value):
        text = f'<c t="inlineStr"><is><t>{value}</t></is></c>'
        return text if isinstance(value, str) else f"<c><v>{value}</v></c>"

    book, numbers = io.BytesIO(), range(len(sheets))
    kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    link = f'<Relationship Id="r{{0}}" Type="{kind}/{{1}}" Target="{{2}}"/>'.format
    with zipfile.ZipFile(book, "w") as files:
        root = link(0, "officeDocument", "xl/workbook.xml")
        files.writestr("_rels/.rels", f"<Relationships>{root}</Relationships>")
        names = "".join(f'<sheet name="S{n}" r:id="r{n}"/>' for n in numbers)
        files.writestr(
            "xl/workbook.xml", f'<workbook xmlns:r="{kind}"><sheets>{names}</sheets></workbook>'
        )
        links = "".join(link(n, "worksheet", f"worksheets/s{n}.xml") for n in numbers)
        files.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
        for n, sheet in enumerate(sheets):
            data = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in sheet)
            files.writestr(
                f"xl/worksheets/s{n}.xml", f"<worksheet><sheetData>{data}</sheetData></worksheet>"
            )
    return book.getvalue()


def test_a_workbook_is_read_from_its_longest_sheet(write, said):
    sheet = [
        ["Ratings"],
        ["user", "item", "rating"],
        ["Zoë", "007", 4.5],
        ["Zoë", 7, 1],
        ["bo", 7, 3],
    ]
    assert rows(load(write(workbook([["About this file"]], sheet), "book.xlsx"))) == EXPECTED
    assert "Read the longest, 'S1'" in said()


def test_a_frame_may_be_indexed_unnamed_or_categorical():
    frame = pd.DataFrame(EXPECTED)
    named = frame.set_axis(["user", "item", "rating"], axis=1)
    for source in (frame, named.set_index(["user", "item"]), named.astype("category")):
        assert rows(load(source)) == EXPECTED


def test_a_gap_in_a_frame_is_an_error_with_its_row():
    with pytest.raises(RecsysError, match=r"row 2: the user in 'user' is blank"):
        load(pd.DataFrame({"user": [1, np.nan], "item": ["a", 2]}))


@pytest.mark.parametrize("kind", [sparse.coo_array, sparse.csr_matrix, sparse.csc_array])
def test_a_sparse_matrix_is_users_by_items_and_its_stored_zero_is_a_rating(kind):
    matrix = kind(([5, 0, 3], ([0, 0, 2], [1, 3, 1])), shape=(3, 4))
    assert rows(load(matrix)) == [("0", "1", 5), ("0", "3", 0), ("2", "1", 3)]


def test_odd_quotes_lose_no_row(write):
    path = write(
        'user\titem\n1\t"Weird Al" Y\n2\t"open\n3\t5" disk\n4\t"say \\"hi\\""\n5\t"a""b"\n'
    )
    items = [item for _, item, _ in rows(load(path))]
    assert items == ['"Weird Al" Y', '"open', '5" disk', 'say "hi"', 'a"b']


def test_lines_are_counted_across_blocks_and_cells_of_several_lines(write):
    body = "".join(f'{n},{n % 50},{n % 5 + 1},"line one\nline, two"\n' for n in range(30_000))
    path = write(f"user,item,rating,review\n{body}7,7,five,x\n")
    with pytest.raises(RecsysError, match="line 60,002: the rating in 'rating', 'five'"):
        load(path)
    assert len(load(path, skip_bad_rows=True)) == 30_000


def test_an_accent_far_into_a_windows_file_is_read(write):
    text = "user,item\n" + "1,2\n" * 200_000 + "1,café\n"
    assert set(load(write(text.encode("cp1252"))).items.ids) == {"2", "café"}


def test_another_encoding_can_be_named(write):
    path = write("user,item\n1,Солярис\n".encode("cp1251"))
    assert load(path, encoding="cp1251").items.ids.tolist() == ["Солярис"]
    with pytest.raises(RecsysError, match="--encoding"):
        load(path, encoding="utf-8")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows"),
        ("user,item,rating\n", "no rows"),
        ("user,item,rating\n1,2,3\n1,3,4,5\n", "line 3: it has 4 cells"),
        ("user,item,rating\n1,2,3\n1,3\n", "line 3: the rating in 'rating' is blank"),
        ("<!DOCTYPE html><p>Not found", "web page"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "no text"),
        (b"PAR1 and no more", "Cannot read data.csv"),
        ('{"user": 1, "item": 2}\n{"user": 1, "it', "Malformed JSON"),
        (gzip.compress(CLEAN.encode())[:-12], "Cannot unpack"),
        (b"PK\3\4 and no more", "Cannot unpack"),
    ],
)
def test_a_broken_file_gets_a_message_that_names_the_cause(write, content, message):
    with pytest.raises(RecsysError, match=message):
        load(write(content))


def test_duckdb_may_not_fetch_extensions():
    query = "SELECT value FROM duckdb_settings() WHERE name LIKE 'auto%_known_extensions'"
    assert cursor().execute(query).fetchall() == [("false",), ("false",)]


def test_a_header_far_down_does_not_turn_the_rows_above_into_a_title(write):
    with pytest.raises(RecsysError, match="line 7"):
        load(write(BODY * 2 + CLEAN))


def test_a_pipe_is_refused_since_it_cannot_be_read_twice(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(RecsysError, match="pipe or a device"):
        load(tmp_path / "pipe")


def test_binary_ids_are_spelt_in_hexadecimal():
    assert rows(load(pd.DataFrame({"user": [b"\xff\x01"], "item": [1]}))) == [("ff01", "1", 1)]


def test_malformed_json_lines_can_be_skipped_and_are_counted(write, said):
    lines = '{"user": 1, "item": 2}\n{"user": 1,\n\n{"user": 3, "item": 4}\n{"user": 5, "it'
    data = load(write(lines, "log.jsonl"), skip_bad_rows=True)
    assert set(data.users.ids) == {"1", "3"}
    assert "Dropped 2 bad row(s). The first is in log.jsonl, record 2: it is malformed" in said()


def test_a_json_array_that_is_cut_short_is_refused_even_when_rows_may_be_skipped(write):
    with pytest.raises(RecsysError, match=r"Cannot read cut\.json"):
        load(write('[{"user": 1, "item": 2},\n{"user": 5, "it', "cut.json"), skip_bad_rows=True)


def test_a_whole_json_array_reads_the_same_when_rows_may_be_skipped(write):
    path = write('[\n{"user": 1, "item": 2},\n{"user": 5,\n "item": 3}\n]', "whole.json")
    assert load(path, skip_bad_rows=True).fingerprint == load(path).fingerprint
