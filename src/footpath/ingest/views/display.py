"""Decides which pages were displayed: whether a speculative request was used, and what a referrer reveals."""

from typing import Any

from footpath.ingest.learning.prefetching import RELIABLE_WITNESS_RATE
from footpath.ingest.learning.relabeling import SiteModel
from footpath.ingest.profile.prefetches import MAX_DISPLAY_DELAY, was_displayed
from footpath.ingest.requests import records
from footpath.model import drop_reasons
from footpath.runtime.arrays import RecordArray, UInt8Array
from footpath.runtime.durations import SECOND
from footpath.runtime.jit import inlined

# The results of `find_revealed_request` other than an index.
NEVER_REQUESTED = -1
ALREADY_DISPLAYED = -2

# The percent probability that a view took place, by its evidence.
REQUESTED = 100
NAMED = 98  # A later request names it. It may have been gone Back to, and not clicked.
UNCONTRADICTED = 85  # Nothing names it, but nothing shows that the visitor stayed on its referrer either.
UNREQUESTED = 85  # A request names it, and its parent is taken to be the page that was displayed before.
NOT_DISPLAYED = 0

_MAX_LOOKBACK = 512
_MAX_LOOKAHEAD = 64
_MAX_TRANSITION_TIME = 2 * SECOND  # While a page is being rendered, requests may still name the one before.
_MIN_RETURN_TIME = 20 * SECOND  # To open a page, look at it, go Back and follow another link.


@inlined
def estimate_display(requests: RecordArray, index: int, end: int, model: SiteModel) -> int:
    """Return the percent probability that the speculative request `index` was displayed when it was made."""
    request = requests[index]
    if request.flags & records.IS_AUTOMATIC and model.recovers_views:
        return NOT_DISPLAYED  # If it is used later, the request that names it reveals that.
    if was_displayed(requests, index, end):
        return NAMED
    is_scripted = request.role != records.PAGE_DATA and request.flags & records.IS_SCRIPTED != 0
    if request.flags & records.IS_AUTOMATIC or (is_scripted and not model.has_scripted_navigation):
        return NOT_DISPLAYED
    if request.role == records.PREFETCH and not (is_scripted or model.uses_prefetches):
        return NOT_DISPLAYED
    may_be_hover = model.prefetches_data if request.role == records.PAGE_DATA else model.prefetches_pages
    if not (may_be_hover or request.role == records.PREFETCH):
        return NAMED
    if model.witness_rate >= RELIABLE_WITNESS_RATE or _is_superseded(requests, index, end):
        return NOT_DISPLAYED
    return UNCONTRADICTED if request.referrer >= 0 else NOT_DISPLAYED


@inlined
def _is_superseded(requests: RecordArray, index: int, end: int) -> bool:
    """Return whether the visitor went on from an earlier page too soon to have seen this one and gone Back."""
    request = requests[index]
    for later_index in range(index + 1, min(end, index + _MAX_LOOKAHEAD)):
        later, gap = requests[later_index], requests[later_index].time - request.time
        if records.HAS_URL[later.role] or (records.IS_SUBRESOURCE[later.role] and gap > _MAX_TRANSITION_TIME):
            is_repeated = later.target == request.target and later.referrer == request.referrer
            return bool(is_repeated or (later.referrer >= 0 and gap < _MIN_RETURN_TIME))
    return False


@inlined
def find_revealed_request(requests: RecordArray, start: int, index: int, reasons: UInt8Array) -> int:
    """Return the unused prefetch of the page that request `index` names as its referrer, or a code.

    `reasons` holds the drop reasons of the visitor's requests from `start` to `index`.
    """
    request = requests[index]
    for earlier_index in range(index - 1, start - 1, -1):
        earlier = requests[earlier_index]
        is_named = earlier.referrer == request.referrer and earlier.referrer_host == request.referrer_host
        is_requested = earlier.target == request.referrer and records.HAS_URL[earlier.role]
        if is_named or is_requested:
            if request.time - earlier.time >= MAX_DISPLAY_DELAY:
                return NEVER_REQUESTED if _shows_new_load(request, earlier) else ALREADY_DISPLAYED
            is_unused = not is_named and reasons[earlier_index] == drop_reasons.PREFETCH
            return earlier_index if is_unused else ALREADY_DISPLAYED
        if index - earlier_index >= _MAX_LOOKBACK:
            return ALREADY_DISPLAYED
    return NEVER_REQUESTED


@inlined
def _shows_new_load(request: Any, earlier: Any) -> bool:
    """A tab that was left open goes on polling and loading images, but does not load its code again."""
    return bool(request.role == records.CODE_SUBRESOURCE and earlier.role != records.ERROR)
