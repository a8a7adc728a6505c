from itertools import product

import polars as pl
import pytest

import footpath
from footpath.model import clickstream
from tests.paths.helpers import make_link_table
from tests.tables import NOON, make_view_table


def read_long_visit(pages, referrers=None):
    """Return the traffic of a visit of one view, followed by a visit with these `pages`."""
    views = pl.DataFrame({"page": pages, "referrer": pl.Series(referrers or [None] * len(pages), dtype=str)})
    views = views.select(visitor=pl.lit(2, pl.Int64), time=pl.lit(NOON), page="page", referrer="referrer")
    return footpath.read(pl.concat([make_view_table((1, 0, pages[0], None)), views], how="vertical_relaxed"))


PAGES = [f"/{n}" for n in range(120)]
LAYERED_LINKS = [(a, b) for (i, a), (j, b) in product(enumerate(PAGES), repeat=2) if j // 2 == i // 2 + 1]


@pytest.mark.parametrize(
    ("method", "pairs"),
    [
        ("complete-sra", list(product(PAGES, PAGES))),
        ("lsra-time", LAYERED_LINKS),
        ("lsra-node", LAYERED_LINKS),
        ("lsra-hybrid", LAYERED_LINKS),
        ("smart-sra", LAYERED_LINKS),
    ],
)
def test_exponentially_many_paths_are_refused_but_parents_are_not(method, pairs):
    traffic, options = read_long_visit(PAGES), {"method": method, "links": make_link_table(pairs)}
    with pytest.raises(
        footpath.LimitError, match=r"visit 1 \(120 views from 2025-03-10T12:00:00Z\) alone"
    ) as error:
        traffic.paths(**options)
    assert all(
        advice in str(error.value) for advice in ("--split", "--method auto", "`views`", "--max-listed")
    )
    assert traffic.views(**options)["parent"].count() >= 118


def test_a_navigation_path_that_grows_exponentially_is_refused():
    parents = [
        max(view - 5, 0) for view in range(1, 120)
    ]  # So that backtracking repeats earlier backtracking.
    pairs = [(PAGES[parent], page) for parent, page in zip(parents, PAGES[1:], strict=True)]
    traffic, options = read_long_visit(PAGES), {"method": "navigation", "links": make_link_table(pairs)}
    with pytest.raises(footpath.LimitError, match=r"visit 1 .* alone"):
        traffic.paths(**options)
    assert traffic.views(**options)["parent"].to_list()[2:] == [1 + parent for parent in parents]


def test_a_long_chain_with_many_leaves_is_refused_by_default():
    chain, leaves = [f"/h{n}" for n in range(5000)], [f"/b{n}" for n in range(5000)]
    traffic = read_long_visit(chain + leaves, [None, *chain[:-1]] + chain[-1:] * 5000)
    with pytest.raises(footpath.LimitError, match=r"25,005,000 of them in visit 1 .* limit of 20,000,000"):
        traffic.paths(method="referrer")
    assert traffic.views(method="referrer")["parent"].count() == 9999


@pytest.mark.parametrize("method", ["referrer", "time", "navigation", "smart-sra", "complete-sra"])
@pytest.mark.parametrize("views_per_part", [40, 10_000])
def test_paths_at_the_limit_are_all_listed(method, views_per_part, monkeypatch):
    monkeypatch.setattr(clickstream, "VIEWS_PER_PART", views_per_part)
    traffic = footpath.read(footpath.simulate(visitors=30).views)
    paths = traffic.paths(method=method)
    pages = paths["pages"].list.len().sum()
    assert traffic.paths(method=method, max_listed=pages).equals(paths)
    with pytest.raises(footpath.LimitError):
        traffic.paths(method=method, max_listed=pages - 1)


@pytest.fixture
def table_path(tmp_path):
    make_view_table((1, 0, "/a"), (1, 1, "/b"), (1, 2, "/c")).write_csv(tmp_path / "views.csv")
    return tmp_path / "views.csv"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--method smart-sra", "Give --links FILE"),
        ("--method csra", "choose from auto, referrer, time"),
        ("--method lsra-time --max-gap 4", "a number and a unit"),
        ("--method lsra-node --max-nodes n/0", "n/K, length/K or length+1"),
        ("--method lsra-node --max-nodes half", "n/K, length/K or length+1"),
        ("--method smart-sra --max-gap 4m", "--max-gap needs --method lsra-time or lsra-hybrid"),
        ("--max-listed 0", "at least 1"),
        ("--split stay:30", "a number and a unit"),
        ("--split stay", "needs a limit"),
        ("--split stay:6sd", "from 0 to 5"),
        ("--split stay:2sd", "give --train FILE"),
        ("--split frequent+stay:5m", "give --train FILE"),
        ("--split frequent:2+stay:5m", "at most 1"),
        ("--split closest", "needs a stay or duration rule"),
        ("--split stay:1m+stay:2m", "two stay rules"),
        ("--split auto+stay:2m", "cannot have a stay rule"),
        ("--split gap:2m", "unknown split rule"),
    ],
)
def test_bad_usage(cli, table_path, arguments, message):
    result = cli("paths", table_path, *arguments.split())
    assert (result.status, result.out) == (2, "")
    assert message in result.err


def test_links_of_another_site_cause_a_warning(cli, table_path, tmp_path):
    make_link_table([("a.html", "b.html"), ("/a", "b.html")]).write_csv(tmp_path / "other.csv")
    make_link_table([("/a", "/b")]).write_csv(tmp_path / "own.csv")
    stderr = cli("paths", table_path, "--method", "smart-sra", "--links", tmp_path / "other.csv").err
    assert "other.csv matches few of the log's pages: 1 of 3" in stderr
    assert "It lacks /b, and has a.html" in stderr
    assert (
        "matches few"
        not in cli("paths", table_path, "--method", "smart-sra", "--links", tmp_path / "own.csv").err
    )


def test_referrer_method_warns_without_referrers(cli, table_path):
    assert "each is a path of its own" in cli("paths", table_path, "--method", "referrer").err
