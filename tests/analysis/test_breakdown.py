"""`breakdown` equals a plain Polars computation from `views` and `visits`."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import footpath
from footpath.analysis.rates import build_interval_columns
from tests.analysis.browsing import build_traffic, build_views

COLUMNS = ["value", "visitors", "visits", "views", "bounce_rate", "conversions", "conversion_rate"]
GOALS = ["/basket", "/help"]


@pytest.fixture(scope="module", params=["whole", "filtered"])
def traffic(request):
    traffic = footpath.read(sample=True)
    return traffic if request.param == "whole" else traffic.filter("entry!=/guides/*")


def compute_reference(traffic, key):
    is_goal = pl.col("page").is_in(GOALS)
    views = traffic.views().select("visit", "page", is_converted=is_goal.any().over("visit"))
    views = views.join(traffic.visits(), "visit", maintain_order="left")
    if key == "page":
        views = views.filter(is_goal.cum_sum().over("visit") == 0)
    visit_count, visit = pl.col("visit").n_unique(), pl.col("visit")
    conversions = visit.filter("is_converted").n_unique()
    return views.group_by(value=key).agg(
        visitors=pl.col("visitor").n_unique(),
        visits=visit_count,
        views=pl.len(),
        bounce_rate=(pl.col("views") == 1).sum() / visit_count,
        conversions=conversions,
        conversion_rate=conversions / visit_count,
    )


@pytest.mark.parametrize("key", ["page", "entry", "exit", "source", "channel", "views", "is_returning"])
def test_a_breakdown_equals_the_reference(traffic, key):
    actual = traffic.breakdown(key, goal=GOALS).select(COLUMNS)
    assert_frame_equal(actual, compute_reference(traffic, key), check_row_order=False, check_dtypes=False)


def test_without_a_goal_rows_are_ordered_by_visits_and_have_no_conversions():
    table = build_traffic("/a /b /a", "/b", "/b /c").breakdown("page")
    assert table.select(COLUMNS).rows() == [
        ("/b", 3, 3, 3, 1 / 3, None, None),
        ("/a", 1, 1, 2, 0, None, None),
        ("/c", 1, 1, 1, 0, None, None),
    ]


def test_two_lucky_visits_do_not_top_the_ranking():
    visits = [
        *["/lucky /thanks"] * 2,
        *["/good /thanks"] * 20,
        *["/good"] * 80,
        "/poor /thanks",
        *["/poor"] * 199,
    ]
    table = build_traffic(*visits).breakdown("entry", goal="/thanks")
    assert table["value"].to_list() == ["/good", "/poor", "/lucky"]


def test_intervals_equal_the_published_examples():
    """Newcombe (1998), "Two-sided confidence intervals for the single proportion", table I, method 3."""
    counts = pl.DataFrame({"count": [81, 15, 0, 1, 0], "total": [263, 148, 20, 29, 0]})
    intervals = counts.select(build_interval_columns("rate", pl.col("count"), pl.col("total")))
    expected = [(0.2553, 0.3662), (0.0624, 0.1605), (0, 0.1611), (0.0061, 0.1718), (None, None)]
    assert intervals.select(pl.all().round(4)).rows() == expected


def test_an_unknown_key_or_goal_gets_the_nearest(traffic):
    with pytest.raises(footpath.UsageError, match="did you mean channel"):
        traffic.breakdown("chanel")
    with pytest.raises(footpath.UsageError, match="the nearest are /basket"):
        traffic.breakdown("channel", goal="/baskt")


def test_one_unmatched_goal_among_several_is_a_warning(traffic, caplog):
    assert traffic.breakdown("channel", goal=["/basket", "/absent"]).equals(
        traffic.breakdown("channel", goal="/basket")
    )
    assert "no page matches '/absent'" in caplog.text


def test_goals_come_from_the_config_file_unless_given(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    build_views("/ /a", "/ /a", "/ /b").write_csv("views.csv")
    (tmp_path / "footpath.toml").write_text('goal = "/a"')
    traffic = footpath.read("views.csv", config="footpath.toml")
    assert traffic.breakdown("entry")["conversions"].to_list() == [2]
    assert traffic.breakdown("entry", goal="/b")["conversions"].to_list() == [1]
    assert traffic.breakdown("entry", goal=[])["conversions"].to_list() == [None]
    for flags, expected in [((), 2), (("--goal", "/b"), 1)]:
        assert cli("breakdown", "views.csv", "--by", "entry", *flags, "-o", "out.csv").status == 0
        assert pl.read_csv("out.csv")["conversions"].to_list() == [expected]
