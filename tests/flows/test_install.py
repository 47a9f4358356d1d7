"""The project as users get it: installed, and far from its checkout."""

import json
import subprocess
import sys
import sysconfig
import zipfile

import pytest

from tests.flows.machine import PROJECT, RECSYS, Machine, ratings_csv, require

pytestmark = pytest.mark.slow


def uv(*arguments):
    subprocess.run([require("uv", RECSYS.parent), "--quiet", *arguments], check=True)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    uv("build", "--wheel", "--python", sys.executable, "--out-dir", folder, PROJECT)
    return next(folder.glob("*.whl"))


@pytest.fixture
def git_url():
    require("git")
    if not (PROJECT / ".git").exists():
        pytest.skip("this is not a git checkout")
    return f"git+{PROJECT.as_uri()}"


def test_the_wheel_holds_every_file_of_the_two_packages_and_no_other(wheel):
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    assert packed == {
        path.relative_to(package.parent).as_posix()
        for package in (PROJECT / "recsys", PROJECT / "flows" / "recsys_flows")
        for path in package.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }


@pytest.mark.parametrize("source", ["wheel", "git_url"])
def test_an_installed_recsys_runs_in_a_folder_with_flows_of_its_own(source, request, tmp_path):
    venv = tmp_path / "venv"
    uv("venv", "--python", sys.executable, venv)
    uv("pip", "install", "--python", venv, "--no-deps", request.getfixturevalue(source))
    # Borrows the dependencies. The checkout stays out of sight, since .pth files do not chain.
    [packages] = venv.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    with Machine(tmp_path / "machine", PYTHONPATH="") as machine:
        for package in ("flows", "recsys_flows", "prefect"):
            (machine.folder / package).mkdir()
            (machine.folder / package / "__init__.py").write_text("raise SystemExit('not ours')")
        (machine.folder / "ratings.csv").write_text(ratings_csv())
        before = set(machine.folder.rglob("*"))
        flags = "--data", "ratings.csv", "--model", "popular", "--json"
        outcome = json.loads(machine.run(venv / "bin" / "recsys", "run", *flags).stdout)
        assert outcome["name"] == "ratings"
        assert outcome["results"][0]["metrics"]["ndcg_at_10"] > 0
        assert set(machine.folder.rglob("*")) == before
        where = machine.run(venv / "bin" / "python", "-c", "import recsys; print(recsys.__file__)")
        assert where.stdout.startswith(str(venv))
