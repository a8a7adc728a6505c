"""Counts the visits to which a cleaning rule could not apply, for the notices."""

import numpy as np

from footpath.ingest.sources.inspection import OFFSET_BITS
from footpath.runtime.arrays import Int32Array, Int64Array, RecordArray, UInt8Array
from footpath.runtime.durations import MINUTE
from footpath.runtime.jit import kernel

# Flags for what limits the rules.
NO_REFERRERS, NO_AGENTS, NO_ASSETS, BEHIND_PROXY, _COMBINATION_COUNT = (1 << bit for bit in range(5))
_VISIT_TIMEOUT = 30 * MINUTE


def count_limited_visits(
    view_counts: Int32Array,
    request_index: Int32Array,
    requests: RecordArray,
    visitor_limits: UInt8Array,
    source_limits: UInt8Array,
) -> Int64Array:
    """Return the number of visits for each combination of the flags of their visitor and their first file."""
    visit_counts = np.zeros(_COMBINATION_COUNT, np.int64)
    _fill_visit_counts(view_counts, request_index, requests, visitor_limits, source_limits, visit_counts)
    return visit_counts


def sum_limited_visits(visit_counts: Int64Array, limit: int, unless: int = 0) -> int:
    """Return the number of visits that have the flag `limit`, and none of the flags `unless`."""
    return int(visit_counts[np.arange(_COMBINATION_COUNT) & (limit | unless) == limit].sum())


@kernel
def _fill_visit_counts(
    view_counts: Int32Array,
    request_index: Int32Array,
    requests: RecordArray,
    visitor_limits: UInt8Array,
    source_limits: UInt8Array,
    visit_counts: Int64Array,
) -> None:
    end = previous_time = 0
    for visitor in range(len(view_counts)):
        start, end = end, end + view_counts[visitor]
        for view in range(start, end):
            request = requests[request_index[view]]
            limits = visitor_limits[visitor] | source_limits[request.line_position >> OFFSET_BITS]
            visit_counts[limits] += view == start or request.time - previous_time >= _VISIT_TIMEOUT
            previous_time = request.time
