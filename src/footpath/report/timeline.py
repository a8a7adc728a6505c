"""Visitors, visits and views over time, and histograms of the depth and duration of visits."""

import math
from datetime import timedelta
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from footpath.analysis.summary import Summary
from footpath.paths.reconstruction import Part, Reconstruction
from footpath.paths.tables import to_utc_series
from footpath.runtime.arrays import Int64Array
from footpath.runtime.durations import MILLISECOND, SECOND

_TIME_FORMAT = "%Y-%m-%dT%H:%M"
_DEPTH_BIN_EDGES = (2, 3, 4, 5, 7, 11, 21)  # In views.
_DURATION_BIN_EDGES = (10, 30, 60, 180, 600, 1800)  # In seconds.


class _TimeUnit(NamedTuple):
    name: str
    interval: str  # In Polars' notation.
    max_period: timedelta
    min_visits: int = 0  # With fewer visits, so short a unit would reveal when an individual came.
    is_calendar_unit: bool = True  # Whether its buckets start at local midnight.


# The first unit that fits the log is used.
_TIME_UNITS = (
    _TimeUnit("5 minutes", "5m", timedelta(hours=6), min_visits=200, is_calendar_unit=False),
    _TimeUnit("hour", "1h", timedelta(days=5), min_visits=30, is_calendar_unit=False),
    _TimeUnit("day", "1d", timedelta(days=180)),
    _TimeUnit("week", "1w", timedelta(days=1000)),
    _TimeUnit("month", "1mo", timedelta(days=7000)),
    _TimeUnit("year", "1y", timedelta.max),
)


def build_timeline_data(
    reconstruction: Reconstruction, summary: Summary, period: tuple[int, int] | None = None
) -> dict[str, Any]:
    """Return counts by bucket of local time. A visit and its visitor count in the bucket of its first view.

    The buckets cover the visits or else `period`: its first and last microsecond since 1970.
    """
    if period is None:
        local_period, visit_count = _parse_period(summary), float(summary["visits"])
    else:
        local_period, visit_count = (
            to_utc_series(np.array(period)).dt.convert_time_zone(summary["timezone"]),
            math.inf,
        )
    unit, bucket_starts = _choose_buckets(local_period, visit_count, summary["timezone"])
    bucket_edges, bucket_count = bucket_starts.dt.epoch("us").to_numpy()[1:], len(bucket_starts)

    def count_part(part: Part) -> dict[str, Int64Array]:
        views, visit_offsets = part.visits
        entry_rows, exit_rows = visit_offsets[:-1], visit_offsets[1:] - 1
        view_bucket = np.searchsorted(bucket_edges, views.time, "right")
        visit_bucket = view_bucket[entry_rows]
        # A visitor is counted at their first visit in each bucket.
        is_first_in_bucket = np.diff(visit_bucket, prepend=-1) != 0
        is_first_in_bucket[np.searchsorted(visit_offsets, views.visitor_offsets[:-1])] = True
        depth = np.diff(visit_offsets)
        duration = (views.time[exit_rows] - views.time[entry_rows])[depth > 1]
        return {
            "visitors": np.bincount(visit_bucket[is_first_in_bucket], minlength=bucket_count),
            "visits": np.bincount(visit_bucket, minlength=bucket_count),
            "views": np.bincount(view_bucket, minlength=bucket_count),
            "depth_counts": _compute_histogram(depth, _DEPTH_BIN_EDGES),
            "duration_counts": _compute_histogram(duration // SECOND, _DURATION_BIN_EDGES),
            "milliseconds": (duration // MILLISECOND).sum(),
        }

    part_counts = reconstruction.map_visits(count_part)
    totals = {key: np.sum([counts[key] for counts in part_counts], axis=0).tolist() for key in part_counts[0]}
    total_seconds, timed_visit_count = totals.pop("milliseconds") / 1000, sum(totals["duration_counts"])
    return totals | {
        "unit": unit.name,
        "end": bucket_starts.dt.replace_time_zone(None)
        .dt.offset_by(unit.interval)
        .dt.strftime(_TIME_FORMAT)
        .last(),
        "bucket_starts": bucket_starts.dt.strftime(_TIME_FORMAT).to_list(),
        "mean_seconds": round(total_seconds / timed_visit_count) if timed_visit_count else None,
        "depth_edges": _DEPTH_BIN_EDGES,
        "duration_edges": _DURATION_BIN_EDGES,
    }


def list_first_and_last_day(summary: Summary) -> list[str]:
    """Return the local dates of the first and the last view, or an empty list if there is no view."""
    return _parse_period(summary).dt.strftime("%Y-%m-%d").to_list()


def _parse_period(summary: Summary) -> pl.Series:
    """Return the local times of the first and the last view, or an empty series if there is no view."""
    if not summary["views"]:
        return to_utc_series(np.empty(0, np.int64))
    return pl.Series([summary["start"], summary["end"]]).str.to_datetime(time_zone=summary["timezone"])


def _choose_buckets(period: pl.Series, visit_count: float, timezone: str) -> tuple[_TimeUnit, pl.Series]:
    """Return the time unit, and the start of each bucket."""
    if period.is_empty():
        return _TIME_UNITS[-1], period
    start, end = period
    unit = next(
        unit for unit in _TIME_UNITS if end - start <= unit.max_period and visit_count >= unit.min_visits
    )
    if not unit.is_calendar_unit:
        first_bucket = period.dt.truncate(unit.interval)[0]
        return unit, pl.datetime_range(first_bucket, end, unit.interval, eager=True)
    first_day, last_day = period.dt.date().dt.truncate(unit.interval)
    days = pl.date_range(first_day, last_day, unit.interval, eager=True).cast(pl.Datetime("us"))
    # Where daylight saving time skips midnight, the day starts at 01:00.
    midnight, one_oclock = (
        naive_times.dt.replace_time_zone(timezone, ambiguous="earliest", non_existent="null")
        for naive_times in (days, days + timedelta(hours=1))
    )
    return unit, midnight.fill_null(one_oclock).drop_nulls()


def _compute_histogram(values: Int64Array, edges: tuple[int, ...]) -> Int64Array:
    """Return the number of `values` below the first of `edges`, between each two, and from the last on."""
    return -np.diff([len(values), *(np.count_nonzero(values >= edge) for edge in edges), 0])
