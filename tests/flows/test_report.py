import csv
import html
import io
import random
import re
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import combinations
from urllib.parse import unquote
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from recsys.data.download import download
from recsys.data.preparing import prepare
from recsys.errors import RecsysError
from recsys_flows.cli import app
from recsys_flows.outcome import ModelsFailedError, Result
from recsys_flows.report import charts, palette
from recsys_flows.report.charts import Axis, Bar, Line, Point, Rule
from recsys_flows.report.evidence import Evidence
from recsys_flows.spec import ExperimentSpec
from tests.flows.machine import ratings_csv, require, until
from tests.flows.shop import servers_at

slow = pytest.mark.slow

HOSTILE = [
    "<script>window.hacked = 1</script>",
    '"><img src=x onerror="window.hacked = 1">',
    "</style></svg></title><b id=injected>",
    "=SUM(A1:A9)",
    "{{ 7 * 7 }} &amp; $x_1$",
    "\u202edesrever\x1b[31m",
    "映画" * 200,
]
OWN_MODEL = '''
from recsys.algorithms import Algorithm, create


class Own(Algorithm):
    """popular, with a parameter that can be any text."""

    name = "own"
    note: str = ""

    def fit(self, train, context):
        if self.note == "fail":
            raise RuntimeError("<b id=injected>not today</b>")
        return create("popular").fit(train, context)
'''


def shapes(svg, tag):
    return ElementTree.fromstring(svg).findall(f"{{*}}{tag}")


def texts(svg):
    return [text.text for text in shapes(svg, "text")]


def test_a_bar_ends_at_the_tick_of_its_value():
    svg = charts.bars("Title", [Bar("long", 0.4, "red"), Bar("short", 0.1, "blue")], Axis())
    ticks = {text.text: float(text.get("x")) for text in shapes(svg, "text")}
    for colour, tick in (("red", "0.4"), ("blue", "0.1")):
        [bar] = [rect for rect in shapes(svg, "rect") if rect.get("fill") == colour]
        assert float(bar.get("x")) == pytest.approx(ticks["0"], abs=0.2)
        assert float(bar.get("x")) + float(bar.get("width")) == pytest.approx(ticks[tick], abs=0.2)


def test_a_logarithmic_axis_gives_each_power_of_ten_the_same_room():
    points = [Point("", "red", 10**power, power, named=False) for power in (-2, 0, 2)]
    svg = charts.scatter("Title", points, Axis(log=True), Axis())
    low, middle, high = sorted(float(dot.get("cx")) for dot in shapes(svg, "circle"))
    assert middle - low == pytest.approx(high - middle, abs=0.2)
    assert {"0.01", "0.1", "1", "10", "100"} <= set(texts(svg))


def test_the_best_point_of_a_crowd_is_named():
    crowd = [Point("", "red", x, y / 50, named=False) for x in range(30) for y in range(1, 50)]
    points = [Point("als:factors=4,reg=0.02", "red", 15, 0.01), *crowd]
    assert points[0].label in texts(charts.scatter("Title", points, Axis(), Axis()))


numbers = st.one_of(
    st.sampled_from([0.0, 1.0]), st.floats(-1e9, 1e9, width=32).map(lambda x: round(x, 9))
)


@given(st.lists(st.tuples(numbers, numbers), min_size=1, max_size=6), st.booleans(), st.booleans())
def test_any_finite_values_are_drawn_inside_the_picture(pairs, log, whole):
    axis = Axis(log=log, whole=whole)
    for svg in (
        charts.scatter("Title", [Point("a", "red", x, y) for x, y in pairs], axis, axis),
        charts.lines("Title", [Line("a", "red", pairs, ["red"] * len(pairs))], axis, axis),
        charts.bars(
            "Title", [Bar("a", x, "red") for x, _ in pairs], Axis(), Rule("b", pairs[0][1])
        ),
    ):
        root = ElementTree.fromstring(svg)
        for mark in (*shapes(svg, "circle"), *shapes(svg, "rect")[1:]):
            assert 0 <= float(mark.get("cx") or mark.get("x")) <= float(root.get("width"))
            assert 0 <= float(mark.get("cy") or mark.get("y")) <= float(root.get("height"))


