"""The scanner of logfmt: `key=value` pairs in any order, with values that may be in quotes."""

import numpy as np

from footpath.ingest.parsing.fields import FIELD_COUNT, SKIPPED, TIME
from footpath.ingest.parsing.key_tables import find_string_end, hash_key, store_value
from footpath.ingest.parsing.lines import LineBatch, clear_fields, is_present, set_field
from footpath.runtime.arrays import Int64Array, RecordArray, UInt8Array
from footpath.runtime.intrinsics import find_byte, is_digit, load_byte
from footpath.runtime.jit import inlined, kernel

_QUOTE, _SPACE, _EQUALS, _DASH, _COLON = b'" =-:'
_MIN_TIMESTAMP_LENGTH = len("2025-03-10T12:00:00")


def scan_logfmt(text: UInt8Array, lines: LineBatch, line_count: int, key_table: RecordArray) -> None:
    """Set each line's field bounds. Without a time key, the last ISO 8601 time before the fields is used."""
    _scan_lines(text, lines, line_count, key_table, np.zeros(FIELD_COUNT, np.int64))


@kernel
def _scan_lines(
    text: UInt8Array, lines: LineBatch, line_count: int, key_table: RecordArray, field_ranks: Int64Array
) -> None:
    for line in range(line_count):
        if lines.drop_reason[line]:
            continue
        line_start, line_end = lines.content[line, 0] + 0, lines.content[line, 1] + 0  # Widened to int64.
        clear_fields(lines.bounds, line)
        position = line_start
        equals, prefix_end = find_byte(text, position, line_end, _EQUALS), line_end
        while equals < line_end:
            key_start = equals
            while key_start > position and _is_key_byte(load_byte(text, key_start - 1)):
                key_start -= 1
            start = equals + 1
            if start < line_end and load_byte(text, start) == _QUOTE:
                start += 1
                end = find_string_end(text, start, line_end)
            else:
                end = find_byte(text, start, line_end, _SPACE)
            if end > start:
                path_hash = hash_key(text, key_start, equals, 0)
                if (
                    store_value(text, start, end, path_hash, key_table, lines.bounds, line, field_ranks)
                    != SKIPPED
                ):
                    prefix_end = min(prefix_end, key_start)
            position = end + 1
            equals = find_byte(text, position, line_end, _EQUALS)
        if not is_present(lines.bounds, line, TIME):
            set_field(lines.bounds, line, TIME, _find_last_date(text, line_start, prefix_end), prefix_end)


@inlined
def _is_key_byte(byte: int) -> bool:
    return byte > _SPACE and byte != _COLON  # A colon ends a line's prefix.


@inlined
def _find_last_date(text: UInt8Array, start: int, end: int) -> int:
    """Return the start of the last `YYYY-MM-DD` and time of day in `text[start:end]`, or `end`."""
    date_start, dash = end, find_byte(text, start + 4, end, _DASH)
    while dash - 4 + _MIN_TIMESTAMP_LENGTH <= end:
        if load_byte(text, dash + 3) == _DASH and is_digit(load_byte(text, dash - 4)):
            date_start = dash - 4
        dash = find_byte(text, dash + 4, end, _DASH)
    return date_start
