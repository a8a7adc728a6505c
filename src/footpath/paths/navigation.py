"""The `navigation` method (NO; thesis 2.2.2): paths include the Back clicks that the links make necessary."""

from math import inf
from typing import NamedTuple

import numpy as np

from footpath.paths.linked import (
    MAX_TRACED_PAGES_PER_VIEW,
    LinkBitmap,
    LinkMethod,
    LinkSearch,
    find_next_linked_view,
    get_link_bit,
)
from footpath.paths.method import LazyParents, Parents, PathCounts, Paths
from footpath.runtime.arrays import Float64Array, Int32Array, Int64Array, compute_offsets, expand_offsets
from footpath.runtime.durations import MAX_DURATION
from footpath.runtime.jit import kernel
from footpath.visits.split import Visits

_MAX_PATH_LENGTH = 1 << 28


class _TraceBuffers(NamedTuple):
    rows: Int32Array  # The views of the paths, with those that backtracking repeats.
    parent: Int32Array
    path_lengths: Float64Array  # Infinite for a path that was abandoned.


class Navigation(LinkMethod):
    """A view's parent is the view at which backtracking along the path stopped."""

    def find_parents(self, visits: Visits) -> Parents:
        parent, run_offsets = self._cut_runs(visits)
        capacity = min(MAX_TRACED_PAGES_PER_VIEW * int(np.diff(run_offsets).max(initial=1)), _MAX_PATH_LENGTH)
        buffers = _TraceBuffers(np.empty(capacity, np.int32), parent, np.zeros(len(run_offsets) - 1))
        max_pages_per_view = float(MAX_TRACED_PAGES_PER_VIEW)
        _trace_paths(
            self._link_bitmap, visits.views.page, run_offsets, inf, max_pages_per_view, False, buffers
        )
        return Parents.from_rows(parent)

    def count_paths(self, visits: Visits, get_parents: LazyParents) -> PathCounts:
        parent, run_offsets = self._cut_runs(visits)
        path_lengths, max_pages = np.zeros(len(run_offsets) - 1), self.context.max_listed_pages

        def trace_rows(capacity: int, store_all: bool) -> Int32Array:
            buffers = _TraceBuffers(np.empty(capacity, np.int32), parent, path_lengths)
            page = visits.views.page
            _trace_paths(self._link_bitmap, page, run_offsets, float(max_pages), inf, store_all, buffers)
            return buffers.rows

        def list_paths() -> Paths:
            offsets = compute_offsets(path_lengths.astype(np.int64))
            return Paths(offsets, trace_rows(int(offsets[-1]), store_all=True))

        # Backtracking reads the path so far, so counting stores one path. Unwritten capacity uses no memory.
        trace_rows(min(max_pages, _MAX_PATH_LENGTH), store_all=False)
        visit_of_path = expand_offsets(visits.offsets)[run_offsets[:-1]]
        pages_per_visit = np.bincount(visit_of_path, path_lengths, len(visits.offsets) - 1)
        return PathCounts(pages_per_visit.astype(np.float64), list_paths)

    def _cut_runs(self, visits: Visits) -> tuple[Int32Array, Int64Array]:
        """Cut `visits` into runs of views that each form one path.

        Return the latest view of its run that links to each view, and the offsets of the runs.
        """
        _, backward = self._build_searches(visits, MAX_DURATION)
        parent = np.empty_like(visits.views.page)
        _fill_latest_linking_views(backward, parent)
        return parent, np.append(np.flatnonzero(parent < 0), len(parent))


@kernel
def _fill_latest_linking_views(backward: LinkSearch, parent: Int32Array) -> None:
    """A run starts at a view to which no view of the current run links. Backtracking does not affect that."""
    run_start = 0
    for view in range(len(parent)):
        parent[view] = find_next_linked_view(backward, view, view, view - run_start)
        run_start = view if parent[view] < 0 else run_start


@kernel
def _trace_paths(
    bitmap: LinkBitmap,
    page: Int32Array,
    run_offsets: Int64Array,
    max_pages: float,
    max_pages_per_view: float,
    store_all: bool,
    buffers: _TraceBuffers,
) -> None:
    """Fill `buffers` with the path of each run. Without `store_all`, each path overwrites the previous one.

    A path is abandoned when it exceeds `max_pages_per_view` or the buffer. Tracing stops when the total
    exceeds `max_pages`.
    """
    rows, parent, path_lengths = buffers
    page_count = 0
    for path in range(len(run_offsets) - 1):
        first_view, end_view = run_offsets[path], run_offsets[path + 1]
        first_index = page_count if store_all else 0
        end_index = int(min(len(rows), first_index + max_pages_per_view * (end_view - first_view)))
        rows[first_index] = first_view
        last_index, is_complete = first_index, True
        for view in range(first_view + 1, end_view):
            parent_index = last_index
            while not get_link_bit(bitmap, page[rows[parent_index]], page[view]):
                parent_index -= 1
            parent[view] = rows[parent_index]
            back_count = last_index - parent_index
            is_complete = last_index + back_count + 1 < end_index
            if not is_complete:
                break
            for distance in range(1, back_count + 1):
                rows[last_index + distance] = rows[last_index - distance]
            last_index += back_count + 1
            rows[last_index] = view
        length = last_index - first_index + 1
        page_count += length
        path_lengths[path] = length if is_complete else inf
        if page_count > max_pages or (not is_complete and max_pages < inf):
            break
