"""The index of the logs in a store, which decides which lines of a new log are already stored.

Each entry of the manifest's `files` describes one log:

- `size`: the file's size in bytes.
- `marks`: the fingerprints of its first two and last two requests. The scanner searches new logs for these,
  which selects the stored logs to compare and aligns them.
- `line_hashes`: the location of a hash of every request. A line is skipped only if its hash matches.
- `unterminated`: whether the last request had no newline.
- `identity`: a keyed hash of the file's metadata, so that an unchanged file is not read again.

Entries written by release 0.1.0 have only `size` and `marks`.
"""

import hmac
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from footpath.ingest.sources.duplicates import FingerprintMatch
from footpath.ingest.sources.inspection import LineFingerprint, Source
from footpath.ingest.sources.scanner import LineHashArray, ScanStatistics
from footpath.runtime.errors import InputError
from footpath.runtime.hashing import encrypt_hashes
from footpath.store.line_hashes import HashSlice, read_line_hashes, remove_line_hashes, write_line_hashes
from footpath.store.matching import (
    NewLog,
    Occurrence,
    Overlap,
    StoredLog,
    find_overlap,
    find_range_by_boundaries,
    find_unverifiable_range,
    is_modified_copy,
)

type FileEntry = dict[str, Any]

_MODIFIED_COPY_ERROR = (
    "cannot tell which of its lines are new: it shares many lines with a stored log, but also differs from it, "
    "as a filtered or edited copy does. Nothing was added. Remove the shared lines, or create a new store"
)
_UNVERIFIABLE_ERROR = (
    "cannot tell which of its lines are new: it overlaps a log that footpath 0.1.0 stored without line hashes. "
    "Nothing was added. Add that log again first if you have it; otherwise remove the shared lines"
)


