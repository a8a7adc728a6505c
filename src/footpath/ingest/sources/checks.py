"""Per-file checks on the line counts of a completed scan."""

from collections.abc import Sequence

import numpy as np

from footpath.ingest.parsing.values import LINES_WITH_UNPARSED_AGENT, PARSED_LINES, UNREADABLE_LINES
from footpath.ingest.sources.inspection import Source
from footpath.ingest.sources.quoting import quote_line, read_lines_at
from footpath.ingest.sources.scanner import ScanStatistics
from footpath.options.reading import ReadOptions
from footpath.runtime.arrays import BoolArray
from footpath.runtime.errors import InputError
from footpath.runtime.progress import logger

_UNREADABLE_WARNING_RATIO = 0.05
_FORMAT_ADVICE = "Give the server's LogFormat or log_format line with --format."


def check_readable(sources: Sequence[Source], statistics: ScanStatistics, options: ReadOptions) -> None:
    """Raise `InputError` if most lines of a file are unreadable, and warn if many are, or seem misread."""
    for rank, counts in sorted(statistics.line_counts.items()):
        file = sources[rank].file
        parsed_count, unreadable_count = int(counts[PARSED_LINES]), int(counts[UNREADABLE_LINES])
        if unreadable_count > parsed_count:
            cause = (
                f"{unreadable_count:,} of {parsed_count + unreadable_count:,} lines fit no known format, "
                "or are over 1 MB; give the server's LogFormat or log_format line with --format"
            )
            if file.is_stream:
                raise InputError(file.label, cause)
            [(_, line_number, line)] = read_lines_at(file, [statistics.first_unreadable_offsets[rank]])
            raise InputError(
                file.label, f"{cause}\n  {quote_line(line, options.keep_addresses)}", line_number
            )
        if unreadable_count > max(_UNREADABLE_WARNING_RATIO * parsed_count, 1):
            logger.warning(
                f"{file.label}: {unreadable_count:,} lines are unreadable; `footpath why` shows some."
            )
        if description := sources[rank].implausible_client:
            logger.warning(f"{file.label}: the client of most lines is {description}. {_FORMAT_ADVICE}")
        if (agent_count := int(counts[LINES_WITH_UNPARSED_AGENT])) > _UNREADABLE_WARNING_RATIO * parsed_count:
            logger.warning(
                f"{file.label}: {agent_count:,} lines have a browser's agent in a column that is not read. "
                + _FORMAT_ADVICE
            )


def check_visitor_key(sources: Sequence[Source], options: ReadOptions, is_appended: bool) -> None:
    """Raise `InputError` if no log has a field for `options.visitor`. Older logs may lack it if others have it."""
    logs = [(source.file, source.layout) for source in sources if source.layout and not source.is_empty]
    if not logs or is_appended or options.visitor.startswith("address"):
        return
    if not any(layout.has_visitor_key() for _, layout in logs):
        raise InputError(
            logs[0][0].label, f"no field holds {options.visitor}; specify the format with --format"
        )


def find_sources_with_field(
    sources: Sequence[Source], statistics: ScanStatistics, field_counter: int, value_counter: int
) -> BoolArray:
    """Return whether each source has a field, for which some line of any source with its layout has a value.

    The counters index `line_counts`. One layout may serve files with and without an optional field.
    """
    line_counts = statistics.line_counts
    layouts = {sources[rank].layout for rank, counts in line_counts.items() if counts[value_counter]}
    ranks = {rank for rank, counts in line_counts.items() if counts[field_counter]}
    return np.array([rank in ranks and source.layout in layouts for rank, source in enumerate(sources)])
