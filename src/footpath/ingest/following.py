"""Follows growing and rotating logs: scans only their new bytes, and runs the later stages on all records.

A log is identified by its content, not by its file. It continues in whichever file starts with its first
request and has its last scanned bytes at the same offset, so renaming, copying and compressing it are all alike.
"""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, override

import numpy as np
import polars as pl

from footpath.ingest.executors.threads import ThreadExecutor
from footpath.ingest.files import FileReader, InputFile, list_files
from footpath.ingest.formats.layouts import Layout
from footpath.ingest.inputs import inspect_sources
from footpath.ingest.parsing.lines import MAX_LINE_LENGTH
from footpath.ingest.pipeline import ingest_logs
from footpath.ingest.requests.cookies import sort_by_bucket
from footpath.ingest.requests.records import ClientRequests, RequestChunk, compute_request_offsets
from footpath.ingest.requests.string_attributes import StringPools
from footpath.ingest.result import IngestResult
from footpath.ingest.sources.blocks import Block, BlockBuffer, BlockQueue, ByteRange
from footpath.ingest.sources.inspection import Source, inspect_file
from footpath.ingest.stages import ScanResult, StageConfig
from footpath.model.columns import ColumnGroup
from footpath.options.reading import ReadOptions
from footpath.runtime.arrays import concat_records, expand_offsets
from footpath.runtime.errors import InputError
from footpath.runtime.execution import ExecutionContext
from footpath.runtime.memory import create_execution_context
from footpath.runtime.remote import is_url

# A last line without a newline is still being written, unless its file is this old.
MAX_LINE_WRITE_SECONDS = 60
_TAIL_SIZE = 256
_MAX_MERGED_RECORDS = (
    1 << 17
)  # Smaller chunks are merged, so that their number does not grow with every poll.

type _FileVersion = tuple[int, int | None, str | None]


class _Position(NamedTuple):
    """How far a log has been scanned."""

    offset: int  # In the decompressed content.
    tail: bytes  # The bytes before `offset`.
    layout: Layout | None  # At `offset`, since a W3C header can change it.


@dataclass
class _ScanState:
    sources: list[Source] = field(
        default_factory=list
    )  # By rank, each with the file that it was last read from.
    positions: dict[int, _Position] = field(default_factory=dict)  # By rank.
    pools: StringPools = field(default_factory=StringPools)
    chunks: list[RequestChunk] = field(default_factory=list)
    result: ScanResult = field(default_factory=ScanResult)
    optional_columns: tuple[ColumnGroup, ...] = ()


class _RestartRequiredError(Exception):
    """The new lines cannot be appended to the records of the earlier ones."""


