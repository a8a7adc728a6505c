"""The `lsra-` methods under `--extend newest`: a view extends only the newest eligible sequence.

Each view then ends exactly one sequence, so the sequences of a visit form trees.
"""

from typing import NamedTuple

import numpy as np

from footpath.options.paths import Limits
from footpath.paths.complete import CompleteSra, StepGraph, compute_max_count
from footpath.paths.linked import find_next_linked_view
from footpath.paths.method import Parents
from footpath.paths.trees import TreeMethod
from footpath.runtime.arrays import Int32Array, Int64Array
from footpath.runtime.jit import kernel
from footpath.visits.split import Visits


class _Sequences(NamedTuple):
    """By view: the measures of the sequence that ends with it."""

    length: Int64Array
    skipped: Int64Array
    waited: Int64Array


class NewestSra(TreeMethod, CompleteSra):
    """Takes its links and limits from `CompleteSra`, and its path listing from `TreeMethod`."""

    def find_parents(self, visits: Visits) -> Parents:
        parent = np.full_like(visits.views.page, -1)
        sequences = _Sequences._make(np.zeros(len(parent), np.int64) for _ in _Sequences._fields)
        _fill_newest_parents(self._build_step_graph(visits), self._limits, sequences, parent)
        return Parents.from_rows(parent)


@kernel
def _fill_newest_parents(graph: StepGraph, limits: Limits, sequences: _Sequences, parent: Int32Array) -> None:
    """Set each view's `parent` to the latest view whose sequence it can extend within `limits`."""
    for visit in range(len(graph.visit_offsets) - 1):
        visit_length = graph.visit_offsets[visit + 1] - graph.visit_offsets[visit]
        max_distance = compute_max_count(limits.nodes, visit_length, visit_length)
        for view in range(graph.visit_offsets[visit], graph.visit_offsets[visit + 1]):
            sequences.length[view], earlier = 1, view
            while parent[view] < 0:
                earlier = find_next_linked_view(graph.backward, view, earlier, max_distance)
                if earlier < 0:
                    break
                length, distance = sequences.length[earlier], view - earlier
                skipped, waited = sequences.skipped[earlier] + distance - 1, sequences.waited[earlier]
                if distance > 1:
                    waited += graph.time[view] - graph.time[earlier]
                if (
                    distance <= compute_max_count(limits.nodes, visit_length, length)
                    and skipped <= compute_max_count(limits.skipped, visit_length, length)
                    and waited < limits.waited
                ):
                    parent[view], sequences.length[view] = earlier, length + 1
                    sequences.skipped[view], sequences.waited[view] = skipped, waited
