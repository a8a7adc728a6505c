"""From the tracker's requests in a log to a `Clickstream`, with the recorded parent of each view."""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from footpath.ingest.requests.drop_counter import DropCounter, LineTrace
from footpath.ingest.result import IngestResult
from footpath.model import drop_reasons
from footpath.model.clickstream import WITHHELD, Clickstream, DropCounts, Views, compute_part_bounds
from footpath.model.columns import VIEW_COLUMNS, ColumnValues
from footpath.options.reading import ReadOptions
from footpath.options.split import DEFAULT_SPLIT, THESIS_SPLIT
from footpath.runtime.arrays import BoolArray, Int32Array, Int64Array, UInt8Array, expand_offsets
from footpath.runtime.hashing import HashIndex
from footpath.tracker.navigation import INFER_FROM_ORDER, INFER_FROM_REFERRER, resolve_navigations
from footpath.tracker.queries import factorize_strings, intern_hashes
from footpath.tracker.validation import validate_requests
from footpath.urls.masking import find_mask_candidates
from footpath.urls.view_filter import ViewFilter

# Page requests with these outcomes are recounted as `NOT_TRACKER`, so that the reasons count only the
# tracker's requests.
_PAGE_REQUEST_REASONS = (
    drop_reasons.VIEW,
    drop_reasons.RELOAD,
    drop_reasons.OUT_OF_PERIOD,
    drop_reasons.EXCLUDED,
)


class RecordedPart(NamedTuple):
    """What the tracker recorded about the views of one part. Rows are those of that part."""

    visit_offsets: Int64Array  # Of the visits that the browser identified, which a split may cut further.
    parent: Int32Array  # The row of the view in which the link was clicked, or -1.
    returns_to: Int32Array  # The row of the view that Back or Forward displayed again, or -1.
    is_inferred: BoolArray  # Whether the log has no referrers, so that the parent is just the previous view.
    log_visitor_ids: Int64Array  # By visitor: the ID among the visitors of the log's page requests, or -1.


@dataclass(frozen=True)
class TrackedViews:
    """Every view that the tracker recorded."""

    clickstream: Clickstream
    recorded_parts: list[RecordedPart]  # One for each of `clickstream.parts`.
    default_split: str  # The split rules that apply without `--split`.
    drop_reason: UInt8Array  # For each tracker request, in line order.


def read_tracked_views(result: IngestResult, options: ReadOptions) -> TrackedViews:
    """Return the views in the tracker requests of `result`. The drop counts still cover every log line."""
    log_clickstream = result.clickstream
    requests, pages, sources = validate_requests(result.tracker_requests, log_clickstream, options)
    drop_reason = requests["drop_reason"].to_numpy(writable=True)
    order = _sort_requests(requests.filter(pl.col("drop_reason") == drop_reasons.VIEW))
    visitor_offsets = _find_run_offsets(order["visitor"])
    row_bounds = visitor_offsets[compute_part_bounds(visitor_offsets)].tolist()
    results = log_clickstream.context.map_parallel(
        lambda part_order: _build_part(requests, part_order, drop_reason),
        [order[start:end] for start, end in pairwise(row_bounds)],
    )
    parts = [views for views, _ in results]

    ip_addresses = None
    if options.keep_addresses:
        ip_addresses = result.tracker_requests["address"].gather(order["row"].gather(visitor_offsets[:-1]))
    clickstream = replace(
        log_clickstream,
        parts=parts,
        pages=_rename_pages(parts, pages, log_clickstream, options),
        sources=sources,
        drop_counts=_recount_drops(log_clickstream.drop_counts, drop_reason),
        columns=_copy_client_columns(log_clickstream, results),
        events=None,
        recovery_percent=None,
        is_plain_fetch=None,
        ip_addresses=ip_addresses,
        visitor_key="the tracker's random name",
        is_estimated=False,
        notices=[],  # They concern the identification of visitors and sites, which the tracker does itself.
    )
    # The thesis's tracker ends a visit only when the browser closes, so its visits need the thesis's limits.
    is_thesis_format = requests["navigation_type"].is_in([INFER_FROM_REFERRER, INFER_FROM_ORDER])
    is_mostly_thesis_format = is_thesis_format.gather(order["row"]).sum() * 2 > len(order)
    default_split = THESIS_SPLIT if is_mostly_thesis_format else DEFAULT_SPLIT
    return TrackedViews(clickstream, [recorded for _, recorded in results], default_split, drop_reason)


def trace_tracker_lines(
    result: IngestResult, options: ReadOptions, trace: LineTrace
) -> tuple[DropCounts, dict[int, int]]:
    """Return the drop counts under `--tracked`, and the drop reason of each line in `trace` by position."""
    tracked = read_tracked_views(result, options)
    counter = DropCounter(
        traced_lines={
            position: drop_reasons.NOT_TRACKER if reason in _PAGE_REQUEST_REASONS else reason
            for position, reason in result.drop_counter.traced_lines.items()
        }
    )
    line_positions = result.tracker_requests["line_position"].to_numpy()
    counter.trace_lines(trace, line_positions, tracked.drop_reason, include_views=True)
    return tracked.clickstream.drop_counts, counter.traced_lines


