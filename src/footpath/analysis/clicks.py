"""The outcome of a view: a click to another page, going Back, or the end of the visit."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from footpath.runtime.arrays import BoolArray, Int32Array, Int64Array

# Codes that replace a page ID where no page follows or precedes a view.
LEFT, TURNED_BACK, ENTERED, FAILED = -1, -2, -3, -4
# A code is a negative index into these.
_CODE_LABELS = pl.Series(["(error)", "(entered)", "(turned back)", "(left)"])


def classify_view_endings(parent: Int32Array, views: Int64Array) -> Int64Array:
    """Return a code for each of `views`, which have no child: `TURNED_BACK` if the next view has a `parent`.

    Otherwise the code is `LEFT`.
    """
    next_views = np.minimum(views + 1, len(parent) - 1)
    return np.where((next_views > views) & (parent[next_views] >= 0), TURNED_BACK, LEFT)


def rank_pages(counts: pl.DataFrame, page_names: pl.Series, groups: Sequence[str] = ()) -> pl.DataFrame:
    """Return the columns `groups`, page, count and share of the group, by group and descending count.

    In `counts`, `page` is a page ID or a code.
    """
    labels = pl.concat([page_names, _CODE_LABELS]).gather(counts["page"])
    count = pl.col("count")
    total = count.sum().over(groups) if groups else count.sum()
    return counts.select(*groups, page=labels, count=count, share=count / total).sort(*groups, -count, "page")


def mark_views(views: NDArray[np.integer], view_count: int) -> BoolArray:
    """Return a mask that is true at `views`. It has an extra, false element for a parent of -1."""
    mask = np.zeros(view_count + 1, np.bool_)
    mask[views] = True
    mask[-1] = False
    return mask
