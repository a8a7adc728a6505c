"""Reduces a part to some of its visits or views."""

from dataclasses import replace

import numpy as np

from footpath.model.clickstream import Views
from footpath.paths.method import Parents
from footpath.runtime.arrays import BoolArray, Int32Array, Int64Array
from footpath.runtime.spill import SpillStore
from footpath.visits.part import OriginalIndices, Part
from footpath.visits.split import Visits

__all__ = ["Part", "select_parent_rows", "select_part_parents", "select_part_views"]


def select_part_views(part: Part, view_mask: BoolArray, spill_store: SpillStore) -> Part:
    """Return `part` with only the views in `view_mask`, and without the visits and visitors left empty."""
    views, put_array = part.views, spill_store.put_array
    indices = np.flatnonzero(view_mask)
    visitor_offsets, visitors = _drop_empty_runs(indices.searchsorted(views.visitor_offsets))
    visit_offsets, visits = _drop_empty_runs(indices.searchsorted(part.visits.offsets))
    selected_views = Views(
        visitor_offsets, views.time.take(indices), views.page.take(indices), views.referrer.take(indices)
    )
    rows = indices.astype(np.int32)
    if (original := part.original_indices) is not None:
        visitors, visits, rows = original.visitors[visitors], original.visits[visits], original.rows[rows]
    return replace(
        part,
        visits=Visits(Views._make(map(put_array, selected_views)), put_array(visit_offsets)),
        original_indices=OriginalIndices(put_array(visitors), put_array(visits), put_array(rows)),
    )


def select_part_parents(part: Part, whole_part_parents: Parents) -> Parents:
    """Return the parents of the views that `part` selects, as its own rows. It must contain those parents."""
    if part.original_indices is None:
        return whole_part_parents
    (parent, confidence), rows = whole_part_parents, part.original_indices.rows
    return Parents(select_parent_rows(parent, rows), confidence[rows])


def select_parent_rows(parent: Int32Array, selection: BoolArray | Int32Array) -> Int32Array:
    """Return the parents of a `selection` (a mask or rows) as its own rows. It must contain those parents."""
    selected_parents = parent[selection]
    new_rows = np.full(len(parent) + 1, -1, np.int32)  # The extra item maps -1, an entry, to -1.
    new_rows[:-1][selection] = np.arange(len(selected_parents), dtype=np.int32)
    return new_rows[selected_parents]


def _drop_empty_runs(offsets: Int64Array) -> tuple[Int64Array, Int32Array]:
    """Return the offsets of the non-empty runs, and the indices of those runs."""
    runs = np.flatnonzero(np.diff(offsets)).astype(np.int32)
    return np.append(offsets[runs], offsets[-1]), runs
