"""A queue that splits files into blocks of complete lines and distributes them to threads."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from footpath.ingest.files import FileReader, RotatedError
from footpath.ingest.formats.layouts import Layout, apply_fields_header, find_fields_header
from footpath.ingest.parsing.lines import MAX_LINE_LENGTH
from footpath.ingest.sources.inspection import Source
from footpath.runtime.intrinsics import PADDING

BLOCK_SIZE = 1 << 20  # Bytes per read. Tests reduce it to get many blocks from a small log.


class ByteRange(NamedTuple):
    """The lines of `source` that start at an offset in [`start`, `end`). No `end` means the end of the file."""

    source: Source
    start: int = 0
    end: int | None = None


class Block(NamedTuple):
    """Complete lines with one layout, at `buffer[start:end]` in a thread's `BlockBuffer`."""

    source: Source
    layout: Layout | None
    offset: int  # The offset of `buffer[0]` in the decompressed file.
    start: int
    end: int


class BlockBuffer:
    """One thread's buffer, accessible as a bytearray, a memoryview and a NumPy array."""

    def __init__(self) -> None:
        self.bytes = bytearray(BLOCK_SIZE + MAX_LINE_LENGTH + PADDING)
        self.view = memoryview(self.bytes)
        self.array = np.frombuffer(self.bytes, np.uint8)


class _RangeReader:
    """Reads the blocks of one `ByteRange` in order. Callers must hold `lock`."""

    def __init__(self, byte_range: ByteRange, allow_truncated: bool) -> None:
        self.lock = threading.Lock()
        self.is_done = False
        source = byte_range.source
        self._range, self._allow_truncated, self._layout = byte_range, allow_truncated, source.layout
        self._file_reader: FileReader | None = None
        # Starting one byte early shows whether a line starts exactly at `start`.
        self._offset = max(byte_range.start - 1, 0)
        self._partial_line = b""  # The bytes after the previous block's last newline.
        self._reported_bytes = 0
        # A live log keeps growing, so an uncompressed file is read only up to its size when it was listed.
        self._end = byte_range.end or (None if source.is_compressed else source.file.size)

    def read_blocks(self, buffer: BlockBuffer, report_progress: Callable[[float], None]) -> list[Block]:
        """Read the next lines into `buffer`, and return one block for each layout among them."""
        reader = self._file_reader or self._open_file(buffer)
        offset, size = self._offset, len(self._partial_line)
        buffer.view[:size] = self._partial_line
        read_size = reader.read_into(buffer.view[size : size + BLOCK_SIZE])
        size += read_size
        end = buffer.bytes.rfind(b"\n", 0, size) + 1
        if read_size < BLOCK_SIZE:
            self.is_done = True
            end = end if reader.is_truncated else size
            if self._end and offset + size < self._end:
                raise RotatedError(reader.file.label, "the file was truncated while it was being read")
        if self._end and end and offset + end >= self._end:
            self.is_done = True
            last_index = self._end - offset - 1  # Stop after the line that contains the range's last byte.
            if buffer.bytes[0] == 0:  # The line started earlier, with NUL bytes that were discarded.
                last_index = max(last_index, 0)
            end = (buffer.bytes.find(b"\n", last_index, end) + 1 or end) if last_index >= 0 else 0
        self._offset, self._partial_line = offset + end, bytes(buffer.view[end:size])
        if self._partial_line.startswith(b"\0"):  # Rotation by truncation leaves any number of them.
            self._partial_line = b"\0" + self._partial_line.lstrip(b"\0")
            self._offset = offset + size - len(self._partial_line)
        if len(self._partial_line) > MAX_LINE_LENGTH and not self.is_done:
            end = size  # Include the start of the overlong line, so that the scanner counts it.
            self._offset = offset + size
            self._skip_line(reader, memoryview(bytearray(BLOCK_SIZE)))
        report_progress(reader.bytes_read - self._reported_bytes)
        self._reported_bytes = reader.bytes_read
        return list(self._split_by_layout(buffer.bytes, offset, end))

    def close(self) -> None:
        self.is_done = True
        if self._file_reader:
            self._file_reader.close()

    def _open_file(self, buffer: BlockBuffer) -> FileReader:
        source = self._range.source
        if source.pipe:
            self._file_reader, self._partial_line = source.pipe
        else:
            self._file_reader = FileReader(source.file, self._allow_truncated)
            self._file_reader.skip_to(self._offset)
        if self._range.start:
            self._skip_line(self._file_reader, buffer.view[:BLOCK_SIZE])
        return self._file_reader

    def _skip_line(self, reader: FileReader, buffer: memoryview) -> None:
        """Discard input through the next newline."""
        self._partial_line = b""
        while read_size := reader.read_into(buffer):
            skipped, newline, self._partial_line = bytes(buffer[:read_size]).partition(b"\n")
            self._offset += len(skipped) + len(newline)
            if newline:
                break

    def _split_by_layout(self, text: bytearray, offset: int, end: int) -> Iterator[Block]:
        """Split `text[:end]` at each W3C `#Fields` header that changes the layout."""
        source, start, position = self._range.source, 0, 0
        while (
            self._layout
            and self._layout.follows_headers
            and (match := find_fields_header(text, position, end))
        ):
            line_start, header = match
            newline = text.find(b"\n", line_start, end)
            position = end if newline < 0 else newline
            if (layout := apply_fields_header(self._layout, header)) != self._layout:
                yield Block(source, self._layout, offset, start, line_start)
                start, self._layout = line_start, layout
        yield Block(source, self._layout, offset, start, end)


class BlockQueue:
    """Gives each thread its own range while unread ones remain; after that, threads share the open ranges."""

    def __init__(
        self, ranges: Sequence[ByteRange], allow_truncated: bool, report_progress: Callable[[float], None]
    ) -> None:
        self._pending = deque(_RangeReader(byte_range, allow_truncated) for byte_range in ranges)
        self._active: deque[_RangeReader] = deque()
        self._report_progress = report_progress
        self._lock = threading.Lock()

    def iter_blocks(self, buffer: BlockBuffer) -> Iterator[Block]:
        """Yield blocks in the calling thread's `buffer`. Each is valid until the next is requested."""
        while reader := self._get_next_reader():
            while not reader.is_done:
                with reader.lock:
                    if reader.is_done:
                        break
                    blocks = reader.read_blocks(buffer, self._report_progress)
                    if reader.is_done:
                        reader.close()
                yield from blocks

    def stop(self) -> None:
        """End `iter_blocks` in every thread."""
        with self._lock:
            self._pending.clear()
            for reader in self._active:
                reader.is_done = True

    def _get_next_reader(self) -> _RangeReader | None:
        with self._lock:
            self._active = deque(reader for reader in self._active if not reader.is_done)
            if self._pending:
                self._active.append(self._pending.popleft())
            else:
                self._active.rotate(-1)
            return self._active[-1] if self._active else None
