"""What the command line does before, or without, any server."""

import json
import sys

import pandas as pd
import pytest
from typer.main import get_command
from typer.testing import CliRunner

import recsys
from recsys.data.demo import demo
from recsys_flows.cli import app
from tests.flows.machine import RECSYS, Machine


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    model = recsys.fit("als", demo())
    model.save(folder := tmp_path_factory.mktemp("saved") / "model")
    return model, folder


def invoke(*arguments):
    return CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run --data missing.csv", "There is no file"),
        ("run --model alz", "Did you mean 'als'"),
        ("run --model als:factor=3", "Did you mean 'factors'"),
        ("run svd-vs-al", "Did you mean 'svd-vs-als'"),
        ("run ml-100k", "--data ml-100k"),
        ("run --cluster somewhere", "local:N"),
        ("recommend --all", "--all --out FILE"),
    ],
)
def test_a_mistake_gets_one_line_before_anything_starts(tmp_path, arguments, message):
    machine = Machine(tmp_path)
    done = machine.run(RECSYS, *arguments.split(), check=False)
    assert (done.returncode, done.stdout) == (1, "")
    [line] = done.stderr.splitlines()
    assert message in line
    assert not [path for path in machine.home.rglob("*") if path.is_file()]


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import recsys_flows.cli", {"numpy", "prefect", "mlflow"}),
        ("import recsys; recsys.fit('als', recsys.load('demo'))", {"prefect", "mlflow"}),
    ],
)
def test_slow_libraries_are_not_imported_early(tmp_path, code, unwanted):
    done = Machine(tmp_path).run(sys.executable, "-c", f"{code}; import sys; print(*sys.modules)")
    assert not unwanted & set(done.stdout.split())


def test_every_command_has_an_example_in_its_help():
    commands = get_command(app).commands
    for command in (*commands.values(), *commands["schedule"].commands.values()):
        assert "Example: recsys " in f"{command.help} {command.epilog}", command.name


def test_the_shell_completes_commands_and_models(tmp_path):
    def complete(words):
        count = str(len(words.split()) - 1)
        env = {"_RECSYS_COMPLETE": "complete_bash", "COMP_WORDS": words, "COMP_CWORD": count}
        return machine.run(RECSYS, **env).stdout.split()

    machine = Machine(tmp_path)
    assert complete("recsys rec") == ["recommend"]
    assert complete("recsys run --model ia") == ["ials"]
    assert complete("recsys run svd-v") == ["svd-vs-als"]


def test_models_lists_every_model_with_its_parameters():
    listed = {model["name"]: model for model in json.loads(invoke("models", "--json").stdout)}
    assert len(listed) == 19
    assert listed["als"]["params"]["factors"]["default"] == 32
    assert "The penalty" in invoke("models", "ials").stdout


def test_a_saved_folder_answers_as_the_python_model_does(saved, tmp_path):
    model, folder = saved

    def ask(*arguments):
        return pd.DataFrame(json.loads(invoke(*arguments, "--run", folder, "--json").stdout))

    found = ask("recommend", "--rated", "12=5", "40=1", "--deny", "0,24", "-n", 3)
    expected = model.recommend(rated={12: 5, 40: 1}, deny=[0, 24], n=3)
    assert found["item"].tolist() == expected["item"].tolist()
    assert found["title"].tolist() == model.title(expected["item"])
    (tmp_path / "stock.txt").write_text("300\r\n301\r\n\r\n", encoding="utf-8-sig")
    allowed = ask("recommend", "--user", "nobody", "--allow", f"@{tmp_path}/stock.txt")
    assert set(allowed["item"]) == {"300", "301"}
    assert ask("predict", 7, 12)["rating"][0] == pytest.approx(model.predict(7, 12)[0], abs=1e-5)
    assert ask("similar", 12)["item"].tolist() == model.similar(12)["item"].tolist()


def test_a_pipe_gets_one_tab_separated_row_per_item_whatever_the_ids_hold(tmp_path):
    data = pd.DataFrame({"user": ["a", "a", "b"], "item": ["x\x1b[31m\ty", "[bold]z", "w"]})
    recsys.fit("popular", recsys.load(data)).save(tmp_path / "model")
    rows = invoke("recommend", "--user", "b", "--run", tmp_path / "model").stdout.splitlines()
    assert {row.split("\t")[1] for row in rows} == {"item", r"x\x1b[31m\ty", "[bold]z"}
