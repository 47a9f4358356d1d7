"""The manual's examples run as they are written, each page in an empty home and folder."""

import re
import shlex
import sys

import pytest

from tests.flows.machine import PROJECT, RECSYS, Machine

PAGES = [PROJECT / "README.md", *sorted(PROJECT.glob("docs/*.md"))]
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def examples(page):
    """Files to write, Python to run, and the arguments of `recsys` commands."""
    files, code, commands = {}, [], []
    for language, title, text in BLOCK.findall(page.read_text()):
        if title:
            files[title] = text
        elif language == "python":
            code.append(text)
        elif language == "sh":
            lines = (shlex.split(line, comments=True) for line in text.splitlines())
            commands += [line[1:] for line in lines if line[:1] == ["recsys"]]
    return files, "\n".join(code), commands


@pytest.mark.slow
@pytest.mark.parametrize("page", [p for p in PAGES if any(examples(p))], ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    files, code, commands = examples(page)
    with Machine(tmp_path, BROWSER="true") as machine:
        for name, text in files.items():
            (machine.folder / name).write_text(text)
        for command in [(sys.executable, "-c", code), *((RECSYS, *line) for line in commands)]:
            assert "Traceback" not in machine.run(*command).stderr


@every_page
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings}
