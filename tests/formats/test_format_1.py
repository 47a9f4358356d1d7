"""What the first release stored must open, whole, in every later one. Never rewrite the samples.

Each model's archive has the saved folder, and `answers.json`: what it said when it was saved.
"""

import json
import shutil
from pathlib import Path

import pytest

from recsys import Recommender
from recsys_flows.entrants import named_entrants
from recsys_flows.outcome import Outcome
from recsys_flows.spec import ExperimentSpec

SAMPLES = Path(__file__).with_name("1")


def answers(model):
    tables = (
        model.recommend(["1", "2"], 3),
        model.recommend(rated=["1", "4"], n=3),
        model.similar("1", 3),
    )
    ratings = model.predict(["1", "x"], ["2", "2"]).tolist() if model.predicts_ratings else []
    items = [item for table in tables for item in table["item"]]
    scores = [score for table in tables for score in table["score"]]
    return {"items": items, "titles": model.title(items), "numbers": scores + ratings}


@pytest.mark.parametrize("archive", sorted(SAMPLES.glob("*.zip")), ids=lambda path: path.stem)
def test_a_saved_model_gives_the_answers_that_it_gave(archive, tmp_path):
    shutil.unpack_archive(archive, tmp_path)
    then = json.loads((tmp_path / "answers.json").read_text())
    now = answers(Recommender.load(tmp_path / "model"))
    assert now.pop("numbers") == pytest.approx(then.pop("numbers"), rel=1e-3, abs=1e-4)
    assert now == then


def test_a_spec_keeps_its_meaning():
    spec = ExperimentSpec.of(SAMPLES / "spec.toml")
    assert (spec.name, spec.objective, spec.tune, spec.seed) == ("shop", "recall_at_20", 4, 7)
    assert (spec.data.source, spec.data.min_user_ratings) == (str(SAMPLES / "sales.csv"), 3)
    assert (spec.split.kind, spec.split.holdout, spec.split.repeats) == ("time", 0.1, True)
    assert spec.analyses == ["popularity"]
    algorithms = [entrant.algorithm() for entrant in named_entrants(spec.models)]
    assert [(a.name, a.factors, a.signal) for a in algorithms] == [
        ("ials", 8, "log"),
        ("ials", 16, "log"),
    ]


def test_an_outcome_opens_whole():
    text = (SAMPLES / "outcome.json").read_text()
    assert json.loads(
        Outcome.model_validate_json(text).model_dump_json(exclude_unset=True)
    ) == json.loads(text)
