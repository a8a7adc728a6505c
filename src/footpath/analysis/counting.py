"""Counting and sampling one part at a time, so that no analysis holds a row for every view of the log."""

from collections.abc import Iterable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from footpath.paths.reconstruction import Part
from footpath.runtime.arrays import Int64Array


def count_rows(**columns: NDArray[np.integer]) -> pl.DataFrame:
    """Return each distinct row of `columns` with its `count`, in arbitrary order."""
    return pl.DataFrame(columns).cast(pl.Int64).group_by(*columns).agg(count=pl.len().cast(pl.Int64))


def count_keys(keys: NDArray[np.integer]) -> pl.DataFrame:
    """Return each distinct `key` with its `count`, sorted. With many keys it is faster than `count_rows`."""
    distinct_keys, counts = np.unique(keys, return_counts=True)
    return pl.DataFrame({"key": distinct_keys.astype(np.int64), "count": counts.astype(np.int32)})


def merge_counts(part_counts: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Sum the `count` column of `part_counts`, grouped by the other columns. The row order is arbitrary."""
    return pl.concat(part_counts).group_by(pl.exclude("count")).sum()


def sample_every_nth_visit(part: Part, stride: int) -> Int64Array:
    """Return the indices of the visits in `part` whose ID is a multiple of `stride`.

    The sample is therefore independent of the part boundaries, with or without a selection of visits.
    """
    visit_ids = part.get_visit_ids(np.arange(len(part.visits.offsets) - 1))
    return np.flatnonzero(visit_ids % stride == 0)
