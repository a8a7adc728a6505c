"""Properties of every analysis, through the library and the command line."""

import io
import json
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import footpath
from footpath.analysis import prediction, segments
from footpath.mining import contiguous
from footpath.model import clickstream as clickstream_module
from footpath.runtime.table_writers import join_list_columns
from tests.analysis.browsing import build_traffic, build_views

LIBRARY_CALLS = {
    "patterns": lambda traffic: traffic.patterns(),
    "patterns --support 0.002": lambda traffic: traffic.patterns(0.002),
    "patterns --support 0.002 --all --top 50": lambda traffic: traffic.patterns(0.002, all=True, top=50),
    "patterns --gaps": lambda traffic: traffic.patterns(gaps=True),
    "patterns --gaps --support 0.05": lambda traffic: traffic.patterns(0.05, gaps=True),
    "next --page / --page /page/*": lambda traffic: traffic.next(["/", "/page/*"]),
    "next --page / --to /page/1": lambda traffic: traffic.next("/", to="/page/1"),
    "next --hit-rate": lambda traffic: traffic.hit_rate(),
    "funnel --step / --step /page/1": lambda traffic: traffic.funnel(["/", "/page/1"]),
    "funnel --step / --step /page/1 --dropouts": lambda traffic: traffic.funnel(
        ["/", "/page/1"], dropouts=True
    ),
    "funnel --step / --step /page/1 --by entry --order any --within 5m": lambda traffic: traffic.funnel(
        ["/", "/page/1"], by="entry", order="any", within="5m"
    ),
    "breakdown --by entry": lambda traffic: traffic.breakdown("entry"),
    "breakdown --by page --goal /page/1": lambda traffic: traffic.breakdown("page", goal="/page/1"),
    "compare --cohort page=/page/1": lambda traffic: traffic.compare(cohort="page=/page/1"),
    "detours --glance 3m": lambda traffic: traffic.detours(glance="3m"),
    "prefetch --probability 0.05": lambda traffic: traffic.prefetch(probability=0.05),
    "rules": lambda traffic: traffic.rules(),
    "rules --support 0.03 --confidence 0.3": lambda traffic: traffic.rules(0.03, confidence=0.3),
    "segments": lambda traffic: traffic.segments(),
    "segments --count 3": lambda traffic: traffic.segments(3),
}


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    directory = tmp_path_factory.mktemp("simulated")
    footpath.simulate(directory, visitors=600, pages=60, links_per_page=6, referrals=0.5)
    return directory / "access.log"


@pytest.fixture(scope="module")
def traffic(log):
    return footpath.read(log)


@pytest.mark.parametrize("command", LIBRARY_CALLS)
def test_a_command_writes_what_the_library_returns(cli, log, traffic, tmp_path, command):
    assert cli(*command.split(), log, "-o", tmp_path / "result.parquet").status == 0
    expected = LIBRARY_CALLS[command](traffic)
    assert len(expected)
    assert_frame_equal(pl.read_parquet(tmp_path / "result.parquet"), expected)


@pytest.mark.parametrize("command", LIBRARY_CALLS)
def test_results_are_independent_of_parts_and_page_ids(traffic, monkeypatch, command):
    monkeypatch.setattr(segments, "MAX_SAMPLED_VISITS", 100)
    monkeypatch.setattr(prediction, "MAX_SAMPLED_VISITS", 100)
    monkeypatch.setattr(contiguous, "AUTOMATON_INPUT_SIZE", 0)
    monkeypatch.setattr(clickstream_module, "VIEWS_PER_PART", 700)
    clickstream = replace(traffic._clickstream, columns={}, events=None)  # These refer to the parts.
    [views], last_id = clickstream.parts, len(clickstream.pages) - 1
    referrer = np.where(views.referrer >= 0, last_id - views.referrer, views.referrer)
    parts = views._replace(page=last_id - views.page, referrer=referrer).split_into_parts()
    assert len(parts) > 3
    is_plain_fetch = np.split(
        clickstream.is_plain_fetch[0], np.cumsum([len(part.time) for part in parts[:-1]])
    )
    repartitioned = footpath.Traffic(
        replace(clickstream, parts=parts, pages=clickstream.pages.reverse(), is_plain_fetch=is_plain_fetch)
    )
    assert_frame_equal(
        LIBRARY_CALLS[command](repartitioned),
        LIBRARY_CALLS[command](footpath.Traffic(clickstream)),
        check_exact=True,
    )


@pytest.mark.parametrize("command", LIBRARY_CALLS)
def test_a_log_with_no_views_gives_the_same_schema_or_a_usage_error(log, traffic, command):
    empty = footpath.read(log, since="2030-01-01")
    if "/page" in command:
        with pytest.raises(footpath.UsageError, match="there are no page views"):
            LIBRARY_CALLS[command](empty)
    else:
        assert LIBRARY_CALLS[command](empty).schema == LIBRARY_CALLS[command](traffic).schema


@pytest.mark.parametrize("command", LIBRARY_CALLS)
def test_visits_of_one_view_give_the_same_columns(traffic, command):
    assert (
        LIBRARY_CALLS[command](build_traffic("/", "/page/1")).schema == LIBRARY_CALLS[command](traffic).schema
    )


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("patterns --support 5", "share between 0 and 1"),
        ("patterns --support nan", "share between 0 and 1"),
        ("patterns --all", "needs --support"),
        ("patterns --top 0", "whole number"),
        ("next", "--page"),
        ("next --hit-rate --to /a", "--page"),
        ("funnel --step /a", "two or more steps"),
        ("funnel --step /a --step /b --order loose", "strict"),
        ("compare", "give one of"),
        ("compare --cohort mobile", "KEY=VALUE"),
        ("detours --glance 30", "a number and a unit"),
        ("prefetch --probability 2", "share between 0 and 1"),
        ("prefetch -o rules.txt", ".json"),
        ("rules --confidence -1", "share between 0 and 1"),
        ("segments --count 101", "from 1 to 100"),
    ],
)
def test_an_invalid_option_is_rejected_before_any_log_is_read(cli, command, message):
    result = cli(*command.split(), "no-such.log")
    assert (result.status, result.out) == (2, "")
    assert message in result.err


@pytest.mark.parametrize(
    "command", ["next --page", "next --page / --to", "funnel --step / --step", "prefetch --page"]
)
def test_an_unknown_page_error_suggests_similar_pages(cli, log, command):
    result = cli(*command.split(), "/pgae/12", log)
    assert result.status == 2
    assert "the nearest are /page/12," in result.err


@pytest.mark.parametrize("command", ["patterns", "patterns --support 1", "detours", "prefetch", "rules"])
def test_an_empty_result_is_explained(cli, tmp_path, command):
    build_views("/a", "/b").write_csv(tmp_path / "views.csv")
    result = cli(*command.split(), tmp_path / "views.csv")
    assert result.status == 0
    assert result.err.splitlines()[-1].startswith("No")


def test_a_limit_error_leaves_no_output_file(cli, tmp_path):
    build_views(*[[f"/{page}" for page in range(40)]] * 2).write_csv(tmp_path / "views.csv")
    result = cli("rules", tmp_path / "views.csv", "--support", 0.5, "-o", tmp_path / "rules.csv")
    assert result.status == 1
    assert "Raise --support" in result.err
    assert not (tmp_path / "rules.csv").exists()


def test_prefetch_writes_rules_to_a_pipe_or_a_json_file(cli, log, traffic, tmp_path):
    assert cli("prefetch", log, "-o", tmp_path / "rules.json").status == 0
    file_rules = json.loads((tmp_path / "rules.json").read_text())
    assert file_rules == json.loads(cli("prefetch", log).out)
    assert file_rules["prefetch"][0]["urls"]
    assert set(file_rules["prefetch"][0]["urls"]) == set(traffic.prefetch()["url"])


PAGES_WITH_MARKUP = ["=cmd|x", "+[bold]\x1b[2J", "-<b>\x07"]
COMMANDS_THAT_PRINT_PAGES = [
    "patterns",
    "patterns --gaps",
    "next --page *",
    "funnel --step /in --step /out",
    "breakdown --by page",
    "detours",
    "rules",
    "segments",
]


@pytest.fixture
def table_with_markup(tmp_path):
    first, second, third = PAGES_WITH_MARKUP
    build_views(*[["/in", f"{first}@10", f"{second}<-/in@5", third]] * 5, "/out").write_parquet(
        tmp_path / "v.parquet"
    )
    return tmp_path / "v.parquet"


@pytest.mark.parametrize("command", COMMANDS_THAT_PRINT_PAGES)
def test_no_csv_cell_is_a_formula(cli, table_with_markup, command):
    frame = pl.read_csv(io.StringIO(cli(*command.split(), table_with_markup).out))
    cells = [cell for row in join_list_columns(frame).rows() for cell in row if isinstance(cell, str)]
    assert any(name in cell for cell in cells for name in PAGES_WITH_MARKUP)
    assert not any(cell.startswith(("=", "+", "-")) for cell in cells)


@pytest.mark.parametrize("command", [*COMMANDS_THAT_PRINT_PAGES, "next --page bold"])
def test_control_characters_are_escaped_on_a_terminal(cli, table_with_markup, monkeypatch, command):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "200")
    result = cli(*command.split(), table_with_markup)
    output = result.out + result.err
    assert "[bold]\\x1b[2J" in output or "=cmd|x" in output
    assert "\x1b[2J" not in output
    assert "\x07" not in output
