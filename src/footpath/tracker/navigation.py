"""Classification of a visit's tracker requests as clicks, history returns, reloads and duplicates."""

from typing import NamedTuple

import numpy as np
import polars as pl

from footpath.model import drop_reasons
from footpath.runtime.arrays import Int32Array, Int64Array, RecordArray
from footpath.runtime.durations import MINUTE
from footpath.runtime.hashing import EMPTY_SLOT, HashIndex, find_slot, hash_pair
from footpath.runtime.jit import inlined, kernel

# The values of `navigation_type`. The script sends the first three. The thesis format sends none, so the
# type is inferred from the referrer or, in a log without referrers, from the order of pages.
NAVIGATE, BACK_FORWARD, RELOAD = b"nbr"
INFER_FROM_REFERRER, INFER_FROM_ORDER = 1, 2

_MAX_RELOAD_DELAY = 30 * MINUTE  # A later reload counts as a return to the page.
# One hash table maps four kinds of key to the latest view that has the key.
_BY_TOKEN, _BY_PAGE, _BY_ENTRY, _BY_ENTRY_AND_PAGE, _KEYS_PER_REQUEST = range(5)
_MIN_SLOTS_PER_REQUEST = _KEYS_PER_REQUEST * 3 // 2  # For a load factor of at most two thirds.


class Navigations(NamedTuple):
    """The result for each request. A row is that of an earlier view of the same recorded visit, or -1."""

    parent: Int32Array  # The row of the view in which the link was clicked.
    returns_to: Int32Array  # The row of the view that Back or Forward displayed again.
    drop_reason: Int32Array  # `VIEW`, `RELOAD` or `TRACKER_REPEATED`.


class _Requests(NamedTuple):
    time: Int64Array
    navigation_type: Int64Array
    page: Int32Array
    referrer: Int32Array
    view_token: Int64Array  # 0 if absent.
    parent_token: Int64Array  # 0 if absent.
    history_entry: Int64Array  # A key for the entry in the tab's session history.


def resolve_navigations(requests: pl.DataFrame, visit_offsets: Int64Array) -> Navigations:
    """Classify `requests`, which are sorted by recorded visit and time, with the visits at `visit_offsets`."""
    navigations = Navigations(*np.full((len(Navigations._fields), len(requests)), -1, np.int32))
    index = HashIndex()
    index.reserve(2 * _KEYS_PER_REQUEST * int(np.diff(visit_offsets).max(initial=0)))
    columns = _Requests(*(requests[name].to_numpy(writable=True) for name in _Requests._fields))
    _fill_navigations(columns, visit_offsets, index.slots, navigations)
    return navigations


@kernel
def _fill_navigations(
    requests: _Requests, visit_offsets: Int64Array, slot_buffer: RecordArray, navigations: Navigations
) -> None:
    for visit in range(len(visit_offsets) - 1):
        slot_count = 8
        while slot_count < _MIN_SLOTS_PER_REQUEST * (visit_offsets[visit + 1] - visit_offsets[visit]):
            slot_count *= 2
        slots = slot_buffer[:slot_count]  # No larger than this visit needs, so that it fits in the CPU cache.
        for slot in range(slot_count):
            slots[slot].value = EMPTY_SLOT
        previous_view = -1
        for row in range(visit_offsets[visit], visit_offsets[visit + 1]):
            token, page, entry = requests.view_token[row], requests.page[row], requests.history_entry[row]
            same_token = _get_latest_view(slots, _BY_TOKEN, token) if token else -1
            if same_token >= 0 and requests.page[same_token] == page:
                navigations.drop_reason[row] = drop_reasons.TRACKER_REPEATED
                continue
            parent, returns_to, reloaded = _resolve_request(requests, row, previous_view, slots)
            if reloaded >= 0 and requests.time[row] - requests.time[reloaded] < _MAX_RELOAD_DELAY:
                navigations.drop_reason[row] = drop_reasons.RELOAD
                view = reloaded
            else:
                navigations.drop_reason[row] = drop_reasons.VIEW
                navigations.returns_to[row] = max(returns_to, reloaded)
                navigations.parent[row] = parent if navigations.returns_to[row] < 0 else -1
                view = previous_view = row
            _set_latest_view(slots, _BY_TOKEN, token, view)
            _set_latest_view(slots, _BY_PAGE, page, view)
            _set_latest_view(slots, _BY_ENTRY, entry, view)
            _set_latest_view(slots, _BY_ENTRY_AND_PAGE, entry + page, view)


@inlined
def _resolve_request(
    requests: _Requests, row: int, previous_view: int, slots: RecordArray
) -> tuple[int, int, int]:
    """Return the rows of the request's parent, the view that it returns to, and the view that it reloads."""
    navigation_type, page = requests.navigation_type[row], requests.page[row]
    parent_token, entry = requests.parent_token[row], requests.history_entry[row]
    parent = _get_latest_view(slots, _BY_TOKEN, parent_token) if parent_token else -1
    if parent < 0:
        parent = _get_latest_view(slots, _BY_PAGE, requests.referrer[row])
    same_page = _get_latest_view(slots, _BY_PAGE, page)
    same_entry_and_page = _get_latest_view(slots, _BY_ENTRY_AND_PAGE, entry + page)
    if navigation_type == BACK_FORWARD:
        return parent, same_entry_and_page, -1
    if navigation_type == RELOAD:
        return parent, -1, same_entry_and_page if same_entry_and_page >= 0 else same_page
    if navigation_type == NAVIGATE:
        # Loading the page that the entry already displays, or following a self-link, is a reload.
        if same_entry_and_page == _get_latest_view(slots, _BY_ENTRY, entry) >= 0:
            return parent, -1, same_entry_and_page
        return parent, -1, parent if parent >= 0 and requests.page[parent] == page else -1
    # The thesis format.
    if same_page == previous_view:
        return parent, -1, previous_view
    if navigation_type == INFER_FROM_ORDER:
        return previous_view, same_page, -1
    return parent, -1 if parent == previous_view else same_entry_and_page, -1


@inlined
def _get_latest_view(slots: RecordArray, key_kind: int, key: int) -> int:
    """Return the row last stored for `key`, or -1."""
    return slots[find_slot(slots, hash_pair(key_kind, key))].value - 1  # type: ignore[no-any-return]


@inlined
def _set_latest_view(slots: RecordArray, key_kind: int, key: int, row: int) -> None:
    key_hash = hash_pair(key_kind, key)
    slot = slots[find_slot(slots, key_hash)]
    slot.hash, slot.value = key_hash, row + 1
