"""Hash functions, and hash tables that assign consecutive IDs to distinct keys or strings.

Strings are compared by a 64-bit hash alone. Among ten million strings, two collide in one run of 400,000.
Stored visitor IDs depend on the exact output of `hash_pair`, `hash_bytes` and `encrypt_hashes`.
"""

import threading

import numpy as np
import polars as pl
lazy from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from footpath.runtime.arrays import Int32Array, Int64Array, RecordArray, UInt8Array
from footpath.runtime.intrinsics import load_word, multiply_fold, prefetch, truncate_word
from footpath.runtime.jit import inlined, kernel

PREFETCH_DISTANCE = 32  # How many keys ahead a slot is prefetched.
EMPTY_SLOT = 0
# A slot's `value` is its key's ID plus one, so that zeroed memory is an empty table.
_SLOT = np.dtype([("hash", np.int64), ("value", np.int32)])
_SECRET_1, _SECRET_2 = 0x2D358DCCAA6C78A5, -0x7447B46C69D15337  # wyhash's constants.


@inlined
def hash_pair(left: int, right: int) -> int:
    """Return a hash of two integers."""
    product = multiply_fold(left ^ _SECRET_1, right ^ _SECRET_2)
    return multiply_fold(product ^ _SECRET_1, _SECRET_2)  # type: ignore[no-any-return]


@inlined
def hash_bytes(text: UInt8Array, start: int, end: int, seed: int) -> int:
    """Return a hash of `text[start:end]`."""
    state = hash_pair(seed, end - start)
    while end - start > 16:
        state = multiply_fold(load_word(text, start) ^ _SECRET_2, load_word(text, start + 8) ^ state)
        start += 16
    low_word = truncate_word(load_word(text, start), end - start)
    return hash_pair(low_word, truncate_word(load_word(text, start + 8), end - start - 8) ^ state)


def mix_keys(keys: Int64Array) -> Int64Array:
    """Return a bijective mix of structured `keys`, such as packed pairs, so that they suit a `HashIndex`."""
    products = keys * _SECRET_1
    return products ^ (products.view(np.uint64) >> 32).view(np.int64)


def hash_strings(strings: pl.Series) -> Int64Array:
    """Return a hash of each string. The hashes are stable only within one version of Polars."""
    return strings.hash().to_numpy().view(np.int64)


def encrypt_hashes(hashes: Int64Array, key: bytes) -> Int64Array:
    """Return AES of each hash, truncated to 64 bits, so that it cannot be brute-forced without `key`."""
    blocks = np.zeros((len(hashes), 2), "<i8")
    blocks[:, 0] = hashes
    ciphertext = Cipher(algorithms.AES(key), modes.ECB()).encryptor().update(blocks.tobytes())
    return np.frombuffer(ciphertext, "<i8")[::2].astype(np.int64)


@inlined
def find_slot(slots: RecordArray, key: int) -> int:
    """Return the index of the slot that holds `key`, or of the empty slot where linear probing ends."""
    mask = len(slots) - 1
    index = key & mask
    while slots[index].value != EMPTY_SLOT and slots[index].hash != key:
        index = (index + 1) & mask
    return index


@kernel
def intern_keys(
    slots: RecordArray, id_count: int, keys: Int64Array, ids: Int32Array, new_rows: Int32Array
) -> int:
    """Fill `ids` for `keys`, and `new_rows` with the index of each new key. Return the number of new keys."""
    new_count = 0
    for row in range(len(keys)):
        if row + PREFETCH_DISTANCE < len(keys):
            prefetch(slots, keys[row + PREFETCH_DISTANCE] & (len(slots) - 1))
        slot = slots[find_slot(slots, keys[row])]
        if slot.value == EMPTY_SLOT:
            new_rows[new_count] = row
            new_count += 1
            slot.hash, slot.value = keys[row], id_count + new_count
        ids[row] = slot.value - 1
    return new_count


@kernel
def _rehash(old_slots: RecordArray, slots: RecordArray) -> None:
    for index in range(len(old_slots)):
        if old_slots[index].value != EMPTY_SLOT:
            slot = slots[find_slot(slots, old_slots[index].hash)]
            slot.hash, slot.value = old_slots[index].hash, old_slots[index].value


class HashIndex:
    """An open-addressing table that assigns IDs from 0 to distinct keys, which must be well-mixed hashes."""

    def __init__(self, slot_type: np.dtype[np.void] = _SLOT) -> None:
        self.slots: RecordArray = np.zeros(16, slot_type)
        self.count = 0

    def clear(self) -> None:
        """Remove every key, and keep the capacity."""
        self.slots.view(np.uint8).fill(0)
        self.count = 0

    def reserve(self, new_key_count: int) -> None:
        """Grow the table if `new_key_count` more keys would raise its load factor over two thirds."""
        key_count = self.count + new_key_count
        if 3 * key_count > 2 * len(self.slots):
            old_slots, self.slots = self.slots, np.empty(1 << (2 * key_count).bit_length(), self.slots.dtype)
            # With `np.zeros`, a page that is read before it is written would fault twice.
            self.slots.view(np.uint8).fill(0)
            _rehash(old_slots, self.slots)

    def intern(self, keys: Int64Array, max_new_keys: int | None = None) -> tuple[Int32Array, Int32Array]:
        """Return the ID of each key, and the indices in `keys` of the first occurrences of new keys."""
        self.reserve(len(keys) if max_new_keys is None else max_new_keys)
        ids, new_rows = np.empty((2, len(keys)), np.int32)
        keys = np.require(keys, np.int64, ["C", "A", "W"])
        new_count = intern_keys(self.slots, self.count, keys, ids, new_rows)
        self.count += new_count
        return ids, new_rows[:new_count]


class StringPool:
    """A thread-safe set of distinct strings with consecutive IDs. ID 0 is `first_string`."""

    def __init__(self, first_string: str = "") -> None:
        self._index = HashIndex()
        self._chunks: list[pl.Series] = []
        self._lock = threading.Lock()
        self.intern(pl.Series([first_string]))

    def intern(self, strings: pl.Series) -> Int32Array:
        """Return the ID of each string."""
        hashes = hash_strings(strings)
        with self._lock:
            ids, new_rows = self._index.intern(hashes)
            # A gathered string keeps its whole source buffer alive; concatenation copies it out.
            self._chunks.append((strings.gather(new_rows) + "").alias(""))
        return ids

    def to_series(self) -> pl.Series:
        """Return every string, in ID order."""
        return pl.concat(self._chunks, rechunk=True)
