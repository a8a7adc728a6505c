"""Computes each visitor's behavioural features, and its counts for each host that its requests name."""

from typing import Any, NamedTuple

import numpy as np

from footpath.ingest.profile.prefetches import MAX_PREFETCH_DELAY, can_prefetch_unmarked, was_displayed
from footpath.ingest.requests import records
from footpath.ingest.requests.records import ROOT_PAGE, ClientRequests
from footpath.ingest.sources.inspection import OFFSET_BITS
from footpath.model.clickstream import NO_REFERRER
from footpath.runtime.arrays import Int32Array, Int64Array, RecordArray
from footpath.runtime.durations import MINUTE, SECOND
from footpath.runtime.jit import inlined, kernel

# Opening a list's links in tabs, or restoring a window, gives a person a burst of some tens of pages.
_BURST_PAGES, _BURST_DURATION = 30, 20 * SECOND
_SUSTAINED_PAGES, _SUSTAINED_DURATION = 100, 150 * SECOND
_HISTORY_SIZE = 128
_CLICK_LOOKBACK = 16  # A click's referrer is among this many of the visitor's last pages.
_MIN_READING_TIME = 6 * SECOND
_VISIT_TIMEOUT = 30 * MINUTE

VISITOR_FEATURES = np.dtype(
    [
        ("candidate_count", np.int32),  # Requests that may be views.
        ("page_count", np.int32),  # Candidates that are HTML pages, and not downloads or prefetches.
        ("login_count", np.int32),
        ("click_count", np.int32),  # Candidates whose referrer the visitor had recently requested.
        ("navigation_count", np.int32),  # Clicks whose referrer differs from that of the first candidate.
        ("slow_click_count", np.int32),  # Clicks at least `_MIN_READING_TIME` after the previous page.
        ("regular_gap_count", np.int32),  # Pages whose gap nearly equals the gap before it.
        ("referrer_switch_count", np.int32),  # Pages whose external referrer changed within a minute.
        # A browser names a page as the referrer of its code. A script may repeat the page's own referrer.
        ("referred_code_count", np.int32),
        ("inherited_code_count", np.int32),
        ("first_page", np.int32),
        ("first_referrer", np.int32),
        ("first_referrer_host", np.int32),
        ("first_host", np.int32),
        ("first_source_rank", np.int32),  # The file of the first candidate.
        ("is_too_fast", np.bool_),
        ("has_varied_referrers", np.bool_),  # Whether any candidate's referrer is not `first_referrer`.
    ],
    align=True,
)
# One visitor's counts for one host.
VISITOR_HOST = np.dtype(
    [
        ("visitor", np.int32),
        ("host", np.int32),
        ("request_count", np.int32),  # Candidates requested from the host.
        ("referral_count", np.int32),  # Candidates that the host referred.
        ("deep_referral_count", np.int32),  # Referrals from a page other than /.
        ("deep_click_count", np.int32),  # Deep referrals that are clicks, or name the requested page.
        ("root_click_count", np.int32),  # Referrals from / within a visit, after a request for /.
        ("unexplained_root_count", np.int32),  # Referrals from / within a visit, with no request for /.
        ("return_count", np.int32),  # Referrals within a visit, after a click on the site.
        ("has_referred_code", np.int32),  # 1 if the host referred a style sheet or script after a page.
        ("has_inherited_code", np.int32),  # 1 if it did so only as the referrer of that page too.
    ]
)
# A ring buffer of a visitor's last pages.
_HISTORY = np.dtype(
    [
        ("time", np.int64),
        ("page", np.int32),
        ("referrer", np.int32),
        ("external_host", np.int32),
        ("is_click", np.bool_),
    ],
    align=True,
)


class VisitorFeatures(NamedTuple):
    """What the visitors of one partition did."""

    visitors: RecordArray  # `VISITOR_FEATURES` for each visitor.
    visitor_hosts: RecordArray  # `VISITOR_HOST` records, ordered by visitor.
    firefox_clicks: Int64Array  # The argument of `detect_unmarked_prefetches`.


