"""Filters select the visits that the same condition selects from the `visits` and `views` tables."""

import io

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import footpath
from footpath.model import clickstream
from tests.tables import make_view_table

col = pl.col


@pytest.fixture(scope="module")
def traffic():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(clickstream, "VIEWS_PER_PART", 500)
        return footpath.read(sample=True)


@pytest.mark.parametrize(
    ("conditions", "predicate"),
    [
        (["channel=search"], col("channel") == "search"),
        (["channel=SEARCH", "channel = direct"], col("channel").is_in(["search", "direct"])),
        (["channel!=search", "channel!=direct"], ~col("channel").is_in(["search", "direct"])),
        (["source_name!=google"], col("source_name").ne_missing("Google")),
        (["source="], col("source").is_null()),
        (["source=*.google.*", "views>2"], col("source").str.contains(r"\.google\.") & (col("views") > 2)),
        (["views>=2", "views<4"], col("views").is_between(2, 3)),
        (["views=1", "views=100000"], col("views") == 1),
        (["is_returning=true"], col("start") > col("start").min().over("visitor")),
        (["entry=/", "exit!=/"], (col("entry") == "/") & (col("exit") != "/")),
        (["exit=/checkout/**"], col("exit").str.starts_with("/checkout")),
        (["visitor=3", "visitor=40"], col("visitor").is_in([3, 40])),
    ],
)
def test_conditions_match_polars(traffic, conditions, predicate):
    expected = traffic.visits().filter(predicate)
    assert 0 < len(expected) < len(traffic.visits())
    assert_frame_equal(traffic.visits(filter=conditions), expected)
    assert_frame_equal(traffic.filter(*conditions).visits(), expected)
    assert_frame_equal(traffic.filter(predicate).visits(), expected)


def test_a_date_is_the_whole_day(traffic):
    visits, day = traffic.visits(), col("start").dt.date()
    date = visits["start"].median().date()
    for relation, predicate in {
        "=": day == date,
        ">": day > date,
        "<=": day <= date,
        "<": day < date,
    }.items():
        assert_frame_equal(traffic.visits(filter=f"start{relation}{date}"), visits.filter(predicate))


def test_page_keeps_whole_visits_with_their_parents(traffic):
    views, has_page = traffic.views(), (col("page") == "/checkout/thanks").any().over("visit")
    assert_frame_equal(traffic.filter(page="/checkout/thanks").views(), views.filter(has_page))
    assert_frame_equal(traffic.filter("page!=/checkout/thanks").views(), views.filter(~has_page))


def test_chained_filters_apply_in_order_under_any_split(traffic):
    is_long = col("views") > col("views").mean()
    filtered = traffic.filter(channel=["search", "social"], is_returning=False).filter(is_long)
    visits = traffic.visits(split="stay:1m")
    expected = visits.filter(col("channel").is_in(["search", "social"]), ~col("is_returning")).filter(is_long)
    assert_frame_equal(filtered.visits(split="stay:1m"), expected)


def test_the_summary_accounts_for_filtered_views(traffic):
    summary, visits = traffic.summary(filter="channel=search"), traffic.visits().filter(channel="search")
    assert (summary["visits"], summary["visitors"]) == (len(visits), visits["visitor"].n_unique())
    assert summary["dropped"]["filtered visit"] == len(traffic.views()) - visits["views"].sum()
    assert summary["lines"] == summary["views"] + sum(summary["dropped"].values())


@pytest.mark.slow
@pytest.mark.parametrize("condition", ["channel=search", "views>100000"])
def test_analyses_equal_those_of_the_selected_views(traffic, condition, tmp_path):
    filtered, options = traffic.filter(condition), {"method": "time", "split": "stay:30m"}
    filtered.report(tmp_path / "report.html")
    results = {name: getattr(filtered, name)(**options) for name in ("patterns", "rules", "hit_rate")}
    assert filtered.segments()["visits"].sum() == len(filtered.visits())
    assert filtered.prefetch().is_empty() == filtered.paths().is_empty()
    if len(views := filtered.views().select("visitor", "time", "page", "referrer")):
        for name, result in results.items():
            assert_frame_equal(result, getattr(footpath.read(views), name)(**options))
    else:
        assert results["patterns"].is_empty()
        assert filtered.detours().is_empty()


def test_detours_know_the_links_that_other_visits_followed():
    detour = [(0, "/", None), (1, "/a", "/"), (1.1, "/b", "/"), (5, "/c", "/b")]
    rows = [(visitor, *view) for visitor in range(3) for view in detour]
    assert footpath.read(make_view_table(*rows)).detours().select("source", "target").rows() == [("/a", "/c")]
    traffic = footpath.read(make_view_table(*rows, (9, 0, "/a", None), (9, 1, "/c", "/a")))
    assert traffic.filter(entry="/").detours().is_empty()


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("chanel=search", "did you mean channel"),
        ("channel=serach", "the nearest are search"),
        ("source_name!=Gogle", "the nearest are Google"),
        ("entry=/chekout/thanks", "the nearest are /checkout/thanks"),
        ("mobile", "a filter is KEY=VALUE"),
        ("views=many", "whole number"),
        ("channel>search", "takes = or !="),
        ("address=192.0.2.1", "--keep-addresses"),
        (col("view_count") > 1, "unknown key"),
        (col("views"), "must be Boolean"),
        (col("views").str.contains("a"), "fails"),
        (3, "a string or a Polars expression"),
    ],
    ids=str,
)
def test_a_bad_filter_is_explained(traffic, condition, message):
    with pytest.raises(footpath.UsageError, match=message):
        traffic.filter(condition)


def test_a_key_that_the_input_lacks_is_explained():
    with pytest.raises(footpath.UsageError, match="no visit has a value for country, which needs"):
        footpath.read(make_view_table((1, 0, "/"))).filter(country="DE")


def test_the_flag_filters_a_command(cli, traffic):
    result = cli("visits", "--sample", "--filter", "channel=search", "--filter", "views>1")
    expected = traffic.visits().filter(col("views") > 1, channel="search")
    assert pl.read_csv(io.StringIO(result.out))["visit"].to_list() == expected["visit"].to_list()
    assert cli("visits", "missing.log", "--filter", "search").status == 2
