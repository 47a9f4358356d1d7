import gzip
import io
import tarfile
import zipfile

import pytest

from recsys import RecsysError, load
from recsys.data import limits
from recsys.errors import TooLargeError
from tests.data.rows import rows

RATINGS = "user,item,rating\n1,7,4\n2,7,2\n"


def zipped(files):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as members:
        for name, text in files.items():
            members.writestr(name, text)
    return archive.getvalue()


def tarred(files, link=None):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as members:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            members.addfile(member, io.BytesIO(text.encode()))
        if link:
            member = tarfile.TarInfo("items.csv")
            member.type, member.linkname = tarfile.SYMTYPE, str(link)
            members.addfile(member)
    return archive.getvalue()


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_an_archive_gives_its_ratings_and_titles(write, pack):
    files = {
        "set/README.txt": "About us, and more",
        "set/links.csv": "movieId,imdbId\n7,1\n",
        "set/movies.csv": "movieId,title\n7,Up\n",
        "set/ratings.csv": RATINGS,
        "__MACOSX/set/._ratings.csv": "\0\5",
    }
    data = load(write(pack(files), "set.bin"))
    assert (rows(data), data.titles) == ([("1", "7", 4), ("2", "7", 2)], ["Up"])


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_an_archive_writes_nothing_outside_its_folder_and_leaves_nothing(
    write, tmp_path, monkeypatch, pack
):
    monkeypatch.setenv("RECSYS_HOME", str(tmp_path / "home"))
    names = ["../../../../up.csv", "../up.csv", f"{tmp_path}/absolute.csv", "a\\..\\..\\up.csv"]
    path = write(pack(dict.fromkeys(names, RATINGS)), "set.bin")
    assert len(load(path)) == 2
    assert [file for file in tmp_path.rglob("*") if file.is_file()] == [path]


def test_a_link_in_an_archive_is_not_followed(write):
    private = write("item,title\n7,Private\n", "private.csv")
    assert load(write(tarred({"ratings.csv": RATINGS}, private), "set.tgz")).titles is None


def test_parts_are_read_in_number_order_whatever_their_form(write):
    write("", "parts/_SUCCESS")
    write("", "parts/part-0.csv")
    write(RATINGS, "parts/part-1.csv")
    write(gzip.compress(b"rating,item,user\n1,7,1\n"), "parts/part-2.csv.gz")
    folder = write("1,7,5\n", "parts/part-10.csv").parent
    assert rows(load(folder)) == [("1", "7", 5), ("2", "7", 2)]


def test_a_first_part_named_ratings_is_not_taken_for_the_whole(write):
    write("user,item,rating\n3,7,1\n", "parts/ratings-2.csv")
    assert len(load(write(RATINGS, "parts/ratings.csv").parent)) == 3


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (
            {"a.csv": RATINGS, "b.csv": "user,item\n1,2\n"},
            "Only one of a.csv and b.csv has a rating",
        ),
        ({"ratings.csv": RATINGS, "u.data": RATINGS}, "several ratings files"),
        ({"a.png": "", "b.png": ""}, "has no CSV"),
    ],
)
def test_an_unclear_folder_is_refused(write, tmp_path, files, message):
    for name, text in files.items():
        write(text, name)
    with pytest.raises(RecsysError, match=message):
        load(tmp_path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: "user,item\n1," + "x" * (17 << 20), "bytes in a line"),
        (lambda: "user,item\n1," + "x" * 5000, "bytes in an id"),
        (lambda: gzip.compress(bytes(8 << 20)) * 100, "times its packed size"),
    ],
)
def test_input_past_a_limit_is_refused(write, content, message):
    with pytest.raises(TooLargeError, match=message):
        load(write(content()))


@pytest.mark.parametrize("name", ["ROWS", "IDS", "UNPACKED", "MEMBERS"])
def test_the_limits_that_are_too_high_to_reach_here_are_checked(write, monkeypatch, name):
    limit = getattr(limits, name)
    monkeypatch.setattr(limits, name, limit._replace(most=1))
    with pytest.raises(TooLargeError, match=f"limit of 1 {limit.unit}"):
        load(write(zipped({"ratings.csv": RATINGS, "README": ""}), "set.zip"))
