"""Masks the pages of selected views, and keeps the clicks between pages that get the same name apart."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import polars as pl

from footpath.ingest.views.partition_views import PartitionViews
from footpath.model.clickstream import NEVER_VIEWED
from footpath.runtime.arrays import BoolArray, Int32Array, Int64Array, RecordArray, compute_offsets
from footpath.runtime.execution import ExecutionContext
from footpath.urls.masking import PLACEHOLDER, MaskCandidates, find_mask_candidates

_NAMES_PER_BATCH = 1 << 17


def mask_viewed_pages(
    partitions: Sequence[PartitionViews],
    pages: pl.Series,
    stored_names: pl.Series | None,
    exempt_patterns: Sequence[str],
    context: ExecutionContext,
) -> tuple[pl.Series, BoolArray]:
    """Return, by page ID, the masked name and whether it may stand for other pages too."""
    names = pages if stored_names is None else stored_names
    candidates, is_public = find_private_pages(partitions, names, exempt_patterns, context)
    is_masked = np.zeros(len(pages), np.bool_)
    if stored_names is not None:
        is_masked |= ((names != pages) & names.str.contains(PLACEHOLDER)).to_numpy()
    is_masked[candidates.rows] = True
    if len(rows := np.flatnonzero(is_public)):
        is_masked[candidates.rows[rows]] = candidates.public_names.gather(rows).str.contains(PLACEHOLDER)
    return candidates.apply(names, is_public), is_masked


def find_private_pages(
    partitions: Sequence[PartitionViews],
    names: pl.Series,
    exempt_patterns: Sequence[str],
    context: ExecutionContext,
) -> tuple[MaskCandidates, BoolArray]:
    """Return the candidates for masking among the `names` that `partitions` use, and which of them are public."""
    is_used = np.zeros(len(names) + 1, np.bool_)  # The last item takes the negative codes.

    def mark_used(partition: PartitionViews) -> None:
        for name in ("page", "referrer"):
            is_used[_get_path_ids(partition.arrays[name])] = True

    context.map_parallel(mark_used, partitions)
    rows = np.flatnonzero(is_used[:-1]).astype(np.int32)
    batches = np.array_split(rows, len(rows) // _NAMES_PER_BATCH + 1)
    candidates = MaskCandidates.concat(
        context.map_parallel(partial(_find_batch_candidates, names, exempt_patterns), batches)
    )
    return candidates, candidates.find_public(len(names), _iter_page_visitors(partitions, context))


def _find_batch_candidates(
    names: pl.Series, exempt_patterns: Sequence[str], rows: Int32Array
) -> MaskCandidates:
    candidates = find_mask_candidates(names.gather(rows), exempt_patterns)
    return candidates._replace(rows=rows[candidates.rows])


def _iter_page_visitors(
    partitions: Sequence[PartitionViews], context: ExecutionContext
) -> Iterator[tuple[Int32Array, Int64Array]]:
    for visitors, arrays in context.spill_store.iter_releasing(partitions):
        yield _get_path_ids(arrays["page"]), np.repeat(visitors["household"], visitors["view_count"])


def _get_path_ids(page_keys: RecordArray) -> Int32Array:
    """Return the low half of each key, which may have a site in its high half, or -1 for a negative code."""
    return np.maximum(page_keys, -1).astype(np.int32, copy=False)


def compute_referrer_distances(part: PartitionViews, is_masked: BoolArray) -> Int32Array:
    """Return `Views.referrer_distance` for `part`, whose page IDs still tell masked pages apart."""
    page, referrer = part.arrays["page"], part.arrays["referrer"]
    clicks = np.flatnonzero((referrer >= 0) & is_masked[np.maximum(referrer, 0)])
    if not len(clicks):
        return np.empty(0, np.int32)
    offsets, distances = compute_offsets(part.visitors["view_count"]), np.zeros(len(page), np.int32)
    # Most clicks come from the previous row. If that is another visitor's, it lies outside the visit.
    is_adjacent = page[clicks - 1] == referrer[clicks]
    distances[clicks[is_adjacent]], clicks = 1, clicks[~is_adjacent]
    is_needed = np.zeros(len(is_masked), np.bool_)
    is_needed[referrer[clicks]] = True

    def list_rows(rows: Int64Array, pages: RecordArray) -> pl.DataFrame:
        return pl.DataFrame(
            {"row": rows, "visitor": np.searchsorted(offsets, rows, "right"), "page": pages[rows]}
        )

    views = list_rows(np.flatnonzero(is_needed[page]), page).with_columns(parent="row")
    matches = list_rows(clicks, referrer).join_asof(
        views, on="row", by=["visitor", "page"], allow_exact_matches=False, check_sortedness=False
    )
    distances[clicks] = (matches["row"] - matches["parent"]).fill_null(NEVER_VIEWED)
    return distances
