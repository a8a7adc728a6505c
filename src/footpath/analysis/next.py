"""`next`: what follows and precedes a page or a path, and how many clicks apart two pages are."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl

from footpath.analysis.clicks import ENTERED, classify_view_endings, mark_views, rank_pages
from footpath.analysis.counting import count_rows, merge_counts
from footpath.analysis.page_lookup import resolve_pages
from footpath.model.clickstream import Clickstream
from footpath.paths.method import Parents
from footpath.paths.reconstruction import Part, Reconstruction
from footpath.runtime.arrays import BoolArray, Int32Array, Int64Array
from footpath.runtime.errors import UsageError

_PATH_SEPARATOR = " > "  # As in CSV output.


def compute_next_pages(reconstruction: Reconstruction, path: Sequence[str]) -> pl.DataFrame:
    """Return the pages that follow `path`, and then those that precede it: direction, page, count, share."""
    page_names = reconstruction.clickstream.pages
    step_masks = _resolve_path(path, reconstruction.clickstream)

    def count_neighbors(part: Part, parents: Parents) -> tuple[pl.DataFrame, pl.DataFrame]:
        page, parent = part.views.page, parents.parent
        first_views, last_views = _match_path(step_masks, page, parent)
        clicked_pages = page[mark_views(last_views, len(page))[parent]]
        has_child = mark_views(parent, len(page))
        endings = classify_view_endings(parent, last_views[~has_child[last_views]])
        # Matches can share a first view, and the mask counts it once.
        previous_views = parent[mark_views(first_views, len(page))[:-1]]
        previous_pages = np.where(previous_views >= 0, page[previous_views], ENTERED)
        return count_rows(page=np.concatenate([clicked_pages, endings])), count_rows(page=previous_pages)

    direction_counts = zip(*reconstruction.map_parents(count_neighbors), strict=True)
    return pl.concat(
        rank_pages(merge_counts(counts), page_names).select(pl.lit(direction).alias("direction"), pl.all())
        for direction, counts in zip(("next", "previous"), direction_counts, strict=True)
    )


def compute_click_distances(reconstruction: Reconstruction, path: Sequence[str], to: str) -> pl.DataFrame:
    """Return the views of `to` by their distance in clicks from `path`: clicks, count, share, cumulative."""
    step_masks = _resolve_path(path, reconstruction.clickstream)
    is_target = resolve_pages(to, reconstruction.clickstream)

    def count_distances(part: Part, parents: Parents) -> pl.DataFrame:
        page, parent = part.views.page, parents.parent
        _, last_views = _match_path(step_masks, page, parent)
        is_origin = mark_views(last_views, len(page))
        # Pointer jumping: each round doubles the distance to `ancestor`, until it is an origin or -1.
        ancestor, distance = parent.copy(), np.ones(len(page), np.int64)
        pending = np.flatnonzero((ancestor >= 0) & ~is_origin[ancestor])
        while len(pending):
            distance[pending] += distance[ancestor[pending]]
            ancestor[pending] = new_ancestors = ancestor[ancestor[pending]]
            pending = pending[(new_ancestors >= 0) & ~is_origin[new_ancestors]]
        return count_rows(clicks=distance[is_target[page] & (ancestor >= 0)])

    count = pl.col("count")
    distances = merge_counts(reconstruction.map_parents(count_distances)).sort("clicks")
    return distances.with_columns(share=count / count.sum(), cumulative=count.cum_sum() / count.sum())


def _resolve_path(path: Sequence[str], clickstream: Clickstream) -> list[BoolArray]:
    """Return a mask of page IDs for each step of `path`: a list of pages, one page, or "/a > /b"."""
    steps: list[Any] = list(path) if isinstance(path, Iterable) and not isinstance(path, str) else [path]
    if not steps:
        raise UsageError("a page is required: give one with --page")
    if len(steps) == 1 and _PATH_SEPARATOR in str(steps[0]) and steps[0] not in clickstream.pages:
        steps = steps[0].split(_PATH_SEPARATOR)
    return [resolve_pages(step, clickstream) for step in steps]


def _match_path(
    step_masks: list[BoolArray], page: Int32Array, parent: Int32Array
) -> tuple[Int64Array, Int64Array]:
    """Return the first and the last view of each chain of clicks whose pages match `step_masks`."""
    first_views = last_views = np.flatnonzero(step_masks[-1][page])
    for mask in reversed(step_masks[:-1]):
        parent_views = parent[first_views].astype(np.int64)
        is_match = (parent_views >= 0) & mask[page[parent_views]]
        first_views, last_views = parent_views[is_match], last_views[is_match]
    return first_views, last_views
