"""Comparison of a new log with one stored log, to find the requests that the store already holds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from footpath.ingest.sources.duplicates import MIN_CONCLUSIVE_LINES
from footpath.ingest.sources.inspection import END_OF_FILE, LineFingerprint
from footpath.ingest.sources.scanner import LineHashArray

# Different logs can share this many lines by coincidence, such as a load balancer's health checks.
_MAX_COINCIDENTAL_LINES = 2
_PREFILTER_LINES = 64  # Compared first, so that a wrong alignment is rejected in constant time.


class Occurrence(NamedTuple):
    """The position in a new log of a line that has the hash of a stored log's boundary line."""

    request_index: int
    offset: int


@dataclass(frozen=True)
class NewLog:
    """A scanned log. All hashes are encrypted with the store's key."""

    size: int | None
    boundary_lines: Sequence[LineFingerprint]
    line_hashes: LineHashArray  # One for each request, in file order.
    occurrences: Mapping[int, Sequence[Occurrence]]  # By the boundary line's hash.

    def find_offsets(self, line: LineFingerprint) -> set[int]:
        """Return the byte offsets at which the stored boundary `line` occurs."""
        return {occurrence.offset for occurrence in self.occurrences.get(line.hash, ())}


@dataclass(frozen=True)
class StoredLog:
    """An entry of the manifest's `files`."""

    size: int | None
    boundary_lines: Sequence[LineFingerprint]
    is_unterminated: bool  # Whether the last request had no newline, and so may have been incomplete.


class Overlap(NamedTuple):
    """Requests `start` to `end` of a new log, which equal those of a stored log from `start - shift`."""

    start: int
    end: int
    shift: int  # The index in the new log of the stored log's first request; may be negative.
    byte_range: tuple[int, int]


def find_overlap(new: NewLog, stored: StoredLog, stored_hashes: LineHashArray) -> Overlap | None:
    """Return the longest run of equal requests that reaches the start and the end of one log or the other."""
    new_count, stored_count = len(new.line_hashes), len(stored_hashes)
    offsets = {match.request_index: match.offset for matches in new.occurrences.values() for match in matches}
    overlaps = []
    for shift in _find_shifts(new, stored, stored_count):
        start, end = max(shift, 0), min(shift + stored_count, new_count)
        reaches_stored_end = end == shift + stored_count
        is_truncated = (
            reaches_stored_end and stored.is_unterminated and new.line_hashes[end - 1] != stored_hashes[-1]
        )
        end -= int(is_truncated)
        # One common line may be a coincidence, unless it is a whole log.
        if end - start < min(2, new_count, max(stored_count - int(is_truncated), 1)):
            continue
        if not _are_equal(new.line_hashes[start:end], stored_hashes[start - shift : end - shift]):
            continue
        is_same_file = (
            shift == 0 and new_count == stored_count and new.size == stored.size and not is_truncated
        )
        # The offset of the last common line is needed unless the range extends to the end of the file.
        last_offset = offsets.get(end - 1) if reaches_stored_end and not is_same_file else END_OF_FILE
        start_offset = offsets.get(start) if start else 0
        if start_offset is not None and last_offset is not None:
            overlaps.append(Overlap(start, end, shift, (start_offset, last_offset + 1)))
    return max(overlaps, key=lambda overlap: overlap.end - overlap.start, default=None)


def is_modified_copy(
    new: NewLog, stored: StoredLog, stored_hashes: LineHashArray, overlaps: Sequence[Overlap]
) -> bool:
    """Return whether `new` shares too many lines with `stored`, outside `overlaps`, to be a different log."""
    is_unmatched = np.ones(len(new.line_hashes), np.bool_)
    for overlap in overlaps:
        is_unmatched[overlap.start : overlap.end] = False
    is_shared = np.isin(stored_hashes, new.line_hashes[is_unmatched])
    shared_count = len(np.unique(stored_hashes[is_shared]))
    if not shared_count:
        return False
    smaller_count = min(len(np.unique(stored_hashes)), len(np.unique(new.line_hashes)))
    if shared_count == smaller_count or _is_majority(shared_count, smaller_count):
        return True
    if is_shared[:MIN_CONCLUSIVE_LINES].all() or is_shared[-MIN_CONCLUSIVE_LINES:].all():
        return True
    for shift in _find_shifts(new, stored, len(stored_hashes)):
        window = is_shared[max(-shift, 0) : len(new.line_hashes) - shift]
        if _is_majority(int(window.sum()), len(window)):
            return True
    return False


def find_range_by_boundaries(new: NewLog, stored: StoredLog) -> tuple[int, int] | None:
    """Return the byte range in which `new` contains all of `stored`, a log that has no line hashes.

    Release 0.1.0 recorded only a log's boundary lines. They must occur at their original distances. The last
    of four may be missing, since it may have been incomplete.
    """
    lines = stored.boundary_lines
    for required in [lines, lines[:-1]] if len(lines) == 4 else [lines]:
        if starts := _find_sequence(new, required):
            start = min(starts)
            end = start + required[-1].offset - lines[0].offset + 1
            is_at_start = start == new.boundary_lines[0].offset
            is_same_file = is_at_start and required is lines and new.size == stored.size
            return 0 if is_at_start else start, END_OF_FILE if is_same_file else end
    return None


def find_unverifiable_range(new: NewLog, stored: StoredLog) -> tuple[int, int] | None:
    """Return the byte range in which `new` may hold part of `stored`, a log that has no line hashes."""
    lines, new_first, new_last = stored.boundary_lines, new.boundary_lines[0], new.boundary_lines[-1]
    first_offsets, last_offsets = new.find_offsets(lines[0]), new.find_offsets(lines[-1])
    if first_offsets and last_offsets:
        return min(first_offsets), max(last_offsets) + 1
    if _find_sequence(new, lines[-2:]) and new_first.time >= lines[0].time:
        return new_first.offset, max(last_offsets) + 1
    if (starts := _find_sequence(new, lines[:2])) and new_last.time <= lines[-1].time:
        is_shorter = new_last.offset - min(starts) < lines[-1].offset - lines[0].offset
        return (min(starts), new_last.offset + 1) if is_shorter else None
    return None


def _find_shifts(new: NewLog, stored: StoredLog, stored_count: int) -> list[int]:
    """Return each `Overlap.shift` that aligns a boundary line of `stored` with an occurrence in `new`."""
    boundary_indices = [*range(stored_count)[:2], *range(stored_count)[2:][-2:]]
    return sorted(
        {
            occurrence.request_index - index
            for index, line in zip(boundary_indices, stored.boundary_lines, strict=True)
            for occurrence in new.occurrences.get(line.hash, ())
        }
    )


def _find_sequence(new: NewLog, lines: Sequence[LineFingerprint]) -> set[int]:
    """Return the offsets of `lines[0]` in `new` that the other `lines` follow at their original distances."""
    return set.intersection(
        *({offset - (line.offset - lines[0].offset) for offset in new.find_offsets(line)} for line in lines)
    )


def _are_equal(left: LineHashArray, right: LineHashArray) -> bool:
    return np.array_equal(left[:_PREFILTER_LINES], right[:_PREFILTER_LINES]) and np.array_equal(left, right)


def _is_majority(shared_count: int, line_count: int) -> bool:
    return shared_count > _MAX_COINCIDENTAL_LINES and 2 * shared_count > line_count
