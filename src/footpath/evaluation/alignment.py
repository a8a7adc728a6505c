"""Matches the views of a truth table to those of a log, whose visitor names and clock may differ.

A true view and a logged view are a candidate pair if they have the same page and nearly the same time.
Each candidate is a vote that their two visitors are the same, and views are paired greedily by those votes.
"""

from collections.abc import Callable

import numpy as np
import polars as pl

from footpath.mining.sequences import index_slices
from footpath.model.clickstream import Clickstream
from footpath.model.labeled_views import LabeledViews
from footpath.model.link_graph import lookup_page_ids
from footpath.runtime.arrays import BoolArray, Int64Array, compute_offsets, expand_offsets
from footpath.runtime.durations import SECOND
from footpath.runtime.jit import kernel

_MAX_LAG_SECONDS = 10  # A tracker reports a page only after it has loaded.
_MAX_NEIGHBORS = 16  # Candidates on each side of a view, so that a busy page does not take quadratic time.
_EXACT_VOTE_WEIGHT = 1000  # A vote with a lag of s seconds has 1 / (1 + s) of this weight.
_MIN_SYNCHRONIZED_FRACTION = 0.9  # The clocks agree if this fraction of the true views has no lag.
_PAGE_KEY_STRIDE = 2**33  # Seconds since 1970 need more than the 32 bits of a packed pair.
_EXACT_KEY = ["named_visitor", "page", "time"]


def align_views(clickstream: Clickstream, labels: LabeledViews) -> Int64Array:
    """Return, for each view of `labels`, the index of the same view in `clickstream`, or -1."""
    true_visitor = expand_offsets(labels.views.visitor_offsets)
    true_views = pl.DataFrame(
        {
            "true_view": np.arange(len(true_visitor)),
            "true_visitor": true_visitor,
            "named_visitor": _lookup_visitors_by_name(clickstream, labels)[true_visitor],
            "page": lookup_page_ids(labels.pages, clickstream.pages)[labels.views.page],
            "time": labels.views.time,
        }
    ).filter(pl.col("page") >= 0)
    matches = np.full(len(true_visitor), -1, np.int64)
    if true_views.is_empty():
        return matches

    candidates = _find_exact_candidates(clickstream, true_views)
    if len(candidates) < len(true_views):
        candidates = _rank_candidates(pl.concat([candidates, _find_near_candidates(clickstream, true_views)]))
    logged_views, logged_ids = np.unique(candidates["logged_view"].to_numpy(), return_inverse=True)
    is_taken = np.zeros(len(logged_views), np.bool_)
    _match_greedily(candidates["true_view"].to_numpy(writable=True), logged_ids, is_taken, matches)
    is_matched = matches >= 0
    matches[is_matched] = logged_views[matches[is_matched]]
    return matches


def _lookup_visitors_by_name(clickstream: Clickstream, labels: LabeledViews) -> Int64Array:
    """Return the logged visitor with the name of each true visitor, or -1. A log's names are visitor IDs."""
    if clickstream.visitor_names is not None:
        return lookup_page_ids(labels.visitor_names, clickstream.visitor_names).astype(np.int64)
    if clickstream.private_visitor_names is not None and labels.visitor_names.dtype == pl.String:
        return lookup_page_ids(labels.visitor_names, clickstream.private_visitor_names).astype(np.int64)
    return labels.visitor_names.cast(pl.Int64, strict=False).fill_null(-1).to_numpy()


def _find_exact_candidates(clickstream: Clickstream, true_views: pl.DataFrame) -> pl.DataFrame:
    """Return the pairs of views that have the same visitor name, page and time."""
    named_views = _number_duplicates(true_views.filter(pl.col("named_visitor") >= 0))

    def join_part(logged_views: pl.DataFrame) -> pl.DataFrame:
        visitors = pl.lit(logged_views["visitor"])
        is_in_part = pl.col("named_visitor").is_between(visitors.first(), visitors.last())
        logged_views = _number_duplicates(logged_views.with_columns(named_visitor="visitor"))
        pairs = logged_views.join(named_views.filter(is_in_part), [*_EXACT_KEY, "duplicate_index"])
        return pairs.with_columns(lag=pl.lit(0, pl.Int64))

    return _collect_candidates(clickstream, join_part)


def _find_near_candidates(clickstream: Clickstream, true_views: pl.DataFrame) -> pl.DataFrame:
    """Return the pairs of views that have the same page, and times within `_MAX_LAG_SECONDS`."""
    true_views = true_views.sort("page", "time", "true_view")
    true_keys = _compute_sort_keys(true_views)

    def join_part(logged_views: pl.DataFrame) -> pl.DataFrame:
        logged_views = logged_views.sort("page", "time")  # Sorted queries have fewer cache misses.
        logged_rows, true_rows = _find_neighbors(_compute_sort_keys(logged_views), true_keys)
        neighbors = true_views[true_rows].drop("page").rename({"time": "true_time"})
        return (
            logged_views[logged_rows].hstack(neighbors).with_columns(lag=pl.col("true_time") - pl.col("time"))
        )

    return _collect_candidates(clickstream, join_part)


