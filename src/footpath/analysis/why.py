"""`why`: the drop reason of some lines, or sample lines for each reason."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import polars as pl

from footpath.ingest.pipeline import ingest_logs
from footpath.ingest.requests.drop_counter import LineTrace
from footpath.ingest.sources.inspection import OFFSET_BITS, Source
from footpath.ingest.sources.quoting import find_line_offset, quote_line, read_lines_at
from footpath.model import drop_reasons
from footpath.options.reading import ReadOptions
from footpath.runtime.errors import ChoiceError, InputError, UsageError
from footpath.runtime.memory import create_execution_context
lazy from footpath.tracker.reader import trace_tracker_lines

_SCHEMA = {"reason": pl.String, "lines": pl.Int64, "file": pl.String, "line": pl.Int64, "text": pl.String}


def explain_lines(
    sources: Sequence[Source],
    options: ReadOptions,
    lines: Sequence[int | str],
    reason: str | None,
    samples: int,
) -> pl.DataFrame:
    """Return a row for each of `lines`, or if there are none, `samples` rows for each matching `reason`."""
    if any(source.file.size is None for source in sources):
        raise UsageError("`why` reads its lines twice, so it needs files and not a pipe")
    if all(source.is_table for source in sources):
        raise UsageError("`why` is for logs; a table of views is not cleaned")
    selected_reasons = _match_reasons(reason)
    positions = [_find_line_position(sources, str(line)) for line in lines]
    trace = LineTrace(0 if positions else samples, np.array(positions, np.int64))
    result = ingest_logs(sources, options, create_execution_context(options.memory), trace)
    drop_counts, traced_lines = result.clickstream.drop_counts, result.drop_counter.traced_lines
    if options.tracked:
        drop_counts, traced_lines = trace_tracker_lines(result, options, trace)
    view_count = drop_counts.lines - sum(drop_counts.dropped.values())
    counts = {drop_reasons.NAMES[drop_reasons.VIEW]: view_count} | drop_counts.dropped
    if not positions:
        positions_by_reason = defaultdict(list)
        for position in sorted(traced_lines):
            positions_by_reason[drop_reasons.NAMES[traced_lines[position]]].append(position)
        for name in filter(selected_reasons.__contains__, counts):
            positions += positions_by_reason[name][:samples]
    quotes = _quote_lines(sources, positions, options)
    names = (drop_reasons.NAMES[traced_lines[position]] for position in positions)
    rows = [(name, counts[name], *quotes[position]) for name, position in zip(names, positions, strict=True)]
    return pl.DataFrame(rows, _SCHEMA, orient="row")


def _match_reasons(query: str | None) -> list[str]:
    """Return the reason whose name is `query`, or else those whose names contain it."""
    text = (query or "").strip().lower()
    matches = [name for name in drop_reasons.NAMES if name.lower() == text]
    matches = matches or [name for name in drop_reasons.NAMES if text in name.lower()]
    if not matches:
        raise ChoiceError("reason", text, drop_reasons.NAMES)
    return matches


def _find_line_position(sources: Sequence[Source], line: str) -> int:
    match = re.fullmatch(r"(?:(.+):)?([1-9][0-9]*)", line.strip())
    if not match:
        raise UsageError(f"a line is a number from 1, or FILE:NUMBER, not {line!r}")
    file_name, line_number = match.groups()
    candidates = [source for source in sources if not file_name or file_name == source.file.name]
    candidates = candidates or [source for source in sources if source.file.name.endswith(f"/{file_name}")]
    if len(candidates) != 1:
        raise UsageError(f"say which file the line is in, such as {sources[-1].file.name}:{line_number}")
    [source] = candidates
    offset = find_line_offset(source.file, int(line_number))
    if offset is None:
        raise InputError(source.file.name, f"there is no line {line_number}")
    return source.rank << OFFSET_BITS | offset


def _quote_lines(
    sources: Sequence[Source], positions: Sequence[int], options: ReadOptions
) -> dict[int, tuple[str, int, str]]:
    """Return the file name, line number and masked text at each of `positions`."""
    offsets_by_rank = defaultdict(list)
    for position in positions:
        rank, offset = divmod(position, 1 << OFFSET_BITS)
        offsets_by_rank[rank].append(offset)
    return {
        rank << OFFSET_BITS | offset: (
            sources[rank].file.name,
            line_number,
            quote_line(text, options.keep_addresses),
        )
        for rank, offsets in offsets_by_rank.items()
        for offset, line_number, text in read_lines_at(sources[rank].file, offsets)
    }
