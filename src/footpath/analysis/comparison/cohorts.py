"""The two selections of visits that `--at`, `--last` or `--cohort` define."""

from collections.abc import Iterable, Sequence
from datetime import date, datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from footpath.analysis.filters import filter_visits
from footpath.options.filters import parse_condition
from footpath.paths.reconstruction import Part, Reconstruction
from footpath.runtime.arrays import BoolArray, Int64Array, isin
from footpath.runtime.durations import MAX_DURATION, SECOND, parse_duration
from footpath.runtime.errors import UsageError
from footpath.runtime.progress import logger
from footpath.urls.view_filter import parse_time

# Cohorts that are defined by one of these keys differ in that kind of row by definition.
_KIND_BY_KEY = {"entry": "entry"} | dict.fromkeys(
    ("source", "source_name", "channel", "medium", "campaign"), "source"
)


class Cohorts(NamedTuple):
    baseline: Reconstruction
    current: Reconstruction
    omitted_kinds: frozenset[str] = frozenset()


def split_at_time(reconstruction: Reconstruction, at: str | date) -> Cohorts:
    """Return the visits that start before `at`, and the others."""
    boundary = parse_time(at, reconstruction.clickstream.options.timezone, "--at")
    return _split_periods(reconstruction, -MAX_DURATION, boundary)


def split_last_period(reconstruction: Reconstruction, duration: str) -> Cohorts:
    """Return the visits of the `duration` before the log's last `duration`, and those of the last."""
    length = min(parse_duration(duration), MAX_DURATION // 4)
    end = max(_get_time_range(reconstruction), default=0) + 1
    return _split_periods(reconstruction, end - 2 * length, end - length)


def split_by_filter(
    reconstruction: Reconstruction, cohort: Sequence[str], baseline: Sequence[str] = ()
) -> Cohorts:
    """Return the other visits that meet the conditions `baseline`, and the visits that meet `cohort`."""
    current = filter_visits(reconstruction, cohort)
    candidates = filter_visits(reconstruction, baseline)

    def mark_other_visits(part: Part) -> BoolArray:
        return ~isin(_list_visit_ids(part), _list_visit_ids(current.parts[part.index]))

    omitted_kinds = find_omitted_kinds([*cohort, *baseline])
    cohorts = Cohorts(
        candidates.select_visits(candidates.map_visits(mark_other_visits)), current, omitted_kinds
    )
    baseline_name = f"with {' and '.join(baseline)}" if baseline else "outside the cohort"
    _report_sizes(cohorts, baseline_name, f"with {' and '.join(cohort)}")
    return cohorts


def find_omitted_kinds(conditions: Iterable[str]) -> frozenset[str]:
    """Return the kinds of row in which cohorts that are defined by `conditions` must differ."""
    keys = {parse_condition(condition).key for condition in conditions}
    return frozenset(kind for key, kind in _KIND_BY_KEY.items() if key in keys)


def _list_visit_ids(part: Part) -> Int64Array:
    return part.get_visit_ids(np.arange(len(part.visits.offsets) - 1))


def _split_periods(reconstruction: Reconstruction, start: int, boundary: int) -> Cohorts:
    """Return the visits that start from `start` to `boundary`, and those that start later."""
    if not (times := _get_time_range(reconstruction)):
        raise UsageError("there are no visits to compare")
    zone = ZoneInfo(reconstruction.clickstream.options.timezone)

    def format_time(time: int) -> str:
        return f"{datetime.fromtimestamp(time // SECOND, zone):%Y-%m-%d %H:%M}"

    def select_period(first: int, end: int) -> Reconstruction:
        def mark_visits(part: Part) -> BoolArray:
            start_times = part.views.time.take(part.visits.offsets[:-1])
            return (start_times >= first) & (start_times < end)

        return reconstruction.select_visits(reconstruction.map_visits(mark_visits))

    first, last = min(times), max(times)
    if not first < boundary <= last:
        raise UsageError(
            f"the {'baseline' if boundary <= first else 'current'} period is empty: the log is from"
            f" {format_time(first)} to {format_time(last)}, and the two periods must meet within it"
        )
    cohorts = Cohorts(select_period(start, boundary), select_period(boundary, MAX_DURATION))
    baseline_name = f"from {format_time(max(start, first))} to {format_time(boundary)}"
    _report_sizes(cohorts, baseline_name, f"from {format_time(boundary)} to {format_time(last)}")
    return cohorts


def _get_time_range(reconstruction: Reconstruction) -> list[int]:
    """Return the first and last time of each part of the whole log, so that a filter does not move a period."""
    times = (part.time for part in reconstruction.clickstream.iter_parts() if len(part.time))
    return [int(bound) for time in times for bound in (time.min(), time.max())]


def _report_sizes(cohorts: Cohorts, *descriptions: str) -> None:
    """Log the size of each cohort. Raise `UsageError` if one is empty."""
    sentences = []
    for name, selection, description in zip(("Baseline", "Current"), cohorts[:2], descriptions, strict=True):
        if not (visit_count := sum(len(part.visits.offsets) - 1 for part in selection.parts)):
            raise UsageError(f"there is no visit {description}, so there is nothing to compare")
        sentences.append(f"{name}: {visit_count:,} visit{'s' * (visit_count != 1)} {description}.")
    logger.info("%s", " ".join(sentences))
