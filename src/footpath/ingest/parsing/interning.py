"""Dictionary-encodes the string fields of lines. A string's text is copied only at its first occurrence."""

from typing import NamedTuple

import numpy as np
import polars as pl

from footpath.ingest.parsing import fields
from footpath.ingest.parsing.lines import LineBatch, get_field, is_present
from footpath.runtime.arrays import Int32Array, Int64Array, RecordArray, UInt8Array
from footpath.runtime.hashing import HashIndex, hash_bytes, intern_keys
from footpath.runtime.intrinsics import PADDING, prefetch
from footpath.runtime.jit import inlined, kernel

(
    AGENT_DICTIONARY,
    CLIENT_DICTIONARY,
    HOST_DICTIONARY,
    TARGET_DICTIONARY,
    HINT_DICTIONARY,
    _FIRST_OPTIONAL_DICTIONARY,
) = range(6)
(
    AGENT_COLUMN,
    CLIENT_COLUMN,
    HOST_COLUMN,
    TARGET_COLUMN,
    REFERRER_HOST_COLUMN,
    REFERRER_TARGET_COLUMN,
    HINT_COLUMN,
    _FIRST_OPTIONAL_COLUMN,
) = range(8)
COLUMN_COUNT = _FIRST_OPTIONAL_COLUMN + len(fields.OPTIONAL_FIELDS)
_DICTIONARY_COUNT = _FIRST_OPTIONAL_DICTIONARY + len(fields.OPTIONAL_FIELDS)
# By index in `OPTIONAL_FIELD_NAMES`: the column of each optional field, and its dictionary.
OPTIONAL_COLUMNS = list(range(_FIRST_OPTIONAL_COLUMN, COLUMN_COUNT))
OPTIONAL_DICTIONARIES = list(range(_FIRST_OPTIONAL_DICTIONARY, _DICTIONARY_COUNT))

# By column: its dictionary, its field and its suffix field. The string is `field?suffix`, or `field` if the
# suffix is empty. Referrers share the dictionaries of requests, since most are pages of the site.
_DICTIONARY, _FIELD, _SUFFIX_FIELD = range(3)
_COLUMN_SOURCES = np.array(
    [
        (AGENT_DICTIONARY, fields.AGENT, fields.EMPTY),
        (CLIENT_DICTIONARY, fields.CLIENT, fields.VISITOR_KEY),  # Its hash also covers the agent's ID.
        (HOST_DICTIONARY, fields.HOST, fields.EMPTY),
        (TARGET_DICTIONARY, fields.TARGET, fields.QUERY),
        (HOST_DICTIONARY, fields.REFERRER_HOST, fields.EMPTY),
        (TARGET_DICTIONARY, fields.REFERRER, fields.EMPTY),
        (HINT_DICTIONARY, fields.PURPOSE, fields.CONTENT),
        *(
            (dictionary, field, fields.EMPTY)
            for dictionary, field in zip(OPTIONAL_DICTIONARIES, fields.OPTIONAL_FIELDS, strict=True)
        ),
    ]
)
_COLUMNS_PER_DICTIONARY = np.bincount(_COLUMN_SOURCES[:, _DICTIONARY]).tolist()
_EMPTY_STRING_ID = _EMPTY_STRING_HASH = 0
_TILE_LINES = 256  # The text of this many lines stays in the CPU cache while each column is interned.
_NEWLINE, _QUESTION_MARK = b"\n?"


class _InternerState(NamedTuple):
    string_counts: Int64Array  # By dictionary.
    pending_sizes: Int64Array  # By dictionary: the bytes of new strings that have not been taken.
    hashes: Int64Array  # Scratch: by line of a tile.
    new_lines: Int32Array  # Scratch: the lines of a tile that have a new string.


class StringInterner:
    """One thread's dictionaries, in each of which ID 0 is the empty string. Any may be cleared between chunks."""

    def __init__(self, max_lines: int) -> None:
        self._indexes = [HashIndex() for _ in range(_DICTIONARY_COUNT)]
        self._buffers = [np.empty(PADDING + 1, np.uint8) for _ in range(_DICTIONARY_COUNT)]
        self._state = _InternerState(
            string_counts=np.zeros(_DICTIONARY_COUNT, np.int64),
            pending_sizes=np.zeros(_DICTIONARY_COUNT, np.int64),
            hashes=np.empty(max_lines, np.int64),
            new_lines=np.empty(max_lines, np.int32),
        )
        for dictionary in range(_DICTIONARY_COUNT):
            self.clear_dictionary(dictionary)

    def clear_dictionary(self, dictionary: int) -> None:
        """Reset `dictionary` to the empty string alone, which `take_new_strings` then returns as new."""
        index = self._indexes[dictionary]
        index.clear()
        index.intern(np.array([_EMPTY_STRING_HASH], np.int64))
        self._buffers[dictionary][0] = _NEWLINE
        self._state.string_counts[dictionary] = self._state.pending_sizes[dictionary] = 1

    def intern_batch(
        self,
        text: UInt8Array,
        lines: LineBatch,
        line_count: int,
        byte_count: int,
        string_ids: Int32Array,
        first_row: int,
    ) -> None:
        """Write the IDs for `line_count` lines, of `byte_count` bytes in all, to `string_ids[column, first_row:]`."""
        max_column_size = byte_count + 2 * line_count  # Each string gains a question mark and a newline.
        for dictionary, column_count in enumerate(_COLUMNS_PER_DICTIONARY):
            self._indexes[dictionary].reserve(column_count * line_count)
            self._reserve_buffer(dictionary, column_count * max_column_size)
        slots = tuple(index.slots for index in self._indexes)
        bounds = lines.bounds[:line_count]
        _intern_columns(text, bounds, slots, tuple(self._buffers), self._state, string_ids, first_row)
        for index, string_count in zip(self._indexes, self._state.string_counts.tolist(), strict=True):
            index.count = string_count

    def get_string_count(self, dictionary: int) -> int:
        """Return the number of strings in `dictionary`."""
        return self._indexes[dictionary].count

    def get_pending_size(self) -> int:
        """Return the bytes of new strings, in all dictionaries, that have not been taken."""
        return int(self._state.pending_sizes.sum())

    def take_new_strings(self, dictionary: int) -> UInt8Array:
        """Return the strings added to `dictionary` since the last call: one on each line, then padding."""
        size, self._state.pending_sizes[dictionary] = self._state.pending_sizes[dictionary], 0
        return self._buffers[dictionary][: size + PADDING]

    def _reserve_buffer(self, dictionary: int, additional_size: int) -> None:
        size = int(self._state.pending_sizes[dictionary])
        required_capacity = size + additional_size + PADDING
        if required_capacity > len(self._buffers[dictionary]):
            buffer = np.empty(2 * required_capacity, np.uint8)
            buffer[:size] = self._buffers[dictionary][:size]
            self._buffers[dictionary] = buffer


