"""`Part`: the unit of parallel work."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from footpath.model.clickstream import Views
from footpath.runtime.arrays import Int32Array, Int64Array
from footpath.visits.split import Visits

type Indices = Int32Array | Int64Array


class OriginalIndices(NamedTuple):
    """For each visitor, visit and view of a selection, its index in the part before any selection."""

    visitors: Int32Array
    visits: Int32Array
    rows: Int32Array


@dataclass(frozen=True)
class Part:
    """The visits of consecutive visitors, or a selection of those visits.

    Indices into `visits` are local to the part. The `get_*_ids` methods convert them to the IDs that users
    see, which number the whole log and do not depend on the selection.
    """

    index: int  # Into `Clickstream.parts`.
    visits: Visits
    # The IDs of the part's first visitor, visit and view, before any selection.
    first_visitor: int
    first_visit: int
    first_view: int
    original_indices: OriginalIndices | None = None  # Omitted when the local indices are the original ones.

    @property
    def views(self) -> Views:
        return self.visits.views

    def get_visitor_ids(self, visitors: Indices) -> Int64Array:
        """Return the IDs of the visitors with these local indices."""
        if self.original_indices is not None:
            visitors = self.original_indices.visitors[visitors]
        return np.add(visitors, self.first_visitor, dtype=np.int64)

    def get_visit_ids(self, visits: Indices) -> Int64Array:
        """Return the IDs of the visits with these local indices."""
        if self.original_indices is not None:
            visits = self.original_indices.visits[visits]
        return np.add(visits, self.first_visit, dtype=np.int64)

    def get_view_ids(self, rows: Indices) -> Int64Array:
        """Return the IDs of the views in these `rows` of `views`."""
        return np.add(self.get_original_rows(rows), self.first_view, dtype=np.int64)

    def get_original_rows(self, rows: Indices) -> Int32Array:
        """Convert `rows` of `views` to rows of `Clickstream.parts[index]`, as `ColumnValues.take` needs."""
        if self.original_indices is not None:
            return self.original_indices.rows[rows]
        return rows.astype(np.int32, copy=False)
