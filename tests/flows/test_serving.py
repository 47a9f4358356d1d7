import json
import sys
import sysconfig
import venv
from contextlib import suppress
from importlib.metadata import distribution
from pathlib import Path

import httpx
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.flows.machine import RECSYS, Machine, closed_port, until
from tests.flows.shop import Shop, servers_at

pytestmark = pytest.mark.slow

ELSEWHERE = """
import importlib.util, json, sys
import mlflow, pandas as pd

assert not importlib.util.find_spec("recsys")
model = mlflow.pyfunc.load_model(sys.argv[1])
answers = [model.predict(pd.DataFrame([row])) for row in json.loads(sys.argv[2])]
print(json.dumps([answer.to_dict("records") for answer in answers]))
"""


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("machine")) as machine, servers_at(machine.home):
        machine.shop = Shop(machine.folder)
        machine.shop.run("moody", "als")
        machine.shop.command("promote")
        machine.env |= {
            "MLFLOW_TRACKING_URI": f"sqlite:///{machine.home}/mlflow/mlflow.db",
            "MLFLOW_DISABLE_TELEMETRY": "true",
            "PATH": f"{RECSYS.parent}:{machine.env['PATH']}",
        }
        yield machine


@pytest.fixture(scope="module")
def post(machine):
    """Asks the ranker's server or the predictor's."""
    ports = {"work": closed_port(), "work+predictor": closed_port()}
    serve = "mlflow", "models", "serve", "--env-manager=local"
    servers = [machine.start(*serve, f"-mmodels:/{n}@champion", f"-p{p}") for n, p in ports.items()]

    def answer():
        assert [server.poll() for server in servers] == [None, None], [s.output() for s in servers]
        with suppress(httpx.TransportError):
            return all(client.get(f"http://127.0.0.1:{port}/ping") for port in ports.values())

    def post(*rows, model="work", **params):
        body = {"dataframe_records": rows, "params": params}
        return client.post(f"http://127.0.0.1:{ports[model]}/invocations", json=body).json()

    with httpx.Client(trust_env=False, timeout=120) as client:
        until(answer)
        yield post


def items(rows):
    return [(row["user"], row["item"], row["fallback"]) for row in rows]


@pytest.fixture(scope="module")
def expected(machine):
    return lambda *arguments: items(machine.shop.command("recommend", *arguments))


@pytest.mark.parametrize("user", ["7", 7])
def test_a_known_user_gets_the_commands_list_as_text_or_as_a_number(post, expected, user):
    answer = items(post({"user": user})["predictions"])
    assert answer == expected("--user", "7")
    assert [fallback for *_, fallback in answer] == [False] * 10


def test_a_new_user_gets_items_of_the_half_that_they_rated(post, expected):
    answer = items(post({"rated": {"i1": 5, "i3": 4}}, n=3)["predictions"])
    assert answer == expected("--rated", "i1=5", "i3=4", "-n", 3)
    assert [int(item[1:]) % 2 for _, item, _ in answer] == [1, 1, 1]


def test_one_request_serves_known_new_and_unknown_users(post, expected):
    answer = post({"user": 7}, {"rated": ["i1"]}, {"user": 404404}, n=1, deny=["i0"])
    flags = "-n", 1, "--deny", "i0"
    assert items(answer["predictions"]) == [
        *expected("--user", "7", *flags),
        *expected("--rated", "i1", *flags),
        *expected("--user", "404404", *flags),
    ]
    assert [row["fallback"] for row in answer["predictions"]] == [False, False, True]


def test_the_predictor_gives_the_commands_ratings(post, machine):
    pairs = [{"user": 7, "item": "i2"}, {"user": "stranger", "item": "i2"}]
    answer = post(*pairs, model="work+predictor")["predictions"]
    for row, pair in zip(answer, pairs, strict=True):
        [by_command] = machine.shop.command("predict", *pair.values())
        assert row == pytest.approx({key: by_command[key] for key in row}, abs=1e-5)


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ([{"usr": "7"}], "Give each row a `user`"),
        ([{"rated": {"i1": 50}}], "must be from 3 to 5"),
        ([{"user": 7, "item": "i1"}, {"user": 8}], "a `user` and an `item`"),
        ([{"user": 7, "item": "i1"}], "does not predict ratings"),
        ([{"user": 2**53 + 1}, {"rated": ["i1"]}], "Send it as text"),
    ],
)
def test_a_bad_request_is_told_why(post, rows, words):
    assert words in post(*rows)["message"]


def installed_with(requirements):
    """The top-level files of these distributions and of all that they need in turn."""
    files, seen, wanted = set(), set(), [Requirement(line) for line in requirements]
    while wanted:
        requirement = wanted.pop()
        if (key := (canonicalize_name(requirement.name), *requirement.extras)) in seen:
            continue
        seen.add(key)
        found = distribution(requirement.name)
        files |= {file.parts[0] for file in found.files} - {"..", "__pycache__"}
        wanted += [
            need
            for need in map(Requirement, found.requires or [])
            if not need.marker
            or any(need.marker.evaluate({"extra": extra}) for extra in ("", *requirement.extras))
        ]
    return files


def test_a_model_works_with_only_the_requirements_that_it_declares(machine, expected, tmp_path):
    import mlflow

    model = mlflow.artifacts.download_artifacts("models:/work@champion", dst_path=tmp_path / "m")
    venv.create(tmp_path / "venv", symlinks=True)
    here = Path(sysconfig.get_path("purelib"))
    there = tmp_path / "venv" / here.relative_to(sys.prefix)
    for name in installed_with(Path(model, "requirements.txt").read_text().split()):
        (there / name).symlink_to(here / name)

    rows = json.dumps([{"user": 7}, {"rated": {"i1": 5}}])
    done = machine.run(tmp_path / "venv/bin/python", "-I", "-c", ELSEWHERE, model, rows)
    known, new = map(items, json.loads(done.stdout))
    assert (known, new) == (expected("--user", "7"), expected("--rated", "i1=5"))
