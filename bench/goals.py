"""The accuracy of `compare`, and the speed of a filter and a breakdown relative to DuckDB.

`python -m bench.goals [accuracy|speed]` rewrites the tables in docs/compare.md and docs/goals.md.
FOOTPATH_VIEWS sets the size of the speed benchmark. bench.answers times the commands.
"""

import os
import sys
from functools import partial

import duckdb
import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

import footpath
from bench.publish import publish_table
from bench.timing import LOG_DIRECTORY, create_temporary_directory, time_call
from footpath.analysis.comparison.differences import compute_comparison

RUN_COUNT = 20
SPLIT_COUNT = 50
VIEW_COUNT = int(os.environ.get("FOOTPATH_VIEWS", "10_000_000"))
VIEWS_PER_VISITOR = 12.5  # Of the simulation below.
BREAKDOWN_QUERY = """
    SELECT value, count(DISTINCT visitor) AS visitors, count(*) AS visits, sum(view_count) AS views,
        avg((view_count = 1)::INT) AS bounce_rate, count_if(is_converted) AS conversions
    FROM (
        SELECT first(channel) AS value, first(visitor) AS visitor, count(*) AS view_count,
            bool_or(page = '/page/20') AS is_converted
        FROM views WHERE device = ? GROUP BY visit
    ) GROUP BY value
"""


def score_planted_change(name, click_loss, visitor_count):
    """Return a table row on how highly `compare` ranks one link that loses `click_loss` of its clicks."""
    ranks, click_counts = [], []
    for seed in range(RUN_COUNT):
        simulation = footpath.simulate(
            visitors=visitor_count, returning=0.3, changed_links=1, click_loss=click_loss, seed=seed
        )
        source, target, time = simulation.changes.row(0)
        table = footpath.read(simulation.views).compare(at=time, method="referrer").with_row_index("rank", 1)
        ranks += table.filter(pl.col("pages") == [source, target])["rank"].to_list()
        click_counts.append(len(simulation.views.filter(pl.col("time") < time, referrer=source, page=target)))
    hits = (f"{sum(rank <= max_rank for rank in ranks)} of {RUN_COUNT}" for max_rank in (1, 3))
    return name, f"{visitor_count:,}", f"{np.median(click_counts):.0f}", *hits


def count_false_alarms(traffic, column, share):
    """Return how many random splits of the values of `column`, with `share` in one part, give any row."""
    rng, alarm_count = np.random.default_rng(0), 0
    ids = traffic.visits()[column].unique().sort().to_numpy()
    for _ in range(SPLIT_COUNT):
        is_current = pl.col(column).is_in(
            rng.choice(ids, max(1, int(len(ids) * share)), replace=False).tolist()
        )
        selections = (traffic.filter(condition)._reconstruct({}) for condition in (~is_current, is_current))
        alarm_count += not compute_comparison(*selections).is_empty()
    return f"{alarm_count} of {SPLIT_COUNT}"


def benchmark_accuracy():
    changes = {"removed": 1, "halved": 0.5}
    rows = [score_planted_change(*change, count) for change in changes.items() for count in (5000, 20_000)]
    header = ["link", "visitors", "its earlier clicks (median)", "first row", "in the first three"]
    publish_table("compare.md", "planted", header, rows)
    rows = []
    for log in sorted(LOG_DIRECTORY.glob("*.log.gz")):
        traffic = footpath.read(log)
        splits = [("visitor", 0.5), ("visitor", 0.1), ("visit", 0.5)]
        cells = [count_false_alarms(traffic, *split) for split in splits]
        rows.append((log.name.removesuffix(".log.gz"), f"{len(traffic.visits()):,}", *cells))
    header = ["log", "visits", "half of the visitors", "a tenth of the visitors", "half of the visits"]
    publish_table("compare.md", "random splits", header, rows)


def benchmark_speed():
    with create_temporary_directory() as directory:
        footpath.simulate(
            directory, visitors=int(VIEW_COUNT / VIEWS_PER_VISITOR), returning=0.3, referrals=0.6
        )
        traffic = footpath.read(directory / "access.log")
        views = traffic.views(method="referrer").select("visitor", "visit", "time", "page")
        views.join(traffic.visits().select("visit", "channel", "device"), "visit").write_parquet(
            directory / "views.parquet"
        )
        connection = duckdb.connect()
        connection.execute("CREATE TABLE views AS FROM read_parquet(?)", [str(directory / "views.parquet")])

    def run_footpath(device):
        traffic._reconstructions._selections.clear()  # Otherwise only the first round would filter.
        return traffic.filter(device=device).breakdown("channel", goal="/page/20")

    def run_duckdb(device):
        result = connection.execute(BREAKDOWN_QUERY, [device])
        return pl.DataFrame(result.fetchall(), [column[0] for column in result.description], orient="row")

    rows = []
    for device in ("mobile", "desktop"):
        expected = run_duckdb(device)
        assert_frame_equal(run_footpath(device).select(expected.columns), expected, check_row_order=False)
        seconds, peer_seconds = (
            time_call(partial(run, device), rounds=5) for run in (run_footpath, run_duckdb)
        )
        cells = f"{seconds:.3f} s", f"{peer_seconds:.3f} s", f"{peer_seconds / seconds:.1f}×"
        rows.append((f"{len(views):,}", f"`device={device}`", *cells))
    publish_table("goals.md", "speed", ["views", "filter", "footpath", "DuckDB", "speed-up"], rows)


if __name__ == "__main__":
    benchmarks = {"accuracy": benchmark_accuracy, "speed": benchmark_speed}
    for benchmark_name in sys.argv[1:] or benchmarks:
        benchmarks[benchmark_name]()
