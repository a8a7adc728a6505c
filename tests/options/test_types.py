"""Every argument of the library is validated against its annotation."""

import inspect
from dataclasses import fields
from datetime import date, datetime
from functools import partial

import numpy as np
import polars as pl
import pytest

import footpath
from footpath.options.evaluation import EvaluationOptions
from footpath.options.links import LinkOptions
from footpath.options.paths import PathOptions
from footpath.options.reading import ReadOptions
from footpath.options.simulation import SimulationOptions

REQUIRED_ARGUMENTS = {"page": "/", "steps": ["/", "/basket"], "path": "unused.html", "table": "views"}
REQUIRED_ARGUMENTS |= {"logs": "unused.log", "store": "unused", "by": "page"}
METHOD_NAMES = [name for name in dir(footpath.Traffic) if not name.startswith("_")]


@pytest.fixture(scope="module")
def traffic():
    return footpath.read(sample=True)


def assert_validated(function, options_class):
    parameters = inspect.signature(function).parameters.values()
    named = [p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    required = {p.name: REQUIRED_ARGUMENTS[p.name] for p in named if p.default is p.empty}
    for option in [*named, *fields(options_class)]:
        for value in (1j, [1j]):
            with pytest.raises(footpath.UsageError, match=rf"{option.name} must be \w.*, not \[?1j"):
                function(**required | {option.name: value})


@pytest.mark.parametrize(
    ("function", "options_class"),
    [
        (footpath.read, ReadOptions),
        (footpath.why, ReadOptions),
        (footpath.save, ReadOptions),
        (footpath.simulate, SimulationOptions),
        (partial(footpath.site_links, "."), LinkOptions),
        (partial(footpath.site_links, "."), ReadOptions),
    ],
)
def test_functions_validate_every_argument(function, options_class):
    assert_validated(function, options_class)


@pytest.mark.parametrize("name", sorted(set(METHOD_NAMES) - {"links", "filter", "inspect"}))
def test_methods_validate_every_argument(traffic, name):
    assert_validated(getattr(traffic, name), EvaluationOptions if name == "evaluate" else PathOptions)


@pytest.mark.parametrize("value", ["false", "yes", 1, None])
@pytest.mark.parametrize("name", ["keep_addresses", "keep_robots"])
def test_flag_takes_only_a_boolean(name, value):
    with pytest.raises(footpath.UsageError, match=f"{name} must be true or false, not {value!r}"):
        footpath.read(sample=True, **{name: value})


def test_boolean_is_not_a_number(traffic):
    with pytest.raises(footpath.UsageError, match="top must be a whole number, not True"):
        traffic.summary(top=True)


def test_numpy_scalars_and_iterables_are_accepted(traffic):
    expected = traffic.patterns(0.05, gaps=True, top=3)
    assert traffic.patterns(np.float64(0.05), gaps=np.True_, top=np.int32(3)).equals(expected)
    steps = ["/", "/basket"]
    for iterable in (np.array(steps), pl.Series(steps), iter(steps)):
        assert traffic.funnel(iterable).equals(traffic.funnel(steps))


def test_dates_frames_and_single_strings_are_accepted(traffic):
    expected = footpath.read(sample=True, since="2025-03-11", exclude=["/help/**"]).views()
    for since in (date(2025, 3, 11), datetime(2025, 3, 11)):
        assert footpath.read(sample=True, since=since, exclude="/help/**").views().equals(expected)
    links = traffic.links()
    assert traffic.paths(method="smart-sra", links=links.lazy()).equals(
        traffic.paths(method="smart-sra", links=links)
    )


def test_generator_of_paths_is_accepted(tmp_path):
    (tmp_path / "views.csv").write_text("visitor,time,page\n1,2025-03-10 12:00,/\n")
    assert len(footpath.read(tmp_path.glob("*.csv"), columns={"page": "page"}).views(method="time")) == 1
