"""A command's flags, help and early checks follow from the signature of its method."""

import sys
from collections.abc import Sequence
from typing import Annotated

import polars as pl
import pytest

from footpath.cli.main import COMMANDS
from footpath.cli.traffic_commands import build_table_command
from footpath.options.commands import TableCommand, find_table_commands
from footpath.options.declaration import Option
from footpath.options.validation import Range


class Example:
    @TableCommand("Count entries.", empty_notice="There is no such entry.", list_separator=" & ")
    def count_entries(
        self,
        pages: Annotated[Sequence[str], Option("An entry page.", flag="--page")],
        min_views: Annotated[int, Option("The minimum views.", "N", Range(1))] = 2,
        **options,
    ):
        visits = self.visits(**options).filter(pl.col("entry").is_in(pages), pl.col("views") >= min_views)
        return visits.group_by("entry").agg(pl.len(), pages=pl.lit(list(pages)).first())


@pytest.fixture
def run_example(cli, monkeypatch):
    for name, marked in find_table_commands(Example).items():
        monkeypatch.setitem(COMMANDS, name, build_table_command(*marked))
    return lambda *arguments: cli("count-entries", *arguments)


@pytest.fixture
def table(log):
    rows = ["visitor,time,page", "1,2025-03-10 12:00,/", "1,2025-03-10 12:01,/a", "2,2025-03-10 12:00,/"]
    return log(rows, "views.csv")


def test_marked_method_becomes_a_command(run_example, table):
    assert run_example(table, "--page", "/").out == "entry,len,pages\n/,1,/\n"
    assert "/,2,/ > /b" in run_example(table, "--page", "/", "--page", "/b", "--min-views", 1).out
    assert "There is no such entry." in run_example(table, "--page", "/", "--split", "stay:1s").err


def test_terminal_uses_list_separator(run_example, table, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert "/ & /b" in run_example(table, "--page", "/", "--page", "/b").out


def test_help_describes_parameters(run_example, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    help_text = run_example("--help").out
    for expected in (
        "Count entries.",
        "--min-views",
        "Default: 2.",
        "May be repeated.",
        "--since",
        "--split",
    ):
        assert expected in help_text


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("", "--page"),
        ("--page / --min-views 0", "--min-views must be at least 1, not 0"),
        ("--page / --method fastest", "unknown method 'fastest'"),
        ("--page / -o out.txt", "unknown output extension"),
    ],
)
def test_bad_usage_is_refused_before_reading(run_example, arguments, expected):
    status, _, error = run_example("absent.log", *arguments.split())
    assert status == 2 and expected in error


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(cli, name):
    status, output, _ = cli(name, "--help")
    assert status == 0 and COMMANDS[name].__doc__.split()[0] in output


@pytest.mark.parametrize(
    "entry", ['keep-addresses = "false"', "site = [1]", "links = 3", "max-listed = true"]
)
def test_config_value_of_wrong_type_names_the_file(cli, log, entry):
    config = log([entry], "footpath.toml")
    status, _, error = cli("views", "--sample", "--config", config)
    assert status == 1 and f"{config}: {entry.split()[0].replace('-', '_')} must be" in error
