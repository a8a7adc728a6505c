"""Response times by page."""

import random

import polars as pl
from polars.testing import assert_frame_equal

import footpath
from footpath.analysis.response_times import compute_response_times
from tests.logs import make_line, make_people_log


def test_slow_responses_that_end_visits_are_found(log):
    rng, lines = random.Random(0), []
    for index in range(400):
        client, page = f"198.51.{index // 200}.{index % 200}", ("/lossy", "/sticky")[index % 2]
        seconds = rng.uniform(1, 3) if rng.random() < 0.2 else rng.uniform(0, 0.3)
        lines.append(make_line(page, index, client, more=f" {seconds:.3f}"))
        lines.append(make_line("/s.css", index, client, page, more=" 0.000"))
        if rng.random() > (0.9 if page == "/lossy" and seconds > 1 else 0.3):
            lines.append(make_line("/next", index + 30, client, page, more=" 0.010"))
    traffic = footpath.read(log(lines))
    table = compute_response_times(traffic._reconstruct({})).sort("page")
    assert table.filter("loses_visits")["page"].to_list() == ["/lossy"]

    ms, is_exit = pl.col("response_ms"), pl.col("is_exit")
    views = traffic.views().with_columns(is_exit=pl.col("visit").is_last_distinct())
    expected = views.group_by("page").agg(
        views=pl.len(),
        median_ms=ms.quantile(0.5, "lower"),
        slow_views=(ms > 500).sum(),
        slow_exit_rate=is_exit.filter(ms > 500).mean(),
        fast_exit_rate=is_exit.filter(ms <= 500).mean(),
    )
    assert_frame_equal(table[expected.columns], expected.sort("page"), check_dtypes=False)


def test_a_log_without_response_times_gives_none(log):
    assert compute_response_times(footpath.read(log(make_people_log(3)))._reconstruct({})) is None
