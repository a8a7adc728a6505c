"""Extracts the events of `model.events` from one partition, without those of robots and scanners."""

from typing import Any

import numpy as np

from footpath.ingest.profile.sites import Sites
from footpath.ingest.requests import records
from footpath.ingest.requests.records import ClientRequests
from footpath.ingest.views.deduplication import SelectedViews, get_referrer_key
from footpath.model import drop_reasons
from footpath.model.clickstream import FIRST_SOURCE
from footpath.model.events import MIN_ERROR_STATUS
from footpath.runtime.arrays import (
    RecordArray,
    UInt8Array,
    pack_pair,
)
from footpath.runtime.jit import inlined, kernel

PARTITION_EVENT = np.dtype(
    [
        ("identity", np.int64),
        ("time", np.int64),
        (
            "page",
            np.int64,
        ),  # A page key of `SelectedViews`. For a URL that is no page, it holds the URL's ID.
        ("referrer", np.int64),  # As in `SelectedViews`.
        # Times may be whole seconds, so this counts the visitor's earlier views that have the same time.
        ("tie_count", np.int32),
        ("status", np.int16),
        ("is_posted", np.bool_),
        ("is_page", np.bool_),
        ("is_click", np.bool_),  # Whether the visitor had viewed the referrer.
    ]
)
# Nobody sees these as a failure: a challenge to sign in, and connections that closed without a response.
_UNSEEN_STATUSES = (401, 407, 408, 444, 460, 499)
_MIN_SERVER_ERROR = 500
_MAX_UNLINKED_ERRORS = 2  # Or as many as the visitor has views. A person mistypes a URL or retries one.
_CLICK_LOOKBACK = 64  # Views.


def extract_events(
    partition: ClientRequests, visitor_reasons: UInt8Array, views: SelectedViews, sites: Sites
) -> RecordArray:
    """Return `PARTITION_EVENT` records, by visitor and time, for the visitors who are people."""
    events = np.empty(len(partition.requests), PARTITION_EVENT)
    return events[: _fill_events(partition, visitor_reasons, views, sites, events)].copy()


@kernel
def _fill_events(
    partition: ClientRequests,
    visitor_reasons: UInt8Array,
    views: SelectedViews,
    sites: Sites,
    events: RecordArray,
) -> int:
    event_count = end = end_view = 0
    for visitor in range(len(partition.clients)):
        client, first_event = partition.clients[visitor], event_count
        start, end = end, end + client.request_count
        first_view = first_tie = view = end_view
        end_view += views.view_counts[visitor]
        has_rendered = False
        for index in range(start, end if visitor_reasons[visitor] == drop_reasons.VIEW else start):
            request = partition.requests[index]
            has_rendered |= records.IS_SUBRESOURCE[request.role] or request.flags & records.IS_REFERENCED != 0
            if not _is_event(request, sites):
                continue
            while first_tie < end_view and views.time[first_tie] < request.time:
                first_tie += 1
            view = max(view, first_tie)
            while view < end_view and views.time[view] == request.time and views.request_index[view] < index:
                view += 1
            event = events[event_count]
            event_count += 1
            event.identity, event.time, event.tie_count = client.identity, request.time, view - first_tie
            event.status, event.is_posted = request.status, request.flags & records.WAS_POSTED != 0
            event.is_page = records.HAS_URL[request.role] and request.target >= 0
            host = sites.canonical_host[request.host] if sites.has_several else 0
            event.page = pack_pair(host, request.target if event.is_page else request.url)
            event.referrer, event.is_click = get_referrer_key(request, sites), False
            for earlier_view in range(max(first_view, view - _CLICK_LOOKBACK), view):
                event.is_click |= views.page[earlier_view] == event.referrer
        if event_count > first_event:
            event_count = _drop_probes(
                events, first_event, event_count, client, end_view - first_view, has_rendered
            )
    return event_count


@inlined
def _is_event(request: Any, sites: Sites) -> bool:
    if request.role == records.ERROR:
        return bool(request.target >= 0 and request.status not in _UNSEEN_STATUSES)
    if request.flags & records.WAS_POSTED:
        return bool(request.status < MIN_ERROR_STATUS and request.url >= 0)
    return bool(
        request.role == records.REDIRECT and request.target >= 0 and get_referrer_key(request, sites) >= 0
    )


@inlined
def _drop_probes(
    events: RecordArray, first: int, end: int, client: Any, view_count: int, has_rendered: bool
) -> int:
    """Compact one visitor's `events[first:end]` to those that a person made, and return their new end.

    The robot rules judge views, so they pass a scanner that has one view or none. An error therefore needs
    evidence of its own: it is a click on a viewed page, or its visitor otherwise behaves as a browser does.
    `has_rendered` is whether a subresource of the visitor named a referrer.
    """
    unlinked_count = 0
    for index in range(first, end):
        unlinked_count += (
            MIN_ERROR_STATUS <= events[index].status < _MIN_SERVER_ERROR and not events[index].is_click
        )
    is_scanner = unlinked_count > max(_MAX_UNLINKED_ERRORS, view_count)
    # A server's default error page loads nothing, but the browser still requests the icon, if only in vain.
    has_requested_icon = client.flags & records.LOADED_OTHER != 0 and client.probe_score == 0
    kept_end = first
    for index in range(first, end):
        event = events[index]
        if event.status < MIN_ERROR_STATUS or event.is_click:
            is_kept = view_count > 0
        elif event.status >= _MIN_SERVER_ERROR:
            is_kept = not is_scanner and (has_rendered or view_count > 0)
        else:  # Scanners often send the target as its own referrer.
            is_browser = (
                has_rendered or view_count > 1 or (has_requested_icon and event.referrer <= FIRST_SOURCE)
            )
            is_kept = is_browser and not is_scanner and event.referrer != event.page
        if is_kept:
            events[kept_end] = events[index]
            kept_end += 1
    return kept_end