def _collect_candidates(
    clickstream: Clickstream, join_part: Callable[[pl.DataFrame], pl.DataFrame]
) -> pl.DataFrame:
    """Call `join_part` with a table of each part's views, and concatenate the pairs that it returns."""
    parts = clickstream.parts
    first_visitors = compute_offsets(np.array([len(part.visitor_offsets) - 1 for part in parts]))
    first_views = compute_offsets(np.array([len(part.time) for part in parts]))

    def find_part_candidates(index: int) -> pl.DataFrame:
        views = parts[index]
        view_counts = np.diff(views.visitor_offsets)
        logged_views = pl.DataFrame(
            {
                "logged_view": np.arange(len(views.time)) + first_views[index],
                "visitor": expand_offsets(views.visitor_offsets) + first_visitors[index],
                "visitor_view_count": np.repeat(view_counts, view_counts),
                "page": views.page,
                "time": views.time,
            }
        )
        return join_part(logged_views).select(
            "true_view",
            "true_visitor",
            "logged_view",
            "visitor",
            "visitor_view_count",
            "lag",
            has_same_name=pl.col("named_visitor") == pl.col("visitor"),
        )

    indices = range(len(parts))
    return pl.concat(
        clickstream.context.map_parallel(find_part_candidates, indices, "Finding the true views")
    )


def _number_duplicates(views: pl.DataFrame) -> pl.DataFrame:
    """Add `duplicate_index`, which numbers the views with equal `_EXACT_KEY` so that they pair in order."""
    time = pl.col("time")
    tied_rows = views.select((time == time.shift()) | (time == time.shift(-1))).to_series().arg_true()
    tied_indices = views[tied_rows].select(pl.int_range(pl.len()).over(_EXACT_KEY)).to_series()
    duplicate_index = np.zeros(len(views), np.int64)
    duplicate_index[tied_rows.to_numpy()] = tied_indices.to_numpy()
    return views.with_columns(duplicate_index=duplicate_index)


def _compute_sort_keys(views: pl.DataFrame) -> Int64Array:
    return (views["page"].cast(pl.Int64) * _PAGE_KEY_STRIDE + views["time"] // SECOND).to_numpy()


def _find_neighbors(queries: Int64Array, sorted_keys: Int64Array) -> tuple[Int64Array, Int64Array]:
    """Return the index in `queries` and the index in `sorted_keys` of each pair of nearby keys."""
    middle = (np.searchsorted(sorted_keys, queries) + np.searchsorted(sorted_keys, queries, "right")) // 2
    first = np.maximum(np.searchsorted(sorted_keys, queries - _MAX_LAG_SECONDS), middle - _MAX_NEIGHBORS)
    end = np.minimum(
        np.searchsorted(sorted_keys, queries + _MAX_LAG_SECONDS, "right"), middle + _MAX_NEIGHBORS
    )
    _, key_indices = index_slices(first, end - first)
    return np.repeat(np.arange(len(queries)), end - first), key_indices


def _rank_candidates(candidates: pl.DataFrame) -> pl.DataFrame:
    """Drop the `candidates` that are probably coincidences, and sort the rest, most likely first."""
    lag, weight = pl.col("lag"), pl.col("weight")
    clock_offset_seconds = min((candidates["lag"] // SECOND).mode().sort(), key=abs, default=0)
    candidates = candidates.with_columns(lag=(lag - clock_offset_seconds * SECOND).abs())
    nearest = candidates.group_by("true_visitor", "visitor", "true_view").agg(lag.min())
    min_lags = nearest.group_by("true_view").agg(lag.min())
    clocks_agree = min_lags.select((lag == 0).mean() >= _MIN_SYNCHRONIZED_FRACTION).item()

    # If the clocks agree, only the votes without lag count as evidence.
    votes = nearest.group_by("true_visitor", "visitor").agg(
        vote_count=(lag == 0).sum() if clocks_agree else pl.len(),
        weight=(_EXACT_VOTE_WEIGHT // (1 + lag // SECOND)).sum(),
    )
    # A true visitor may match several logged visitors, as when a phone changes networks.
    is_best = weight == weight.max().over("true_visitor")
    votes = votes.filter((pl.col("vote_count") > 1) | (is_best & (pl.col("vote_count") > 0)))
    order = [-weight, "lag", ~pl.col("has_same_name"), "visitor_view_count", "true_view", "logged_view"]
    return candidates.join(votes, ["true_visitor", "visitor"]).sort(order)


@kernel
def _match_greedily(
    true_views: Int64Array, logged_ids: Int64Array, is_taken: BoolArray, matches: Int64Array
) -> None:
    """Accept each pair in order, unless one of its views is already matched."""
    for pair in range(len(true_views)):
        if matches[true_views[pair]] < 0 and not is_taken[logged_ids[pair]]:
            matches[true_views[pair]] = logged_ids[pair]
            is_taken[logged_ids[pair]] = True