class LogFollower:
    """Reads the local files, directories or globs `names`. Lines that have been read stay if their file goes."""

    def __init__(self, names: Sequence[str | os.PathLike[str]], options: ReadOptions) -> None:
        self._names, self._options = names, options
        self._context = create_execution_context(options.memory)
        self._state = _ScanState()
        self._finished_files: set[_FileVersion] = set()

    @classmethod
    def create(cls, logs: object, options: ReadOptions) -> LogFollower | None:
        """Return a follower, or None if `logs` are not local log files that this process reads."""
        names: list[Any] = list(logs) if isinstance(logs, list | tuple) else [logs]
        is_local = names and all(isinstance(name, str | os.PathLike) and not is_url(name) for name in names)
        if (
            not is_local
            or options.sample
            or options.cluster
            or any(file.is_stream for file in list_files(names))
        ):
            return None
        has_log = any(inspect_file(file, options).first_request for file in list_files(names))
        return cls(names, options) if has_log else None

    def read_all(self) -> IngestResult:
        """Read all files from their start."""
        listed_files = list_files(self._names)
        sources = inspect_sources(self._names, self._options)
        # An empty file has no identity yet. It is found again when it has a request.
        sources = [
            replace(source, rank=rank)
            for rank, source in enumerate(each for each in sources if not each.is_empty)
        ]
        state = _ScanState()
        result = ingest_logs(
            sources,
            self._options,
            self._context,
            create_executor=lambda config: _FollowingExecutor(config, self._context, state, None),
        )
        self._state = state
        unfinished_inodes = {source.file.inode for source in sources if not _is_read_whole(source, state)}
        self._finished_files = {
            _get_version(file) for file in listed_files if file.inode not in unfinished_inodes
        }
        return result

    def read_changes(self) -> IngestResult | None:
        """Return the result for all lines so far, or None if there is no new line."""
        try:
            return self._append_changes()
        except _RestartRequiredError:
            return self.read_all()

    def _append_changes(self) -> IngestResult | None:
        state, files = self._state, self._list_files()
        self._finished_files &= set(map(_get_version, files))
        changed = [
            source
            for file in files
            if _get_version(file) not in self._finished_files and (source := self._inspect(file))
        ]
        sources, byte_ranges = list(state.sources), dict[int, ByteRange]()
        for source in sorted(changed, key=lambda source: (source.first_request or (), source.sort_prefix)):
            if not self._plan_range(source, sources, byte_ranges):
                self._finished_files.add(_get_version(source.file))
        if not byte_ranges:
            return None
        line_count = state.result.drop_counter.lines
        # Without first requests, the pipeline does not compare the files again.
        unmatched_sources = [replace(source, first_request=None) for source in sources]

        def create_executor(config: StageConfig) -> ThreadExecutor:
            if config.optional_columns != state.optional_columns:
                raise _RestartRequiredError
            return _FollowingExecutor(config, self._context, state, list(byte_ranges.values()))

        result = ingest_logs(unmatched_sources, self._options, self._context, create_executor=create_executor)
        self._finished_files |= {
            _get_version(each.source.file)
            for each in byte_ranges.values()
            if _is_read_whole(each.source, state)
        }
        return result if state.result.drop_counter.lines > line_count else None

    def _list_files(self) -> list[InputFile]:
        """Return the files that `names` matches now, and those that have been renamed out of it."""
        files: dict[_FileVersion, InputFile] = {}
        for name in self._names:
            with suppress(InputError, FileNotFoundError):  # During rotation, a name can match nothing.
                files |= {_get_version(file): file for file in list_files([name])}
        listed_inodes = {file.inode for file in files.values()}
        missing = {
            source.file.inode: source.file
            for source in self._state.sources
            if source.file.inode not in listed_inodes
        }
        for directory in {Path(file.name).parent for file in missing.values()}:
            with suppress(InputError, OSError), os.scandir(directory) as entries:
                renamed = [entry.path for entry in entries if entry.inode() in missing and entry.is_file()]
                # The inode of a deleted log may now be another site's, which `_plan_range` must not adopt.
                files |= {
                    _get_version(file): file for file in list_files(renamed) if self._is_known_log(file)
                }
        return list(files.values())

    def _is_known_log(self, file: InputFile) -> bool:
        if _get_version(file) in self._finished_files:
            return True
        source = self._inspect(file)
        return source is not None and any(
            source.first_request == other.first_request is not None for other in self._state.sources
        )

    def _inspect(self, file: InputFile) -> Source | None:
        """Return None for a file that cannot be read yet, such as an archive that is still being written."""
        try:
            return inspect_file(file, self._options)
        except InputError:
            if file.in_directory or _get_age_seconds(file) < MAX_LINE_WRITE_SECONDS:
                return None
            raise

    def _plan_range(self, source: Source, sources: list[Source], byte_ranges: dict[int, ByteRange]) -> bool:
        """Add the unread lines of `source` to `byte_ranges`. Return whether the file needs another look."""
        if (first_request := source.first_request) is None:
            return False
        start, rank = 0, len(sources)
        for known in (other for other in sources if other.first_request == first_request):
            if known.rank in byte_ranges:
                return True  # Another file continues this log now.
            position = self._state.positions.get(known.rank, _Position(0, b"", known.layout))
            with closing(FileReader(source.file, allow_truncated=True)) as reader:
                reader.skip_to(position.offset - len(position.tail))
                text = reader.read(len(position.tail) + 1)
            if position.tail.startswith(text):
                return False  # A copy that has no more than what has been read.
            if text.startswith(position.tail):
                if source.layout != known.layout:
                    raise _RestartRequiredError  # The format was detected from too few lines.
                start, rank = position.offset, known.rank
                source = replace(source, duplicate_range=known.duplicate_range)
                break
        else:
            if any(
                other.first_request and other.first_request.time > first_request.time for other in sources
            ):
                raise _RestartRequiredError  # Its lines would precede records that have their positions already.
        source = replace(source, rank=rank)
        if byte_range := _build_range(source, start):
            byte_ranges[rank] = byte_range
            sources[rank : rank + 1] = [source]
        return True


