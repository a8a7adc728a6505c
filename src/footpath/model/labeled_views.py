"""Views with ground truth: the content of `--train` and `--truth`."""

from dataclasses import dataclass

import polars as pl

from footpath.model.clickstream import Views
from footpath.runtime.arrays import Int32Array, Int64Array


@dataclass(frozen=True)
class LabeledViews:
    """Views whose parents, visits or both are known."""

    name: str  # What messages call them.
    views: Views
    pages: pl.Series
    visitor_names: pl.Series
    parent: Int32Array | None  # The row in `views` that each view was reached from, or -1.
    visit: Int64Array | None  # A visit label for each view. One visitor's visits may interleave in time.
