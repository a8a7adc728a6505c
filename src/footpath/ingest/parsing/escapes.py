"""Unescapes field values in place. An unescaped value is never longer than the escaped one."""

import numpy as np

from footpath.ingest.parsing.copying import copy_bytes
from footpath.ingest.parsing.lines import LineBatch, get_field, set_field
from footpath.runtime.arrays import UInt8Array
from footpath.runtime.intrinsics import find_byte, load_byte, load_word, truncate_word
from footpath.runtime.jit import inlined, kernel

_QUOTE, _BACKSLASH, _SLASH, _SPACE, _TAB = b'"\\/ \t'
_LETTER_N, _LETTER_R, _LETTER_T, _LETTER_U = b"nrtu"
_HIGH_SURROGATE, _LOW_SURROGATE, _SURROGATE_MASK, _FIRST_SUPPLEMENTARY = 0xD800, 0xDC00, 0x3FF, 0x10000
_UTF8_LEAD_BYTES = 0xF0E0C000  # Byte n marks the start of a sequence with n continuation bytes.


@kernel
def replace_sequence(
    text: UInt8Array, lines: LineBatch, line_count: int, field: int, sequence: int, length: int, byte: int
) -> None:
    """In `field` of each line, replace every `sequence`, a packed word of `length` bytes, with `byte`."""
    for line in range(line_count):
        if lines.drop_reason[line]:
            continue
        start, end = get_field(lines.bounds, line, field)
        source = destination = find_byte(text, start, end, sequence & 0xFF)
        while source < end:
            is_match = source + length <= end and truncate_word(load_word(text, source), length) == sequence
            text[destination] = byte if is_match else text[source]
            source += length if is_match else 1
            destination += 1
        set_field(lines.bounds, line, field, start, destination)


@kernel
def unescape_lines(text: UInt8Array, lines: LineBatch, line_count: int) -> None:
    """Unescape the content of each line as a JSON string."""
    for line in range(line_count):
        start, end = np.int64(lines.content[line, 0]), np.int64(lines.content[line, 1])
        lines.content[line, 1] = unescape_json(text, start, end)  # type: ignore[arg-type]


@inlined
def unescape_json(text: UInt8Array, start: int, end: int) -> int:
    r"""Unescape the JSON string in `text[start:end]`, and return its new end.

    `\n` and `\r` are removed. `\x22`, which nginx writes although JSON has no such escape, is kept.
    """
    source = destination = find_byte(text, start, end, _BACKSLASH)
    while source < end:
        byte, next_byte = load_byte(text, source), load_byte(text, source + 1)
        if byte != _BACKSLASH:
            run_end = find_byte(text, source, end, _BACKSLASH)
            source, destination = run_end, copy_bytes(text, source, run_end, text, destination)
            continue
        source += 1
        if next_byte == _LETTER_U and source + 5 <= end:  # `uXXXX` follows.
            code_point = _parse_code_unit(text, source + 1)
            source += 5
            if _HIGH_SURROGATE <= code_point < _LOW_SURROGATE and source + 6 <= end:  # `\uXXXX` follows.
                low_bits = _parse_code_unit(text, source + 2) & _SURROGATE_MASK
                code_point = _FIRST_SUPPLEMENTARY + ((code_point & _SURROGATE_MASK) << 10) + low_bits
                source += 6
            # A control character becomes a space, because newlines separate interned strings.
            destination = _write_utf8(text, destination, max(code_point, _SPACE))
            continue
        if source < end:
            if next_byte == _LETTER_N or next_byte == _LETTER_R:
                source += 1
                continue
            if (
                next_byte == _QUOTE
                or next_byte == _BACKSLASH
                or next_byte == _SLASH
                or next_byte == _LETTER_T
            ):
                byte = _TAB if next_byte == _LETTER_T else next_byte
                source += 1
        text[np.uint64(destination)] = byte
        destination += 1
    return destination


@inlined
def parse_hex_digit(byte: int) -> int:
    """Return the value of an ASCII hexadecimal digit in either case. Only letters have bit 6 set."""
    return (byte & 0xF) + 9 * (byte >> 6)


@inlined
def _parse_code_unit(text: UInt8Array, start: int) -> int:
    """Return the value of the four hexadecimal digits at `start`."""
    code_unit = 0
    for index in range(4):
        code_unit = code_unit << 4 | parse_hex_digit(load_byte(text, start + index)) & 0xF
    return code_unit


@inlined
def _write_utf8(text: UInt8Array, position: int, code_point: int) -> int:
    """Write `code_point` as UTF-8 at `position`, and return the position after it."""
    continuation_count = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= _FIRST_SUPPLEMENTARY)
    lead_byte = (_UTF8_LEAD_BYTES >> 8 * continuation_count) & 0xFF
    text[position] = lead_byte | code_point >> 6 * continuation_count
    for index in range(1, continuation_count + 1):
        text[position + index] = 0x80 | (code_point >> 6 * (continuation_count - index)) & 0x3F
    return position + continuation_count + 1
