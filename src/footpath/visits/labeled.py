"""The visits of labeled views, and the dynamic limits learned from them (Gandhi and Srivatsa's Dh1, Dh2)."""

from math import ceil
from typing import NamedTuple

import numpy as np

from footpath.model.labeled_views import LabeledViews
from footpath.runtime.arrays import Int64Array, compute_offsets
from footpath.runtime.errors import InputError

_MIN_INTERVAL_COUNT = 4  # Trimming removes two, and a sample standard deviation needs two.


class LabeledVisits(NamedTuple):
    """Visit v has the views `rows[offsets[v] : offsets[v + 1]]` of a `LabeledViews`, in time order."""

    offsets: Int64Array
    rows: Int64Array


class Moments(NamedTuple):
    """The mean and standard deviation of time intervals, in microseconds."""

    mean: float
    deviation: float

    def compute_limit(self, deviation_count: float) -> int:
        """Return μ + λσ for λ = `deviation_count`. Rounding up preserves `<` for whole microseconds."""
        return ceil(self.mean + deviation_count * self.deviation)


def label_visits(labeled: LabeledViews) -> Int64Array:
    """Return a visit label for each view. If only parents are labeled, each tree of views is a visit."""
    if labeled.visit is not None:
        return labeled.visit
    assert labeled.parent is not None
    return find_roots(np.where(labeled.parent < 0, np.arange(len(labeled.parent)), labeled.parent))


def find_roots(pointers: Int64Array) -> Int64Array:
    """Return the root of each node, by pointer jumping. In `pointers`, a root points to itself."""
    while not np.array_equal(jumped := pointers[pointers], pointers):
        pointers = jumped
    return pointers


def group_labeled_visits(labeled: LabeledViews) -> LabeledVisits:
    """Group the rows of `labeled` by visit, since visits may interleave in time."""
    labels = label_visits(labeled)
    _, view_counts = np.unique(labels, return_counts=True)
    return LabeledVisits(compute_offsets(view_counts), np.argsort(labels, kind="stable"))


def compute_durations(labeled: LabeledViews) -> Int64Array:
    """Return the duration of each visit, which is 0 for a single view."""
    offsets, rows = group_labeled_visits(labeled)
    return labeled.views.time[rows[offsets[1:] - 1]] - labeled.views.time[rows[offsets[:-1]]]


def compute_stays(labeled: LabeledViews) -> Int64Array:
    """Return the gaps between consecutive views within each visit."""
    offsets, rows = group_labeled_visits(labeled)
    return np.delete(np.diff(labeled.views.time[rows]), offsets[1:-1] - 1)


def compute_trimmed_moments(intervals: Int64Array, source: str, description: str) -> Moments:
    """Return the mean and sample standard deviation of `intervals`, without the shortest and the longest.

    If they are too few, the error names their `source` and gives their `description`, a plural noun.
    """
    if len(intervals) < _MIN_INTERVAL_COUNT:
        raise InputError(
            source,
            f"a limit is learned from {_MIN_INTERVAL_COUNT} or more {description}, and it has {len(intervals)}",
        )
    trimmed = np.sort(intervals)[1:-1]
    return Moments(float(trimmed.mean()), float(trimmed.std(ddof=1)))