def compute_features(partition: ClientRequests, host_count: int) -> VisitorFeatures:
    visitor_count = len(partition.clients)
    features = VisitorFeatures(
        visitors=np.zeros(visitor_count, VISITOR_FEATURES),
        visitor_hosts=np.zeros(min(3 * len(partition.requests), visitor_count * host_count), VISITOR_HOST),
        firefox_clicks=np.zeros((2, 2), np.int64),
    )
    host_rows, history = np.full(host_count, -1, np.int32), np.zeros(_HISTORY_SIZE, _HISTORY)
    row_count = _fill_features(partition.clients, partition.requests, features, host_rows, history)
    return features._replace(visitor_hosts=features.visitor_hosts[:row_count])


@kernel
def _fill_features(
    visitors: RecordArray,
    requests: RecordArray,
    out: VisitorFeatures,
    host_rows: Int32Array,
    history: RecordArray,
) -> int:
    """Fill `out`, and return its number of `visitor_hosts`. `host_rows` holds each host's latest one."""
    visitor_hosts = out.visitor_hosts
    row_count = end = 0
    for visitor in range(len(visitors)):
        features, is_firefox = out.visitors[visitor], can_prefetch_unmarked(visitors[visitor])
        start, end = end, end + visitors[visitor].request_count
        for index in range(start, end):
            request, page_count = requests[index], features.page_count + 0
            is_code = (
                request.role == records.CODE_SUBRESOURCE and request.referrer_host != 0 and page_count > 0
            )
            if not (records.IS_VIEW_CANDIDATE[request.role] or is_code):
                continue
            if request.referrer_host:
                row_count = _ensure_host_row(
                    visitor_hosts, host_rows, row_count, visitor, request.referrer_host
                )
            previous = history[(page_count - 1) % _HISTORY_SIZE]
            if is_code:
                counts = visitor_hosts[host_rows[request.referrer_host]]
                is_repeated = (
                    request.referrer_host == previous.external_host and request.referrer == previous.referrer
                )
                # Otherwise another site's page hotlinks the code.
                if (
                    is_repeated
                    or request.referrer == ROOT_PAGE
                    or _is_recent_page(request.referrer, history, page_count)
                ):
                    _count_code(features, counts, is_repeated)
                continue
            if features.candidate_count == 0:
                features.first_referrer_host, features.first_host = request.referrer_host, request.host
                features.first_page, features.first_referrer = request.target, request.referrer
                features.first_source_rank = request.line_position >> OFFSET_BITS
            features.candidate_count += 1
            features.has_varied_referrers |= request.referrer != features.first_referrer
            if request.flags & records.IS_REFERENCED_BY_CODE and request.self_host:
                row_count = _ensure_host_row(visitor_hosts, host_rows, row_count, visitor, request.self_host)
                is_repeated = (
                    request.self_host == request.referrer_host and request.target == request.referrer
                )
                is_repeated &= request.self_host != request.host
                _count_code(features, visitor_hosts[host_rows[request.self_host]], is_repeated)
            if request.host:
                row_count = _ensure_host_row(visitor_hosts, host_rows, row_count, visitor, request.host)
                visitor_hosts[host_rows[request.host]].request_count += 1
            gap, is_click = request.time - previous.time, _is_click(request, history, page_count)
            # A page from a cache or a prefetch proxy shows only as the referrer of its code.
            is_click |= (
                requests[start].role == records.CODE_SUBRESOURCE
                and request.referrer == requests[start].referrer > ROOT_PAGE
            )
            features.click_count += is_click
            features.navigation_count += is_click and (
                request.referrer != features.first_referrer
                or request.referrer_host != features.first_referrer_host
            )
            features.slow_click_count += is_click and gap >= _MIN_READING_TIME
            if is_firefox and is_click and request.role == records.PAGE and request.referrer == previous.page:
                out.firefox_clicks[
                    int(gap < MAX_PREFETCH_DELAY), int(was_displayed(requests, index, end))
                ] += 1
            if request.referrer_host:
                is_in_visit = page_count > 0 and gap < _VISIT_TIMEOUT and previous.page != request.target
                counts = visitor_hosts[host_rows[request.referrer_host]]
                counts.return_count += is_in_visit and previous.is_click
                _count_referral(counts, request, is_click, is_in_visit)
            if records.IS_HTML_PAGE[request.role]:
                _update_timing(features, request, history)
                _append_page(features, request, history, is_click)
    return row_count


