"""Detection of lines that two input files share, because one is a copy or their rotations overlap.

In both cases one file contains the other's first request. The scanner searches for those requests, and the
two files are then compared byte by byte from there.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from footpath.ingest.files import FileReader
from footpath.ingest.parsing.lines import IS_PARSED, LineBatch
from footpath.ingest.sources.inspection import LineFingerprint, Source, fingerprint_line
from footpath.runtime.arrays import Int32Array, Int64Array, RecordArray, UInt8Array
from footpath.runtime.hashing import EMPTY_SLOT, HashIndex, find_slot, hash_pair
from footpath.runtime.jit import kernel

# Fewer common lines may be a coincidence: a reload can repeat a page and all its assets within a second.
MIN_CONCLUSIVE_LINES = 100
_READ_SIZE = 1 << 20
_MAX_COMPARISONS = 4  # Per file, so that thousands of files with one first line do not take quadratic time.
_SLOTS_PER_FINGERPRINT = 16  # At this load factor nearly every lookup ends at its first slot.


class FingerprintMatch(NamedTuple):
    """A scanned line that has the timestamp and length of a searched one. `hash` decides whether it is equal."""

    rank: int
    offset: int
    hash: int
    batch_offset: int  # The offset of the first line of its `LineBatch`.
    index_in_batch: int  # Among the parsed lines of that batch.


class _CommonRun(NamedTuple):
    """The complete lines with which two streams both start, and whether each stream ends after them."""

    byte_count: int
    line_count: int
    source_ended: bool
    original_ended: bool


class FingerprintMatcher:
    """Searches scanned lines for the first requests of `sources`, and for the boundary lines of a store's logs.

    `stored_lines` is None unless the scan is for a store.
    """

    def __init__(
        self, sources: Sequence[Source], stored_lines: Sequence[LineFingerprint] | None = None
    ) -> None:
        self.is_for_store = stored_lines is not None
        first_requests = [
            source.first_request for source in sources if source.first_request and not source.pipe
        ]
        if len({request.hash for request in first_requests}) < 2:
            first_requests = []  # Files that start with the same line are compared by `mark_copies`.
        fingerprints = [*first_requests, *(stored_lines or ())]
        self._keys = HashIndex()
        if fingerprints:
            self._keys.reserve(_SLOTS_PER_FINGERPRINT * len(fingerprints))
            self._keys.intern(
                np.array([_compute_key(line.time, line.length) for line in fingerprints], np.int64)
            )

    def find_matches(
        self, text: UInt8Array, lines: LineBatch, times: Int64Array, rank: int, block_offset: int
    ) -> list[FingerprintMatch]:
        """Return the matches among `lines`, a batch of the file `rank` whose `text` starts at `block_offset`."""
        if not self._keys.count:
            return []
        indices = np.empty((len(times), 2), np.int32)
        match_count = _find_matching_lines(lines, times, self._keys.slots, indices)
        batch_offset = block_offset + int(lines.offset[0])
        matches = []
        for line_index, parsed_index in indices[:match_count].tolist():
            line = fingerprint_line(text, lines, times, line_index, block_offset)
            matches.append(FingerprintMatch(rank, line.offset, line.hash, batch_offset, parsed_index))
        return matches


@kernel
def _compute_key(time: int, length: int) -> int:
    return hash_pair(time, length)


@kernel
def _find_matching_lines(lines: LineBatch, times: Int64Array, slots: RecordArray, indices: Int32Array) -> int:
    """Fill `indices` with each match's index among all lines and among parsed lines. Return the match count."""
    match_count = parsed_count = 0
    for line in range(len(times)):
        if IS_PARSED[lines.drop_reason[line]]:
            # The cast reuses the int64 specialization of `_compute_key`.
            length = np.int64(lines.content[line, 1] - lines.content[line, 0])
            if slots[find_slot(slots, _compute_key(times[line], length))].value != EMPTY_SLOT:  # type: ignore[arg-type]
                indices[match_count, 0], indices[match_count, 1] = line, parsed_count
                match_count += 1
            parsed_count += 1
    return match_count


