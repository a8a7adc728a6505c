"""Splits a block of text into lines, and holds the bounds of each line's fields."""

from typing import NamedTuple

import numpy as np

from footpath.ingest.parsing.fields import FIELD_COUNT
from footpath.model import drop_reasons
from footpath.runtime.arrays import Int32Array, UInt8Array
from footpath.runtime.hashing import hash_bytes
from footpath.runtime.intrinsics import find_byte, load_byte, load_word, pack_word, truncate_word
from footpath.runtime.jit import inlined, kernel

MAX_LINE_LENGTH = 1 << 20
NOT_DROPPED = drop_reasons.VIEW

_ALL_REASONS = np.arange(len(drop_reasons.NAMES))
# By `LineBatch.drop_reason`: whether the line fits its format, and so has a timestamp.
IS_PARSED = np.isin(_ALL_REASONS, (NOT_DROPPED, drop_reasons.MALFORMED, drop_reasons.NO_CLIENT))
# By `LineBatch.drop_reason`: whether the line has content that does not fit its format.
IS_UNPARSED = np.isin(
    _ALL_REASONS, (drop_reasons.TOO_LONG, drop_reasons.UNREADABLE, drop_reasons.OTHER_MESSAGE)
)

_BYTE_ORDER_MARK, _BYTE_ORDER_MARK_LENGTH = pack_word(b"\xef\xbb\xbf"), 3
_NEWLINE, _SPACE, _HASH = b"\n #"


class LineBatch(NamedTuple):
    """Consecutive lines of a block, with a row for each line. Positions are indices into the block's buffer."""

    offset: Int32Array  # The position of the line's first byte.
    content: Int32Array  # The line's start and end, without surrounding whitespace.
    drop_reason: UInt8Array  # Why the line is not a request, or `NOT_DROPPED`.
    bounds: Int32Array  # For each field, its start and end. Both are 0 if the line lacks the field.


def allocate_lines(capacity: int) -> LineBatch:
    """Return an unfilled batch of `capacity` lines."""
    return LineBatch(
        offset=np.empty(capacity, np.int32),
        content=np.empty((capacity, 2), np.int32),
        drop_reason=np.empty(capacity, np.uint8),
        bounds=np.zeros((capacity, FIELD_COUNT, 2), np.int32),
    )


@kernel
def find_lines(text: UInt8Array, position: int, end: int, lines: LineBatch) -> tuple[int, int]:
    """Fill `lines` from `text[position:end]`. Return the line count, and the position of the next line."""
    line_count = 0
    while position < end and line_count < len(lines.offset):
        # Rotation by truncation leaves any number of NUL bytes before a line. They are not part of it.
        while position + 1 < end and load_byte(text, position) == 0:
            position += 1
        lines.offset[line_count] = line_start = position
        line_end = find_byte(text, position, end, _NEWLINE)
        position = line_end + 1
        is_too_long = line_end - line_start > MAX_LINE_LENGTH
        if truncate_word(load_word(text, line_start), _BYTE_ORDER_MARK_LENGTH) == _BYTE_ORDER_MARK:
            line_start += _BYTE_ORDER_MARK_LENGTH
        while line_start < line_end and load_byte(text, line_start) <= _SPACE:
            line_start += 1
        while line_start < line_end and load_byte(text, line_end - 1) <= _SPACE:
            line_end -= 1
        if is_too_long:
            drop_reason = drop_reasons.TOO_LONG
        elif line_start >= line_end:
            drop_reason = drop_reasons.BLANK
        else:
            drop_reason = drop_reasons.COMMENT if load_byte(text, line_start) == _HASH else NOT_DROPPED
        lines.drop_reason[line_count] = drop_reason
        lines.content[line_count, 0], lines.content[line_count, 1] = line_start, line_end
        line_count += 1
    return line_count, position


@kernel
def hash_line(text: UInt8Array, start: int, end: int) -> int:
    """Return the hash of `text[start:end]`. Stores record it, so its value must not change."""
    return hash_bytes(text, start, end, 0)


@inlined
def clear_fields(bounds: Int32Array, line: int) -> None:
    """Mark every field of `line` as absent."""
    for field in range(FIELD_COUNT):
        bounds[np.uint64(line), field, 0] = bounds[np.uint64(line), field, 1] = 0


@inlined
def set_field(bounds: Int32Array, line: int, field: int, start: int, end: int) -> None:
    """Set the bounds of `field` in `line`."""
    bounds[np.uint64(line), np.uint64(field), 0], bounds[np.uint64(line), np.uint64(field), 1] = start, end


@inlined
def get_field(bounds: Int32Array, line: int, field: int) -> tuple[int, int]:
    """Return the start and end of `field` in `line`."""
    row, column = np.uint64(line), np.uint64(field)  # Unsigned indices need no test for a negative value.
    return np.int64(bounds[row, column, 0]), np.int64(bounds[row, column, 1])  # type: ignore[return-value]


@inlined
def is_present(bounds: Int32Array, line: int, field: int) -> bool:
    """Return whether `line` has `field`, even if its value is empty."""
    return get_field(bounds, line, field)[1] != 0
