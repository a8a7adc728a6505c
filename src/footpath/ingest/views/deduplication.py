"""Selects each person's views: drops reloads and unused prefetches, follows redirects, and recovers views."""

from typing import Any, NamedTuple

import numpy as np

from footpath.ingest.learning.relabeling import SiteModel
from footpath.ingest.profile.prefetches import MAX_PREFETCH_DELAY, can_prefetch_unmarked, was_displayed
from footpath.ingest.profile.sites import Sites
from footpath.ingest.requests import records
from footpath.ingest.requests.records import ROOT_PAGE, ClientRequests
from footpath.ingest.views import display
from footpath.model import drop_reasons
from footpath.model.clickstream import FIRST_SOURCE, NO_REFERRER, WITHHELD
from footpath.runtime.arrays import Int32Array, Int64Array, RecordArray, UInt8Array, pack_pair, pack_pairs
from footpath.runtime.durations import MINUTE, SECOND
from footpath.runtime.jit import inlined, kernel

_RELOAD_WINDOW = 30 * MINUTE
_REDIRECT_WINDOW = 5 * SECOND
# A typed URL has no referrer either, and may follow a redirect to a cached page, so this window is shorter.
_REFERRERLESS_REDIRECT_WINDOW = SECOND
_VIEW_LOOKBACK = 64
_REQUEST_LOOKAHEAD = 64
_MAX_LOGGING_DELAY = MINUTE  # A slow or streamed page may be logged after the subresources that it loads.
_NO_PAGE = -1

# One visitor's progress through its requests.
_STATE = np.dtype(
    [
        ("first_view", np.int64),
        ("view_count", np.int64),  # Of all visitors so far.
        ("current_page", np.int64),  # The key of the page that was last seen displayed, or `_NO_PAGE`.
        ("redirect_index", np.int64),  # The last request, if it was redirected, or -1.
        ("redirect_referrer", np.int64),
        ("has_unused_prefetch", np.bool_),
        ("prefetches_unmarked", np.bool_),
    ],
    align=True,
)


class SelectedViews(NamedTuple):
    """One partition's views. With several sites, a page key is `pack_pair(canonical_host, page)`."""

    view_counts: Int32Array  # By visitor.
    request_index: Int32Array  # The request whose line the view takes.
    time: Int64Array
    page: Int64Array  # A page key.
    referrer: Int64Array  # A page key, or a code of `model.clickstream` with host IDs as the sources.
    recovery_percent: UInt8Array  # As in `Clickstream`.
    drop_reasons: UInt8Array  # By request.


def deduplicate_views(
    partition: ClientRequests,
    visitor_reasons: UInt8Array,
    sites: Sites,
    model: SiteModel,
    has_unmarked_prefetches: bool,
) -> SelectedViews:
    """Return the views of the visitors whose `visitor_reasons` is `VIEW`."""
    request_count = len(partition.requests)
    views = SelectedViews(
        view_counts=np.zeros(len(visitor_reasons), np.int32),
        request_index=np.empty(request_count, np.int32),
        time=np.empty(request_count, np.int64),
        page=np.empty(request_count, np.int64),
        referrer=np.empty(request_count, np.int64),
        recovery_percent=np.empty(request_count, np.uint8),
        drop_reasons=np.empty(request_count, np.uint8),
    )
    state = np.zeros(1, _STATE)
    _select_views(
        partition.clients,
        partition.requests,
        visitor_reasons,
        sites,
        model,
        has_unmarked_prefetches,
        state,
        views,
    )
    by_view = ("request_index", "time", "page", "referrer", "recovery_percent")
    return views._replace(**{name: getattr(views, name)[: state[0]["view_count"]] for name in by_view})


def add_site_keys(views: SelectedViews, partition: ClientRequests, sites: Sites) -> None:
    """Pack the site into each page key even if there is only one, since a later log may show more."""
    if not sites.has_several:
        hosts = sites.canonical_host[partition.requests["host"][views.request_index]]
        views.page[:] = pack_pairs(hosts, views.page)
        views.referrer[:] = pack_pairs(hosts, views.referrer)  # A negative code stays as it is.


