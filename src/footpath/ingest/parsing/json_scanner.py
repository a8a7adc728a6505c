"""The scanner of all JSON formats. A key table maps key paths, such as `request.uri`, to fields."""

from typing import NamedTuple

import numpy as np

from footpath.ingest.parsing.fields import EMBEDDED_OBJECT, FIELD_COUNT
from footpath.ingest.parsing.key_tables import find_string_end, hash_key, store_value
from footpath.ingest.parsing.lines import LineBatch, clear_fields, get_field
from footpath.model import drop_reasons
from footpath.runtime.arrays import Int64Array, RecordArray, UInt8Array
from footpath.runtime.intrinsics import find_byte, load_byte, load_word, pack_word, truncate_word
from footpath.runtime.jit import inlined, kernel

MAX_DEPTH = 32  # A line with more deeply nested objects is unreadable.
_NULL = pack_word(b"null")
_QUOTE, _COLON, _COMMA, _SPACE = b'":, '
_OPEN_BRACE, _CLOSE_BRACE, _OPEN_BRACKET, _CLOSE_BRACKET = b"{}[]"


class _Scratch(NamedTuple):
    """The scanner's state within one line."""

    parent_hashes: Int64Array  # By depth: the hash of the open object's key path.
    field_ranks: Int64Array  # By field: the rank of the key that set it.


def scan_json(text: UInt8Array, lines: LineBatch, line_count: int, key_table: RecordArray) -> None:
    """Set each line's field bounds and unescape the values in place, or drop the line as unreadable.

    Text before a line's first `{` is ignored.
    """
    scratch = _Scratch(np.zeros(MAX_DEPTH + 1, np.int64), np.zeros(FIELD_COUNT, np.int64))
    _scan_lines(text, lines, line_count, key_table, scratch)


@kernel
def _scan_lines(
    text: UInt8Array, lines: LineBatch, line_count: int, key_table: RecordArray, scratch: _Scratch
) -> None:
    for line in range(line_count):
        if not lines.drop_reason[line] and not _scan_object(text, lines, line, key_table, scratch):
            lines.drop_reason[line] = drop_reasons.UNREADABLE


@inlined
def _scan_object(
    text: UInt8Array, lines: LineBatch, line: int, key_table: RecordArray, scratch: _Scratch
) -> bool:
    """Set the field bounds of `line`, and return whether it holds a complete object.

    Brackets are ignored, so each element of an array is a value of the array's key, and the first is used.
    """
    line_end = lines.content[line, 1] + 0  # Widened to int64.
    position = find_byte(text, lines.content[line, 0] + 0, line_end, _OPEN_BRACE)
    clear_fields(lines.bounds, line)
    depth = path_hash = 0
    while position < line_end:
        byte = load_byte(text, position)
        start = end = position = position + 1
        if byte == _QUOTE:
            end = find_string_end(text, start, line_end)
            position = end + 1
            while position < line_end and load_byte(text, position) == _SPACE:
                position += 1
            if position < line_end and load_byte(text, position) == _COLON:  # The string is a key.
                path_hash = hash_key(text, start, end, scratch.parent_hashes[depth])
                position += 1
                continue
        elif byte == _OPEN_BRACE:
            depth += 1
            if depth > MAX_DEPTH:
                return False
            scratch.parent_hashes[depth] = path_hash
        elif byte == _CLOSE_BRACE:
            path_hash = scratch.parent_hashes[depth]
            depth -= 1
            if depth == 0:
                return True
        elif byte > _SPACE and byte != _COMMA and byte != _OPEN_BRACKET and byte != _CLOSE_BRACKET:
            start -= 1  # A number, a Boolean or null starts at `byte`.
            while position < line_end and not _is_literal_end(load_byte(text, position)):
                position += 1
            end = start if truncate_word(load_word(text, start), 4) == _NULL else position
        if end > start:
            field = store_value(
                text, start, end, path_hash, key_table, lines.bounds, line, scratch.field_ranks
            )
            if field == EMBEDDED_OBJECT and byte == _QUOTE:  # It is scanned again, unescaped.
                for index in range(get_field(lines.bounds, line, field)[1], min(end + 1, line_end)):
                    text[index] = _SPACE
                position = start
        if load_byte(text, min(position, line_end)) == _COMMA:
            position += 1
    return False


@inlined
def _is_literal_end(byte: int) -> bool:
    return byte == _COMMA or byte == _CLOSE_BRACE or byte == _CLOSE_BRACKET or byte <= _SPACE
