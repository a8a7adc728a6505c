"""Example visits for patterns. For privacy they have no ID or timestamp, only seconds since their start."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from footpath.paths.method import Parents
from footpath.paths.reconstruction import Part, Reconstruction
from footpath.report.names import NameTable
from footpath.report.sampling import Forest
from footpath.runtime.arrays import Int32Array, Int64Array, expand_offsets, pack_pairs, unpack_pairs
from footpath.runtime.durations import SECOND

_EXAMPLES_PER_PATTERN = 3
_MAX_EXAMPLE_VIEWS = 24
_VIEWS_BEFORE_MATCH = 3  # The context that a truncated visit keeps.
_OMITTED_PARENT = -2
_HASH_MULTIPLIER, _HASH_MODULUS = 2654435761, 2**32  # Knuth's multiplicative hash.

type _Matches = list[Int64Array]  # For each page of a pattern, the row of its view in every match.


class Pattern(NamedTuple):
    page_ids: Sequence[int]
    allows_gaps: bool  # If true, the pages need only be in order; else each is the parent of the next.


class Example(NamedTuple):
    """A visit that matches a pattern, truncated to `_MAX_EXAMPLE_VIEWS` views."""

    rank: int  # Lower is preferred.
    view_count: int  # Before truncation.
    page_ids: list[int]
    parents: list[int]  # Indices into `page_ids`; -1 for no parent, or `_OMITTED_PARENT`.
    seconds: list[int]  # Since the start of the visit.
    match_indices: list[int]  # Indices into `page_ids`.


def find_examples(
    reconstruction: Reconstruction, patterns: list[Pattern], sample: Forest
) -> list[list[Example]]:
    """Return a few visits for each of `patterns`, from `sample` or, if it has no match, the whole log."""
    examples = _search_forest(sample, patterns, len(reconstruction.clickstream.pages))
    # A method with several paths through one view has contiguous patterns that are no chain of parents.
    # The second pass matches those with gaps.
    for force_gaps in (False, True):
        if unmatched := [index for index, visits in enumerate(examples) if not visits]:
            retried = [patterns[index] for index in unmatched]
            if force_gaps:
                retried = [pattern._replace(allows_gaps=True) for pattern in retried]
            for index, visits in zip(unmatched, _search_log(reconstruction, retried), strict=True):
                examples[index] = visits
    return examples


def encode_example(example: Example, pages: pl.Series, names: NameTable) -> dict[str, Any]:
    """Return `example` in the form that the report's script reads."""
    return {
        "views": example.view_count,
        "page": names.intern_names(pages[page_id] for page_id in example.page_ids),
        "parent": example.parents,
        "seconds": example.seconds,
        "marked": example.match_indices,
    }


def _search_log(reconstruction: Reconstruction, patterns: list[Pattern]) -> list[list[Example]]:
    def search_part(part: Part, parents: Parents) -> list[list[Example]]:
        return _search_forest(
            Forest.from_part(part, parents), patterns, len(reconstruction.clickstream.pages)
        )

    by_pattern = zip(*reconstruction.map_parents(search_part), strict=True)
    return [sorted(chain.from_iterable(by_part))[:_EXAMPLES_PER_PATTERN] for by_part in by_pattern]


def _search_forest(forest: Forest, patterns: list[Pattern], page_count: int) -> list[list[Example]]:
    """Return the best-ranked visits of `forest` that match each of `patterns`."""
    is_in_pattern = np.zeros(page_count, np.bool_)
    is_in_pattern[[page_id for pattern in patterns for page_id in pattern.page_ids]] = True
    rows = np.flatnonzero(is_in_pattern[forest.page])
    sorted_pages, sorted_rows = unpack_pairs(np.sort(pack_pairs(forest.page[rows], rows)))
    visit_by_row = expand_offsets(forest.visit_offsets)
    # Visits that need no truncation come first. Hashing the ID spreads the examples over the whole period.
    needs_truncation = np.diff(forest.visit_offsets) > _MAX_EXAMPLE_VIEWS
    rank = needs_truncation * _HASH_MODULUS + forest.visit_ids * _HASH_MULTIPLIER % _HASH_MODULUS

    def find_page_rows(page_id: int) -> Int64Array:
        start, end = sorted_pages.searchsorted(np.array([page_id, page_id + 1], np.int32))
        return sorted_rows[start:end].astype(np.int64)

    def search_pattern(pattern: Pattern) -> list[Example]:
        if pattern.allows_gaps:
            matches = _match_gapped([find_page_rows(page_id) for page_id in pattern.page_ids], visit_by_row)
        else:
            matches = _match_contiguous(pattern.page_ids, find_page_rows(pattern.page_ids[-1]), forest)
        visits = visit_by_row[matches[0]]
        ranks, first_matches = np.unique(rank[visits], return_index=True)
        return [
            _build_example(forest, visits[match], [int(rows[match]) for rows in matches], int(visit_rank))
            for visit_rank, match in zip(ranks, first_matches[:_EXAMPLES_PER_PATTERN], strict=False)
        ]

    return [search_pattern(pattern) for pattern in patterns]


def _match_contiguous(page_ids: Sequence[int], last_rows: Int64Array, forest: Forest) -> _Matches:
    """Return the chains of parents that consist of `page_ids`, given the rows of the last page's views."""
    ancestors = last_rows
    for page_id in page_ids[-2::-1]:
        ancestors = forest.parent[ancestors].astype(np.int64)
        is_match = (ancestors >= 0) & (forest.page[ancestors] == page_id)
        ancestors, last_rows = ancestors[is_match], last_rows[is_match]
    matches = [last_rows]
    for _ in page_ids[1:]:
        matches.append(forest.parent[matches[-1]].astype(np.int64))
    return matches[::-1]


def _match_gapped(rows_by_step: list[Int64Array], visit_by_row: Int32Array) -> _Matches:
    """Extend each view of the first step by the earliest later view of each next step in the same visit."""
    matches = rows_by_step[:1]
    for rows in rows_by_step[1:]:
        next_index = rows.searchsorted(matches[-1], "right")
        extended = np.flatnonzero(next_index < len(rows))
        extended = extended[visit_by_row[rows[next_index[extended]]] == visit_by_row[matches[-1][extended]]]
        matches = [*(step_rows[extended] for step_rows in matches), rows[next_index[extended]]]
    return matches


def _build_example(forest: Forest, visit: int, match_rows: list[int], rank: int) -> Example:
    """Return `visit`, truncated if necessary to `match_rows` and the views around the first of them."""
    start, end = forest.visit_offsets[visit : visit + 2].tolist()
    match_rows = match_rows[:_MAX_EXAMPLE_VIEWS]
    window_start = max(start, min(match_rows[0] - _VIEWS_BEFORE_MATCH, end - _MAX_EXAMPLE_VIEWS))
    window = range(window_start, min(window_start + _MAX_EXAMPLE_VIEWS, end))
    context_rows = [row for row in window if row not in match_rows]
    rows = sorted(match_rows + context_rows[: _MAX_EXAMPLE_VIEWS - len(match_rows)])
    index_by_row = {-1: -1} | {row: index for index, row in enumerate(rows)}
    return Example(
        rank=rank,
        view_count=end - start,
        page_ids=forest.page[rows].tolist(),
        parents=[index_by_row.get(parent, _OMITTED_PARENT) for parent in forest.parent[rows].tolist()],
        seconds=((forest.time[rows] - forest.time[start]) // SECOND).tolist(),
        match_indices=[index_by_row[row] for row in match_rows],
    )
