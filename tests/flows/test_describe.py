import json
import subprocess
import sys

import pytest

RATINGS = """Customer,SKU,Stars,Date
a,x,2,2020-01-02
a,x,5,2020-02-03
a,y,4,2021-03-04
b,x,,2020-05-05
c,x,5,2020-06-06
"""


@pytest.fixture
def describe(tmp_path):
    (tmp_path / "shop.csv").write_text(RATINGS)

    def describe(*arguments):
        command = [sys.executable, "-c", "from recsys_flows.cli import main; main()", "describe"]
        return subprocess.run([*command, *arguments], cwd=tmp_path, capture_output=True, text=True)

    return describe


def test_describe_prints_figures_and_findings_and_logs_the_columns(describe):
    result = describe("shop.csv", "--skip-bad-rows")
    out = " ".join(result.stdout.split())
    for expected in (
        "shop: 3 ratings",
        "Density 75%",
        "2020-02-03 to 2021-03-04",
        "Duplicates 1",
        "Missing values 1",
        "With 2 users",
    ):
        assert expected in out
    assert "'Customer' as the user, 'SKU' as the item, 'Stars' as the rating" in result.stderr


def test_json_has_the_same_facts_and_obeys_the_data_flags(describe):
    facts = json.loads(describe("shop.csv", "--first-rows", "3", "--json").stdout)
    assert (facts["rows"], facts["reading"]["duplicates"], facts["values"]["mean"]) == (2, 1, 4.5)


def test_a_bad_row_is_one_line_of_error(describe):
    result = describe("shop.csv")
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.startswith("Error: shop.csv, line 5: the rating")
    assert result.stderr.count("\n") == 1
