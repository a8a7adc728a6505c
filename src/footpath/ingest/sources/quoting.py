"""Retrieval of individual log lines, and their formatting for messages and `footpath why`."""

from collections.abc import Iterable, Iterator
from contextlib import closing

from footpath.ingest.files import FileReader, InputFile
from footpath.urls.masking import mask_log_line

_MAX_QUOTE_LENGTH = 400
_MAX_LINE_PREFIX = 1 << 14  # Bytes of a line that are retrieved.
_READ_SIZE = 1 << 20


def quote_line(line: bytes, keep_addresses: bool) -> str:
    """Return `line` decoded and truncated. Personal data is masked unless `keep_addresses` is set."""
    text = line[:_MAX_LINE_PREFIX].decode("utf-8", "backslashreplace").strip()
    if not keep_addresses:
        text = mask_log_line(text[: 2 * _MAX_QUOTE_LENGTH])  # Masking can shorten the text.
    return text if len(text) <= _MAX_QUOTE_LENGTH else text[:_MAX_QUOTE_LENGTH] + "…"


def read_lines_at(file: InputFile, offsets: Iterable[int]) -> Iterator[tuple[int, int, bytes]]:
    """Yield the offset, 1-based line number and text of the line at each of `offsets`, in ascending order."""
    with closing(FileReader(file, allow_truncated=True)) as reader:
        buffer, buffer_offset = b"", 0
        position, line_number = 0, 1  # `line_number` is that of the line at `buffer[position]`.
        for offset in sorted(offsets):
            while offset + _MAX_LINE_PREFIX > buffer_offset + len(buffer) and (
                chunk := reader.read(_READ_SIZE)
            ):
                discard_size = min(offset - buffer_offset, len(buffer))
                line_number += buffer.count(b"\n", position, discard_size)
                buffer, buffer_offset, position = (
                    buffer[discard_size:] + chunk,
                    buffer_offset + discard_size,
                    0,
                )
            line_number += buffer.count(b"\n", position, offset - buffer_offset)
            position = offset - buffer_offset
            yield offset, line_number, buffer[position : position + _MAX_LINE_PREFIX].partition(b"\n")[0]


def find_line_offset(file: InputFile, line_number: int) -> int | None:
    """Return the offset of the 1-based `line_number`, or None if `file` has fewer lines."""
    with closing(FileReader(file, allow_truncated=True)) as reader:
        chunk_offset, lines_to_skip = 0, line_number - 1
        while chunk := reader.read(_READ_SIZE):
            newline_count = chunk.count(b"\n")
            if newline_count >= lines_to_skip and (
                remainder := chunk.split(b"\n", lines_to_skip)[-1].lstrip(b"\0")
            ):
                return chunk_offset + len(chunk) - len(remainder)
            chunk_offset += len(chunk)
            lines_to_skip = max(lines_to_skip - newline_count, 0)
    return None
