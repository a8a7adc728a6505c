import json
from collections import Counter

import polars as pl
import pytest

import footpath
from footpath.analysis import accumulators, top_paths
from footpath.model import clickstream
from tests.report.fixtures import make_empty_traffic, make_random_views
from tests.tables import make_view_table

SEARCH_VIEWS = make_view_table(
    (1, 0, "/search"), (1, 1, "/r1", "/search"), (1, 2, "/r2", "/search"), (2, 5, "/r1")
)


def test_a_second_result_is_a_click_after_going_back():
    summary = footpath.read(SEARCH_VIEWS).summary()
    assert [summary[name] for name in ("lines", "views", "pages", "visits", "visitors")] == [4, 4, 3, 2, 2]
    assert [summary[name] for name in ("clicks", "clicks_read", "clicks_inferred")] == [2, 2, 0]
    assert summary["back_share"] == 0.5
    assert (summary["start"], summary["end"]) == ("2025-03-10T12:00:00Z", "2025-03-10T12:05:00Z")
    assert [path["pages"] for path in summary["paths"]] == [["/search", "/r1"], ["/search", "/r2"]]


def test_rankings_agree_with_the_tables():
    traffic = footpath.read(make_random_views())
    summary, visits = traffic.summary(top=10_000), traffic.visits()
    for ranking, column in (("entries", "entry"), ("exits", "exit")):
        expected = sorted(Counter(visits[column]).items(), key=lambda row: (-row[1], row[0]))
        assert [(row["page"], row["visits"]) for row in summary[ranking]] == expected
    paths = Counter(tuple(pages) for pages in traffic.paths()["pages"].to_list() if len(pages) > 1)
    assert {tuple(path["pages"]): path["count"] for path in summary["paths"]} == paths
    assert summary["single_view_visits"] == (visits["views"] == 1).sum()
    assert summary["clicks"] == traffic.views()["parent"].count()


def test_summary_does_not_depend_on_part_size_or_page_ids(monkeypatch):
    views = make_random_views()
    expected = footpath.read(views).summary(top=40)
    monkeypatch.setattr(clickstream, "VIEWS_PER_PART", 50)
    monkeypatch.setattr(top_paths, "ROWS_PER_HASH_RANGE", 20)
    monkeypatch.setattr(accumulators, "MIN_MERGE_ROWS", 5)
    assert footpath.read(views.with_columns(-pl.col("visitor"))).summary(top=40) == expected


def test_summary_of_an_empty_table():
    summary = make_empty_traffic().summary()
    assert [summary[name] for name in ("views", "start", "back_share", "paths")] == [0, None, None, []]


def test_top_must_be_positive():
    with pytest.raises(footpath.UsageError, match="at least 1"):
        footpath.read(SEARCH_VIEWS).summary(top=0)


def test_the_command_prints_the_same_as_json_and_as_text(cli, tmp_path):
    SEARCH_VIEWS.write_csv(tmp_path / "views.csv")
    assert (
        json.loads(cli("summary", tmp_path / "views.csv", "--json").out)
        == footpath.read(SEARCH_VIEWS).summary()
    )
    text = cli("summary", tmp_path / "views.csv").out
    assert "50% made after going Back" in text
    assert "100% read from referrers, 0% inferred" in text
    assert "/search > /r2" in text


def test_markup_is_escaped_in_the_terminal(cli, tmp_path):
    make_view_table((1, 0, "/[bold]\x1b[2J\n:smile:")).write_csv(tmp_path / "views.csv")
    assert r"/[bold]\x1b[2J\n:smile:" in cli("summary", tmp_path / "views.csv").out


def test_inferred_confidence_is_the_mean_over_inferred_clicks():
    labeled_views = footpath.read(sample=True).views()
    referrer = pl.when(pl.col("view") % 3 > 0).then(pl.col("page").gather("parent"))
    views = labeled_views.select("visitor", "time", "page", referrer=referrer)
    traffic = footpath.read(views)
    summary = traffic.summary()
    inferred = traffic.views().filter(pl.col("parent").is_not_null(), views["referrer"].is_null())
    assert summary["clicks_inferred"] == len(inferred) > 0
    assert summary["inferred_confidence"] == pytest.approx(inferred["confidence"].mean(), abs=0.006)
    assert footpath.read(views.drop("referrer")).summary()["inferred_confidence"] is None


def test_the_sections_agree_with_the_tables():
    traffic = footpath.read(sample=True).filter(is_returning=False)
    summary, visits = traffic.summary(top=3, goal="/basket"), traffic.visits()
    assert json.loads(json.dumps(summary, allow_nan=False)) == summary
    assert "country" not in summary["attributes"]
    for key in ("channel", "campaign", "device"):
        counts = visits.group_by(value=key).agg(visitors=pl.col("visitor").n_unique(), visits=pl.len())
        expected = counts.sort("visits", "value", descending=[True, False]).head(3)
        assert summary["attributes"][key] == expected.to_dicts()
    assert summary["goals"][0]["conversions"] == traffic.views().filter(page="/basket")["visit"].n_unique()
    for name in ("errors", "searches", "robots"):
        assert summary[name] == getattr(traffic, name)(top=3).to_dicts() != []


def test_the_text_has_only_the_sections_that_the_input_gives(cli, tmp_path):
    headings = ["Goals", "Channels", "Campaigns", "Devices", "Errors", "Searches", "Robots"]
    text = cli("summary", "--sample", "--goal", "POST /checkout").out
    assert all(f"\n{heading}" in text for heading in headings)
    assert all(
        row in text for row in ("POST /checkout", "404 /guides/wormery, from /guides/compost", "GPTBot (ai)")
    )
    SEARCH_VIEWS.write_csv(tmp_path / "views.csv")
    text = cli("summary", tmp_path / "views.csv").out
    assert not any(f"\n{heading}" in text for heading in headings)
