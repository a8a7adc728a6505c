"""Applies what was learned to request records: URLs become pages, and requests for non-pages subresources."""

from typing import Any, NamedTuple

import numpy as np

from footpath.ingest.learning.evidence import MAX_BURST_GAP
from footpath.ingest.requests import records
from footpath.ingest.requests.records import ClientRequests
from footpath.model import drop_reasons
from footpath.options.reading import URL_KINDS
from footpath.runtime.arrays import (
    BoolArray,
    Int32Array,
    Int64Array,
    RecordArray,
    UInt8Array,
    build_lookup_table,
    compute_offsets,
    isin,
)
from footpath.runtime.durations import SECOND
from footpath.runtime.jit import inlined, kernel

_FRAME, _ASSET, _FETCH, _POLL, _FORWARD = map(URL_KINDS.index, ("frame", "asset", "fetch", "poll", "forward"))
SEARCH = len(URL_KINDS)  # A page that lists the results of a site search.
NON_PAGE_KINDS = build_lookup_table(_FRAME, _ASSET, _FETCH, _POLL)
_DROP_REASON_BY_KIND = np.full(256, drop_reasons.BACKGROUND, np.uint8)
_DROP_REASON_BY_KIND[[_FRAME, _ASSET]] = drop_reasons.FRAME, drop_reasons.ASSET
_MAX_LOAD_DELAY = 3 * SECOND // 2  # Nobody has pointed at a link this soon after a page's request.
_MAX_LOOKBACK = 64
_MIN_BURST_SIBLINGS = 2  # A pointer may cross one other link on its way to a click.


class SiteModel(NamedTuple):
    """What was learned, in the form that kernels read."""

    url_pages: Int32Array  # By URL ID: the ID of its page's name in the same pool, or `NOT_A_PAGE`.
    url_kinds: UInt8Array  # By URL ID: an index in `URL_KINDS`, or `SEARCH`.
    # The agents that mostly request the pages whose code they load. Empty if most pages come from a cache.
    browser_agents: Int64Array = np.empty(0, np.int64)
    google_hosts: Int64Array = np.empty(0, np.int64)
    has_assets: bool = False  # Whether the log shows visitors loading styles or scripts.
    prefetches_pages: bool = (
        False  # Whether the site requests pages before they are clicked, without marking that.
    )
    prefetches_data: bool = False  # Whether it requests their data so.
    has_scripted_navigation: bool = False  # Whether its scripts request pages and display them.
    uses_prefetches: bool = False  # Whether most of its marked prefetches are displayed.
    witness_rate: float = 0.0  # How often a displayed page is named as a referrer at once.
    recovers_views: bool = True


def relabel_requests(partition: ClientRequests, model: SiteModel) -> None:
    """Replace the URL IDs in `partition` by page IDs, and set the roles and flags that `model` implies."""
    offsets = records.compute_request_offsets(partition.clients)
    may_use_cache = isin(partition.clients["agent_hash"].astype(np.int64), model.browser_agents)
    may_use_cache = np.array(may_use_cache | (len(model.browser_agents) == 0))
    # A CDN's edge addresses scatter one person's page and assets over several clients.
    may_use_cache &= partition.clients["flags"] & records.IS_CDN_ADDRESS == 0
    _relabel_visitors(partition.clients, partition.requests, offsets, may_use_cache, model)
    _flag_prefetch_proxies(partition, model)


def _flag_prefetch_proxies(partition: ClientRequests, model: SiteModel) -> None:
    clients = partition.clients
    flags = clients["flags"] & (records.IS_ANDROID_CHROME | records.BROWSER_EVIDENCE)
    if model.has_assets and len(suspects := np.flatnonzero(flags == records.IS_ANDROID_CHROME)):
        is_from_google = isin(partition.requests["referrer_host"].astype(np.int64), model.google_hosts)
        totals = compute_offsets(is_from_google & (partition.requests["role"] == records.PAGE))
        google_counts = np.diff(totals[records.compute_request_offsets(clients)])
        suspects = suspects[google_counts[suspects] == clients["request_count"][suspects]]
        clients["flags"][suspects] |= records.MAY_BE_PREFETCH_PROXY