def _copy_client_columns(
    log_clickstream: Clickstream, parts: list[tuple[Views, RecordedPart]]
) -> dict[str, ColumnValues]:
    """Give each visitor its device and country in the log. The other columns describe page requests."""
    columns = {}
    for name in (column.name for column in VIEW_COLUMNS if column.describes_client):
        if values := log_clickstream.columns.get(name):
            log_parts = zip(values.part_ids, log_clickstream.parts, strict=True)
            first_ids = [ids[views.visitor_offsets[:-1]] for ids, views in log_parts]
            id_by_visitor = np.concatenate(
                [*first_ids, np.zeros(1, np.int32)]
            )  # Null for a visitor ID of -1.
            part_ids = [
                np.repeat(id_by_visitor[recorded.log_visitor_ids], np.diff(views.visitor_offsets))
                for views, recorded in parts
            ]
            columns[name] = values._replace(part_ids=part_ids)
    return columns


def _recount_drops(log_counts: DropCounts, drop_reason: UInt8Array) -> DropCounts:
    """Return `log_counts` with page requests dropped, and tracker requests counted by their `drop_reason`."""
    names = drop_reasons.NAMES
    dropped = Counter(log_counts.dropped)
    for reason in _PAGE_REQUEST_REASONS:
        del dropped[names[reason]]
    dropped[names[drop_reasons.NOT_TRACKER]] = log_counts.lines - dropped.total()
    dropped[names[drop_reasons.TRACKER]] -= len(drop_reason)
    dropped.update({names[reason]: count for reason, count in enumerate(np.bincount(drop_reason).tolist())})
    del dropped[names[drop_reasons.VIEW]]
    return DropCounts(log_counts.lines, {name: count for name, count in dropped.items() if count > 0})


def _sort_requests(requests: pl.DataFrame) -> pl.DataFrame:
    """Return each request's `row`, sorted by `visitor` and `visit`, which become IDs in order of first time.

    Requests within one second may be logged in any order, so the script's sequence number breaks ties.
    """
    requests = requests.select("row", "visitor", "visit", "time", "sequence_number")
    requests = requests.sort("time", maintain_order=True)
    visitor_ids, _ = intern_hashes(requests["visitor"].to_numpy(), HashIndex())
    # Adding the visitor ID separates equal visit tokens of different visitors.
    visit_ids, _ = intern_hashes(requests["visit"].to_numpy() + visitor_ids, HashIndex())
    requests = requests.with_columns(visitor=visitor_ids, visit=visit_ids)
    return requests.sort("visitor", "visit", "time", "sequence_number", "row").select(
        "row", "visitor", "visit"
    )


def _build_part(
    requests: pl.DataFrame, order: pl.DataFrame, drop_reason: UInt8Array
) -> tuple[Views, RecordedPart]:
    """Return the views among the `requests` in `order`, and set `drop_reason` for reloads and duplicates."""
    requests = requests.drop(order.columns)[order["row"]].hstack(order)
    navigations = resolve_navigations(requests, _find_run_offsets(order["visit"]))
    drop_reason[order["row"].to_numpy()] = navigations.drop_reason
    is_view = navigations.drop_reason == drop_reasons.VIEW
    # From request rows to view rows. The appended element maps -1 to itself.
    view_rows = np.append(np.cumsum(is_view, dtype=np.int32) - 1, np.int32(-1))
    parent, returns_to = view_rows[navigations.parent[is_view]], view_rows[navigations.returns_to[is_view]]

    views = requests.select("visitor", "visit", "time", "page", "referrer", "navigation_type", "client")
    views = views.filter(is_view)
    time, page, referrer = (views[name].to_numpy(writable=True) for name in ("time", "page", "referrer"))
    referrer = np.where(parent >= 0, page[parent], np.where(returns_to >= 0, np.int32(WITHHELD), referrer))
    visitor_offsets = _find_run_offsets(views["visitor"])
    recorded = RecordedPart(
        visit_offsets=_find_run_offsets(views["visit"]),
        parent=parent,
        returns_to=returns_to,
        is_inferred=(views["navigation_type"] == INFER_FROM_ORDER).to_numpy(),
        log_visitor_ids=np.maximum.reduceat(views["client"].fill_null(-1).to_numpy(), visitor_offsets[:-1]),
    )
    return Views(visitor_offsets, time, page, referrer), recorded


def _rename_pages(
    parts: list[Views], pages: pl.Series, log_clickstream: Clickstream, options: ReadOptions
) -> pl.Series:
    """Apply masking and `--group`: return the new page names, and replace the page IDs in `parts` in place.

    This follows reload detection, because a click between two pages of one group is not a reload.
    """
    hosts, paths = pages.str.extract_groups("(?s)^([^/]*)(.*)").struct.unnest()
    candidates = find_mask_candidates(paths, options.keep_unmasked)
    if not options.group and not len(candidates.rows):
        return pages
    page_visitors = (
        (views.page, expand_offsets(views.visitor_offsets) + (np.int64(index) << 32))
        for index, views in enumerate(parts)
    )
    is_in_log = (hosts.gather(candidates.rows) + candidates.public_names).is_in(
        log_clickstream.pages.implode()
    )
    names = hosts + candidates.apply(
        paths, is_in_log.to_numpy() | candidates.find_public(len(pages), page_visitors)
    )
    view_filter = ViewFilter.from_options(options, log_clickstream.site_profile.aliases)
    grouped_pages, new_ids = factorize_strings(view_filter.apply_groups(names).alias(pages.name))
    for views in parts:
        views.page[:] = new_ids[views.page]
        is_page = views.referrer >= 0
        views.referrer[is_page] = new_ids[views.referrer[is_page]]
    return grouped_pages


def _find_run_offsets(ids: pl.Series) -> Int64Array:
    """Return the start of each run of equal, non-negative `ids`, followed by their total number."""
    return np.append(np.flatnonzero(np.diff(ids.to_numpy(), prepend=-1)), len(ids))
