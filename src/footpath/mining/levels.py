"""A prefix tree of patterns with gaps, or of page sets, stored as one level for each pattern length."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from footpath.mining.sequences import Patterns, check_result_size
from footpath.runtime.arrays import BoolArray, Int32Array, Int64Array, compute_offsets, pack_pairs


class Level(NamedTuple):
    """The patterns of one length, in lexicographic order. Earlier levels have all of their subpatterns."""

    parent: Int64Array  # The pattern without its last page, as a row of the previous level.
    page: Int32Array  # The last page.
    visit_count: Int64Array

    def find_rows(self, parent: Int64Array, page: Int32Array) -> Int64Array:
        """Return the rows of the patterns with this `parent` and `page`, which must be in the level."""
        return np.searchsorted(pack_pairs(self.parent, self.page), pack_pairs(parent, page))


def list_patterns(levels: list[Level], *, maximal_only: bool = False, min_length: int = 1) -> Patterns:
    """Return the patterns of at least `min_length` pages, by length and then lexicographically."""
    full_masks = (np.ones(len(level.page), np.bool_) for level in levels)
    masks = _iter_maximal_masks(levels) if maximal_only else full_masks
    level_rows = [np.flatnonzero(mask & (length >= min_length)) for length, mask in enumerate(masks, 1)]
    lengths = np.repeat(np.arange(len(levels)) + 1, [len(rows) for rows in level_rows])
    check_result_size(int(lengths.sum()))
    pages = [_gather_pages(levels[:length], rows).ravel() for length, rows in enumerate(level_rows, 1)]
    counts = np.concatenate([level.visit_count[rows] for level, rows in zip(levels, level_rows, strict=True)])
    return Patterns(
        compute_offsets(lengths), np.concatenate(pages), sequence_count=counts, visit_count=counts
    )


def _gather_pages(levels: list[Level], rows: Int64Array) -> Int32Array:
    """Return a matrix with the pages of each pattern in `rows` of the last of `levels`."""
    pages = np.empty((len(rows), len(levels)), np.int32)
    for position, level in reversed(list(enumerate(levels))):
        pages[:, position] = level.page[rows]
        rows = level.parent[rows]
    return pages


def _iter_maximal_masks(levels: list[Level]) -> Iterator[BoolArray]:
    """Yield, for each level, whether no longer pattern contains each pattern.

    Only the next level is tested: if any pattern contains another, so does one that is one page longer.
    """
    # subpatterns[p, i] is pattern p without its page i, as a row of the previous level.
    subpatterns = levels[0].parent[:, None]
    for length, level in enumerate(levels, 1):
        is_maximal = np.ones(len(level.page), np.bool_)
        if length < len(levels):
            next_level = levels[length]
            with_last_page = level.find_rows(subpatterns[next_level.parent], next_level.page[:, None])
            subpatterns = np.column_stack([with_last_page, next_level.parent])
            is_maximal[subpatterns] = False
        yield is_maximal
