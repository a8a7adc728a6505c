"""The PrefixSpan kernel (Pei and others, 2001): a depth-first search that appends one page at a time.

A pattern's *suffixes* are what follows its first match in each visit. A page that occurs in enough of them
extends the pattern. When the suffixes, without their other pages, are at most half the size of the region of
the database that contains them, they are copied to a new region: a *projection*, which is faster to scan.
"""

from typing import NamedTuple

import numpy as np

from footpath.runtime.arrays import Int32Array, Int64Array, RecordArray
from footpath.runtime.jit import inlined, kernel

MAX_PATTERN_LENGTH = 1_000
END_OF_VISIT = -1
TOO_MANY_PATTERNS, PATTERN_TOO_LONG, TOO_MANY_READS, BUFFER_FULL = -1, -2, -3, -4  # Error codes.

PATTERN = np.dtype(
    [
        ("first_suffix", np.int64),  # An index into `suffix_starts`.
        ("parent", np.int32),  # The pattern without its last page.
        ("page", np.int32),  # The last page.
        ("length", np.int32),
        ("visit_count", np.int32),
        ("suffix_count", np.int32),  # Suffixes that cannot extend the pattern are omitted.
    ]
)
# The stack has one frame for each pattern length.
STACK_FRAME = np.dtype(
    [
        ("next_pattern", np.int64),  # The patterns from here to `end_pattern` are still to be extended.
        ("end_pattern", np.int64),
        ("suffix_end", np.int64),  # `suffix_starts` is unused from this index.
        ("region_end", np.int64),  # The suffixes are in database[region_end - region_size : region_end].
        ("region_size", np.int64),
        ("page", np.int64),  # The last page of the current pattern.
        ("subpattern_count", np.int64),  # The current pattern's distinct subpatterns, with the empty one.
    ]
)
PAGE_COUNTER = np.dtype(
    [
        ("visit_count", np.int64),
        ("view_count", np.int64),
        ("last_stamp", np.int64),  # Identifies the last suffix with the page. No stamp is used in two scans.
        ("write_index", np.int64),  # Where in `suffix_starts` its new pattern's next suffix goes; 0 if none.
    ]
)


class SearchState(NamedTuple):
    database: Int32Array  # The encoded visits, followed by as much capacity for projections.
    suffix_starts: Int32Array  # Indices into `database`.
    patterns: RecordArray
    stack: RecordArray
    page_counters: RecordArray  # By page ID.
    candidates: Int64Array  # The pages that occur in the current pattern's suffixes.
    top_scores: Int64Array  # A min-heap of the best scores so far. Length 0 requests every frequent pattern.


@inlined
def _compute_score(visit_count: int, length: int) -> int:
    """Return a positive score that ranks patterns by `visit_count`, and then shortest first."""
    return (visit_count + 1) * (MAX_PATTERN_LENGTH + 2) - length


@inlined
def _sift_down(heap: Int64Array, size: int, index: int, value: int) -> None:
    """Replace the element at `index` of the min-heap `heap[:size]` with `value`."""
    while 2 * index + 1 < size:
        child = 2 * index + 1
        child += child + 1 < size and heap[child + 1] < heap[child]
        if value <= heap[child]:
            break
        heap[index] = heap[child]
        index = child
    heap[index] = value


@inlined
def _count_candidates(search: SearchState, first: int, end: int, base_stamp: int) -> tuple[int, int]:
    """Count the pages in suffixes `first` to `end`. Return the number of candidates, and of views read."""
    candidate_count = read_count = 0
    for suffix in range(first, end):
        index = search.suffix_starts[suffix]
        while search.database[index] != END_OF_VISIT:
            page = search.database[index]
            counter = search.page_counters[page]
            search.candidates[candidate_count] = page  # Branchless: kept only if the count advances.
            candidate_count += not counter.view_count
            counter.view_count += 1
            counter.visit_count += counter.last_stamp != base_stamp + suffix
            counter.last_stamp = base_stamp + suffix
            index += 1
        read_count += index - search.suffix_starts[suffix] + 1
    return candidate_count, read_count


