"""Names the partitions' events, applies the user's filters, and places them among the final views."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from footpath.ingest.learning.learner import build_naming
from footpath.ingest.requests.string_attributes import StringPools
from footpath.model.clickstream import FIRST_SOURCE, Clickstream, Views
from footpath.model.events import EVENT, Events
from footpath.runtime.arrays import (
    Int64Array,
    RecordArray,
    compute_offsets,
    concat_records,
    factorize,
    unpack_pairs,
)
from footpath.runtime.jit import kernel
from footpath.urls.masking import mask_hosts, mask_like_pages
from footpath.urls.page_names import normalize_pages
from footpath.urls.view_filter import ViewFilter


def merge_events(
    partition_events: Sequence[RecordArray],
    pools: StringPools,
    clickstream: Clickstream,
    visitors: Sequence[RecordArray],
) -> Events:
    """Name, filter and place `partition_events`. `visitors` has the `VISITOR` records of each part."""
    view_filter = ViewFilter.from_options(clickstream.options, clickstream.site_profile.aliases)
    raw_events, context = concat_records(partition_events), clickstream.context
    page_keys, page_indices = np.unique(
        np.where(raw_events["is_page"], raw_events["page"], ~raw_events["page"]), return_inverse=True
    )
    referrer_keys, referrer_indices = np.unique(raw_events["referrer"], return_inverse=True)
    names = _name_pages(np.append(page_keys, referrer_keys[referrer_keys >= 0]), pools, clickstream)
    pages, referring_pages = names[: len(page_keys)], view_filter.apply_groups(names[len(page_keys) :])
    is_kept = view_filter.is_allowed(pages).to_numpy()[page_indices]
    is_kept &= (raw_events["time"] >= view_filter.since) & (raw_events["time"] < view_filter.until)
    pages, page_ids = factorize(view_filter.apply_groups(pages))
    referrers, referrer_ids = factorize(_name_referrers(referrer_keys, referring_pages, pools))
    raw_events["page"], raw_events["referrer"] = page_ids[page_indices], referrer_ids[referrer_indices]
    rows = np.flatnonzero(is_kept)
    raw_events = raw_events.take(rows[np.argsort(raw_events["identity"][rows], kind="stable")])
    identities, event_counts = np.unique(raw_events["identity"], return_counts=True)
    offsets, has_views = compute_offsets(event_counts), np.zeros(len(identities), np.bool_)

    def take_events(owners: Int64Array, visitor_indices: Int64Array) -> tuple[RecordArray, RecordArray]:
        """Return the events of `owners`, which index `identities`, and their tie counts."""
        counts = event_counts[owners]
        first_rows = np.repeat(offsets[owners] - compute_offsets(counts)[:-1], counts)
        selected = raw_events.take(first_rows + np.arange(len(first_rows)))
        events = np.zeros(len(selected), EVENT)
        events["visitor"] = np.repeat(visitor_indices, counts)
        for name in ("time", "page", "referrer", "status", "is_posted"):
            events[name] = selected[name]
        return events, np.ascontiguousarray(selected["tie_count"])

    def build_part(index: int) -> RecordArray:
        part_identities = np.ascontiguousarray(visitors[index]["identity"])
        visitor_indices = np.flatnonzero(may_have_events.take(part_identities & identity_mask))
        owners = np.searchsorted(identities, part_identities[visitor_indices])
        is_found = identities.take(owners, mode="clip") == part_identities[visitor_indices]
        owners, visitor_indices = owners[is_found], visitor_indices[is_found]
        has_views[owners] = True
        events, tie_counts = take_events(owners, visitor_indices)
        _fill_next_rows(clickstream.parts[index], tie_counts, events)
        return context.spill_store.put_array(events)

    # A bitmap of the identities' low bits rules out most visitors without a search.
    identity_mask = (1 << (8 * len(identities)).bit_length()) - 1
    may_have_events = np.zeros(identity_mask + 1, np.bool_)
    may_have_events[identities & identity_mask] = True
    parts = context.map_parallel(build_part, range(len(visitors)))
    owners = np.flatnonzero(~has_views)
    return Events(parts, take_events(owners, np.arange(len(owners)))[0], pages, referrers)


@kernel
def _fill_next_rows(views: Views, tie_counts: RecordArray, events: RecordArray) -> None:
    row = 0
    for index in range(len(events)):
        event = events[index]
        row, end = max(row, views.visitor_offsets[event.visitor]), views.visitor_offsets[event.visitor + 1]
        while row < end and views.time[row] < event.time:
            row += 1
        event.next_row = min(row + tie_counts[index], end)
        while (
            event.next_row > row and views.time[event.next_row - 1] > event.time
        ):  # Some ties were excluded.
            event.next_row -= 1


def _name_pages(keys: Int64Array, pools: StringPools, clickstream: Clickstream) -> pl.Series:
    """Return the name of each page key. The complement of a key holds a URL, not yet a page name."""
    host_ids, url_ids = unpack_pairs(np.where(keys < 0, ~keys, keys))
    names = pools.urls.to_series().gather(url_ids)
    if len(url_rows := np.flatnonzero(keys < 0)):
        naming = build_naming(clickstream.site_profile.decisions, clickstream.options)
        names.scatter(url_rows, normalize_pages(names.gather(url_rows), naming))
    names = mask_like_pages(names, clickstream.pages, clickstream.options.keep_unmasked)
    return pools.hosts.to_series().gather(host_ids) + names


def _name_referrers(keys: Int64Array, pages: pl.Series, pools: StringPools) -> pl.Series:
    """Return a page, an external host or null for each of the sorted `keys`. `pages` names those from 0."""
    hosts = pools.hosts.to_series().gather(FIRST_SOURCE - keys[keys <= FIRST_SOURCE])
    return pl.concat([mask_hosts(hosts), hosts.clear(len(keys) - len(hosts) - len(pages)), pages])
