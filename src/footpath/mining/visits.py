"""Mines whole visits, as sequences with gaps or as page sets, after removing the infrequent pages."""

from typing import NamedTuple

import numpy as np
import polars as pl

from footpath.mining.counts import count_pages, sum_frequent, sum_top
from footpath.mining.gaps import encode_visits, mine_levels
from footpath.mining.levels import Level
from footpath.mining.sequences import Corpus, Sequences, compute_min_count
from footpath.runtime.arrays import Int32Array, Int64Array, expand_offsets, pack_pairs
from footpath.runtime.jit import kernel

INITIAL_PAGE_LIMIT = 1024  # A search for the top patterns starts with this many of the most visited pages.
_GROWTH_FACTOR = 16


class VisitPatterns(NamedTuple):
    levels: list[Level]
    page_names: pl.Series  # Sorted. The levels' pages are indices into these, not the log's page IDs.
    total_visits: int  # Including the visits that contain no pattern.


def mine_frequent_in_visits(
    corpus: Corpus, page_names: pl.Series, support: float, *, as_sets: bool = False
) -> VisitPatterns:
    """Return every pattern with gaps, or every page set, that the share `support` of the visits contain."""
    page_counts, total_visits = count_visits_per_page(corpus)
    min_count = compute_min_count(support, total_visits)
    pages = sum_frequent(page_counts, "visit_count", min_count)
    new_ids, new_names = assign_ids_by_name(pages["key"], page_names)
    levels = mine_levels(_encode_corpus(corpus, new_ids, as_sets), len(new_names), min_count)
    return VisitPatterns(levels, new_names, total_visits)


def mine_top_in_visits(
    corpus: Corpus, page_names: pl.Series, top: int, *, as_sets: bool = False
) -> VisitPatterns:
    """Return the `top` patterns, or sets, of two or more pages: by visits, then shortest, then by name."""
    page_counts, total_visits = count_visits_per_page(corpus)
    page_limit = INITIAL_PAGE_LIMIT
    while True:
        pages = sum_top(page_counts, "visit_count", page_limit)
        min_count = int(pages["visit_count"].to_numpy().min()) if len(pages) >= page_limit else 1
        new_ids, new_names = assign_ids_by_name(pages["key"], page_names)
        levels = mine_levels(_encode_corpus(corpus, new_ids, as_sets), len(new_names), min_count, top)
        # An excluded page has fewer than `min_count` visits, so it cannot displace any of these patterns.
        if min_count == 1 or sum(len(level.page) for level in levels[1:]) == top:
            return VisitPatterns(levels, new_names, total_visits)
        page_limit *= _GROWTH_FACTOR


def count_visits_per_page(corpus: Corpus) -> tuple[list[pl.DataFrame], int]:
    """Return each part's `visit_count` by page ID (`key`), and the number of visits in `corpus`."""
    results = corpus(lambda part: (count_pages(part).drop("sequence_count"), len(part.visit)))
    return [page_counts for page_counts, _ in results], sum(visit_count for _, visit_count in results)


def assign_ids_by_name(page_ids: pl.Series, page_names: pl.Series) -> tuple[Int32Array, pl.Series]:
    """Number `page_ids` in order of name. Return each page's new ID, or -1, and the names by new ID."""
    sorted_ids = page_ids.gather(page_names.gather(page_ids).arg_sort())
    new_ids = np.full(len(page_names), -1, np.int32)
    new_ids[sorted_ids.to_numpy()] = np.arange(len(sorted_ids))
    return new_ids, page_names.gather(sorted_ids)


def remap_pages(visits: Sequences, new_ids: Int32Array, *, as_sets: bool) -> Sequences:
    """Return `visits` with each page replaced by its entry in `new_ids`.

    Pages whose entry is -1 are removed, and so are empty visits. `as_sets` sorts and deduplicates each visit.
    """
    buffer = Sequences.allocate_like(visits)
    last_visit = np.full(new_ids.max(initial=0) + 1, -1)
    output = buffer.copy_first(_write_remapped_pages(visits, new_ids, as_sets, last_visit, buffer))
    if as_sets:
        # The cast keeps the low half of each sorted (visit, page) pair.
        output.page[:] = np.sort(pack_pairs(expand_offsets(output.offsets), output.page)).astype(np.int32)
    return output


def _encode_corpus(corpus: Corpus, new_ids: Int32Array, as_sets: bool) -> list[Int32Array]:
    return corpus(lambda part: encode_visits(remap_pages(part, new_ids, as_sets=as_sets)))


@kernel
def _write_remapped_pages(
    visits: Sequences, new_ids: Int32Array, deduplicate: bool, last_visit: Int64Array, output: Sequences
) -> int:
    """Fill `output`, and return its number of visits. `last_visit` is the latest visit with each new ID."""
    visit_count = end = 0
    for visit in range(len(visits.visit)):
        for view in range(visits.offsets[visit], visits.offsets[visit + 1]):
            page = new_ids[visits.page[view]]
            if page >= 0 and not (deduplicate and last_visit[page] == visit):
                last_visit[page], output.page[end] = visit, page
                end += 1
        if end > output.offsets[visit_count]:
            output.visit[visit_count] = visit
            visit_count += 1
            output.offsets[visit_count] = end
    return visit_count