@inlined
def _heapify_frequent_candidates(search: SearchState, candidate_count: int, min_count: int) -> int:
    """Reduce the candidates to a min-heap of those with `min_count` visits or more, and return its size."""
    heap_size = 0
    for index in range(candidate_count):
        page = search.candidates[index]
        search.page_counters[page].write_index = 0
        if search.page_counters[page].visit_count >= min_count:
            search.candidates[heap_size] = page
            heap_size += 1
        else:
            search.page_counters[page].visit_count = search.page_counters[page].view_count = 0
    for index in range(heap_size // 2 - 1, -1, -1):
        _sift_down(search.candidates, heap_size, index, search.candidates[index])
    return heap_size


@inlined
def _write_suffixes(search: SearchState, first: int, end: int, base_stamp: int, copy_index: int) -> None:
    """Write the suffixes of each new pattern, given its parent's suffixes `first` to `end`.

    Unless `copy_index` is 0, a projection is written to the database from there. It has only the new
    patterns' pages, because no other page can be frequent in their suffixes.
    """
    database = search.database
    for suffix in range(first, end):
        index = search.suffix_starts[suffix]
        trailing_page = END_OF_VISIT  # The page, if any, whose new suffix has no frequent page so far.
        while database[index] != END_OF_VISIT:
            page = database[index]
            index += 1
            counter = search.page_counters[page]
            if counter.write_index:
                if copy_index:
                    database[copy_index] = page
                    copy_index += 1
                trailing_page = END_OF_VISIT
                if counter.last_stamp != base_stamp + suffix:
                    counter.last_stamp, trailing_page = base_stamp + suffix, page
                    search.suffix_starts[counter.write_index] = copy_index or index
                    counter.write_index += 1
        if trailing_page != END_OF_VISIT:
            search.page_counters[trailing_page].write_index -= 1
        if copy_index:
            database[copy_index] = END_OF_VISIT
            copy_index += 1


@inlined
def _count_subpatterns(stack: RecordArray, length: int) -> int:
    """Return the number of distinct subpatterns of the current pattern. All of them are frequent too."""
    duplicate_count = 0
    for earlier in range(1, length):
        if stack[earlier].page == stack[length].page:
            duplicate_count = stack[earlier - 1].subpattern_count
    return 2 * stack[length - 1].subpattern_count - duplicate_count if length else 1


@kernel
def grow_patterns(search: SearchState, min_count: int, max_reads: int) -> int:
    """Fill `search.patterns`, in order of page. Return the number of patterns, or a negative error code."""
    patterns, stack, top_scores = search.patterns, search.stack, search.top_scores
    stack[0].end_pattern, stack[0].suffix_end = 1, patterns[0].suffix_count
    pattern_count, length, total_reads = 1, 0, 0
    while length >= 0:
        frame = stack[length]
        if frame.next_pattern == frame.end_pattern:
            length -= 1
            continue
        parent = frame.next_pattern
        frame.next_pattern += 1
        if len(top_scores) and _compute_score(patterns[parent].suffix_count, length + 1) <= top_scores[0]:
            continue
        frame.page = patterns[parent].page
        frame.subpattern_count = min(_count_subpatterns(stack, length), 2 * len(patterns))  # No overflow.
        if frame.subpattern_count > len(patterns) and not len(top_scores):
            return TOO_MANY_PATTERNS
        if length > MAX_PATTERN_LENGTH:
            return PATTERN_TOO_LONG
        if patterns[parent].suffix_count < min_count:
            continue
        first = patterns[parent].first_suffix
        end = first + patterns[parent].suffix_count
        base_stamp = 2 * total_reads + 1 - first  # Each suffix costs a read, and is scanned at most twice.
        candidate_count, read_count = _count_candidates(search, first, end, base_stamp)

        child_frame = stack[length + 1]
        child_frame.next_pattern, child_frame.suffix_end = pattern_count, frame.suffix_end
        projection_size = end - first
        for heap_size in range(_heapify_frequent_candidates(search, candidate_count, min_count) - 1, -1, -1):
            page = search.candidates[0]
            _sift_down(search.candidates, heap_size, 0, search.candidates[heap_size])
            counter = search.page_counters[page]
            visit_count, view_count = counter.visit_count, counter.view_count
            counter.visit_count = counter.view_count = 0
            if len(top_scores) and length:
                if _compute_score(visit_count, length + 1) <= top_scores[0]:
                    continue
                _sift_down(top_scores, len(top_scores), 0, _compute_score(visit_count, length + 1))
            if pattern_count == len(patterns):
                return TOO_MANY_PATTERNS
            child = patterns[pattern_count]
            child.parent, child.page, child.length, child.visit_count = parent, page, length + 1, visit_count
            counter.write_index = child.first_suffix = child_frame.suffix_end
            projection_size += view_count
            child_frame.suffix_end += visit_count
            pattern_count += 1
        child_frame.end_pattern = pattern_count

        if child_frame.suffix_end > len(search.suffix_starts):
            return BUFFER_FULL
        if child_frame.next_pattern < pattern_count:
            # Each projection at least halves its region, so together they are no larger than the visits.
            is_projected = 2 * projection_size <= frame.region_size
            child_frame.region_end = frame.region_end + projection_size * is_projected
            child_frame.region_size = projection_size if is_projected else frame.region_size
            _write_suffixes(search, first, end, base_stamp + read_count, frame.region_end * is_projected)
            for row in range(child_frame.next_pattern, pattern_count):
                suffix_end = search.page_counters[patterns[row].page].write_index
                patterns[row].suffix_count = suffix_end - patterns[row].first_suffix
            length += 1
        total_reads += read_count
        if total_reads > max_reads:
            return TOO_MANY_READS
    return pattern_count
