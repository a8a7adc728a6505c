import math
import random
from collections import Counter
from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import footpath
from footpath.analysis.comparison import features
from footpath.analysis.comparison.differences import compute_comparison
from footpath.analysis.comparison.moments import compute_moments
from footpath.analysis.comparison.significance import compute_p_values, compute_q_values, prioritize_tests
from footpath.options.paths import PathOptions
from footpath.paths.reconstruction import Reconstruction
from tests.analysis.browsing import read_with_referrer_method
from tests.tables import NOON

BOUNDARY = NOON + timedelta(days=365)


def build_periods(baseline, current):
    """Return traffic from two lists of (visitor, pages), before and after `BOUNDARY`."""
    rows = []
    for start, visits in ((NOON, baseline), (BOUNDARY, current)):
        for hours, (visitor, text) in enumerate(visits):
            pages = text.split()
            for index, page in enumerate(pages):
                time = start + timedelta(hours=hours, seconds=10 * index)
                rows.append((visitor, time, page, pages[index - 1] if index else None))
    schema = {
        "visitor": pl.String,
        "time": pl.Datetime("us", "UTC"),
        "page": pl.String,
        "referrer": pl.String,
    }
    return read_with_referrer_method(pl.DataFrame(rows, schema, orient="row"))


def repeat_visits(prefix, counts):
    """Return `count` visits for each item of `counts`, each by a visitor of its own."""
    return [(f"{prefix}{index}", pages) for index, pages in enumerate(Counter(counts).elements())]


def list_findings(table):
    return [(kind, " ".join(pages)) for kind, pages in table.select("kind", "pages").rows()]


def compute_page_p_value(traffic, page):
    reconstruction = traffic._reconstruct({})
    baseline = traffic.filter(pl.col("start") < BOUNDARY)._reconstruct({})
    current = traffic.filter(pl.col("start") >= BOUNDARY)._reconstruct({})
    index = features.FeatureIndex([reconstruction], [])
    p_values = compute_p_values(
        compute_moments(baseline, current, index), index.table["denominator"].to_numpy()
    )
    return p_values[list_findings(index.table).index(("page", page))]


def test_a_halved_step_is_found_with_its_counts():
    baseline = repeat_visits("a", {"/cart /pay": 200, "/cart": 200, "/": 400})
    current = repeat_visits("b", {"/cart /pay": 50, "/cart": 150, "/": 200})
    table = build_periods(baseline, current).compare(at=BOUNDARY, goal="/pay")
    assert table.drop("q_value").rows() == [
        ("click", ["/cart", "/pay"], 200, 50, 0.5, 0.25, -50),
        ("goal", ["/pay"], 200, 50, 0.25, 0.125, -50),
        ("page", ["/pay"], 200, 50, 0.25, 0.125, -50),
    ]


def test_a_path_is_found_when_no_page_or_click_changes():
    baseline = repeat_visits("a", {"/a /x /c": 50, "/b /x /d": 50})
    current = repeat_visits("b", {"/a /x /d": 50, "/b /x /c": 50})
    table = build_periods(baseline, current).compare(at=BOUNDARY)
    assert list_findings(table) == [
        ("path", path) for path in ("/a /x /c", "/a /x /d", "/b /x /c", "/b /x /d")
    ]


def test_paths_that_a_click_explains_are_omitted():
    baseline, current = repeat_visits("a", {"/a /x /c": 50}), repeat_visits("b", {"/a /x": 50})
    table = build_periods(baseline, current).compare(at=BOUNDARY)
    assert list_findings(table) == [("click", "/x /c"), ("page", "/c")]


def test_one_busy_visitor_is_no_finding_and_hides_none():
    baseline = repeat_visits("a", {"/ /a": 100, "/": 200})
    current = repeat_visits("b", {"/ /a": 50, "/": 250})
    table = build_periods(baseline, [*current, *[("monitor", "/ /status")] * 500]).compare(at=BOUNDARY)
    assert list_findings(table) == [("click", "/ /a"), ("page", "/a")]