class StoredLogIndex:
    """Matches the logs of one append against the manifest's `entries`, and records them."""

    def __init__(self, store: str, entries: Sequence[FileEntry], key: bytes) -> None:
        self._store, self._key = store, key
        self._entries = [dict(entry) for entry in entries]
        self._logs = [
            StoredLog(
                entry["size"],
                [LineFingerprint(*mark) for mark in entry["marks"]],
                entry.get("unterminated", False),
            )
            for entry in entries
        ]
        self._logs_by_boundary_hash: dict[int, set[int]] = defaultdict(set)
        for index, log in enumerate(self._logs):
            for line in log.boundary_lines:
                self._logs_by_boundary_hash[line.hash].add(index)
        self._identities = {entry["identity"] for entry in entries if entry.get("identity")}
        self._old_file_numbers = _get_file_numbers(entries)
        self._file_number = max(self._old_file_numbers, default=0) + 1
        self._pending_hashes: list[LineHashArray] = []
        self._pending_count = 0
        self._new_entries: list[FileEntry] = []
        self._relocations: dict[int, HashSlice] = {}  # By index in `_entries`.

    def is_unchanged(self, source: Source) -> bool:
        """Return whether the file of `source` is stored and has not been modified since."""
        return self._compute_identity(source) in self._identities

    def get_boundary_lines(self) -> list[LineFingerprint]:
        """Return the lines that the scanner must search for."""
        return [line for log in self._logs for line in log.boundary_lines]

    def mark_stored_lines(self, sources: Sequence[Source], statistics: ScanStatistics) -> list[Source]:
        """Return `sources` with `stored_ranges` set, and prepare their entries for `write_entries`.

        Raise `InputError` if the stored lines of a source cannot be determined.
        """
        matches_by_rank = defaultdict(list)
        for match in statistics.matches:
            matches_by_rank[match.rank].append(match)
        marked = list(sources)
        for rank in sorted(statistics.boundary_lines):
            source = sources[rank]
            log = self._build_new_log(source, statistics, matches_by_rank[rank])
            byte_ranges, overlaps = self._match_log(log, source.file.label)
            if byte_ranges and source.pipe:
                raise InputError(source.file.label, "some of its lines are already stored; pass it as a file")
            marked[rank] = replace(source, stored_ranges=tuple(byte_ranges))
            self._new_entries.append(
                {
                    "size": log.size,
                    "marks": [list(line) for line in log.boundary_lines],
                    "line_hashes": self._allocate_hashes(log, overlaps),
                    "unterminated": rank in statistics.unterminated_files,
                    "identity": self._compute_identity(source),
                }
            )
        return marked

    def write_entries(self) -> list[FileEntry]:
        """Write the line hashes of the new logs, and return the new value of the manifest's `files`."""
        if self._pending_hashes:
            write_line_hashes(self._store, self._file_number, self._pending_hashes)
        for index, location in self._relocations.items():
            self._entries[index]["line_hashes"] = location
        self._entries += self._new_entries
        return self._entries

    def remove_unused_hashes(self) -> None:
        """Delete the hash files that no entry references. Call this after the manifest is written."""
        for file_number in self._old_file_numbers - _get_file_numbers(self._entries):
            remove_line_hashes(self._store, file_number)

    def _build_new_log(
        self, source: Source, statistics: ScanStatistics, matches: Sequence[FingerprintMatch]
    ) -> NewLog:
        batches = statistics.line_hashes[source.rank]
        line_hashes = np.empty(sum(map(len, batches.values())), np.uint32)
        first_indices, start = {}, 0
        for batch_offset, hashes in sorted(batches.items()):
            first_indices[batch_offset] = start
            line_hashes[start : start + len(hashes)] = encrypt_hashes(hashes.astype(np.int64), self._key)
            start += len(hashes)
        occurrences = defaultdict(list)
        for match, line_hash in zip(matches, self._encrypt_hashes(matches), strict=True):
            request_index = first_indices[match.batch_offset] + match.index_in_batch
            occurrences[line_hash].append(Occurrence(request_index, match.offset))
        lines = statistics.boundary_lines[source.rank]
        boundary_lines = [
            line._replace(hash=line_hash)
            for line, line_hash in zip(lines, self._encrypt_hashes(lines), strict=True)
        ]
        return NewLog(source.file.size, boundary_lines, line_hashes, dict(occurrences))

    def _match_log(self, log: NewLog, label: str) -> tuple[list[tuple[int, int]], dict[int, Overlap]]:
        """Return the stored byte ranges of `log`, and its overlaps by index in `_entries`."""
        candidates = {
            index for line_hash in log.occurrences for index in self._logs_by_boundary_hash[line_hash]
        }
        hashed = {index for index in candidates if "line_hashes" in self._entries[index]}
        overlaps = {
            index: overlap
            for index in sorted(hashed)
            if (overlap := find_overlap(log, self._logs[index], self._read_hashes(index)))
        }
        for index in hashed - overlaps.keys():
            if is_modified_copy(log, self._logs[index], self._read_hashes(index), list(overlaps.values())):
                raise InputError(label, _MODIFIED_COPY_ERROR)
        byte_ranges = {overlap.byte_range for overlap in overlaps.values()}
        unverifiable_ranges = []
        for index in candidates - hashed:
            if byte_range := find_range_by_boundaries(log, self._logs[index]):
                byte_ranges.add(byte_range)
            elif byte_range := find_unverifiable_range(log, self._logs[index]):
                unverifiable_ranges.append(byte_range)
        merged = _merge_ranges(byte_ranges)
        for start, end in unverifiable_ranges:
            if not any(stored_start <= start and end <= stored_end for stored_start, stored_end in merged):
                raise InputError(label, _UNVERIFIABLE_ERROR)
        return merged, overlaps

    def _allocate_hashes(self, log: NewLog, overlaps: Mapping[int, Overlap]) -> HashSlice:
        """Return the location for the hashes of `log`.

        Of two logs of which one contains the other, only the longer keeps its hashes, so that a log that is
        appended repeatedly while it grows is recorded once.
        """
        count = len(log.line_hashes)
        for index, overlap in overlaps.items():
            if overlap.end - overlap.start == count:
                container = self._entries[index]["line_hashes"]
                return HashSlice(
                    file=container["file"], start=container["start"] - overlap.shift, count=count
                )
        start = self._pending_count
        self._pending_hashes.append(log.line_hashes)
        self._pending_count += count
        for index, overlap in overlaps.items():
            stored_count = self._entries[index]["line_hashes"]["count"]
            if overlap.end - overlap.start == stored_count:
                self._relocations[index] = HashSlice(
                    file=self._file_number, start=start + overlap.start, count=stored_count
                )
        return HashSlice(file=self._file_number, start=start, count=count)

    def _read_hashes(self, index: int) -> LineHashArray:
        return read_line_hashes(self._store, self._entries[index]["line_hashes"])

    def _encrypt_hashes(self, lines: Sequence[LineFingerprint | FingerprintMatch]) -> list[int]:
        hashes: list[int] = encrypt_hashes(
            np.array([line.hash for line in lines], np.int64), self._key
        ).tolist()
        return hashes

    def _compute_identity(self, source: Source) -> str | None:
        """Return a hash that a rename preserves and a write changes, or None if the file has no version."""
        file = source.file
        if file.version is None or source.first_request is None:
            return None
        metadata = (file.inode or file.name, file.size, file.version, source.first_request.hash)
        return hmac.digest(self._key, ascii(metadata).encode(), "sha256")[:16].hex()


def _get_file_numbers(entries: Iterable[FileEntry]) -> set[int]:
    return {entry["line_hashes"]["file"] for entry in entries if "line_hashes" in entry}


def _merge_ranges(ranges: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """Return the union of the half-open `ranges` as disjoint ranges in ascending order."""
    merged: list[tuple[int, int]] = []
    for start, end in sorted(ranges):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged
