"""Converts JSON documents (arrays, batches and indented objects) to one record on each line, as a stream."""

import io
from typing import Any

import numpy as np

from footpath.ingest.parsing.copying import copy_bytes
from footpath.ingest.parsing.key_tables import find_string_end
from footpath.ingest.parsing.lines import MAX_LINE_LENGTH
from footpath.runtime.arrays import UInt8Array
from footpath.runtime.intrinsics import PADDING, find_byte, load_byte, load_word, pad_buffer, truncate_word
from footpath.runtime.jit import inlined, kernel

READ_SIZE = 1 << 20  # Tests reduce it.
_QUOTE, _COMMA, _COLON, _SPACE, _NEWLINE = b'",: \n'
_OPEN_BRACE, _CLOSE_BRACE, _OPEN_BRACKET, _CLOSE_BRACKET = b"{}[]"
_LONG_RECORD_SIZE = 1 << 16
_INCOMPLETE = -1
_NEWLINE_SEARCH_SIZE = 512  # One search serves many strings.


class RecordStream(io.RawIOBase):
    """The records of the documents in `head` and the rest of `stream`, without whitespace.

    The records are the top-level objects, the elements of top-level arrays, and those of `{batch_key: [...]}`.
    Any other value gets a line too, so that it is counted.
    """

    def __init__(self, stream: Any, head: bytes, batch_key: str) -> None:
        self._stream, self._pending, self._output = stream, head, memoryview(b"")
        self._batch_prefix = pad_buffer(f'{{"{batch_key}":'.encode())
        self._is_exhausted = False
        self._text = self._records = np.empty(0, np.uint8)  # Reused, because new pages are slow to map.

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._output and not self._is_exhausted:
            self._convert_chunk()
        size = min(len(buffer), len(self._output))
        buffer[:size], self._output = self._output[:size], self._output[size:]
        return size

    def _convert_chunk(self) -> None:
        # `read1` loses nothing of a truncated archive, but its small chunks would rescan a long record often.
        is_long_record = len(self._pending) > _LONG_RECORD_SIZE
        chunk = (self._stream.read if is_long_record else self._stream.read1)(READ_SIZE)
        self._is_exhausted = not chunk
        end = len(self._pending) + len(chunk)
        if end + PADDING > len(self._text):
            self._text = np.zeros(2 * end + PADDING, np.uint8)
            self._records = np.empty(2 * len(self._text), np.uint8)  # Each value gains a newline.
        content = self._text.data
        content[: len(self._pending)], content[len(self._pending) : end] = self._pending, chunk
        position, size = _split_records(
            self._text, end, self._is_exhausted, self._batch_prefix, self._records
        )
        self._pending, self._output = bytes(content[position:end]), self._records[:size].data


@kernel
def _split_records(
    text: UInt8Array, end: int, is_final: bool, batch_prefix: UInt8Array, output: UInt8Array
) -> tuple[int, int]:
    """Write the complete records of `text[:end]` to `output`. Return the bytes consumed and written."""
    position = size = 0
    while position < end:
        byte = load_byte(text, position)
        if byte <= _SPACE or byte == _COMMA or byte == _CLOSE_BRACE or _is_bracket(byte):
            position += 1
            continue
        # A value without an end is cut, which bounds the memory that it takes.
        limit = min(end, position + 2 * MAX_LINE_LENGTH)
        value_end, new_size = _copy_value(text, position, limit, batch_prefix, output, size)
        if value_end == _INCOMPLETE:
            if limit == end and not is_final:
                break
            value_end = limit
        if new_size > size:
            output[new_size] = _NEWLINE
            size = new_size + 1
        position = value_end
    return position, size


@inlined
def _is_bracket(byte: int) -> bool:
    return byte == _OPEN_BRACKET or byte == _CLOSE_BRACKET


@inlined
def _copy_value(
    text: UInt8Array, position: int, end: int, batch_prefix: UInt8Array, output: UInt8Array, start: int
) -> tuple[int, int]:
    """Copy the value at `position` to `output[start:]`. Return its end or `_INCOMPLETE`, and the output's end.

    The start of a batch is consumed without output.
    """
    size, depth = start, 0
    run_start = position  # The bytes from here to `position` are not yet copied.
    line_end = position - 1  # No string has a newline before this.
    while position < end:
        byte = load_byte(text, position)
        if byte == _QUOTE:
            string_end = min(find_string_end(text, position + 1, end) + 1, end)
            if line_end < position:
                line_end = find_byte(text, position, min(position + _NEWLINE_SEARCH_SIZE, end), _NEWLINE)
            if line_end < string_end:
                line_end = find_byte(text, line_end, string_end, _NEWLINE)
            if line_end < string_end:  # The record was cut off, and the next one starts on a new line.
                return line_end, copy_bytes(text, run_start, line_end, output, size)
            position = string_end
            if load_byte(text, position) == _COLON and position < end:
                position += 1
            continue
        if depth == 0 and (
            byte == _NEWLINE or byte == _COMMA or byte == _CLOSE_BRACE or byte == _CLOSE_BRACKET
        ):
            return position, copy_bytes(text, run_start, position, output, size)
        if byte == _NEWLINE and position + 1 < end and load_byte(text, position + 1) == _OPEN_BRACE:
            return position, copy_bytes(text, run_start, position, output, size)  # It was cut off too.
        if byte <= _SPACE:
            size = copy_bytes(text, run_start, position, output, size)
            while position + 1 < end and load_byte(text, position + 1) == _SPACE:
                position += 1
            run_start = position + 1
        elif byte == _OPEN_BRACE:
            depth += 1
        elif byte == _CLOSE_BRACE:
            depth -= 1
            if depth == 0:
                return position + 1, copy_bytes(text, run_start, position + 1, output, size)
        elif byte == _OPEN_BRACKET and depth == 1:
            size, run_start = copy_bytes(text, run_start, position, output, size), position
            if _is_equal(output, start, size, batch_prefix):
                return position + 1, start
        position += 1
    return _INCOMPLETE, copy_bytes(text, run_start, end, output, size)


@inlined
def _is_equal(text: UInt8Array, start: int, end: int, padded_string: UInt8Array) -> bool:
    """Return whether `text[start:end]` equals `padded_string` without its padding."""
    length = end - start
    if length != len(padded_string) - PADDING:
        return False
    for offset in range(0, length, 8):
        if truncate_word(load_word(text, start + offset), length - offset) != load_word(
            padded_string, offset
        ):
            return False
    return True
