"""Patterns with gaps: the result of GSP (Srikant and Agrawal, 1996), by PrefixSpan (Pei and others, 2001).

A page set is a pattern with gaps in visits whose pages are sorted, so this gives Apriori's result too.
This module allocates the search's buffers and enforces its limits; `prefixspan` has the kernel.
"""

import numpy as np

from footpath.mining.levels import Level
from footpath.mining.prefixspan import (
    BUFFER_FULL,
    END_OF_VISIT,
    MAX_PATTERN_LENGTH,
    PAGE_COUNTER,
    PATTERN,
    PATTERN_TOO_LONG,
    STACK_FRAME,
    TOO_MANY_PATTERNS,
    TOO_MANY_READS,
    SearchState,
    grow_patterns,
)
from footpath.mining.sequences import Sequences
from footpath.runtime.arrays import Int32Array, RecordArray
from footpath.runtime.errors import LimitError

MAX_PATTERNS = 5_000_000
# A search may read `MAX_READS` views, or each view `MAX_READS_PER_VIEW` times if that is more.
MAX_READS = 500_000_000
MAX_READS_PER_VIEW = 200
# A search with `top` is never exponential, and is slow only on very long visits, so its limit is higher.
_TOP_READS_FACTOR = 10
_GROWTH_FACTOR = 4


def encode_visits(visits: Sequences) -> Int32Array:
    """Return the pages of `visits`, with `END_OF_VISIT` after each visit."""
    return np.insert(visits.page, visits.offsets[1:], END_OF_VISIT)


def mine_levels(
    parts: list[Int32Array], page_count: int, min_count: int, top: int | None = None
) -> list[Level]:
    """Return the patterns that occur in at least `min_count` visits, by length.

    `parts` are from `encode_visits`, with page IDs below `page_count`. The list is emptied to save memory.
    With `top`, only that many patterns are longer than one page: by visits, then shortest, then by page ID.
    """
    database_size = sum(map(len, parts))
    database, visit_starts = _build_database(parts, database_size)
    max_reads = max(MAX_READS, MAX_READS_PER_VIEW * database_size) * (_TOP_READS_FACTOR if top else 1)
    suffix_capacity = _GROWTH_FACTOR * database_size
    while True:
        search = SearchState(
            database=database,
            suffix_starts=np.empty(suffix_capacity, np.int32),
            patterns=np.zeros(MAX_PATTERNS + 1, PATTERN),
            stack=np.zeros(MAX_PATTERN_LENGTH + 2, STACK_FRAME),
            page_counters=np.zeros(page_count, PAGE_COUNTER),
            candidates=np.empty(page_count + 1, np.int64),
            top_scores=np.zeros(min(top or 0, MAX_PATTERNS), np.int64),
        )
        # Pattern 0 is the empty pattern, whose suffixes are the whole visits.
        search.suffix_starts[: len(visit_starts)] = visit_starts
        search.patterns["suffix_count"][0] = len(visit_starts)
        search.stack["region_end"][0] = search.stack["region_size"][0] = database_size
        result = grow_patterns(search, min_count, max_reads)
        if result >= 0:
            return _split_into_levels(search.patterns[:result], top)
        if result != BUFFER_FULL:
            raise _build_limit_error(result, max_reads, min_count, top)
        suffix_capacity *= _GROWTH_FACTOR


def _build_database(parts: list[Int32Array], size: int) -> tuple[Int32Array, Int32Array]:
    """Move `parts` into one array with capacity for projections. Return it, and the start of each visit."""
    database = np.empty(2 * size + 1, np.int32)
    visit_starts = []
    end = 0
    while parts:
        part = parts.pop()
        database[end : end + len(part)] = part
        part_offsets = np.append(0, np.flatnonzero(part == END_OF_VISIT) + 1)
        visit_starts.append(part_offsets[:-1].astype(np.int32) + end)
        end += len(part)
    return database, np.concatenate(visit_starts)


def _build_limit_error(error_code: int, max_reads: int, min_count: int, top: int | None) -> LimitError:
    template, limit = {
        TOO_MANY_PATTERNS: ("at least {:,} patterns are frequent", MAX_PATTERNS),
        PATTERN_TOO_LONG: ("a frequent pattern has at least {:,} pages", MAX_PATTERN_LENGTH),
        TOO_MANY_READS: ("the search would read at least {:,} views", max_reads),
    }[error_code]
    remedy = "Lower --top" if top else f"Raise --support, which now asks for {min_count:,} of the visits"
    return LimitError(template.format(limit + 1), limit, f"{remedy}, or cut shorter visits with --split.")


def _split_into_levels(patterns: RecordArray, top: int | None) -> list[Level]:
    """Group `patterns` by length. With `top`, keep only that many of those longer than one page."""
    lengths = patterns["length"].astype(np.int16)  # NumPy sorts 16-bit integers by radix.
    if top is not None:
        multi_page = np.flatnonzero(lengths > 1)
        ranking = np.lexsort((lengths[multi_page], -patterns["visit_count"][multi_page]))
        lengths[multi_page[ranking[top:]]] = 0  # Length 0 is in no level.
    order = np.argsort(lengths, kind="stable")
    level_ends = np.cumsum(np.bincount(lengths, minlength=2))
    row_in_level = np.zeros(len(patterns), np.int64)
    levels = []
    for rows in np.split(order, level_ends[:-1])[1:]:
        row_in_level[rows] = np.arange(len(rows))
        parent, page, visit_count = (patterns[name][rows] for name in ("parent", "page", "visit_count"))
        levels.append(Level(row_in_level[parent], page, visit_count.astype(np.int64)))
    return levels
