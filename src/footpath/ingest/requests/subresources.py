"""Links each subresource to the request for the page that it names, once a visitor's records are sorted.

The scan has already merged most subresources into the record before them, but only within one chunk. This
completes the merge, so that no later stage depends on where the chunks were cut.
"""

from typing import Any

from footpath.ingest.requests import records
from footpath.runtime.arrays import Int64Array, RecordArray
from footpath.runtime.jit import inlined, kernel

_TIME_SLOT_BITS = 22  # A slot lasts 4.2 seconds.
_MAX_SLOT_DISTANCE = 2  # From a page's request to a subresource that sets its `IS_REFERENCED`.
_MAX_LOOKBACK = 64
_REFERENCE_FLAGS = records.IS_REFERENCED | records.IS_REFERENCED_BY_CODE


@inlined
def get_time_slot(time: int) -> int:
    """Within one slot, one record stands for all of a visitor's subresources with the same referrer."""
    return time >> _TIME_SLOT_BITS


@kernel
def link_subresources(requests: RecordArray, offsets: Int64Array) -> None:
    """Flag the requests that subresources name, and mark the subresources that add nothing as REDUNDANT."""
    for visitor in range(len(offsets) - 1):
        for index in range(offsets[visitor] + 1, offsets[visitor + 1]):
            request, first = requests[index], max(offsets[visitor], index - _MAX_LOOKBACK)
            if records.IS_SUBRESOURCE[request.role]:
                is_code = request.role == records.CODE_SUBRESOURCE
                flags = records.IS_REFERENCED | is_code * records.IS_REFERENCED_BY_CODE
                is_absorbed = _flag_requests(
                    requests, first, index, request.referrer, request.referrer_host, flags
                )
                if is_absorbed or _merge_with_earlier(requests, first, index):
                    request.role = records.REDUNDANT
            elif request.flags & records.IS_REFERENCED:  # On behalf of the subresources merged into it.
                _flag_requests(
                    requests,
                    first,
                    index,
                    request.target,
                    request.self_host,
                    request.flags & _REFERENCE_FLAGS,
                )


@inlined
def _flag_requests(requests: RecordArray, first: int, index: int, url: int, host: int, flags: int) -> bool:
    """Set `flags` on recent requests for `url`. Return whether one is in the same time slot as `index`."""
    slot, is_in_slot = get_time_slot(requests[index].time), False
    for earlier_index in range(index - 1, first - 1, -1):
        earlier = requests[earlier_index]
        if url < 0 or slot - get_time_slot(earlier.time) > _MAX_SLOT_DISTANCE:
            break
        if earlier.target == url and records.HAS_URL[earlier.role] and _accepts_host(earlier, host):
            earlier.flags |= flags
            earlier.self_host = host
            is_in_slot |= get_time_slot(earlier.time) == slot
    return is_in_slot


@inlined
def _accepts_host(request: Any, host: int) -> bool:
    return bool(request.self_host == 0 or request.self_host == host)


@inlined
def _merge_with_earlier(requests: RecordArray, first: int, index: int) -> bool:
    request = requests[index]
    for earlier_index in range(index - 1, first - 1, -1):
        earlier = requests[earlier_index]
        if get_time_slot(earlier.time) != get_time_slot(request.time):
            break
        is_same_referrer = (
            earlier.referrer == request.referrer and earlier.referrer_host == request.referrer_host
        )
        if records.IS_SUBRESOURCE[earlier.role] and is_same_referrer:
            if request.role == records.CODE_SUBRESOURCE:
                earlier.role = records.CODE_SUBRESOURCE
            return True
    return False