@pytest.mark.parametrize(("baseline_count", "current_count"), [(0, 4), (10, 0), (30, 9), (200, 3), (100, 12)])
def test_independent_visits_get_about_fishers_p_value(baseline_count, current_count):
    baseline = repeat_visits("a", {"/ /a": baseline_count + 1, "/": 399 - baseline_count})
    current = repeat_visits("b", {"/ /a": current_count, "/": 40 - current_count})
    total = baseline_count + 1 + current_count
    probabilities = [
        math.comb(total, k) * math.comb(440 - total, 40 - k) / math.comb(440, 40) for k in range(41)
    ]
    expected = min(2 * sum(probabilities[: current_count + 1]), 2 * sum(probabilities[current_count:]), 1)
    assert expected / 1.6 < compute_page_p_value(build_periods(baseline, current), "/a") < expected * 1.6


def test_repeating_every_visit_adds_no_evidence():
    baseline, current = repeat_visits("a", {"/ /a": 30, "/": 70}), repeat_visits("b", {"/ /a": 15, "/": 85})
    once, repeated = (compute_page_p_value(build_periods(baseline * n, current * n), "/a") for n in (1, 5))
    assert repeated == pytest.approx(once)


def test_a_visitor_in_both_periods_is_one_unit():
    """Each visitor sees /a in exactly one period, so 60 against 40 is a sign test on 100 visitors."""
    baseline = repeat_visits("a", {"/ /a": 60, "/": 40})
    current = repeat_visits("a", {"/": 60, "/ /a": 40})
    expected = 2 * sum(math.comb(100, k) for k in range(41)) / 2**100
    assert compute_page_p_value(build_periods(baseline, current), "/a") == pytest.approx(expected, rel=0.7)
    assert compute_page_p_value(build_periods(baseline, current), "/a") > 0.05  # As 200 visitors: 0.007.


def test_q_values_equal_the_published_example():
    """Benjamini and Hochberg (1995), section 4: four of these 15 hypotheses are rejected at 0.05."""
    p_values = [1, 4, 19, 95, 201, 278, 298, 344, 459, 3240, 4262, 5719, 6528, 7590, 10_000]
    q_values = compute_q_values(np.array([np.nan, *p_values[::-1]]) / 10_000)
    assert (q_values <= 0.05).tolist() == [False] * 12 + [True] * 4
    assert q_values[-4] == pytest.approx(0.0095 * 15 / 4)


def test_priority_weights_average_one():
    p_values = np.array([np.nan, *[0.001] * 100])
    weights = (p_values / prioritize_tests(p_values, np.arange(101) < 3))[1:]
    assert (weights.mean(), weights[:2].sum()) == pytest.approx((1, 25))


@pytest.mark.parametrize("current_share", [0.5, 0.1])
def test_visitors_with_habits_rarely_give_a_finding(current_share):
    rng = random.Random(1)
    visits = []
    for visitor in range(400):
        habit = " ".join(f"/{page}" for page in rng.sample("abcdefgh", rng.randint(1, 4)))
        visits += [(str(visitor), habit)] * min(int(rng.paretovariate(1)), 60)
    traffic = build_periods(visits, [])
    finding_counts = []
    for _ in range(20):
        cohort = [f"visitor={visitor}" for visitor in rng.sample(range(400), int(400 * current_share))]
        finding_counts.append(len(traffic.compare(cohort=cohort)))
    assert np.count_nonzero(finding_counts) <= 2


@pytest.fixture(scope="module")
def sample():
    return footpath.read(sample=True)


