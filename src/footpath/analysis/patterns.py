"""`patterns`: contiguous runs of pages in paths, or sequences with gaps in visits."""

import polars as pl

from footpath.analysis.corpus import build_path_corpus, build_visit_corpus
from footpath.mining.contiguous import mine_frequent_patterns, mine_top_patterns
from footpath.mining.levels import list_patterns
from footpath.mining.sequences import Patterns
from footpath.mining.visits import mine_frequent_in_visits, mine_top_in_visits
from footpath.model.link_graph import index_links
from footpath.options.analysis import DEFAULT_TOP, check_listing
from footpath.paths.reconstruction import Reconstruction
from footpath.paths.tables import build_page_lists


def compute_patterns(
    reconstruction: Reconstruction,
    *,
    support: float | None = None,
    include_all: bool = False,
    gaps: bool = False,
    top: int | None = None,
) -> pl.DataFrame:
    """Return the `top` patterns: pages, count, support, visits.

    Without `support` they are the most frequent of two or more pages. With it they are the maximal frequent
    patterns, or with `include_all` every frequent one. They rank by visits, count, shortest first, then name.
    """
    check_listing(support, include_all)
    compute_table = _compute_patterns_with_gaps if gaps else _compute_contiguous_patterns
    if support is None:
        top = top or DEFAULT_TOP
    return compute_table(reconstruction, support, top or DEFAULT_TOP, maximal_only=not include_all)[:top]


def _compute_contiguous_patterns(
    reconstruction: Reconstruction, support: float | None, top: int, *, maximal_only: bool
) -> pl.DataFrame:
    """Return the ranked patterns that meet `support`, or without it a superset of the `top` patterns."""
    corpus, page_names = build_path_corpus(reconstruction), reconstruction.clickstream.pages
    link_table = reconstruction.method_context.links
    links = None if link_table is None else index_links(link_table, page_names)
    if support is None:
        patterns, path_count = mine_top_patterns(corpus, top, page_names, links)
    else:
        patterns, path_count = mine_frequent_patterns(
            corpus, support, reconstruction.clickstream.context, maximal_only=maximal_only, links=links
        )
    ranking = [-pl.col("visits"), -pl.col("count"), pl.col("pages").list.len(), pl.col("pages")]
    return _build_table(patterns, page_names, path_count).sort(ranking, maintain_order=True)


def _compute_patterns_with_gaps(
    reconstruction: Reconstruction, support: float | None, top: int, *, maximal_only: bool
) -> pl.DataFrame:
    """Return the ranked patterns that meet `support`, or without it the `top` patterns."""
    corpus, page_names = build_visit_corpus(reconstruction), reconstruction.clickstream.pages
    if support is None:
        result = mine_top_in_visits(corpus, page_names, top)
        patterns = list_patterns(result.levels, min_length=2)
    else:
        result = mine_frequent_in_visits(corpus, page_names, support)
        patterns = list_patterns(result.levels, maximal_only=maximal_only)
    # The patterns are already ordered by length and name, so a stable sort avoids a slow sort of lists.
    table = _build_table(patterns, result.page_names, result.total_visits)
    return table.sort(-pl.col("visits"), maintain_order=True)


def _build_table(patterns: Patterns, page_names: pl.Series, total_sequences: int) -> pl.DataFrame:
    return pl.DataFrame(
        {
            "pages": build_page_lists(patterns.offsets, patterns.page, page_names),
            "count": patterns.sequence_count,
            "support": patterns.sequence_count / max(total_sequences, 1),
            "visits": patterns.visit_count,
        }
    )
