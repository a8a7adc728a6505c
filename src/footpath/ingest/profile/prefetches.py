"""Decides whether a prefetched page was displayed.

Chrome marks prefetches with a header that a server can log. Firefox prefetches a page's `rel="next"` link
soon after the page, and few logs have its header, so those appear as quick clicks that nothing follows.
"""

from typing import Any

from footpath.ingest.requests import records
from footpath.runtime.arrays import Int64Array, RecordArray
from footpath.runtime.durations import MINUTE, SECOND
from footpath.runtime.jit import inlined

MAX_PREFETCH_DELAY = 15 * SECOND  # From a page's request to that of its unmarked prefetch.
MAX_DISPLAY_DELAY = 30 * MINUTE
_MAX_LOOKAHEAD = 256
_MIN_UNDISPLAYED_CLICKS = 20
_DISPLAY_RATE_RATIO = 4


@inlined
def can_prefetch_unmarked(visitor: Any) -> bool:
    """Return whether `visitor` has Firefox's agent, and loads styles or scripts as a real browser does."""
    return bool(visitor.flags & records.IS_FIREFOX) and bool(visitor.flags & records.LOADED_CODE)


@inlined
def was_displayed(requests: RecordArray, index: int, end: int) -> bool:
    """Return whether a request before `end` names request `index` as referrer, before it is fetched again."""
    fetch, examined_count = requests[index], 0
    if fetch.flags & records.IS_REFERENCED:
        return True
    for later_index in range(index + 1, end):
        request = requests[later_index]
        if examined_count >= _MAX_LOOKAHEAD or request.time - fetch.time >= MAX_DISPLAY_DELAY:
            break
        is_same_url = request.target == fetch.target and request.host == fetch.host
        if records.IS_VIEW_CANDIDATE[request.role] and is_same_url:
            return False
        # An external referrer is usually an origin alone, which has the path of the home page.
        is_same_site = fetch.target != records.ROOT_PAGE or request.referrer_host in (
            fetch.host,
            fetch.referrer_host,
        )
        if (
            request.role != records.TRACKER
            and request.role != records.REDUNDANT
            and request.referrer == fetch.target
            and is_same_site
        ):
            return True
        examined_count += request.role != records.REDUNDANT
    return False


def detect_unmarked_prefetches(firefox_clicks: Int64Array) -> bool:
    """Return whether quick clicks are displayed far less often than slow ones, and so are prefetches.

    `firefox_clicks` counts clicks by whether they were quick, and then by whether they were displayed.
    """
    (slow_undisplayed, slow_displayed), (quick_undisplayed, quick_displayed) = firefox_clicks.tolist()
    slow_count, quick_count = slow_undisplayed + slow_displayed, quick_undisplayed + quick_displayed
    is_rate_lower = _DISPLAY_RATE_RATIO * (quick_displayed + 1) * slow_count < slow_displayed * quick_count
    return bool(quick_undisplayed >= _MIN_UNDISPLAYED_CLICKS and is_rate_lower)
