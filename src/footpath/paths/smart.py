"""`smart-sra` (thesis 2.2.3.1), computed without simulating its rounds.

A view is taken in the round after the last round of a view that can lead to it. The paths that end in a view
are extended once, in the first round that takes a view to which it can lead. So Smart-SRA is C-SRA restricted
to those steps.

Both kernels stop searching once no farther view can change the result, so that long visits do not take
quadratic time. They use two bounds: the extreme round of all farther views, and the result for a farther view
of the same page.
"""

import numpy as np

from footpath.paths.complete import CompleteSra, StepGraph
from footpath.paths.linked import find_next_linked_view
from footpath.runtime.arrays import Int32Array, Int64Array
from footpath.runtime.jit import kernel
from footpath.visits.split import Visits

_INFINITY = 2**31 - 1  # Exceeds every round, row and distance.


class SmartSra(CompleteSra):
    """Extends a path only by the linked views that come first in topological order."""

    def _build_step_graph(self, visits: Visits) -> StepGraph:
        page, page_count = visits.views.page, len(self.context.clickstream.pages)
        graph = super()._build_step_graph(visits)
        graph = graph._replace(round=np.empty_like(page), next_round=np.empty_like(page))
        round_bounds = np.empty_like(page)  # Scratch space for both kernels.
        _fill_rounds(graph, np.full(page_count, -1, np.int64), round_bounds)
        _fill_next_rounds(graph, np.full(page_count, _INFINITY, np.int64), round_bounds, np.empty_like(page))
        return graph


@kernel
def _fill_rounds(graph: StepGraph, latest_view_of_page: Int64Array, prefix_max_round: Int32Array) -> None:
    """Fill `graph.round`. `prefix_max_round` covers only the views that can lead to another."""
    for visit in range(len(graph.visit_offsets) - 1):
        max_round = 0
        for view in range(graph.visit_offsets[visit], graph.visit_offsets[visit + 1]):
            same_page_view = latest_view_of_page[graph.backward.page[view]]
            view_round, earlier = 0, view
            while True:
                earlier = find_next_linked_view(graph.backward, view, earlier, _INFINITY)
                if earlier < 0:
                    break
                view_round = max(view_round, graph.round[earlier] + 1)
                if view_round > prefix_max_round[earlier]:
                    break
                if earlier <= same_page_view and view_round >= graph.round[same_page_view]:
                    break
            graph.round[view] = view_round
            if find_next_linked_view(graph.forward, view, view, _INFINITY) >= 0:
                max_round = max(max_round, view_round)
            prefix_max_round[view] = max_round
            latest_view_of_page[graph.backward.page[view]] = view


@kernel
def _fill_next_rounds(
    graph: StepGraph,
    next_view_of_page: Int64Array,
    suffix_min_round: Int32Array,
    last_view_of_round: Int32Array,
) -> None:
    """Fill `graph.next_round`, and end each view's forward search at the last view of that round."""
    for visit in range(len(graph.visit_offsets) - 1):
        first, end = graph.visit_offsets[visit], graph.visit_offsets[visit + 1]
        for view in range(first, end):
            last_view_of_round[first + graph.round[view]] = view
        min_round = _INFINITY
        for view in range(end - 1, first - 1, -1):
            same_page_view = next_view_of_page[graph.forward.page[view]]
            next_round, later = _INFINITY, view
            while True:
                later = find_next_linked_view(graph.forward, view, later, _INFINITY)
                if later < 0:
                    break
                next_round = min(next_round, graph.round[later])
                if next_round <= max(suffix_min_round[later], graph.round[view] + 1):
                    break
                if later >= same_page_view > view and next_round <= graph.next_round[same_page_view]:
                    break
            graph.next_round[view] = next_round
            last_successor = view if next_round == _INFINITY else last_view_of_round[first + next_round]
            graph.forward.stop[view] = min(graph.forward.stop[view], last_successor + 1)
            if graph.round[view] > 0:  # Nothing leads to a view of the first round.
                min_round = min(min_round, graph.round[view])
            suffix_min_round[view] = min_round
            next_view_of_page[graph.forward.page[view]] = view