@kernel
def _select_views(
    visitors: RecordArray,
    requests: RecordArray,
    visitor_reasons: UInt8Array,
    sites: Sites,
    model: SiteModel,
    has_unmarked_prefetches: bool,
    states: RecordArray,
    out: SelectedViews,
) -> None:
    state, end = states[0], 0
    for visitor in range(len(visitors)):
        start, end = end, end + visitors[visitor].request_count
        state.first_view, state.current_page, state.redirect_index = state.view_count, _NO_PAGE, -1
        state.has_unused_prefetch = False
        state.prefetches_unmarked = has_unmarked_prefetches and can_prefetch_unmarked(visitors[visitor])
        for index in range(start, end):
            request = requests[index]
            is_candidate = records.IS_VIEW_CANDIDATE[request.role]
            out.drop_reasons[index] = visitor_reasons[visitor] if is_candidate else request.drop_reason
            if visitor_reasons[visitor] != drop_reasons.VIEW:
                continue
            referrer = get_referrer_key(request, sites)
            percent = (
                _estimate_display(requests, index, end, referrer, model, state, out) if is_candidate else 0
            )
            is_line_free = records.IS_SUBRESOURCE[request.role] or (
                is_candidate and percent == display.NOT_DISPLAYED
            )
            if is_line_free and is_candidate:
                out.drop_reasons[index], state.has_unused_prefetch = drop_reasons.PREFETCH, True
            may_reveal = is_line_free or (state.has_unused_prefetch and records.HAS_URL[request.role])
            if may_reveal and referrer >= 0 and referrer != state.current_page and model.recovers_views:
                _recover_referrer(requests, start, index, end, is_line_free, sites, state, out)
                state.current_page = referrer
            if percent != display.NOT_DISPLAYED or request.role == records.REDIRECT:
                _add_navigation(requests, index, referrer, percent, sites, state, out)
        out.view_counts[visitor] = state.view_count - state.first_view


@inlined
def _estimate_display(
    requests: RecordArray,
    index: int,
    end: int,
    referrer: int,
    model: SiteModel,
    state: Any,
    out: SelectedViews,
) -> int:
    """Return the percent probability that the view candidate `index` was displayed when it was requested."""
    request, last_view = requests[index], state.view_count - 1
    if request.role == records.PAGE_DATA and not model.recovers_views:
        return display.NOT_DISPLAYED
    if request.flags & records.IS_SPECULATIVE:
        return display.estimate_display(requests, index, end, model)
    if state.prefetches_unmarked and request.role == records.PAGE and last_view >= state.first_view:
        is_quick = request.time - out.time[last_view] < MAX_PREFETCH_DELAY and referrer == out.page[last_view]
        if is_quick and request.target != request.referrer and not was_displayed(requests, index, end):
            return display.NOT_DISPLAYED
    return display.REQUESTED


@inlined
def _add_navigation(
    requests: RecordArray,
    index: int,
    referrer: int,
    percent: int,
    sites: Sites,
    state: Any,
    out: SelectedViews,
) -> None:
    """Add the view that request `index` displayed, unless it was redirected or repeats one."""
    request, page = requests[index], _get_page_key(requests[index].target, requests[index].host, sites)
    previous_page = out.page[state.view_count - 1] if state.view_count > state.first_view else _NO_PAGE
    if state.redirect_index >= 0 and _follows_redirect(
        request, referrer, requests[state.redirect_index], previous_page, sites
    ):
        referrer = state.redirect_referrer
    if request.role == records.REDIRECT:
        state.redirect_index, state.redirect_referrer = index, referrer
        return
    state.redirect_index, state.current_page = -1, page
    out.drop_reasons[index] = _classify_repeat(request, page, state, out)
    if request.flags & records.IS_SPECULATIVE and request.role == records.PAGE_DATA and page == referrer:
        out.drop_reasons[index] = drop_reasons.RELOAD  # A page refreshed its own data.
    if out.drop_reasons[index] == drop_reasons.VIEW:
        has_page_request = request.role != records.PAGE_DATA and request.role != records.PREFETCH
        is_certain = (
            has_page_request and percent >= display.NAMED and request.flags & records.IS_RECOVERED == 0
        )
        _append_view(
            index, request.time, page, referrer, 0 if is_certain else min(percent, display.NAMED), state, out
        )


@inlined
def _recover_referrer(
    requests: RecordArray,
    start: int,
    index: int,
    end: int,
    is_line_free: bool,
    sites: Sites,
    state: Any,
    out: SelectedViews,
) -> None:
    """Add a view of the page that request `index` names as its referrer, if it was displayed unseen."""
    request, page = requests[index], get_referrer_key(requests[index], sites)
    source = display.find_revealed_request(requests, start, index, out.drop_reasons)
    last_time = out.time[state.view_count - 1] if state.view_count > state.first_view else 0
    is_in_visit = state.view_count > state.first_view and request.time - last_time < _RELOAD_WINDOW
    if source >= 0:
        prefetch_referrer = get_referrer_key(requests[source], sites)
        is_from_current_page = prefetch_referrer == state.current_page or prefetch_referrer < 0
        if _was_viewed(page, request.time, state, out) and not is_from_current_page:
            return  # Going Back is likelier than a click on a link that some earlier page prefetched.
        time = request.time if is_line_free else max(requests[source].time, last_time)
        referrer = prefetch_referrer if is_from_current_page else WITHHELD
        out.drop_reasons[source] = _classify_repeat(request, page, state, out)
        if out.drop_reasons[source] == drop_reasons.VIEW:
            _append_view(source, time, page, referrer, display.NAMED, state, out)
    elif (
        source == display.NEVER_REQUESTED
        and is_line_free
        and _can_reveal_page(requests, index, end, is_in_visit)
    ):
        out.drop_reasons[index] = drop_reasons.VIEW
        referrer = state.current_page if is_in_visit else NO_REFERRER
        _append_view(index, request.time, page, referrer, display.UNREQUESTED, state, out)