@kernel
def _relabel_visitors(
    visitors: RecordArray,
    requests: RecordArray,
    offsets: Int64Array,
    may_use_cache: BoolArray,
    model: SiteModel,
) -> None:
    for visitor_index in range(len(visitors)):
        visitor, start, end = visitors[visitor_index], offsets[visitor_index], offsets[visitor_index + 1]
        is_prefetching, has_speculative = (
            model.prefetches_pages and visitor.flags & records.LOADED_CODE != 0,
            False,
        )
        for index in range(end - 1, start - 1, -1):  # Backwards, so that earlier records still have URL IDs.
            request, first = requests[index], max(start, index - _MAX_LOOKBACK)
            if records.HAS_URL[request.role] and request.target >= 0:
                _relabel_target(requests, first, index, model, visitor)
            if request.referrer >= 0:
                referrer = request.referrer + 0
                if model.url_kinds[referrer] == _FRAME:  # A click in a frame is one on the page around it.
                    referrer = _find_frame_parent(requests, first, index)
                request.referrer = model.url_pages[referrer]
            is_page = request.role == records.PAGE or request.role == records.LOGIN_PAGE
            may_be_prefetch = (
                is_page
                and is_prefetching
                and request.referrer >= 0
                and request.flags & records.IS_NAVIGATION == 0
            )
            is_scripted = records.IS_VIEW_CANDIDATE[request.role] and request.flags & records.IS_SCRIPTED != 0
            if (
                may_be_prefetch
                or is_scripted
                or request.role == records.PREFETCH
                or request.role == records.PAGE_DATA
            ):
                request.flags |= records.IS_SPECULATIVE
                has_speculative = True
        if not may_use_cache[visitor_index]:
            _ignore_lone_subresources(requests, start, end)
        if has_speculative:
            _flag_automatic_requests(requests, start, end)


@inlined
def _relabel_target(requests: RecordArray, first: int, index: int, model: SiteModel, visitor: Any) -> None:
    request = requests[index]
    kind, is_answered = model.url_kinds[request.target], records.IS_VIEW_CANDIDATE[request.role]
    if NON_PAGE_KINDS[kind]:
        if is_answered:
            request.drop_reason = _DROP_REASON_BY_KIND[kind]
            visitor.flags |= records.LOADED_OTHER
        shows_display = (
            is_answered or request.role == records.ENDPOINT or request.role == records.FRAME
        ) and request.role != records.PREFETCH
        request.role = records.SUBRESOURCE if shows_display else records.REDUNDANT
    elif request.role == records.ENDPOINT or (
        request.role == records.FRAME and _is_from_frame(request, model)
    ):
        request.role, request.drop_reason = records.PAGE, drop_reasons.VIEW
    elif kind == _FORWARD and is_answered:
        request.role, request.drop_reason = records.REDIRECT, drop_reasons.REDIRECT
    elif kind == SEARCH and not _repeats_last_url(requests, first, index):
        request.flags |= records.IS_NOT_RELOAD
    if model.url_pages[request.target] != request.target:
        request.flags |= records.IS_RENAMED
    request.target = model.url_pages[request.target]


@inlined
def _ignore_lone_subresources(requests: RecordArray, start: int, end: int) -> None:
    """A search engine's renderer loads the assets of a page that its crawler requested. It displays nothing."""
    for index in range(start, end):
        if records.IS_VIEW_CANDIDATE[requests[index].role]:
            return
    for index in range(start, end):
        if records.IS_SUBRESOURCE[requests[index].role]:
            requests[index].role = records.REDUNDANT


@inlined
def _is_from_frame(request: Any, model: SiteModel) -> bool:
    """On a site built of frames, a link in one frame opens a page in another."""
    return bool(request.referrer >= 0 and model.url_kinds[request.referrer] == _FRAME)


@inlined
def _repeats_last_url(requests: RecordArray, first: int, index: int) -> bool:
    for earlier_index in range(index - 1, first - 1, -1):
        if (
            requests[earlier_index].target == requests[index].target
            and records.HAS_URL[requests[earlier_index].role]
        ):
            return True
        if (
            records.IS_HTML_PAGE[requests[earlier_index].role]
            and requests[earlier_index].referrer != requests[index].target
        ):
            break
    return False


@inlined
def _find_frame_parent(requests: RecordArray, first: int, index: int) -> int:
    """Return the URL that embedded the frame which request `index` names, or the frame's own if unknown."""
    frame = requests[index].referrer + 0
    for earlier_index in range(index - 1, first - 1, -1):
        earlier = requests[earlier_index]
        if earlier.target == frame and records.HAS_URL[earlier.role] and earlier.referrer >= 0:
            return earlier.referrer + 0  # type: ignore[no-any-return]
    return frame  # type: ignore[no-any-return]


@inlined
def _flag_automatic_requests(requests: RecordArray, start: int, end: int) -> None:
    """Flag the speculative requests that came with their referrer's load, or in a burst of several."""
    for index in range(start, end):
        request = requests[index]
        if request.flags & records.IS_SPECULATIVE == 0:
            continue
        sibling_count, follows_load = 0, False
        for other_index in range(
            max(start, index - _MAX_LOOKBACK // 4), min(end, index + _MAX_LOOKBACK // 4)
        ):
            other, gap = requests[other_index], request.time - requests[other_index].time
            if other.flags & records.IS_SPECULATIVE and other.referrer == request.referrer:
                sibling_count += abs(gap) <= MAX_BURST_GAP and other.target != request.target
            if other_index < index and records.HAS_URL[other.role] and other.target == request.referrer:
                follows_load |= gap <= _MAX_LOAD_DELAY
        if follows_load or sibling_count >= _MIN_BURST_SIBLINGS:
            request.flags |= records.IS_AUTOMATIC
            if request.role == records.PAGE:  # So that it does not count towards the robot rules on rate.
                request.role = records.PREFETCH