def decode_lines(text: UInt8Array) -> pl.Series:
    r"""Return the result of `take_new_strings` as a series. Non-ASCII bytes become `\xNN`, as in server logs."""
    content = text[:-PADDING].tobytes()
    if not content.isascii():
        content = content.decode("ascii", "backslashreplace").encode()
    return pl.Series([content]).cast(pl.String).str.split("\n").explode()[:-1]


@kernel
def _intern_columns(
    text: UInt8Array,
    bounds: Int32Array,
    slots: tuple[RecordArray, ...],
    buffers: tuple[UInt8Array, ...],
    state: _InternerState,
    string_ids: Int32Array,
    first_row: int,
) -> None:
    for first_line in range(0, len(bounds), _TILE_LINES):
        tile = bounds[first_line : first_line + _TILE_LINES]
        tile_row = first_row + first_line
        for column in range(COLUMN_COUNT):
            ids = string_ids[column][tile_row : tile_row + len(tile)]
            if column >= _FIRST_OPTIONAL_COLUMN and not _has_field(tile, _COLUMN_SOURCES[column, _FIELD]):
                for line in range(len(ids)):
                    ids[line] = _EMPTY_STRING_ID
                continue
            dictionary = _COLUMN_SOURCES[column, _DICTIONARY]
            _hash_column(
                text, tile, column, string_ids[AGENT_COLUMN][tile_row:], slots[dictionary], state.hashes
            )
            hashes = state.hashes[: len(tile)]
            new_count = intern_keys(
                slots[dictionary], state.string_counts[dictionary], hashes, ids, state.new_lines
            )
            state.string_counts[dictionary] += new_count
            for line in state.new_lines[:new_count]:
                state.pending_sizes[dictionary] = _append_string(
                    text, tile, line, column, buffers[dictionary], state.pending_sizes[dictionary]
                )


@inlined
def _has_field(bounds: Int32Array, field: int) -> bool:
    """Return whether any line has `field`."""
    line = 0
    while line < len(bounds) and not is_present(bounds, line, field):
        line += 1
    return line < len(bounds)


@inlined
def _hash_column(
    text: UInt8Array,
    bounds: Int32Array,
    column: int,
    agent_ids: Int32Array,
    slots: RecordArray,
    hashes: Int64Array,
) -> None:
    """Fill `hashes` with the hash of each line's string in `column`."""
    field, suffix_field = _COLUMN_SOURCES[column, _FIELD], _COLUMN_SOURCES[column, _SUFFIX_FIELD]
    for line in range(len(bounds)):
        start, end = get_field(bounds, line, field)
        suffix_start, suffix_end = get_field(bounds, line, suffix_field)
        key = _EMPTY_STRING_HASH
        if start < end or suffix_start < suffix_end:
            key = agent_ids[line] if column == CLIENT_COLUMN else 0
            if suffix_start < suffix_end:
                key = hash_bytes(text, suffix_start, suffix_end, key)
            key = hash_bytes(text, start, end, key)
            prefetch(slots, key & (len(slots) - 1))  # The slot loads while the next lines are hashed.
        hashes[line] = key


@inlined
def _append_string(
    text: UInt8Array, bounds: Int32Array, line: int, column: int, buffer: UInt8Array, size: int
) -> int:
    """Append the string of `line` in `column`, and a newline, to `buffer[:size]`. Return the new size."""
    start, end = get_field(bounds, line, _COLUMN_SOURCES[column, _FIELD])
    size = _append_bytes(text, start, end, buffer, size)
    start, end = get_field(bounds, line, _COLUMN_SOURCES[column, _SUFFIX_FIELD])
    if start < end:
        buffer[size] = _QUESTION_MARK
        size = _append_bytes(text, start, end, buffer, size + 1)
    buffer[size] = _NEWLINE
    return size + 1


@inlined
def _append_bytes(text: UInt8Array, start: int, end: int, buffer: UInt8Array, size: int) -> int:
    for offset in range(end - start):
        buffer[np.uint64(size + offset)] = text[np.uint64(start + offset)]
    return size + end - start
