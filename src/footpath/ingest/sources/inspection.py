"""Classification of each input file from its head, and the order in which files are ranked."""

import io
import threading
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from footpath.ingest.archives import ArchiveFormat, detect_archive_format, read_members
from footpath.ingest.files import FileReader, InputFile
from footpath.ingest.formats.detection import detect_json_document, detect_layout
from footpath.ingest.formats.diagnosis import (
    NonLog,
    contains_http_method,
    describe_implausible_clients,
    describe_missing_time,
    describe_non_log,
)
from footpath.ingest.formats.layouts import Layout
from footpath.ingest.parsing.json_records import RecordStream
from footpath.ingest.parsing.lines import (
    IS_PARSED,
    IS_UNPARSED,
    MAX_LINE_LENGTH,
    LineBatch,
    allocate_lines,
    find_lines,
    hash_line,
)
from footpath.ingest.parsing.values import allocate_line_counts, allocate_values
from footpath.ingest.sources.quoting import quote_line
from footpath.ingest.tables.raw import RawTable
from footpath.ingest.tables.reader import is_table
from footpath.options.reading import ReadOptions
from footpath.runtime.arrays import Int64Array, UInt8Array
from footpath.runtime.errors import InputError, LimitError
from footpath.runtime.intrinsics import pad_buffer

OFFSET_BITS = 42  # A line position is `rank << OFFSET_BITS | offset`.
MAX_FILES = 1 << (63 - OFFSET_BITS)
END_OF_FILE = 1 << OFFSET_BITS  # An offset past the end of any file.
_HEAD_SIZE = 1 << 15
_HEAD_BATCH_LINES = 64
_SORT_PREFIX_SIZE = 256
_scratch_buffers = threading.local()  # Reused across files; they carry no state between calls.


class LineFingerprint(NamedTuple):
    """Identifies a parsed line without its text."""

    time: int
    offset: int
    length: int
    hash: int


class OpenPipe(NamedTuple):
    """A stream that cannot be reopened, and the bytes that inspection has already consumed from it."""

    reader: FileReader
    head: bytes


@dataclass(frozen=True)
class Source:
    """An inspected input file. Byte ranges are half-open, and refer to the decompressed content."""

    file: InputFile
    is_compressed: bool
    layout: Layout | None = None  # None if the file is not parsed, and its lines are only counted.
    first_request: LineFingerprint | None = None
    non_log_description: str | None = None  # For messages, such as "an error log".
    implausible_client: str | None = None  # What `layout` takes for the client, such as "a line number".
    is_table: bool = False
    table: RawTable | None = field(default=None, compare=False, repr=False)  # A table of views, once loaded.
    archive_format: ArchiveFormat | None = None
    is_empty: bool = False
    rank: int = 0  # The index in the result of `rank_sources`.
    duplicate_range: tuple[int, int] = (0, 0)  # Lines that another input file also has.
    stored_ranges: tuple[tuple[int, int], ...] = ()  # Lines that the store already has.
    pipe: OpenPipe | None = field(default=None, compare=False)
    sort_prefix: bytes = field(default=b"", repr=False)  # The first bytes, which break ties in ranking.


class _ParsedHead(NamedTuple):
    layout: Layout
    first_request: LineFingerprint | None
    unparsed_offset: int | None  # Of the first line that does not fit `layout`, if there is no request.


def inspect_file(file: InputFile, options: ReadOptions, is_log: bool = False) -> Source:
    """Classify `file`. Raise `InputError` if it is not a log, table or archive, unless it was in a directory.

    `is_log` rules out a table.
    """
    reader = FileReader(file, options.allow_truncated, head_only=True)
    try:
        head, head_offset = _read_head(reader, options)
        file = reader.file
        if archive_format := detect_archive_format(head):
            pipe = OpenPipe(reader, head) if file.is_stream else None
            return Source(file, reader.is_compressed, archive_format=archive_format, pipe=pipe)
        layout, first_request, unparsed_offset = _parse_head(head, len(head) < _HEAD_SIZE, options)
        may_be_table = first_request is None or (layout.is_json and not layout.requires_status)
        is_table_file = (
            not is_log and may_be_table and is_table(head, options, layout if first_request else None)
        )
        if first_request is None and not is_table_file and len(head) == _HEAD_SIZE:
            head += reader.read(MAX_LINE_LENGTH - _HEAD_SIZE)
            layout, first_request, unparsed_offset = _parse_head(head, len(head) < MAX_LINE_LENGTH, options)
    finally:
        if not file.is_stream:
            reader.close()
    source = Source(file, reader.is_compressed, pipe=OpenPipe(reader, head) if file.is_stream else None)
    if is_table_file:
        return replace(source, is_table=True, non_log_description="a table")
    if b"\r" in head.strip() and b"\n" not in head.strip() and (first_request or contains_http_method(head)):
        raise InputError(file.label, "its lines end in CR alone; save it with LF or CRLF line endings", 1)
    if first_request is not None or unparsed_offset is None:
        if first_request and not file.is_stream:
            first_request = first_request._replace(offset=first_request.offset + head_offset)
        return replace(
            source,
            layout=layout,
            first_request=first_request,
            implausible_client=describe_implausible_clients(head, layout) if first_request else None,
            is_empty=not first_request and len(head) < MAX_LINE_LENGTH,
            sort_prefix=head[:_SORT_PREFIX_SIZE],
        )
    non_log = describe_non_log(head)
    if non_log and file.in_directory:
        return replace(source, non_log_description=non_log.description)
    if non_log is None and len(head) == MAX_LINE_LENGTH and b"\n" not in head.rstrip():
        return replace(source, layout=layout)  # It may be a log that starts with an overlong line.
    raise _build_format_error(file, non_log, head, layout, unparsed_offset, options)