def mark_copies(sources: Sequence[Source]) -> list[Source]:
    """Return `sources` with `duplicate_range` set on each file that starts as an earlier file starts."""
    marked = list(sources)
    for group in _group_by_first_request(sources).values():
        for index, source in enumerate(group):
            for original in group[max(index - _MAX_COMPARISONS, 0) : index]:
                assert original.first_request
                marked[source.rank] = _mark_common_run(
                    marked[source.rank], original, original.first_request.offset
                )
    return marked


def mark_overlaps(sources: Sequence[Source], matches: Iterable[FingerprintMatch]) -> list[Source]:
    """Return `sources` with `duplicate_range` set on each file that starts with lines from within another."""
    marked, groups = list(sources), _group_by_first_request(sources)
    # Pairs of first-request hashes (duplicate, original). Two files must not each defer to the other.
    dependencies: set[tuple[int, int]] = set()
    attempt_counts: dict[tuple[int, int], int] = defaultdict(int)
    for match in sorted(matches):
        container = sources[match.rank]
        container_first = container.first_request
        if not container_first or container.pipe or match.hash not in groups:
            continue
        attempt_counts[match.rank, match.hash] += 1
        if (
            container_first.hash == match.hash
            or (container_first.hash, match.hash) in dependencies
            or attempt_counts[match.rank, match.hash] > _MAX_COMPARISONS
        ):
            continue
        for source in groups[match.hash][:_MAX_COMPARISONS]:
            for original in groups[container_first.hash][-_MAX_COMPARISONS:]:
                assert original.first_request
                offset = match.offset - container_first.offset + original.first_request.offset
                previous = marked[source.rank]
                marked[source.rank] = _mark_common_run(previous, original, offset)
                if marked[source.rank] is not previous:
                    dependencies.add((match.hash, container_first.hash))
    return marked


def _group_by_first_request(sources: Sequence[Source]) -> dict[int, list[Source]]:
    groups = defaultdict(list)
    for source in sources:
        if source.first_request and not source.pipe:
            groups[source.first_request.hash].append(source)
    return groups


def _mark_common_run(source: Source, original: Source, original_offset: int) -> Source:
    """Return `source`, with a longer `duplicate_range` if it starts as `original` does at `original_offset`.

    A run counts if it covers a whole file, if it has two lines and reaches the end of a file, or if it has
    `MIN_CONCLUSIVE_LINES`.
    """
    assert source.first_request
    assert original.first_request
    start = source.first_request.offset
    with (
        closing(FileReader(source.file, allow_truncated=True)) as source_reader,
        closing(FileReader(original.file, allow_truncated=True)) as original_reader,
    ):
        source_reader.skip_to(start)
        original_reader.skip_to(original_offset)
        run = _measure_common_run(source_reader, original_reader)
    if run.source_ended or (run.original_ended and original_offset == original.first_request.offset):
        min_line_count = 1
    else:
        min_line_count = 2 if run.original_ended else MIN_CONCLUSIVE_LINES
    if run.line_count >= min_line_count and start + run.byte_count > source.duplicate_range[1]:
        return replace(source, duplicate_range=(start, start + run.byte_count))
    return source


def _measure_common_run(source_reader: FileReader, original_reader: FileReader) -> _CommonRun:
    """Compare two streams up to their first difference. A stream that ends inside a line counts as ended."""
    offset = byte_count = line_count = 0
    while True:
        source_text, original_text = _read_chunk(source_reader), _read_chunk(original_reader)
        size = min(len(source_text), len(original_text))
        differs = np.frombuffer(source_text, np.uint8, size) != np.frombuffer(original_text, np.uint8, size)
        equal_size = int(differs.argmax()) if differs.any() else size
        if last_line_end := source_text.rfind(b"\n", 0, equal_size) + 1:
            byte_count = offset + last_line_end
            line_count += source_text.count(b"\n", 0, equal_size)
        if equal_size < _READ_SIZE:
            return _CommonRun(
                byte_count,
                line_count,
                source_ended=equal_size >= len(source_text) - 1,
                original_ended=equal_size >= len(original_text) - 1,
            )
        offset += equal_size


def _read_chunk(reader: FileReader) -> bytes:
    """Return the next `_READ_SIZE` bytes, with a newline appended if the file ends without one."""
    text = reader.read(_READ_SIZE)
    return text + b"\n" if 0 < len(text) < _READ_SIZE and not text.endswith(b"\n") else text
