"""Corrects external referrers that are no arrival: returns from a payment or sign-in, and the site's mirrors."""

from typing import Any

from footpath.ingest.profile.sites import HostRoles
from footpath.ingest.requests import records
from footpath.ingest.views.deduplication import SelectedViews
from footpath.model.clickstream import FIRST_SOURCE, WITHHELD
from footpath.runtime.arrays import RecordArray
from footpath.runtime.durations import MINUTE
from footpath.runtime.jit import inlined, kernel

_MAX_ABSENCE = 30 * MINUTE
_PARENT_LOOKBACK = 8  # Views. Other tabs may have added some since the page that handed off.
_TEMPORARY_REDIRECTS = (302, 303, 307)


@kernel
def resolve_returns(views: SelectedViews, requests: RecordArray, roles: HostRoles) -> None:
    """Replace each `views.referrer` that is a return by the page that was left, or a mirror by `WITHHELD`."""
    end = 0
    for visitor in range(len(views.view_counts)):
        start, end = end, end + views.view_counts[visitor]
        for view in range(start, end):
            if views.referrer[view] > FIRST_SOURCE:
                continue
            host = FIRST_SOURCE - views.referrer[view]
            if roles.is_mirror[host]:
                views.referrer[view] = WITHHELD
            elif view > start and roles.is_external[host] and not roles.is_search_engine[host]:
                parent = _find_departure(views, requests, start, view, host, roles)
                if parent >= 0:
                    views.referrer[view] = views.page[parent]


@inlined
def _find_departure(
    views: SelectedViews, requests: RecordArray, first_view: int, view: int, host: int, roles: HostRoles
) -> int:
    """Return the view from which the visitor left for `host`, or -1 if `view` is an arrival."""
    previous_index, return_time = views.request_index[view - 1], requests[views.request_index[view]].time
    index, has_callback = views.request_index[view] - 1, False
    while index > previous_index and not _is_departure_candidate(requests[index], host):
        has_callback |= requests[index].role == records.REDIRECT
        index -= 1
    index = max(index, previous_index)
    request = requests[index]
    if return_time - request.time > _MAX_ABSENCE:
        return -1
    # A redirect that no page of the site follows led to another host.
    is_handoff = request.role == records.REDIRECT and request.status in _TEMPORARY_REDIRECTS
    is_handoff = is_handoff and request.referrer >= 0 and not roles.is_external[request.referrer_host]
    # A social network is a common source, so it must also return through a redirect, as a sign-in does.
    if is_handoff and (has_callback or roles.is_checkout[host] or not roles.is_well_known[host]):
        for parent in range(view - 1, max(first_view, view - _PARENT_LOOKBACK) - 1, -1):
            if requests[views.request_index[parent]].target == request.referrer:
                return parent
        return view - 1
    # A link or a script hands off without a request, so the evidence is the host and the manner of return.
    has_form = _was_posted(request) or _was_posted(requests[views.request_index[view]])
    is_return = roles.mostly_returns[host] and not roles.is_well_known[host] and (has_form or has_callback)
    return view - 1 if is_return or roles.is_checkout[host] else -1


@inlined
def _was_posted(request: Any) -> bool:
    return bool(request.flags & records.WAS_POSTED)


@inlined
def _is_departure_candidate(request: Any, host: int) -> bool:
    """Return whether `request` is a navigation, and not a step of the return from `host`."""
    is_navigation = request.role == records.REDIRECT or records.IS_HTML_PAGE[request.role]
    return bool(is_navigation and request.referrer_host != host)
