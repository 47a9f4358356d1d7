import pytest

from recsys import RecsysError
from recsys.data.demo import demo
from recsys.data.synthetic import synthetic
from recsys_flows.entrants import entrants_for, named_entrants
from recsys_flows.spec import ExperimentSpec


def labels(*models):
    return [entrant.label for entrant in named_entrants(ExperimentSpec(models=models).models)]


def test_a_list_of_values_expands_into_a_grid_labelled_by_what_differs():
    assert labels(
        "als:factors=[8,16],reg=[0.1, 1],epochs=3", "ials:signal=liked", "ials:signal=liked"
    ) == [
        "als:factors=8,reg=0.1",
        "als:factors=8,reg=1",
        "als:factors=16,reg=0.1",
        "als:factors=16,reg=1",
        "ials",
    ]


def test_a_huge_sweep_is_refused():
    values = str(list(range(1, 101)))
    with pytest.raises(RecsysError, match="1,000,000 points"):
        labels(f"als:factors={values},reg={values},epochs={values}")


def test_every_run_has_the_floors_that_suit_its_data():
    models = ExperimentSpec(models=["ials"]).models
    assert [e.label for e in entrants_for(models, demo())[0]] == ["ials", "bias", "popular"]
    default = {e.label for e in entrants_for([], synthetic(50, 50, 500, feedback="implicit"))[0]}
    assert default == {"popular", "svd", "ials", "ease", "hybrid", "implicit-als"}


def test_a_default_run_leaves_out_and_names_what_does_not_fit(monkeypatch):
    monkeypatch.setattr("recsys.machine.free_memory", lambda: 100 * 2**20)
    entrants, left_out = entrants_for([], synthetic(4000, 500, 400_000))
    assert "GiB" in left_out["surprise-svd"]
    assert "als" in {entrant.label for entrant in entrants} - set(left_out)


def test_a_file_keeps_its_relative_paths_and_flags_override_it(tmp_path):
    text = (
        'data = "ratings.csv"\nseed = 3\n[split]\nfolds = 3\n[[models]]\nname = "als"\nreg = [1, 2]'
    )
    (tmp_path / "mine.toml").write_text(text, encoding="utf-8-sig")
    spec = ExperimentSpec.of(tmp_path / "mine.toml", split={"kind": "kfold"}, objective="Recall@5")
    assert (spec.name, spec.seed, spec.objective, spec.k) == ("mine", 3, "recall_at_5", 5)
    assert (spec.split.kind, spec.split.folds) == ("kfold", 3)
    assert spec.data.source == str(tmp_path / "ratings.csv")
    (tmp_path / "again.toml").write_text(spec.to_toml())
    assert ExperimentSpec.of(tmp_path / "again.toml") == spec


def test_a_written_spec_has_no_secret():
    spec = ExperimentSpec(data={"source": "https://me:hunter2@example.org/r.csv?token=abc123"})
    for text in (spec.to_toml(), spec.model_dump_json()):
        assert "example.org/r.csv" in text
        assert "hunter2" not in text
        assert "abc123" not in text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sead = 1", "Did you mean 'seed'"),
        ("[data]\nsorce = 'a'", "Did you mean 'source'"),
        ("[split]\nholdout = 2", "split.holdout in .*less than 1"),
        ("objective = 'ndgc_at_10'", "Did you mean 'ndcg_at_10'"),
        ("name = 'a/b'", "letters, digits"),
        ("models = ['als:8']", "NAME:key=value"),
        ("format = 2", "Upgrade recsys"),
        ("seed = ", "Cannot read the spec"),
    ],
)
def test_a_mistake_in_a_file_is_named(tmp_path, text, message):
    (tmp_path / "spec.toml").write_text(text)
    with pytest.raises(RecsysError, match=message):
        ExperimentSpec.of(tmp_path / "spec.toml")


def test_a_models_file_is_relative_to_the_spec(tmp_path):
    (tmp_path / "spec.toml").write_text('models = ["mine.py:factors=3", "als"]')
    names = [model.name for model in ExperimentSpec.of(tmp_path / "spec.toml").models]
    assert names == [str(tmp_path / "mine.py"), "als"]


def test_a_sweep_can_include_a_parameters_default():
    assert labels("ials:reg=[auto,5]") == ["ials:reg=auto", "ials:reg=5"]
    assert '"auto"' in ExperimentSpec(models=["svd:energy=[null,0.5]"]).to_toml()
