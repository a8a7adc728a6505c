"""Merges each visitor's segments into visits, under the `stay` and `duration` limits.

A segment is a run of views that is never cut: a single view, or a run that the `frequent` rule found.
"""

from typing import NamedTuple

import numpy as np

from footpath.model.clickstream import Views
from footpath.runtime.arrays import Int64Array
from footpath.runtime.jit import inlined, kernel


class TimeLimits(NamedTuple):
    """Exclusive upper bounds, in microseconds."""

    stay: int  # On the gap between consecutive views.
    duration: int  # On the time since the visit's first view.


def compute_visit_offsets(
    views: Views, limits: TimeLimits, merge_closest: bool = False, segment_offsets: Int64Array | None = None
) -> Int64Array:
    """Return the first row of each visit in `views`, followed by the number of views.

    `merge_closest` applies the `closest` rule. Without `segment_offsets`, each view is a segment.
    """
    if segment_offsets is None:
        segment_offsets = np.arange(len(views.time) + 1)
    offsets = np.empty(len(segment_offsets), np.int64)
    count = _merge_segments(
        views.visitor_offsets, views.time, segment_offsets, limits, merge_closest, offsets
    )
    return offsets[: count + 1].copy()  # The copy frees the unused capacity.


@inlined
def can_merge(time: Int64Array, limits: TimeLimits, first: int, boundary: int, end: int) -> bool:
    """Return whether the views from `boundary` to `end` may join those from `first` to `boundary`."""
    gap, duration = time[boundary] - time[boundary - 1], time[end - 1] - time[first]
    return bool(gap < limits.stay and duration < limits.duration)


@kernel
def _merge_segments(
    visitor_offsets: Int64Array,
    time: Int64Array,
    segment_offsets: Int64Array,
    limits: TimeLimits,
    merge_closest: bool,
    visit_offsets: Int64Array,
) -> int:
    """Fill `visit_offsets`, and return the number of visits.

    With `merge_closest` this is Gandhi and Srivatsa's Mh2: A is the visit so far, and B and C are the next
    two segments.
    """
    visit_count = segment = 0
    for visitor in range(len(visitor_offsets) - 1):
        visitor_end = visitor_offsets[visitor + 1]
        while segment_offsets[segment] < visitor_end:
            visit_offsets[visit_count] = a_start = segment_offsets[segment]
            visit_count += 1
            segment += 1
            while segment_offsets[segment] < visitor_end:
                b_start, c_start = segment_offsets[segment], segment_offsets[segment + 1]
                if not can_merge(time, limits, a_start, b_start, c_start):
                    break
                if not merge_closest or c_start == visitor_end:
                    segment += 1
                    continue
                c_end = segment_offsets[segment + 2]
                if can_merge(time, limits, a_start, c_start, c_end):
                    segment += 2
                    continue
                is_b_closer_to_c = time[c_start] - time[c_start - 1] < time[b_start] - time[b_start - 1]
                if not (is_b_closer_to_c and can_merge(time, limits, b_start, c_start, c_end)):
                    segment += 1  # B ends this visit, instead of starting the next.
                break
    visit_offsets[visit_count] = len(time)
    return visit_count
