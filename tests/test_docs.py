"""The manual names everything that users can call, its links resolve, and its library examples run."""

import logging
import re
import shlex
from dataclasses import fields
from pathlib import Path

import pytest

import footpath
from footpath.cli.main import COMMANDS
from footpath.model.drop_reasons import NAMES
from footpath.options.paths import PathOptions
from footpath.options.reading import ReadOptions

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"
CODE_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def read_prose(page):
    return CODE_BLOCK.sub("", page.read_text("utf-8"))


def find_undocumented(names, page):
    """Return the names that start no code span in `page`."""
    assert names
    text = read_prose(DOCS / page)
    return [name for name in names if not re.search(rf"`{re.escape(name)}[`( ]", text)]


def test_every_command_and_shared_option_is_listed():
    assert not find_undocumented(COMMANDS, "commands.md")
    options = [field.name for field in fields(ReadOptions) + fields(PathOptions)]
    assert not find_undocumented(["--" + name.replace("_", "-") for name in options], "commands.md")


def test_every_public_name_is_listed():
    methods = [name for name in dir(footpath.Traffic) if not name.startswith("_")]
    assert not find_undocumented([*footpath.__all__, *methods], "library.md")


def test_every_reason_is_explained():
    assert not find_undocumented(NAMES, "cleaning.md")


@pytest.mark.slow
def test_the_library_examples_run(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    caplog.set_level(logging.INFO, "footpath")  # So that it is restored after an example changes it.
    blocks = CODE_BLOCK.findall((DOCS / "library.md").read_text("utf-8"))
    examples, names = [code for language, code in blocks if language == "python"], {}
    assert examples
    for number, code in enumerate(examples, 1):
        exec(compile(code, f"library.md, example {number}", "exec"), names)


@pytest.mark.slow
def test_the_readme_runs(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = CODE_BLOCK.findall((ROOT / "README.md").read_text("utf-8"))
    lines = [
        shlex.split(line, comments=True)
        for language, code in blocks
        if language == "sh"
        for line in code.splitlines()
    ]
    statuses = [cli(*words[1:]).status for words in lines if words[0] == "footpath"]
    assert set(statuses) == {0}
    [example] = [code for language, code in blocks if language == "python"]
    exec(example, {})


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", read_prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(DOCS.glob("*.md"))], ids=lambda page: page.name)
def test_relative_links_resolve(page):
    broken = []
    for link in re.findall(r"\]\((?![a-z]+:)([^)\s]+)\)", read_prose(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in list_anchors(target)):
            broken.append(link)
    assert not broken
