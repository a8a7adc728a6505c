"""Visits as trees of views, and a systematic sample of them that does not depend on the parts' bounds."""

from typing import NamedTuple

import numpy as np

from footpath.analysis.counting import sample_every_nth_visit
from footpath.mining.sequences import index_slices
from footpath.paths.method import Parents
from footpath.paths.reconstruction import Part, Reconstruction
from footpath.runtime.arrays import Int32Array, Int64Array, compute_offsets

SAMPLE_VIEW_COUNT = 200_000  # Approximate.
_MAX_VIEWS_PER_VISIT = 2000  # Longer visits are truncated in the sample.


class Forest(NamedTuple):
    """Visit v has the rows `visit_offsets[v]` to `visit_offsets[v + 1]` of `page`, `time` and `parent`."""

    visit_offsets: Int64Array
    visit_ids: Int64Array  # In the whole log.
    page: Int32Array
    time: Int64Array
    parent: Int32Array  # A row, or -1.

    @classmethod
    def from_part(cls, part: Part, parents: Parents) -> Forest:
        views, visit_offsets = part.visits
        visit_ids = part.get_visit_ids(np.arange(len(visit_offsets) - 1))
        return cls(visit_offsets, visit_ids, views.page, views.time, parents.parent)


def sample_visits(reconstruction: Reconstruction) -> Forest:
    """Return every nth visit, with n chosen for `SAMPLE_VIEW_COUNT`. A smaller log is returned whole."""
    stride = reconstruction.view_count // SAMPLE_VIEW_COUNT + 1

    def sample_part(part: Part, parents: Parents) -> Forest:
        forest = Forest.from_part(part, parents)
        visits = sample_every_nth_visit(part, stride)
        lengths = np.minimum(np.diff(forest.visit_offsets)[visits], _MAX_VIEWS_PER_VISIT)
        visit_offsets, rows = index_slices(forest.visit_offsets[:-1][visits], lengths)
        parent = forest.parent[rows]
        parent = np.where(parent >= 0, parent - rows + np.arange(len(rows)), -1).astype(np.int32)
        # The copy lets the part's whole array of visit IDs be freed.
        return Forest(
            visit_offsets, forest.visit_ids[visits].copy(), forest.page[rows], forest.time[rows], parent
        )

    return _concat_forests(reconstruction.map_parents(sample_part))


def _concat_forests(forests: list[Forest]) -> Forest:
    visit_offsets, visit_ids, pages, times, parents = zip(*forests, strict=True)
    row_counts = np.array([len(parent) for parent in parents])
    first_row = np.repeat(compute_offsets(row_counts)[:-1], row_counts)
    parent = np.concatenate(parents)
    return Forest(
        visit_offsets=compute_offsets(np.concatenate([np.diff(offsets) for offsets in visit_offsets])),
        visit_ids=np.concatenate(visit_ids),
        page=np.concatenate(pages),
        time=np.concatenate(times),
        parent=np.where(parent >= 0, parent + first_row, -1).astype(np.int32),
    )
