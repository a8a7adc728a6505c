"""Interleaves the partitions' visitors into parts, in order of each visitor's first view."""

from collections.abc import Callable, Sequence

import numpy as np

from footpath.ingest.views.partition_views import PartitionViews, concat_views, sort_visitors, take_views
from footpath.model import clickstream
from footpath.runtime.arrays import Int64Array, RecordArray, compute_offsets, concat_records
from footpath.runtime.execution import ExecutionContext

_VIEWS_PER_SAMPLE = 1 << 8


def interleave_partitions(
    partitions: Sequence[PartitionViews],
    finish_part: Callable[[PartitionViews], PartitionViews],
    context: ExecutionContext,
) -> list[PartitionViews]:
    """Return one or more parts of about `VIEWS_PER_PART` views, each passed through `finish_part` and spilled."""
    sample = concat_records(
        context.map_parallel(lambda partition: _sample_visitors(partition.visitors), partitions)
    )
    cut_times = _choose_cut_times(sample)
    bounds = context.map_parallel(
        lambda partition: _find_part_bounds(partition.visitors, cut_times), partitions
    )

    def build_part(index: int) -> PartitionViews:
        visitor_slices, view_slices = [], []
        for partition, partition_bounds in zip(partitions, bounds, strict=True):
            (first_visitor, first_view), (end_visitor, end_view) = partition_bounds[
                index : index + 2
            ].tolist()
            visitor_slices.append(partition.visitors[first_visitor:end_visitor])
            view_slices.append(take_views(partition.arrays, slice(first_view, end_view)))
        visitors = concat_records(visitor_slices)
        visitors, order = sort_visitors(visitors, compute_offsets(visitors["view_count"]))
        part = PartitionViews(visitors, take_views(concat_views(view_slices), order))
        return finish_part(part).spill(context.spill_store)

    parts = context.map_parallel(build_part, range(len(cut_times) + 1), "Ordering visitors")
    return [part for part in parts if len(part.visitors)] or parts[:1]


def _sample_visitors(visitors: RecordArray) -> RecordArray:
    """Sample visitors with a probability proportional to their views, identically on every executor."""
    return visitors.take(
        np.flatnonzero(visitors["identity"] & _VIEWS_PER_SAMPLE - 1 < visitors["view_count"])
    )


def _choose_cut_times(sample: RecordArray) -> Int64Array:
    """Return the first-view times that divide the visitors into parts."""
    sample = sample.take(np.lexsort((sample["identity"], sample["time"])))
    estimated_views = np.maximum(sample["view_count"], _VIEWS_PER_SAMPLE)
    part_indices = compute_offsets(estimated_views)[:-1] // clickstream.VIEWS_PER_PART
    return np.unique(sample["time"][np.flatnonzero(np.diff(part_indices)) + 1])


def _find_part_bounds(visitors: RecordArray, cut_times: Int64Array) -> Int64Array:
    """Return, for each part and one past the last, its first visitor and first view in one partition."""
    first_visitors = np.concatenate([[0], np.searchsorted(visitors["time"], cut_times), [len(visitors)]])
    return np.stack([first_visitors, compute_offsets(visitors["view_count"])[first_visitors]], axis=1)
