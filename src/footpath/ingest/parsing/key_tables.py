"""The hash table that maps the keys of JSON and logfmt lines, such as `request.uri`, to fields."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from footpath.ingest.parsing.escapes import unescape_json
from footpath.ingest.parsing.fields import SKIPPED
from footpath.ingest.parsing.lines import is_present, set_field
from footpath.runtime.arrays import Int32Array, Int64Array, RecordArray, UInt8Array
from footpath.runtime.hashing import EMPTY_SLOT, find_slot
from footpath.runtime.intrinsics import (
    find_byte,
    is_escaped,
    load_byte,
    load_word,
    multiply_fold,
    pack_word,
    pad_buffer,
    truncate_word,
)
from footpath.runtime.jit import inlined, kernel

# `value` is the field's index plus one. Of the keys that a line has for one field, the lowest `rank` is used.
_KEY_SLOT = np.dtype([("hash", np.int64), ("value", np.int32), ("rank", np.int32)])
_MIN_SLOTS_PER_KEY = 8  # Most lookups miss, and in a sparse table they end at the first probe.
_MAX_FLATTENED_DOTS = 5  # A key path has 2 ** dots spellings.
_LOWER_CASE_BITS = pack_word(b"\x20" * 8)
_HASH_MULTIPLIER = 0x2D358DCCAA6C78A5
_QUOTE, _DASH, _NEWLINE = b'"-\n'


def build_key_table(key_fields: Sequence[tuple[str, int]]) -> RecordArray:
    """Return a case-insensitive hash table of (key path, field index) pairs. Earlier pairs take precedence."""
    entries = [
        (spelling.encode(), field)
        for key_path, field in key_fields
        if field != SKIPPED
        for spelling in _iter_spellings(key_path)
    ]
    key_table = np.zeros(1 << (_MIN_SLOTS_PER_KEY * len(entries)).bit_length(), _KEY_SLOT)
    for rank, (spelling, field) in enumerate(entries):
        _insert_key(key_table, pad_buffer(spelling), len(spelling), field, rank)
    return key_table


def _iter_spellings(key_path: str) -> Iterator[str]:
    """Yield `key_path` with each dot as a newline, which stands for nesting, and as a part of one key."""
    first_key, *keys = key_path.split(".")
    for separators in product("\n." if len(keys) <= _MAX_FLATTENED_DOTS else "\n", repeat=len(keys)):
        yield first_key + "".join(map(str.__add__, separators, keys, strict=True))


@kernel
def _insert_key(key_table: RecordArray, key_path: UInt8Array, length: int, field: int, rank: int) -> None:
    start = path_hash = 0
    while start < length:
        end = find_byte(key_path, start, length, _NEWLINE)
        path_hash = hash_key(key_path, start, end, path_hash)
        start = end + 1
    slot = key_table[find_slot(key_table, path_hash)]
    if slot.value == EMPTY_SLOT:
        slot.hash, slot.value, slot.rank = path_hash, field + 1, rank


@inlined
def hash_key(text: UInt8Array, start: int, end: int, parent_hash: int) -> int:
    """Return the hash of the path that adds the key `text[start:end]` to the path with `parent_hash`."""
    path_hash = parent_hash + end - start
    while start < end:
        word = truncate_word(load_word(text, start) | _LOWER_CASE_BITS, end - start)
        path_hash = multiply_fold(path_hash ^ word, _HASH_MULTIPLIER)
        start += 8
    return path_hash


@inlined
def find_string_end(text: UInt8Array, start: int, end: int) -> int:
    """Return the position of the first unescaped quote in `text[start:end]`, or `end`."""
    position = find_byte(text, start, end, _QUOTE)
    while position < end and is_escaped(text, start, position):
        position = find_byte(text, position + 1, end, _QUOTE)
    return position


@inlined
def store_value(
    text: UInt8Array,
    start: int,
    end: int,
    path_hash: int,
    key_table: RecordArray,
    bounds: Int32Array,
    line: int,
    field_ranks: Int64Array,
) -> int:
    """Set the key's field to `text[start:end]`, unless that is a dash or a preferred key has set the field.

    Return the field that was set, or `SKIPPED`. `field_ranks` holds the rank of the key that set each field.
    """
    slot = key_table[find_slot(key_table, path_hash)]
    if slot.value == EMPTY_SLOT or (end - start == 1 and load_byte(text, start) == _DASH):
        return SKIPPED
    field: int = slot.value - 1
    if is_present(bounds, line, field) and slot.rank >= field_ranks[field]:
        return SKIPPED
    field_ranks[field] = slot.rank
    set_field(bounds, line, field, start, unescape_json(text, start, end))
    return field