def test_every_count_equals_the_reference(sample):
    visits = {row["visit"]: row for row in sample.visits().to_dicts()}
    visits_by_feature, path_by_view = {("visit",): set(visits)}, {}
    for view, visit, page, parent in sample.views().select("view", "visit", "page", "parent").rows():
        path = path_by_view[view] = (*path_by_view.get(parent, ())[-3:], page)
        keys = [
            ("entry", visits[visit]["entry"]),
            ("source", visits[visit]["source_name"] or features.NO_SOURCE),
        ]
        for key in [*keys, *(path[start:] for start in range(len(path)))]:
            visits_by_feature.setdefault(key, set()).add(visit)
    table = sample.compare(cohort="is_returning=true", goal="/basket", fdr=1)
    assert set(table["kind"]) == {"page", "entry", "source", "goal", "click", "path"}
    for row in table.to_dicts():
        key = (row["kind"], *row["pages"]) if row["kind"] in ("entry", "source") else tuple(row["pages"])
        denominator = key[:-1] if row["kind"] in ("click", "path") else ("visit",)
        for side, is_returning in (("baseline", False), ("current", True)):
            count, total = (
                sum(visits[visit]["is_returning"] == is_returning for visit in visits_by_feature[feature])
                for feature in (key, denominator)
            )
            assert (row[side], row[f"{side}_rate"]) == (count, count / total)


def test_the_result_does_not_depend_on_the_parts(sample, monkeypatch):
    monkeypatch.setattr(features, "SAMPLE_VIEW_COUNT", 1000)
    [views] = sample._clickstream.parts
    tables = []
    for size in (97, 10**6):
        starts = range(0, len(views.visitor_offsets) - 1, size)
        parts = [views.slice_visitors(start, start + size) for start in starts]
        clickstream = replace(sample._clickstream, parts=parts, columns={})
        whole = Reconstruction(clickstream, PathOptions(method="referrer"))
        masks = whole.map_visits(
            lambda part: part.get_visit_ids(np.arange(len(part.visits.offsets) - 1)) % 3 == 0
        )
        selections = whole.select_visits(masks), whole.select_visits([~mask for mask in masks])
        tables.append(compute_comparison(*selections, false_discovery_rate=1))
    assert len(tables[0]) > 20
    assert_frame_equal(*tables)


def test_the_sample_shows_its_removed_link_and_its_checkout_on_phones(sample):
    assert ("click", "/guides/growing-tomatoes /shop/vegetables/tomato") in list_findings(
        sample.compare(last="7d")
    )[:3]
    findings = list_findings(sample.compare(cohort="device=mobile", goal="POST /checkout"))
    assert {("click", "/checkout /checkout/thanks"), ("goal", "POST /checkout")} <= set(findings[:3])


def test_last_compares_the_logs_last_period_with_the_one_before(sample):
    end = sample.views()["time"].max() + timedelta(microseconds=1)
    expected = sample.filter(pl.col("start") >= end - timedelta(days=6)).compare(
        at=end - timedelta(days=3), fdr=1
    )
    assert len(expected)
    assert_frame_equal(sample.compare(last="3d", fdr=1), expected)


def test_a_baseline_narrows_the_other_visits_and_the_defining_kind_is_omitted(sample):
    table = sample.compare(cohort="channel=search", baseline="channel=direct", fdr=1)
    assert_frame_equal(
        table, sample.filter(channel=["search", "direct"]).compare(cohort="channel=search", fdr=1)
    )
    assert "entry" in table["kind"]
    assert "source" not in table["kind"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "give one of"),
        ({"at": "2025-03-10", "last": "7d"}, "give one of"),
        ({"last": "7d", "baseline": "entry=/"}, "needs --cohort"),
        ({"at": "2020-01-01"}, "the baseline period is empty: the log is from 2025-03-03"),
        ({"at": "9999-01-01"}, "the current period is empty"),
        ({"last": "9999999999d"}, "the baseline period is empty"),
        ({"last": "0d"}, "longer than 0"),
        ({"cohort": "views>0"}, "no visit outside the cohort"),
        ({"cohort": "views>9999"}, "no visit with views>9999"),
        ({"last": "7d", "fdr": 5}, "between 0 and 1"),
    ],
)
def test_unusable_arguments_are_explained(sample, arguments, message):
    with pytest.raises(footpath.UsageError, match=message):
        sample.compare(**arguments)


def test_a_log_without_frequent_features_has_no_differences():
    table = build_periods([("a", "/a")], [("b", "/b /c")]).compare(at=BOUNDARY)
    assert table.is_empty()
    assert table.schema["pages"] == pl.List(pl.String)
