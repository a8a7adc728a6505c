"""Sorts runs of records in place, by `time` and then `line_position`."""

import numpy as np

from footpath.runtime.arrays import Int32Array, Int64Array, RecordArray
from footpath.runtime.jit import inlined, kernel

# Ciura's gaps. Shellsort needs no second buffer, and is fast on the nearly sorted runs that logs give.
_GAPS = np.array([1, 4, 10, 23, 57, 132, 301, *(int(701 * 2.25**power) for power in range(24))])


def sort_runs(records: RecordArray, offsets: Int64Array, payload: Int32Array) -> None:
    """Sort each run of `records` that `offsets` delimits, and permute the rows of `payload` with it."""
    _shellsort_runs(records, offsets, payload, np.empty(1, records.dtype))


@kernel
def _shellsort_runs(
    records: RecordArray, offsets: Int64Array, payload: Int32Array, scratch: RecordArray
) -> None:
    for run in range(len(offsets) - 1):
        first, end = offsets[run], offsets[run + 1]
        sorted_end = first + 1
        while sorted_end < end and not _is_before(records, sorted_end, sorted_end - 1):
            sorted_end += 1
        if sorted_end >= end:
            continue
        pass_count = 1
        while 3 * _GAPS[pass_count] < end - first:
            pass_count += 1
        for gap_index in range(pass_count - 1, -1, -1):
            gap = _GAPS[gap_index]
            for unsorted in range(first + gap, end):
                index = unsorted
                while index - gap >= first and _is_before(records, index, index - gap):
                    _swap_rows(records, payload, index, index - gap, scratch)
                    index -= gap


@inlined
def _is_before(records: RecordArray, index: int, other_index: int) -> bool:
    record, other = records[index], records[other_index]
    return bool(
        record.time < other.time or (record.time == other.time and record.line_position < other.line_position)
    )


@inlined
def _swap_rows(
    records: RecordArray, payload: Int32Array, left: int, right: int, scratch: RecordArray
) -> None:
    scratch[0] = records[left]
    records[left] = records[right]
    records[right] = scratch[0]
    for column in range(payload.shape[1]):
        payload[left, column], payload[right, column] = payload[right, column], payload[left, column]