def inspect_members(source: Source, options: ReadOptions) -> list[Source]:
    """Return a source for each member if `source` is an archive, and otherwise `source` itself."""
    if not source.archive_format:
        return [source]
    reader, head = source.pipe or (FileReader(source.file, options.allow_truncated), b"")
    with closing(reader):
        files = read_members(reader, head, source.archive_format, options.allow_truncated)
    members = [inspect_file(file, options) for file in files]
    description = "an archive in an archive; unpack it"
    return [
        replace(member, non_log_description=description) if member.archive_format else member
        for member in members
    ]


def rank_sources(sources: Sequence[Source]) -> list[Source]:
    """Sort `sources` by first timestamp and then by content, so that argument order does not affect results."""
    if len(sources) > MAX_FILES:
        raise LimitError(f"there are {len(sources):,} files", MAX_FILES, "Concatenate some of them.")

    def get_sort_key(source: Source) -> tuple[int, bytes, int, str]:
        first_time = source.first_request.time if source.first_request else -1
        return first_time, source.sort_prefix, source.file.size or 0, source.file.name

    ordered = sorted(sources, key=get_sort_key)
    return [replace(source, rank=rank, sort_prefix=b"") for rank, source in enumerate(ordered)]


def find_parsed_lines(drop_reasons: UInt8Array) -> Int64Array:
    """Return the indices of the lines that fit their format, and so have a timestamp."""
    return np.flatnonzero(IS_PARSED.take(drop_reasons))


def fingerprint_line(
    text: UInt8Array, lines: LineBatch, times: Int64Array, index: int, block_offset: int
) -> LineFingerprint:
    """Return the fingerprint of line `index` of `lines`, whose `text` starts at `block_offset` in the file."""
    start, end = lines.content[index].tolist()
    offset = block_offset + int(lines.offset[index])
    return LineFingerprint(int(times[index]), offset, end - start, hash_line(text, start, end))


def _read_head(reader: FileReader, options: ReadOptions) -> tuple[bytes, int]:
    """Return the first bytes after any NUL bytes, and their offset. JSON documents of requests become lines."""
    head, offset = reader.read(_HEAD_SIZE), 0
    while head.startswith(b"\0\0") and (nul_count := len(head) - len(head.lstrip(b"\0") or b"\0")):
        head, offset = head[nul_count:] + reader.read(nul_count), offset + nul_count
    if (batch_key := detect_json_document(head)) is not None:
        records = io.BufferedReader(RecordStream(io.BytesIO(), head, batch_key)).read()
        layout = detect_layout(records, options)
        is_log = layout.is_request_log or layout.envelope_key or options.format
        if is_log and (layout.requires_status or _parse_head(records, False, options).first_request):
            reader.split_json_records(head, batch_key)
            return reader.read(_HEAD_SIZE), 0
    return head, offset


def _parse_head(head: bytes, is_whole_file: bool, options: ReadOptions) -> _ParsedHead:
    """Detect the layout of `head`, and parse it up to the first request."""
    layout = detect_layout(head, options)
    if not hasattr(_scratch_buffers, "lines"):
        _scratch_buffers.lines = allocate_lines(_HEAD_BATCH_LINES)
        _scratch_buffers.values = allocate_values(_HEAD_BATCH_LINES)
    lines, values, text = _scratch_buffers.lines, _scratch_buffers.values, pad_buffer(head)
    end = len(head) if is_whole_file else head.rfind(b"\n") + 1 or len(head)
    position, unparsed_offset = 0, None
    while position < end:
        line_count, position = find_lines(text, position, end, lines)
        layout.parse_lines(text, lines, line_count, values, allocate_line_counts())
        drop_reasons = lines.drop_reason[:line_count]
        if len(parsed := find_parsed_lines(drop_reasons)):
            return _ParsedHead(layout, fingerprint_line(text, lines, values.time, parsed[0], 0), None)
        if unparsed_offset is None and (is_unparsed := IS_UNPARSED[drop_reasons]).any():
            unparsed_offset = int(lines.offset[is_unparsed.argmax()])
    return _ParsedHead(layout, None, unparsed_offset)


def _build_format_error(
    file: InputFile,
    non_log: NonLog | None,
    head: bytes,
    layout: Layout,
    unparsed_offset: int,
    options: ReadOptions,
) -> InputError:
    if missing_time := describe_missing_time(head, layout):
        cause = missing_time
    elif non_log:
        cause = f"this is not an access log; it looks like {non_log.description}"
    elif options.format:
        cause = "no line fits --format"
    else:
        cause = "no known format fits; give the server's LogFormat or log_format line with --format"
    line = head[unparsed_offset:].partition(b"\n")[0]
    if b"\0" not in line and not (non_log and non_log.is_binary):
        cause += f"\n  {quote_line(line, options.keep_addresses)}"
    return InputError(file.label, cause, head.count(b"\n", 0, unparsed_offset) + 1)