class _FollowingExecutor(ThreadExecutor):
    """Adds `byte_ranges` to `state`, or with None refills it, and hands all its records to the later stages."""

    def __init__(
        self,
        config: StageConfig,
        context: ExecutionContext,
        state: _ScanState,
        byte_ranges: list[ByteRange] | None,
    ) -> None:
        super().__init__(config, context)
        self._state, self._byte_ranges = state, byte_ranges

    @override
    def scan(self, sources: Sequence[Source]) -> tuple[StringPools, ScanResult]:
        state, byte_ranges = self._state, self._byte_ranges
        if byte_ranges is None:
            vars(state).update(
                vars(_ScanState(list(sources), optional_columns=self._config.optional_columns))
            )
            byte_ranges = [byte_range for source in sources if (byte_range := _build_range(source, 0))]
        positions: dict[int, _Position] = {}

        class RecordingQueue(BlockQueue):
            @override
            def iter_blocks(self, buffer: BlockBuffer) -> Iterator[Block]:
                for block in super().iter_blocks(buffer):
                    tail = bytes(buffer.view[max(block.end - _TAIL_SIZE, 0) : block.end])
                    position, rank = (
                        _Position(block.offset + block.end, tail, block.layout),
                        block.source.rank,
                    )
                    with self._lock:
                        if tail and (rank not in positions or position.offset >= positions[rank].offset):
                            positions[rank] = position
                    yield block

        def resume_layout(byte_range: ByteRange) -> ByteRange:
            position = state.positions.get(byte_range.source.rank)
            return (
                byte_range._replace(source=replace(byte_range.source, layout=position.layout))
                if position
                else byte_range
            )

        # `state` changes only after the scan has succeeded, so that a failed one can be repeated.
        chunks, result = self.scan_ranges(list(map(resume_layout, byte_ranges)), state.pools, RecordingQueue)
        for source in (
            byte_range.source for byte_range in sorted(byte_ranges, key=lambda each: each.source.rank)
        ):
            state.sources[source.rank : source.rank + 1] = [source]
        state.positions |= positions
        state.result.merge(result)
        for chunk in chunks:
            if (
                state.chunks
                and state.chunks[-1].count_records().sum() + chunk.count_records().sum()
                <= _MAX_MERGED_RECORDS
            ):
                chunk = _merge_chunks(state.chunks.pop(), chunk)
            state.chunks.append(chunk)
        if len(state.result.cookie_uses) > 1:
            state.result.cookie_uses = [pl.concat(state.result.cookie_uses, rechunk=True)]
        if (
            sum(map(len, last_counts := state.result.robot_counts[-2:])) <= _MAX_MERGED_RECORDS
            and last_counts
        ):
            state.result.robot_counts[-2:] = [concat_records(last_counts)]
        self._chunks = list(state.chunks)
        return state.pools, deepcopy(state.result)


def _build_range(source: Source, start: int) -> ByteRange | None:
    """Return the complete lines of `source` from `start`, or None if there are none."""
    size = source.file.size or 0
    if source.is_compressed:
        return ByteRange(source, start)
    if _get_age_seconds(source.file) < MAX_LINE_WRITE_SECONDS and size > start:
        with closing(FileReader(source.file)) as reader:
            reader.skip_to(size - 1)
            is_terminated = reader.read(1) == b"\n"
        if not is_terminated:
            with closing(FileReader(source.file)) as reader:
                reader.skip_to(window_start := max(start, size - MAX_LINE_LENGTH))
                size = window_start + reader.read(size - window_start).rfind(b"\n") + 1
    return ByteRange(source, start, size) if size > start else None


def _is_read_whole(source: Source, state: _ScanState) -> bool:
    position = state.positions.get(source.rank)
    return source.is_compressed or (position is not None and position.offset >= (source.file.size or 0))


def _get_version(file: InputFile) -> _FileVersion:
    """The name is omitted, since rotation changes it."""
    return file.inode, file.size, file.version


def _get_age_seconds(file: InputFile) -> float:
    return time.time() - int(file.version or 0) / 1e9


def _merge_chunks(first: RequestChunk, second: RequestChunk) -> RequestChunk:
    data = ClientRequests._make(map(np.concatenate, zip(first.data, second.data, strict=True)))
    return sort_by_bucket(data, data.clients, expand_offsets(compute_request_offsets(data.clients)))
