"""The `TypedDict` of each options class matches it, and lets mypy check calls to the library."""

import inspect
import os
import re
import subprocess
import sys
from dataclasses import fields
from pathlib import Path
from typing import Unpack, get_origin, get_type_hints

import pytest

import footpath
from footpath.options.evaluation import EvaluationKeywords, EvaluationOptions
from footpath.options.links import LinkKeywords, LinkOptions
from footpath.options.paths import PathKeywords, PathOptions
from footpath.options.reading import ReadKeywords, ReadOptions
from footpath.options.server import ServerKeywords, ServerOptions
from footpath.options.simulation import SimulationKeywords, SimulationOptions

CALLS = """\
import footpath
traffic = footpath.read("access.log", keep_robots=True, site="example.com", exclude=["/a"])
traffic.patterns(0.1, method="smart-sra", links=traffic.links()).height
traffic.evaluate(method=["time"], whole_visits=True)
footpath.read("access.log", keep_robot=True)  # rejected
footpath.read("access.log", keep_addresses="false")  # rejected
traffic.visits(spilt="stay:10m")  # rejected
traffic.patterns(top="3")  # rejected
traffic.evaluate(weight="1")  # rejected
footpath.simulate(visitors=1.5)  # rejected
footpath.site_links("public", rate="fast")  # rejected
"""


@pytest.mark.parametrize(
    ("keywords", "options_classes"),
    [
        (ReadKeywords, [ReadOptions]),
        (PathKeywords, [PathOptions]),
        (EvaluationKeywords, [EvaluationOptions]),
        (LinkKeywords, [LinkOptions, ReadOptions]),
        (ServerKeywords, [ServerOptions, ReadOptions, PathOptions]),
        (SimulationKeywords, [SimulationOptions]),
    ],
)
def test_keywords_equal_fields(keywords, options_classes):
    expected = {field.name: field.type.__origin__ for each in options_classes for field in fields(each)}
    expected.pop("truth", None)  # A named parameter of `evaluate`.
    assert get_type_hints(keywords) == expected
    assert not keywords.__required_keys__


def test_every_public_function_has_typed_keywords():
    functions = [getattr(footpath, name) for name in footpath.__all__ if name.islower()]
    functions += [method for name, method in vars(footpath.Traffic).items() if not name.startswith("_")]
    parameters = [inspect.signature(function).parameters.get("options") for function in functions]
    assert {get_origin(parameter.annotation) for parameter in parameters if parameter} == {Unpack}


@pytest.mark.slow
def test_mypy_rejects_misspelled_and_mistyped_keywords(tmp_path):
    script = tmp_path / "calls.py"
    script.write_text(CALLS)
    source_directory = Path(footpath.__file__).parents[1]
    result = subprocess.run(
        [sys.executable, "-m", "mypy", script],
        cwd=source_directory.parent,
        env=os.environ | {"MYPYPATH": str(source_directory)},
        capture_output=True,
        text=True,
    )
    expected = {number for number, line in enumerate(CALLS.splitlines(), 1) if line.endswith("# rejected")}
    assert set(map(int, re.findall(r"calls\.py:(\d+): error", result.stdout))) == expected, result.stdout
