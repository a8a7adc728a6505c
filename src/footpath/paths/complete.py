"""`complete-sra` (thesis 2.2.3.2) and the three `lsra-` methods (3.1), which are C-SRA under limits.

The thesis stores every sequence and extends each in turn. A depth-first search from each view that starts a
sequence visits the same sequences and stores only one, so they can be counted without being listed.
"""

from math import inf
from typing import NamedTuple

import numpy as np

from footpath.options.paths import CountLimit, Limits
from footpath.paths.linked import MAX_TRACED_PAGES_PER_VIEW, LinkMethod, LinkSearch, find_next_linked_view
from footpath.paths.method import LazyParents, MethodContext, Parents, PathCounts, Paths
from footpath.runtime.arrays import Float64Array, Int32Array, Int64Array
from footpath.runtime.durations import MAX_DURATION, MINUTE
from footpath.runtime.jit import inlined, kernel
from footpath.visits.split import Visits

_DEFAULT_STAY_LIMIT = 10 * MINUTE  # For a split that has no `stay` rule.
# Counting stores the paths if they fit in this many pages for each view, which saves a second search.
_BUFFER_PAGES_PER_VIEW = 5


class StepGraph(NamedTuple):
    """A path may step from view j to view i if the searches link them and `next_round[j] == round[i]`."""

    visit_offsets: Int64Array
    time: Int64Array
    forward: LinkSearch
    backward: LinkSearch
    # By view: the Smart-SRA round that takes it, and the round that extends its paths. 0 for other methods.
    round: Int32Array
    next_round: Int32Array


class _SearchStack(NamedTuple):
    """The current sequence of the depth-first search."""

    rows: Int64Array
    waited: Int64Array  # By prefix: the total time of its steps that skip views.


class _SearchResult(NamedTuple):
    parent: Int32Array  # By view: the latest view that directly precedes it in some sequence.
    pages_per_visit: Float64Array  # Infinite where the search was abandoned.
    paths: Paths  # Filled up to its capacity.


class CompleteSra(LinkMethod):
    """Lists every sequence of views that cannot be extended under the limits in the options."""

    def __init__(self, context: MethodContext) -> None:
        super().__init__(context)
        self._limits = context.options.limits
        stay_limit = _DEFAULT_STAY_LIMIT if context.split.stay == MAX_DURATION else context.split.stay
        self._gap_limit = min(stay_limit, self._limits.gap)

    def find_parents(self, visits: Visits) -> Parents:
        graph, limits = self._build_step_graph(visits), self._limits
        parent = np.empty_like(visits.views.page)
        _fill_latest_predecessors(graph, limits.nodes, parent)
        # These limits depend on the sequence so far, so only a search shows which steps are taken.
        if limits.nodes.per_length or limits.skipped != CountLimit() or limits.waited != MAX_DURATION:
            result = self._search_paths(graph, max_pages_per_view=MAX_TRACED_PAGES_PER_VIEW)
            is_searched = np.repeat(result.pages_per_visit < inf, np.diff(visits.offsets))
            parent = np.where(is_searched, result.parent, parent)
        return Parents.from_rows(parent)

    def count_paths(self, visits: Visits, get_parents: LazyParents) -> PathCounts:
        capacity = _BUFFER_PAGES_PER_VIEW * len(visits.views.time)
        graph = self._build_step_graph(visits)
        _, pages_per_visit, paths = self._search_paths(graph, capacity, self.context.max_listed_pages)
        page_count = pages_per_visit.sum()
        if page_count <= capacity:
            return PathCounts(pages_per_visit, lambda: paths)
        return PathCounts(
            pages_per_visit, lambda: self._search_paths(self._build_step_graph(visits), int(page_count)).paths
        )

    def _build_step_graph(self, visits: Visits) -> StepGraph:
        forward, backward = self._build_searches(visits, self._gap_limit)
        zeros = np.zeros_like(visits.views.page)
        return StepGraph(visits.offsets, visits.views.time, forward, backward, zeros, zeros)

    def _search_paths(
        self, graph: StepGraph, capacity: int = 0, max_pages: float = inf, max_pages_per_view: float = inf
    ) -> _SearchResult:
        """Search every visit of `graph`, and store paths of up to `capacity` pages in all."""
        view_count, visit_count = len(graph.time), len(graph.visit_offsets) - 1
        offsets, rows = np.zeros(capacity + 1, np.int64), np.empty(capacity, np.int32)
        result = _SearchResult(np.full(view_count, -1, np.int32), np.zeros(visit_count), Paths(offsets, rows))
        stack = _SearchStack(np.empty(view_count, np.int64), np.empty(view_count, np.int64))
        # With floats only, the kernel is compiled for one signature.
        path_count = _search_depth_first(
            graph, self._limits, float(max_pages), float(max_pages_per_view), stack, result
        )
        offsets = offsets[: path_count + 1]
        return result._replace(paths=Paths(offsets, rows[: offsets[-1]]))


