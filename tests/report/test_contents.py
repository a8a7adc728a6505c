"""The report's data, compared with naive counts from the `views` table."""

import json
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl
import pytest

import footpath
from footpath.model import clickstream as clickstream_module
from footpath.paths import method as method_module
from footpath.report import contents
from footpath.report import labels as labels_module
from footpath.report import sampling as sampling_module
from footpath.report.chains import COUNT_COLUMNS, MAX_CLICKS
from footpath.report.contents import build_report_data
from footpath.report.labels import label_sections
from tests.report.fixtures import build_data, make_random_views
from tests.tables import NOON, make_view_table

OUTSIDE = None


def count_chains_naively(views, get_label):
    """Count every chain by following the parents of each view."""
    rows = views.to_dicts()
    clicks = Counter(row["parent"] for row in rows)
    counts = defaultdict(Counter)
    for row, next_row in zip(rows, [*rows[1:], {"parent": None}], strict=True):
        ending = "left" if next_row["parent"] is None else "back"
        outcome = Counter({"views": 1, "clicks": clicks[row["view"]], ending: not clicks[row["view"]]})
        chain, first = (), row
        while len(chain) <= MAX_CLICKS:
            chain = (get_label(first["page"]) if first else OUTSIDE, *chain)
            counts[chain] += outcome + Counter(arrived=bool(first) and first["parent"] is None)
            if not first:
                break
            first = None if first["parent"] is None else rows[first["parent"]]
    return {chain: [count[name] for name in COUNT_COLUMNS] for chain, count in counts.items()}


def decode_chains(level, names):
    columns = level["chains"]
    chains, last_labels = [(name,) for name in (*names[: level["count"]], OUTSIDE)], iter(columns["last"])
    for chain, branches in enumerate(columns["branches"]):
        chains += [(*chains[chain], names[next(last_labels)]) for _ in range(branches)]
    counts = {chain: [columns[name][row] for name in COUNT_COLUMNS] for row, chain in enumerate(chains)}
    del counts[(OUTSIDE,)]
    return counts


@pytest.fixture
def small_limits(monkeypatch):
    """Lower the report's size limits, so that a small log exceeds them."""
    monkeypatch.setattr(contents, "MAX_PAGE_CHAINS", 40)
    monkeypatch.setattr(labels_module, "MAX_PAGE_LABELS", 9)
    monkeypatch.setattr(sampling_module, "SAMPLE_VIEW_COUNT", 150)


@pytest.mark.parametrize("seed", range(3))
def test_a_small_log_has_every_chain(seed):
    traffic = footpath.read(make_random_views(seed=seed))
    data = build_data(traffic)
    assert decode_chains(data["pages"], data["names"]) == count_chains_naively(traffic.views(), str)
    section_chains = count_chains_naively(
        traffic.views(), lambda page: page[:-1] + "**" if page.count("/") > 1 else page
    )
    assert decode_chains(data["sections"], data["sections"]["names"]) == section_chains


def test_a_large_log_has_fewer_chains_with_the_same_counts(small_limits):
    traffic = footpath.read(make_random_views())
    data, expected = build_data(traffic), count_chains_naively(traffic.views(), str)
    actual = decode_chains(data["pages"], data["names"])
    assert 9 + 40 < len(actual) <= 9 + 80 < len(expected)
    assert actual == {chain: expected[chain] for chain in actual}
    assert all(chain[1:] in actual for chain in actual if len(chain) > 1)


def test_data_does_not_depend_on_part_size(small_limits, monkeypatch):
    expected = build_data(footpath.read(make_random_views()))
    monkeypatch.setattr(clickstream_module, "VIEWS_PER_PART", 37)
    assert build_data(footpath.read(make_random_views())) == expected


def test_report_of_a_selection_counts_only_the_selected_visits():
    views = make_random_views()
    reconstruction = footpath.read(views)._reconstruct({"method": "referrer"})
    masks = reconstruction.map_visits(lambda part: np.diff(part.visits.offsets) > 2)
    data = build_report_data(reconstruction.select_visits(masks), ())
    selected = footpath.read(views).views(method="referrer").filter(pl.len().over("visit") > 2)
    assert 0 < len(selected) < len(views)
    assert data["summary"]["views"] == sum(data["timeline"]["views"]) == len(selected)
    assert sum(data["pages"]["entries"]) == selected["visit"].n_unique()
    new_ids = {view: index for index, view in enumerate(selected["view"])}
    selected = selected.with_columns(pl.col("view", "parent").replace(new_ids))
    assert decode_chains(data["pages"], data["names"]) == count_chains_naively(selected, str)


def test_time_on_page_runs_to_the_next_view():
    data = build_data(
        footpath.read(
            make_view_table((1, 0, "/a"), (1, 0.5, "/b"), (2, 0, "/a"), (2, 2.5, "/b"), (3, 0, "/a"))
        )
    )
    cards = data["pages"]
    assert data["names"][:2] == ["/a", "/b"]
    assert (cards["entries"], cards["exits"], cards["mean_seconds"]) == ([3, 0], [1, 2], [90, None])
    assert [counts[0] for counts in cards["dwell_counts"]] == [0, 0, 0, 1, 0, 1, 0, 0]


def test_the_timeline_agrees_with_the_tables():
    traffic = footpath.read(make_random_views())
    timeline, visits = build_data(traffic)["timeline"], traffic.visits()
    by_day = visits.group_by(pl.col("start").dt.date()).agg(pl.len(), pl.n_unique("visitor")).sort("start")
    assert (timeline["visits"], timeline["visitors"]) == (
        by_day["len"].to_list(),
        by_day["visitor"].to_list(),
    )
    assert (
        timeline["views"]
        == traffic.views().group_by(pl.col("time").dt.date()).len().sort("time")["len"].to_list()
    )
    assert (
        timeline["depth_counts"]
        == np.histogram(visits["views"], [1, *timeline["depth_edges"], 99])[0].tolist()
    )
    lengths = (
        visits.filter(pl.col("views") > 1).select(pl.col("end") - pl.col("start"))["end"].dt.total_seconds()
    )
    assert (
        timeline["duration_counts"]
        == np.histogram(lengths, [0, *timeline["duration_edges"], 1e9])[0].tolist()
    )
    assert timeline["mean_seconds"] == round(lengths.mean())


def test_examples_match_their_patterns_even_outside_the_sample(small_limits):
    data = build_data(footpath.read(make_random_views()))
    assert len(data["patterns"]) == 200
    assert data["gapped"]
    for kind in ("patterns", "gapped"):
        for row in data[kind]:
            assert 1 <= len(row["examples"]) <= min(3, row["visits"])
            for visit in row["examples"]:
                assert [visit["page"][view] for view in visit["marked"]] == row["pages"]
                for earlier, later in pairwise(visit["marked"]):
                    assert visit["parent"][later] == earlier if kind == "patterns" else earlier < later


def test_a_long_visit_is_truncated_around_its_match():
    pages = [f"/{number}" for number in range(100)]
    rows = [(1, view, page, pages[view - 1]) for view, page in enumerate(pages)]
    data = build_data(footpath.read(make_view_table(*rows)))
    row = next(row for row in data["patterns"] if data["names"][row["pages"][0]] == "/50")
    (visit,) = row["examples"]
    assert (visit["views"], len(visit["page"]), visit["parent"][0]) == (100, 24, -2)
    assert [visit["seconds"][view] for view in visit["marked"]] == [50 * 60, 51 * 60]


@pytest.mark.parametrize(
    ("pages", "sections"),
    [
        ("/ /?p=1 /?p=2 /docs /docs/a /docs/b/c /about/", {"/": 1, "/?*": 2, "/docs/**": 3, "/about/": 1}),
        ("/ /en/a/1 /en/a/2 /en/b/1 /en/b/2", {"/": 1, "/en/a/**": 2, "/en/b/**": 2}),
        ("/ /wiki/a /wiki/b /wiki/c", {"/": 1, "/wiki/**": 3}),
        ("a.example/x/1 a.example/x/2 b.example/x/1", {"a.example/x/**": 2, "b.example/x/1": 1}),
        ("Home Cart", {"Home": 1, "Cart": 1}),
    ],
)
def test_pages_are_grouped_into_sections_by_directory(pages, sections):
    labels = label_sections(pl.Series(pages.split()), np.ones(len(pages.split()), np.int64))
    assert dict(zip(labels.names, labels.view_counts, strict=True)) == sections


def test_unused_links_and_pages():
    views = make_view_table(
        (1, 0, "/index.html"), (1, 1, "/a", "/index.html"), (2, 0, "/"), (2, 99, "/b", "/")
    )
    pairs = ["/ /a", "/ /b", "/ /c", "/ /", "/a /", "/a /c", "/c /a", "/orphan /a"]
    links = pl.DataFrame([pair.split() for pair in pairs], ["source", "target"], orient="row")
    data = build_data(footpath.read(views), links=links)
    names, unused = data["names"], data["unused"]
    unfollowed = [(names[row["source"]], names[row["target"]], row["views"]) for row in unused["links"]]
    assert unfollowed == [("/", "/c", 2), ("/a", "/", 1), ("/a", "/c", 1)]
    assert [(names[row["page"]], row["links"]) for row in unused["pages"]] == [("/c", 2), ("/orphan", 0)]


def test_exceeding_the_path_limit_omits_only_contiguous_patterns(monkeypatch):
    monkeypatch.setattr(method_module, "MAX_LISTED", 1)
    monkeypatch.setattr(method_module, "MAX_LISTED_PER_VIEW", 0)
    data = build_data(footpath.read(make_random_views()))
    assert "over the limit" in data["refused"]["patterns"]
    assert data["patterns"] == []
    assert data["gapped"]


@pytest.mark.parametrize("method", ["time", "navigation", "smart-sra", "complete-sra"])
def test_every_kind_of_method_gives_a_report(method):
    data = build_data(footpath.read(make_random_views(30)), method=method)
    assert data["summary"]["clicks_read"] == 0 < data["summary"]["clicks_inferred"]
    assert data["patterns"][0]["examples"]


def test_report_of_a_table_leaks_no_visitor_name_secret_or_time(tmp_path):
    pages = ["/reset?token=hunter2&p=7", "/a;jsessionid=9F2C", "/bye/ann@example.com", "/cb#key=sesame"]
    pages += ["/reset?token=other&p=7", "http://bob:pw@198.51.100.7/x", "/find?opensecret"]
    rows = [
        (f"ann.{n}", 7.5 + index, page, pages[index - 1])
        for n in range(5)
        for index, page in enumerate(pages)
    ]
    links = pl.DataFrame({"source": pages[0], "target": "/never?key=linksecret"})
    footpath.read(make_view_table(*rows)).report(tmp_path / "report.html", links=links)
    text = (tmp_path / "report.html").read_text()
    secrets = ["ann.1", "hunter2", "9F2C", "ann@", "sesame", "bob:", "198.51", "opensecret", "linksecret"]
    times = ["12:07", "T12:", str(int(NOON.timestamp()) + 450)]
    assert [secret for secret in secrets + times if secret in text] == []
    assert '"/reset?token=…&p=7"' in text
    assert '"/reset?token=…&p=7 (2)"' in text


def test_ip_addresses_in_sources_and_sites_are_masked():
    clickstream = footpath.read(make_view_table((1, 0, "/"), (2, 0, "/"), (3, 0, "/")))._clickstream
    views = clickstream.parts[0]._replace(referrer=np.array([-4, -5, -6], np.int32))
    sources = pl.Series(["198.51.100.7", "[2001:db8::7]", "example.org"])
    sites = ["192.0.2.1", "example.com"]
    data = build_data(footpath.Traffic(replace(clickstream, parts=[views], sources=sources, sites=sites)))
    assert not any(address in json.dumps(data) for address in ("198.51", "db8", "192.0"))
    assert data["summary"]["sites"] == ["example.com"]
    assert data["pages"]["sources"]["hosts"] == ["(address)", "(address)", "example.org"]


def test_report_size_is_bounded_with_long_names(tmp_path):
    pages = [f"/{number}/" + "long-name/" * 2000 for number in range(300)]
    rows = [(number, step, pages[number - step], pages[number]) for number in range(300) for step in range(2)]
    footpath.read(make_view_table(*rows)).report(tmp_path / "report.html")
    assert (tmp_path / "report.html").stat().st_size < 700_000


def test_report_command_validates_arguments_and_matches_the_library(cli, tmp_path):
    views, report = tmp_path / "views.csv", tmp_path / "report.html"
    make_random_views().write_csv(views)
    assert "must end in .html" in cli("report", views, "-o", views).err
    assert "no such directory" in cli("report", views, "-o", tmp_path / "no" / "report.html").err
    result = cli("report", views, "-o", report, "--step", "/", "--step", "/abuot")
    assert (result.status, "the nearest are /about" in result.err) == (2, True)
    assert list(tmp_path.iterdir()) == [views]
    assert cli("report", views, "-o", report).status == 0
    footpath.read(views).report(tmp_path / "again.html")
    assert report.read_bytes() == (tmp_path / "again.html").read_bytes()