@inlined
def _ensure_host_row(
    visitor_hosts: RecordArray, host_rows: Int32Array, row_count: int, visitor: int, host: int
) -> int:
    """Append a record for `visitor` and `host` unless there is one. Return the new `row_count`."""
    if host_rows[host] >= 0 and visitor_hosts[host_rows[host]].visitor == visitor:
        return row_count
    visitor_hosts[row_count].visitor, visitor_hosts[row_count].host = visitor, host
    host_rows[host] = row_count
    return row_count + 1


@inlined
def _is_click(request: Any, history: RecordArray, page_count: int) -> bool:
    if request.referrer < 0 or request.referrer == request.target:
        return False
    return _is_recent_page(request.referrer, history, page_count)


@inlined
def _is_recent_page(page: int, history: RecordArray, page_count: int) -> bool:
    index = page_count - 1
    while index >= max(page_count - _CLICK_LOOKBACK, 0):
        if history[index % _HISTORY_SIZE].page == page:
            return True
        index -= 1
    return False


@inlined
def _count_code(features: Any, counts: Any, repeats_page_referrer: bool) -> None:
    """Count a style sheet or script whose referrer is on the host of `counts`."""
    if repeats_page_referrer and counts.host == features.first_referrer_host:
        features.inherited_code_count += 1
        counts.has_inherited_code = 1
    else:
        features.referred_code_count += 1
        counts.has_referred_code = 1


@inlined
def _count_referral(counts: Any, request: Any, is_click: bool, is_in_visit: bool) -> None:
    counts.referral_count += 1
    if request.referrer == ROOT_PAGE:
        counts.root_click_count += is_in_visit and is_click
        counts.unexplained_root_count += is_in_visit and not is_click
    else:
        counts.deep_referral_count += 1
        counts.deep_click_count += is_click or request.referrer == request.target


@inlined
def _update_timing(features: Any, request: Any, history: RecordArray) -> None:
    page_count = features.page_count + 0
    for max_pages, duration in ((_BURST_PAGES, _BURST_DURATION), (_SUSTAINED_PAGES, _SUSTAINED_DURATION)):
        first = page_count - max_pages + 1
        if first >= 0 and request.time - history[first % _HISTORY_SIZE].time < duration:
            features.is_too_fast = True
    previous = history[(page_count - 1) % _HISTORY_SIZE]
    is_self_refresh = request.referrer != NO_REFERRER and request.target == previous.page
    if page_count >= 2 and not is_self_refresh:
        gap = request.time - previous.time
        previous_gap = previous.time - history[(page_count - 2) % _HISTORY_SIZE].time
        # A health check repeats one page, and its timer drifts more than a crawler's delay does.
        tolerance = gap // 3 if request.target == previous.page else min(gap // 4, 2 * SECOND) + gap // 50
        features.regular_gap_count += abs(gap - previous_gap) <= tolerance


@inlined
def _append_page(features: Any, request: Any, history: RecordArray, is_click: bool) -> None:
    page_count = features.page_count + 0
    previous, entry = history[(page_count - 1) % _HISTORY_SIZE], history[page_count % _HISTORY_SIZE]
    external_host = request.referrer_host if not is_click and request.referrer_host != request.host else 0
    is_switch = external_host != 0 and previous.external_host != 0 and external_host != previous.external_host
    features.referrer_switch_count += page_count > 0 and is_switch and request.time - previous.time < MINUTE
    entry.time, entry.page, entry.external_host = request.time, request.target, external_host
    entry.referrer, entry.is_click = request.referrer, is_click
    features.page_count += 1
    features.login_count += request.role == records.LOGIN_PAGE