@inlined
def compute_max_count(limit: CountLimit, visit_length: int, sequence_length: int) -> int:
    """Return the largest integer that is below `limit`."""
    numerator = limit.per_view * visit_length + limit.per_length * sequence_length + limit.constant - 1
    if limit.divisor <= 2:  # The default divisors, for which a shift is much faster.
        return numerator >> (limit.divisor - 1)
    return numerator // limit.divisor


@kernel
def _fill_latest_predecessors(graph: StepGraph, node_limit: CountLimit, parent: Int32Array) -> None:
    """Set each view's `parent` to the latest view from which `graph` allows a step to it, or to -1."""
    for visit in range(len(graph.visit_offsets) - 1):
        visit_length = graph.visit_offsets[visit + 1] - graph.visit_offsets[visit]
        max_distance = compute_max_count(node_limit, visit_length, visit_length)
        for view in range(graph.visit_offsets[visit], graph.visit_offsets[visit + 1]):
            earlier = view
            while True:
                earlier = find_next_linked_view(graph.backward, view, earlier, max_distance)
                if earlier < 0 or graph.next_round[earlier] == graph.round[view]:
                    break
            parent[view] = earlier


@kernel
def _search_depth_first(
    graph: StepGraph,
    limits: Limits,
    max_pages: float,
    max_pages_per_view: float,
    stack: _SearchStack,
    result: _SearchResult,
) -> int:
    """Fill `result`, and return the number of paths.

    A visit is abandoned when it exceeds either maximum. The search stops when the total exceeds `max_pages`.
    """
    path_count = page_count = 0
    for visit in range(len(graph.visit_offsets) - 1):
        visit_length = graph.visit_offsets[visit + 1] - graph.visit_offsets[visit]
        initial_page_count = page_count
        max_page_count = page_count + min(max_pages, max_pages_per_view * visit_length)
        for root in range(graph.visit_offsets[visit], graph.visit_offsets[visit + 1]):
            length = int(result.parent[root] < 0)  # A view that extends a sequence starts none.
            stack.rows[0], stack.waited[0] = root, 0
            last_tried = root  # The search for an extension resumes after this view.
            while length and page_count <= max_page_count:
                last = stack.rows[length - 1]
                skipped_count = last - root + 1 - length
                max_distance = min(
                    compute_max_count(limits.nodes, visit_length, length),
                    compute_max_count(limits.skipped, visit_length, length) - skipped_count + 1,
                )
                view = last_tried
                while True:
                    view = find_next_linked_view(graph.forward, last, view, max_distance)
                    if view < 0 or graph.round[view] == graph.next_round[last]:
                        break
                waited = stack.waited[length - 1]
                if view > last + 1:
                    waited += graph.time[view] - graph.time[last]
                if view >= 0 and waited < limits.waited:  # Push `view`.
                    result.parent[view] = max(result.parent[view], last)
                    stack.rows[length], stack.waited[length] = view, waited
                    length, last_tried = length + 1, view
                    continue
                if last_tried == last:  # Nothing extended the sequence, so it is a path.
                    path_count += 1
                    page_count += length
                    if page_count <= len(result.paths.rows):
                        result.paths.offsets[path_count] = page_count
                        for index in range(length):
                            result.paths.rows[page_count - length + index] = stack.rows[index]
                length, last_tried = length - 1, last  # Pop `last`.
        result.pages_per_visit[visit] = (
            page_count - initial_page_count if page_count <= max_page_count else inf
        )
        if page_count > max_pages:
            break
    return path_count
