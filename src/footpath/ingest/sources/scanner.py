"""The per-thread scanner, which parses blocks of lines into columnar batches of requests."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from footpath.ingest.parsing.interning import COLUMN_COUNT, StringInterner
from footpath.ingest.parsing.lines import allocate_lines, find_lines
from footpath.ingest.parsing.values import LineValues, allocate_line_counts, allocate_values
from footpath.ingest.sources.blocks import Block, BlockBuffer, BlockQueue
from footpath.ingest.sources.duplicates import FingerprintMatch, FingerprintMatcher
from footpath.ingest.sources.inspection import (
    OFFSET_BITS,
    LineFingerprint,
    find_parsed_lines,
    fingerprint_line,
)
from footpath.model import drop_reasons
from footpath.runtime.arrays import BoolArray, Int32Array, Int64Array, RecordArray, UInt8Array
from footpath.runtime.hashing import hash_bytes
from footpath.runtime.jit import kernel
from footpath.runtime.timezones import convert_to_utc

# Lines per `RequestBatch`: enough to amortize the classification of its new strings. Tests reduce it.
CHUNK_LINES = 1 << 19
_MAX_NEW_STRING_BYTES = 1 << 25  # A `RequestBatch` ends early when its new strings exceed this.
_LINE_BATCH_SIZE = 1 << 13
_NEWLINE = ord("\n")

type LineHashArray = np.ndarray[tuple[int, ...], np.dtype[np.uint32]]


class RequestBatch(NamedTuple):
    """One row per line. Where `drop_reason` is not 0, only `line_position` is valid.

    `line_position` has the batch's length; the other arrays have the scanner's capacity.
    """

    line_position: Int64Array  # `rank << OFFSET_BITS | offset`.
    drop_reason: UInt8Array
    time: Int64Array
    status: RecordArray
    method: UInt8Array
    size: Int32Array  # Of the response, in bytes: 0 if the line has none, and at most 2**31 - 1.
    string_ids: Int32Array  # Indexed by the interner's column, then by row.


@dataclass
class ScanStatistics:
    """Per-file results of a scan. Dictionaries are keyed by `Source.rank`."""

    line_counts: dict[int, Int64Array] = field(default_factory=dict)
    first_unreadable_offsets: dict[int, int] = field(default_factory=dict)
    matches: list[FingerprintMatch] = field(default_factory=list)
    # The remaining fields are collected only for a store.
    # The first two and last two requests.
    boundary_lines: dict[int, list[LineFingerprint]] = field(default_factory=dict)
    # A hash of each request, keyed by rank and then by the offset of its `LineBatch`.
    line_hashes: dict[int, dict[int, LineHashArray]] = field(default_factory=dict)
    # The ranks of the files whose last request has no newline.
    unterminated_files: set[int] = field(default_factory=set)

    def sum_line_counts(self) -> Int64Array:
        """Return the sum of `line_counts` over all files."""
        return sum(self.line_counts.values(), allocate_line_counts())

    def add_boundary_lines(self, rank: int, lines: Iterable[LineFingerprint]) -> None:
        """Update the `boundary_lines` of the file `rank` with the candidates `lines`."""
        if ordered := sorted({*self.boundary_lines.get(rank, ()), *lines}, key=lambda line: line.offset):
            self.boundary_lines[rank] = ordered[:2] + ordered[2:][-2:]

    def merge(self, other: ScanStatistics) -> None:
        """Merge the statistics of another thread or task into these."""
        for rank, counts in other.line_counts.items():
            self.line_counts[rank] = self.line_counts.get(rank, 0) + counts
        for rank, offset in other.first_unreadable_offsets.items():
            self.first_unreadable_offsets[rank] = min(offset, self.first_unreadable_offsets.get(rank, offset))
        self.matches += other.matches
        for rank, lines in other.boundary_lines.items():
            self.add_boundary_lines(rank, lines)
        for rank, batches in other.line_hashes.items():
            self.line_hashes.setdefault(rank, {}).update(batches)
        self.unterminated_files |= other.unterminated_files


class RequestScanner:
    """One thread's scanner. `timezone` applies to formats whose timestamps have no UTC offset."""

    def __init__(self, matcher: FingerprintMatcher, timezone: str) -> None:
        self.interner = StringInterner(_LINE_BATCH_SIZE)
        self.statistics = ScanStatistics()
        self._matcher, self._timezone = matcher, timezone
        self._lines = allocate_lines(_LINE_BATCH_SIZE)
        capacity = CHUNK_LINES + _LINE_BATCH_SIZE
        values = allocate_values(capacity)
        self._batch = RequestBatch(
            line_position=np.empty(capacity, np.int64),
            drop_reason=np.empty(capacity, np.uint8),
            time=values.time,
            status=values.status,
            method=values.method,
            size=values.size,
            string_ids=np.empty((COLUMN_COUNT, capacity), np.int32),
        )

    def iter_batches(self, queue: BlockQueue) -> Iterator[RequestBatch]:
        """Scan blocks until `queue` is empty. Each batch is valid until the next is requested."""
        buffer, row_count = BlockBuffer(), 0
        for block in queue.iter_blocks(buffer):
            position = block.start
            while position < block.end:
                line_count, next_position = find_lines(buffer.array, position, block.end, self._lines)
                self._scan_lines(buffer.array, block, line_count, next_position - position, row_count)
                position, row_count = next_position, row_count + line_count
                if row_count >= CHUNK_LINES or self.interner.get_pending_size() > _MAX_NEW_STRING_BYTES:
                    yield self._slice_batch(row_count)
                    row_count = 0
        if row_count:
            yield self._slice_batch(row_count)

    def _slice_batch(self, row_count: int) -> RequestBatch:
        return self._batch._replace(line_position=self._batch.line_position[:row_count])

    def _scan_lines(
        self, text: UInt8Array, block: Block, line_count: int, byte_count: int, first_row: int
    ) -> None:
        """Parse the first `line_count` of `self._lines` into the batch's rows from `first_row`."""
        rank, batch, lines = block.source.rank, self._batch, self._lines
        rows = slice(first_row, first_row + line_count)
        line_position, drop_reason = batch.line_position[rows], lines.drop_reason[:line_count]
        line_position[:] = lines.offset[:line_count]
        line_position += (rank << OFFSET_BITS) + block.offset
        if block.layout is None:
            batch.drop_reason[rows] = drop_reasons.OTHER_FILE
            return
        _drop_excluded_ranges(block, line_position, drop_reason)
        values = LineValues(batch.time[rows], batch.status[rows], batch.method[rows], batch.size[rows])
        counts = self.statistics.line_counts.setdefault(rank, allocate_line_counts())
        first_unreadable = block.layout.parse_lines(text, lines, line_count, values, counts)
        if first_unreadable >= 0:
            offset = block.offset + int(lines.offset[first_unreadable])
            self.statistics.first_unreadable_offsets.setdefault(rank, offset)
        # Fingerprints use the timestamps as logged, so they are taken before the conversion to UTC.
        self.statistics.matches += self._matcher.find_matches(text, lines, values.time, rank, block.offset)
        if self._matcher.is_for_store:
            self._record_fingerprints(text, block, values.time)
        if block.layout.has_local_time and self._timezone != "UTC":
            is_request = drop_reason == 0
            local_times = pl.Series(values.time[is_request]).cast(pl.Datetime("us"))
            values.time[is_request] = convert_to_utc(local_times, self._timezone).to_numpy()
        self.interner.intern_batch(text, lines, line_count, byte_count, batch.string_ids, first_row)
        batch.drop_reason[rows] = drop_reason

    def _record_fingerprints(self, text: UInt8Array, block: Block, times: Int64Array) -> None:
        """Add the data by which a store identifies the lines in `self._lines` to `statistics`."""
        rank, lines, statistics = block.source.rank, self._lines, self.statistics
        parsed = find_parsed_lines(lines.drop_reason[: len(times)])
        if not len(parsed):
            return
        statistics.add_boundary_lines(
            rank,
            [
                fingerprint_line(text, lines, times, index, block.offset)
                for index in {*parsed[:2], *parsed[-2:]}
            ],
        )
        hashes = np.empty(len(parsed), np.uint32)
        _hash_lines(text, lines.content, parsed, hashes)
        statistics.line_hashes.setdefault(rank, {})[block.offset + int(lines.offset[0])] = hashes
        if text[block.end - 1] != _NEWLINE and _NEWLINE not in text[lines.content[parsed[-1], 1] : block.end]:
            statistics.unterminated_files.add(rank)


def _drop_excluded_ranges(block: Block, line_position: Int64Array, drop_reason: UInt8Array) -> None:
    """Set `drop_reason` for the lines in the source's `duplicate_range` and `stored_ranges`."""
    source = block.source

    def is_in_range(start: int, end: int) -> BoolArray:
        offsets = line_position - (source.rank << OFFSET_BITS)
        return (offsets >= start) & (offsets < end)

    if block.offset < source.duplicate_range[1]:
        drop_reason[is_in_range(*source.duplicate_range) & (drop_reason == 0)] = drop_reasons.REPEATED
    for start, end in source.stored_ranges:
        drop_reason[is_in_range(start, end)] = drop_reasons.STORED


@kernel
def _hash_lines(text: UInt8Array, content: Int32Array, indices: Int64Array, hashes: LineHashArray) -> None:
    """Fill `hashes` with the low 32 bits of the hash of each line in `indices`."""
    for row in range(len(indices)):
        # `hash_bytes` advances `start`, so it must be int64 from the outset.
        start, end = np.int64(content[indices[row], 0]), np.int64(content[indices[row], 1])
        hashes[row] = hash_bytes(text, start, end, 0) & 0xFFFFFFFF  # type: ignore[arg-type]