@inlined
def _can_reveal_page(requests: RecordArray, index: int, end: int, is_in_visit: bool) -> bool:
    """Return whether request `index` is enough evidence for a view of a page that was never requested."""
    request = requests[index]
    for later_index in range(index + 1, min(end, index + _REQUEST_LOOKAHEAD)):
        later = requests[later_index]
        if (
            later.time - request.time <= _MAX_LOGGING_DELAY
            and later.target == request.referrer
            and records.HAS_URL[later.role]
        ):
            return False
    if request.referrer == ROOT_PAGE:  # A request to another origin names only that, on whatever page.
        return bool(request.role == records.CODE_SUBRESOURCE and not is_in_visit)
    # Between visits, a background request is more likely from an open tab whose address has changed.
    return bool(
        is_in_visit or request.drop_reason == drop_reasons.ASSET or request.role == records.CODE_SUBRESOURCE
    )


@inlined
def _append_view(
    index: int, time: int, page: int, referrer: int, recovery_percent: int, state: Any, out: SelectedViews
) -> None:
    view = state.view_count
    out.request_index[view], out.time[view], out.recovery_percent[view] = index, time, recovery_percent
    out.page[view], out.referrer[view] = page, referrer
    state.view_count += 1


@inlined
def _get_page_key(page: int, host: int, sites: Sites) -> Any:
    return pack_pair(sites.canonical_host[host], page) if sites.has_several and page >= 0 else np.int64(page)


@inlined
def get_referrer_key(request: Any, sites: Sites) -> Any:
    host = request.referrer_host if request.referrer_host else request.host
    is_same_site = sites.canonical_host[host] == sites.canonical_host[request.host]
    if not (is_same_site or sites.is_own[host]):
        return np.int64(FIRST_SOURCE - host)
    # Browsers send other hosts only the origin, which looks like the home page.
    if request.referrer == ROOT_PAGE and (
        sites.is_origin_only[host] or (sites.has_several and not is_same_site)
    ):
        return np.int64(WITHHELD)
    return _get_page_key(request.referrer, host, sites)


@inlined
def _follows_redirect(request: Any, referrer: int, redirect: Any, previous_page: int, sites: Sites) -> bool:
    """Return whether `request` is the destination of `redirect`, and should inherit its referrer."""
    delay = request.time - redirect.time
    if referrer == NO_REFERRER:
        return bool(delay <= _REFERRERLESS_REDIRECT_WINDOW)
    redirect_page = _get_page_key(redirect.target, redirect.host, sites)
    is_posted_form = previous_page >= 0 and previous_page == redirect_page  # The form's page was displayed.
    return bool(delay <= _REDIRECT_WINDOW and referrer == redirect_page and not is_posted_form)


@inlined
def _classify_repeat(request: Any, page: int, state: Any, out: SelectedViews) -> int:
    """Return `RELOAD` or `DOWNLOAD_PART` if `request` repeats a recent view, and otherwise `VIEW`."""
    if request.role == records.DOWNLOAD_RANGE:  # A PDF viewer requests ranges between other views.
        return (
            drop_reasons.DOWNLOAD_PART if _was_viewed(page, request.time, state, out) else drop_reasons.VIEW
        )
    last_view = state.view_count - 1
    is_repeat = (
        last_view >= state.first_view
        and out.page[last_view] == page
        and request.time - out.time[last_view] < _RELOAD_WINDOW
    )
    return (
        drop_reasons.RELOAD if is_repeat and request.flags & records.IS_NOT_RELOAD == 0 else drop_reasons.VIEW
    )


@inlined
def _was_viewed(page: int, time: int, state: Any, out: SelectedViews) -> bool:
    view = state.view_count - 1
    while (
        view >= max(state.first_view, state.view_count - _VIEW_LOOKBACK)
        and time - out.time[view] < _RELOAD_WINDOW
    ):
        if out.page[view] == page:
            return True
        view -= 1
    return False
