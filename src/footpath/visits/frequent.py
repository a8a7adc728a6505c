"""The `frequent` rule (Gandhi and Srivatsa's MFS): a run that is frequent in labeled visits is never cut."""

from typing import NamedTuple

import numpy as np
import polars as pl

from footpath.mining.automaton import build_automaton, find_edge_slot
from footpath.mining.contiguous import mine_maximal_patterns
from footpath.mining.sequences import Sequences
from footpath.model.clickstream import Views
from footpath.model.labeled_views import LabeledViews
from footpath.model.link_graph import lookup_page_ids
from footpath.runtime.arrays import Int32Array, Int64Array, RecordArray
from footpath.runtime.jit import inlined, kernel
from footpath.visits.labeled import group_labeled_visits
from footpath.visits.limits import TimeLimits, can_merge

_MIN_SUPPORTING_VISITS = 2
_START_STATE = 0  # No edge leads to it, so it is also the target of a missing edge.


class FrequentRuns(NamedTuple):
    """A suffix automaton of the maximal frequent sequences, which accepts every run inside one of them."""

    edges: RecordArray
    direct_edge_count: int  # The number of leading `edges` that are indexed by state rather than hashed.
    labeled_page_ids: Int32Array  # By the log's page ID: the page's ID in the labeled views, or -1.


def mine_frequent_runs(labeled: LabeledViews, support: float, pages: pl.Series) -> FrequentRuns:
    """Mine the visits of `labeled`, for a log with these `pages`.

    Sequences of one page need not be dropped, because a single view is a segment anyway.
    """
    offsets, rows = group_labeled_visits(labeled)
    page = labeled.views.page[rows]
    patterns = mine_maximal_patterns(offsets, page, support, count_floor=_MIN_SUPPORTING_VISITS)
    _, edges, _ = build_automaton(Sequences.from_visits(patterns.offsets, patterns.page))
    return FrequentRuns(edges, 2 * len(patterns.page) + 1, lookup_page_ids(pages, labeled.pages))


def cut_segments(views: Views, runs: FrequentRuns, limits: TimeLimits) -> Int64Array:
    """Return the offsets of segments: from the left, the longest of `runs` within `limits`, or one view."""
    offsets = np.empty(len(views.time) + 1, np.int64)
    segment_count = _fill_segment_offsets(
        views.visitor_offsets, views.time, views.page, runs, limits, offsets
    )
    return offsets[: segment_count + 1]


@inlined
def _follow_edge(runs: FrequentRuns, state: int, labeled_page: int) -> int:
    """Return the state after `labeled_page`, or `_START_STATE` if no frequent run continues with it."""
    return int(runs.edges[find_edge_slot(runs.edges, runs.direct_edge_count, state, labeled_page)].target)


@kernel
def _fill_segment_offsets(
    visitor_offsets: Int64Array,
    time: Int64Array,
    page: Int32Array,
    runs: FrequentRuns,
    limits: TimeLimits,
    offsets: Int64Array,
) -> int:
    """Fill `offsets`, and return the number of segments."""
    segment_count = 0
    for visitor in range(len(visitor_offsets) - 1):
        state, first_view = _START_STATE, 0
        for view in range(visitor_offsets[visitor], visitor_offsets[visitor + 1]):
            labeled_page = runs.labeled_page_ids[page[view]]
            if (
                state != _START_STATE
                and labeled_page >= 0
                and can_merge(time, limits, first_view, view, view + 1)
            ):
                state = _follow_edge(runs, state, labeled_page)
                if state != _START_STATE:
                    continue
            offsets[segment_count] = first_view = view
            segment_count += 1
            state = _follow_edge(runs, _START_STATE, labeled_page) if labeled_page >= 0 else _START_STATE
    offsets[segment_count] = len(time)
    return segment_count
