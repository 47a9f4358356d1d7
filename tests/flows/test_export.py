import csv

import pandas as pd
import pytest

import recsys
from recsys.data.demo import demo
from recsys_flows import export


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_the_file_holds_every_users_list_across_blocks(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(export, "_BLOCK_ROWS", 700)
    model, out = recsys.fit("ials", demo()), tmp_path / f"top{suffix}"
    assert export.export(model, out, 3) == 3 * len(model.users)
    found = pd.read_csv(out, dtype=str) if suffix == ".csv" else pd.read_parquet(out)
    expected = model.recommend(model.users.ids, 3)
    assert found[["user", "item"]].equals(expected[["user", "item"]])
    assert found["title"].tolist() == demo().item_attributes["title"][expected["item"]].tolist()


def test_ids_stay_text_in_a_spreadsheet(tmp_path):
    items = ["=1+1", "@SUM(A1)", "-2+3", "-7", 'a,"b"']
    data = recsys.load(pd.DataFrame({"user": ["a"] * 5 + ["+b"], "item": [*items, "x"]}))
    export.export(recsys.fit("popular", data), tmp_path / "top.csv")
    with (tmp_path / "top.csv").open() as file:
        found = {row["item"] for row in csv.DictReader(file) if row["user"] == "'+b"}
    assert found == {"'=1+1", "'@SUM(A1)", "'-2+3", "-7", 'a,"b"'}


def test_a_failed_export_leaves_the_old_file(tmp_path):
    (out := tmp_path / "top.csv").write_text("yesterday's")
    with pytest.raises(recsys.RecsysError, match="cannot explain"):
        export.export(recsys.fit("sgd", demo()), out, explain=True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["yesterday's"]