@pytest.mark.parametrize("label", HOSTILE)
def test_a_label_adds_nothing_to_a_plot_but_text(label):
    for svg in (
        charts.bars(label, [Bar(label, 1, "red")], Axis(), Rule(label, 0.5)),
        charts.lines(label, [Line(label, "red", [(0, 1), (1, 2)])], Axis(label), Axis()),
        charts.scatter(label, [Point(label, "red", 0, 0)], Axis(), Axis()),
        charts.histogram(label, {label: 1.0}, Axis(), "red"),
    ):
        tags = {element.tag.partition("}")[2] for element in ElementTree.fromstring(svg).iter()}
        assert tags <= {"svg", "rect", "polyline", "circle", "text", "title"}
        assert label[1:6] in texts(svg)[0]
        assert "\u202e" not in svg


# Machado, Oliveira and Fernandes (2009), at full severity, on linear RGB.
VISIONS = {
    "typical": np.eye(3),
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritanopia": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}


def cielab(colour, vision):
    rgb = np.array(list(bytes.fromhex(colour[1:]))) / 255
    seen = (np.array(VISIONS[vision]) @ rgb**2.2).clip(0, 1)
    to_xyz = [[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]]
    x, y, z = np.cbrt(to_xyz @ seen / [0.9505, 1, 1.089])
    return np.array([116 * y - 16, 500 * (x - y), 200 * (y - z)])


@pytest.mark.parametrize("vision", VISIONS)
def test_colours_differ_clearly_for_colour_blind_readers(vision):
    # A distance of 2 is just noticeable.
    for a, b in combinations([*palette.COLOURS, palette.FLOOR], 2):
        assert np.linalg.norm(cielab(a, vision) - cielab(b, vision)) > 12, (a, b)


def test_a_few_models_have_their_own_colours_and_a_sweep_has_its_algorithms():
    def colours(*labels):
        common = {"source": "", "role": "model", "run_id": "", "params": {}}
        return palette.colours([Result(model=x.split(":")[0], label=x, **common) for x in labels])

    few = colours("als:factors=1", "als:factors=2", "svd")
    assert len(set(few.values())) == 3
    assert few == colours("svd", "als:factors=2", "als:factors=1")
    many = colours("svd", *(f"als:factors={number}" for number in range(40)))
    assert len(set(many.values())) == 2


class Run:
    """A finished experiment, as MLflow has it."""

    def __init__(self, **fields):
        from recsys_flows.experiment import experiment

        self.spec = ExperimentSpec(**fields)
        try:
            self.outcome = experiment(self.spec)
        except ModelsFailedError as error:
            self.outcome = error.outcome
        self.html = self.file("report.html")
        self.page = BeautifulSoup(self.html, "html.parser")

    def file(self, path):
        from recsys_flows.tracking.history import artifact

        return artifact(self.outcome.run_id, path).decode()

    def files(self, folder):
        from mlflow import MlflowClient

        return {file.path for file in MlflowClient().list_artifacts(self.outcome.run_id, folder)}

    def text(self, selector):
        return " ".join(" ".join(found.text for found in self.page.select(selector)).split())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with servers_at(tmp_path_factory.mktemp("home")):
        yield tmp_path_factory.mktemp("files")


@pytest.fixture(scope="module")
def demo(folder):
    return Run(models=["ials", "als", "svd"])


@pytest.fixture(scope="module")
def sweep(folder):
    grid = {"name": "als", "factors": [1, 2, 3, 4, 6, 8, 12, 16], "reg": [0.01, 0.02, 0.04, 0.1, 1]}
    return Run(name="sweep", models=[grid], analyses=["reconstruction"])


@pytest.fixture(scope="module")
def hostile(folder):
    """Every id and title is out to become markup or a formula, and one model fails."""
    ratings = pd.read_csv(io.StringIO(ratings_csv()))
    ratings["user"] = "=<i id=injected>" + ratings["user"]
    ratings["item"] = "@<i id=injected>" + ratings["item"]
    items = pd.DataFrame({"item": ratings["item"].unique()})
    items["title"] = np.resize(HOSTILE, len(items))
    ratings.to_parquet(folder / "hostile.parquet")
    items.to_parquet(folder / "titles.parquet")
    (folder / "own.py").write_text(OWN_MODEL)
    own = {"name": str(folder / "own.py"), "note": ["fail", *HOSTILE]}
    data = {"source": folder / "hostile.parquet", "items": folder / "titles.parquet"}
    return Run(data=data, models=["ials", "cur:factors=2", own], analyses=["cur-samples"])


@pytest.fixture(scope="module")
def plays(folder):
    """Implicit feedback without titles, from a signed link, in folds, and tuned."""
    rows = (row.rpartition(",")[0] for row in ratings_csv().splitlines())
    (folder / "plays.csv").write_text("\n".join(rows))
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://me:hunter2@127.0.0.1:{server.server_port}/plays.csv?token=sesame"
        try:
            return Run(
                data={"source": url},
                split={"kind": "kfold", "folds": 2},
                models=["ials:epochs=2"],
                tune=4,
                analyses=["reconstruction", "cold-items", "learning-curves"],
            )
        finally:
            server.shutdown()


@pytest.fixture(scope="module")
def tasteless(folder):
    """Ratings that are pure chance, so nothing can beat the mean."""
    dice = random.Random(0)
    rows = [f"{u},{i},{dice.randint(1, 5)}" for u in range(50) for i in dice.sample(range(40), 15)]
    (folder / "chance.csv").write_text("\n".join(["user,item,rating", *rows]))
    models = ["mean", "svd:factors=8,normalise=none"]
    return Run(data={"source": folder / "chance.csv"}, models=models, objective="rmse")


@slow
def test_a_run_logs_each_plot_and_table_of_its_page(demo):
    plots = {
        *("ndcg_at_10", "rmse", "ndcg_at_10-by-time", "rmse-by-time", "coverage"),
        *("popularity-bias", "training-loss", "energy", "histogram", "long-tail"),
    }
    tables = {"ranking-by-group", "rmse-by-group", "examples"}
    assert demo.files("plots") == {f"plots/{name}.svg" for name in plots}
    assert demo.files("tables") == {f"tables/{name}.csv" for name in tables}
    assert {figure["id"] for figure in demo.page.select("figure")} == plots | tables
    assert all(demo.file(path) in demo.html for path in demo.files("plots"))


@slow
def test_the_page_gives_the_figures_that_mlflow_has(demo):
    from mlflow import MlflowClient

    logged = MlflowClient().get_run(demo.outcome.result("ials").run_id).data.metrics
    score = f"{logged['ndcg_at_10']:.3f}"
    assert f"ials ranks best: NDCG@10 {score}" in demo.text(".verdict")
    assert f"ials {score} ±" in demo.text("#leaderboard td")
    assert score in texts(demo.file("plots/ndcg_at_10.svg"))
    assert "floor: popular" in texts(demo.file("plots/ndcg_at_10.svg"))
    assert "synthetic ratings 20,000 users 500" in demo.text("dt, dd")


@slow
def test_a_model_has_one_colour_throughout(demo):
    marks = [
        (mark.title.text.partition(":")[0], mark["fill"])
        for mark in demo.page.select("rect:has(title), circle:has(title)")
    ]
    marks += [(model.text, model.i["style"].split()[-1]) for model in demo.page.select(".model")]
    colours = {name: {c for model, c in marks if model == name} for name in ("ials", "als", "svd")}
    assert [len(found) for found in colours.values()] == [1, 1, 1]
    assert len(set.union(*colours.values())) == 3


@slow
def test_examples_are_the_tested_models_lists_with_their_true_hits(demo):
    import recsys
    from recsys_flows.tracking.models import load_model

    train, test = (part.to_frame() for part in recsys.split(recsys.load()))
    liked = set(test[test["value"] >= 4][["user", "item"]].itertuples(index=False, name=None))
    shown = pd.read_csv(io.StringIO(demo.file("tables/examples.csv")), dtype=str)
    users, ours = shown["User"].unique(), shown[shown["Model"] == "ials"]
    expected = load_model(demo.outcome.result("ials").model_uri).recommend(users, 5)
    assert len(users) == 3
    assert ours["Item"].tolist() == expected["item"].tolist()
    hits = [pair in liked for pair in zip(ours["User"], ours["Item"], strict=True)]
    assert any(hits)
    assert ours["Hit"].tolist() == list(map(str, hits))
    history = shown[shown["Model"].isna()]
    assert (
        len(history.merge(train, left_on=["User", "Item"], right_on=["user", "item"]))
        == len(history)
        > 0
    )
    assert all(title in demo.text("#examples") for title in shown["Title"])


@slow
def test_the_spec_on_the_page_is_the_runs(sweep, tmp_path):
    link = sweep.page.select_one("#reproduce a")
    (tmp_path / link["download"]).write_text(unquote(link["href"].partition(",")[2]))
    assert ExperimentSpec.of(tmp_path / "spec.toml") == sweep.spec
    assert sweep.page.pre.text == (tmp_path / "spec.toml").read_text()
    assert "recsys run spec.toml" in sweep.text("#reproduce")


@slow
def test_a_sweep_has_a_line_for_each_value_of_its_other_parameter(sweep):
    labels = texts(sweep.file("plots/rmse-by-factors.svg"))
    assert {x for x in labels if "reg" in x} == {f"reg={r}" for r in (0.01, 0.02, 0.04, 0.1, 1)}
    assert len(sweep.page.select("#leaderboard tr:has(td)")) == 42
    assert "16 of 41 models" in sweep.text("#rmse figcaption")


@slow
def test_a_failed_model_is_named_with_its_reason_and_the_rest_is_reported(hostile):
    assert "own:note=fail failed. RuntimeError: <b id=injected>not today" in hostile.text(".notice")
    assert "ials" in texts(hostile.file("plots/ndcg_at_10.svg"))


@slow
def test_a_left_out_model_is_named_with_its_reason(demo):
    from recsys_flows.report.page import render

    spec = demo.spec
    prepared = prepare(download(spec.data), spec.data, spec.split, spec.seed)
    outcome = demo.outcome.model_copy(update={"left_out": {"ease": "It needs 90 GB."}})
    page = BeautifulSoup(render(Evidence(outcome, spec, prepared), []), "html.parser")
    assert page.select_one(".notice").text == "ease was left out. It needs 90 GB."


@slow
def test_no_cell_of_a_table_is_a_formula(hostile):
    rows = [
        r for path in hostile.files("tables") for r in csv.reader(io.StringIO(hostile.file(path)))
    ]
    cells = {cell for row in rows for cell in row}
    assert "'=SUM(A1:A9)" in cells
    assert not [cell for cell in cells if re.match(r"[=+@]|-\D", cell)]


@slow
def test_implicit_feedback_in_folds_has_no_rating_error_and_shows_ids(plays):
    assert not [path for path in plays.files("plots") | plays.files("tables") if "rmse" in path]
    assert "RMSE" not in plays.text("#leaderboard")
    assert "sd over the folds" in plays.text("#leaderboard")
    assert re.search(r"\bi\d+", plays.text("#examples li"))
    assert "ials" in texts(plays.file("plots/tuning-ndcg_at_10.svg"))


@slow
def test_an_analysis_that_does_not_apply_says_so_and_the_others_go_on(plays):
    assert "The analysis reconstruction does not apply" in plays.text("section")
    assert "Give them with --items" in plays.text("section")
    assert "plots/learning-ndcg_at_10-by-epoch.svg" in plays.files("plots")


@slow
def test_no_secret_of_a_url_is_on_the_page(plays):
    page = unquote(html.unescape(plays.html))
    assert "/plays.csv" in page
    assert "hunter2" not in page
    assert "sesame" not in page


@slow
def test_a_floor_that_wins_is_said_to(tasteless):
    assert re.search(
        r"(mean|bias) predicts ratings best.*beat this floor", tasteless.text("header")
    )


def report(*arguments, **environment):
    quiet = {"DISPLAY": None, "WAYLAND_DISPLAY": None, "BROWSER": None} | environment
    return CliRunner().invoke(
        app, ["report", *map(str, arguments)], env=quiet, catch_exceptions=False
    )


@slow
def test_the_command_prints_the_path_and_opens_a_browser_if_there_is_one(demo, tmp_path):
    opened, browser = tmp_path / "opened", tmp_path / "browser"
    browser.write_text(f'#!/bin/sh\necho "$1" > "{opened}"\n')
    browser.chmod(0o755)
    path = report("--name", "demo", BROWSER=str(browser)).stdout.strip()
    assert until(lambda: opened.exists() and opened.read_text()) == f"file://{path}\n"
    if sys.platform == "linux":
        opened.unlink()
        assert report(demo.outcome.result("als").run_id[:8]).stdout.strip() == path
        assert not opened.exists()


@slow
def test_the_command_saves_the_page_but_over_no_other_kind_of_file(demo, tmp_path):
    assert report("--name", "demo", "--out", tmp_path / "a.html").exit_code == 0
    assert (tmp_path / "a.html").read_text(encoding="utf-8") == demo.html
    (tmp_path / "ratings.csv").write_text("precious")
    with pytest.raises(RecsysError, match=r"ends in \.html"):
        report("--name", "demo", "--out", tmp_path / "ratings.csv")
    assert (tmp_path / "ratings.csv").read_text() == "precious"


MISPLACED = """() => [...document.querySelectorAll("svg")].flatMap(svg => {
    const frame = svg.getBoundingClientRect(), slack = 0.5;
    const boxes = [...svg.querySelectorAll("text")]
        .map(text => [text.textContent, text.getBoundingClientRect()]);
    const outside = boxes.filter(([, box]) => slack < Math.max(frame.left - box.left,
        box.right - frame.right, frame.top - box.top, box.bottom - frame.bottom));
    const colliding = boxes.filter(([, a], i) => boxes.some(([, b], j) => i != j
        && Math.min(a.right, b.right) - Math.max(a.left, b.left) > slack
        && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > slack));
    return [...outside, ...colliding].map(([text]) => svg.parentNode.id + ": " + text);
})"""


@pytest.fixture(scope="module")
def runs(demo, sweep, hostile, plays):
    return {"demo": demo, "sweep": sweep, "hostile": hostile, "plays": plays}


@slow
def test_in_a_browser_the_page_asks_for_nothing_fits_and_keeps_text_as_text(runs, tmp_path):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=require("chromium"), args=quiet)
        # The page must be safe by itself, without the policy that it declares.
        page = browser.new_page(bypass_csp=True, offline=True)
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        for name, run in runs.items():
            (path := tmp_path / f"{name}.html").write_text(run.html, encoding="utf-8")
            page.goto(path.as_uri())
            page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
            for width in (1280, 360):
                page.set_viewport_size({"width": width, "height": 800})
                assert page.evaluate(MISPLACED) == [], (name, width)
                assert page.evaluate("document.documentElement.scrollWidth") <= width, name
            assert page.locator("script, img, #injected").count() == 0
            assert page.evaluate("window.hacked") is None
            assert requests.pop() == path.as_uri()
            assert not requests
            if name == "hostile":
                shown = page.locator("#examples").inner_text()
                assert all(title in shown for title in HOSTILE[:5])
