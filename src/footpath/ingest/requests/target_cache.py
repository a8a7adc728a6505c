"""A cache of each request target's attributes, shared by all threads, so that a target is classified once."""

import threading

import numpy as np

from footpath.runtime.arrays import Int64Array, RecordArray
from footpath.runtime.hashing import EMPTY_SLOT, PREFETCH_DISTANCE, HashIndex, find_slot
from footpath.runtime.intrinsics import prefetch
from footpath.runtime.jit import kernel

CACHE_MISS = EMPTY_SLOT
_SLOT = np.dtype([("hash", np.int64), ("value", np.int64)])


class TargetCache:
    """Maps hashes to values other than `CACHE_MISS`. It is cleared when it would exceed `max_size`."""

    def __init__(self, max_size: int) -> None:
        self._index, self._max_size, self._lock = HashIndex(_SLOT), max_size, threading.Lock()

    def get(self, hashes: Int64Array) -> Int64Array:
        values = np.empty(len(hashes), np.int64)
        with self._lock:
            _get_values(self._index.slots, hashes, values)
        return values

    def put(self, hashes: Int64Array, values: Int64Array) -> None:
        with self._lock:
            if self._index.count + len(hashes) > self._max_size:
                self._index.clear()
            self._index.reserve(len(hashes))
            _put_values(self._index.slots, hashes, values)
            self._index.count += len(hashes)


@kernel
def _get_values(slots: RecordArray, hashes: Int64Array, values: Int64Array) -> None:
    for row in range(len(hashes)):
        if row + PREFETCH_DISTANCE < len(hashes):
            prefetch(slots, hashes[row + PREFETCH_DISTANCE] & (len(slots) - 1))
        values[row] = slots[find_slot(slots, hashes[row])].value


@kernel
def _put_values(slots: RecordArray, hashes: Int64Array, values: Int64Array) -> None:
    for row in range(len(hashes)):
        if row + PREFETCH_DISTANCE < len(hashes):
            prefetch(slots, hashes[row + PREFETCH_DISTANCE] & (len(slots) - 1))
        slot = slots[find_slot(slots, hashes[row])]
        slot.hash, slot.value = hashes[row], values[row]
