"""`prefetch`: the pages that visitors are likely to open next, and Speculation Rules that prefetch them."""

import json

import numpy as np
import polars as pl

from footpath.analysis.counting import count_keys
from footpath.analysis.page_lookup import resolve_pages
from footpath.analysis.prefetch_safety import find_plain_pages, get_safe_urls
from footpath.mining.counts import sum_frequent
from footpath.options.analysis import DEFAULT_PROBABILITY, DEFAULT_TOP
from footpath.paths.method import Parents
from footpath.paths.reconstruction import Part, Reconstruction
from footpath.runtime.arrays import pack_pairs, sort_unique, unpack_pairs

# The safety check is slow, so it first runs on only this many candidates for each requested row.
CANDIDATES_PER_ROW = 20
_MIN_CLICKS = 3  # Fewer are weak evidence, and may reveal one visitor's private page.
_MAX_URLS_PER_PAGE = 3


def compute_prefetch_candidates(
    reconstruction: Reconstruction,
    *,
    page: str | None = None,
    probability: float = DEFAULT_PROBABILITY,
    top: int = DEFAULT_TOP,
) -> pl.DataFrame:
    """Return the `top` links that are safe to prefetch, most clicked first: page, url, clicks, probability.

    `page` restricts the source pages. `probability` is the minimum share of their views that click the link.
    """
    page_names = reconstruction.clickstream.pages
    source_mask = None if page is None else resolve_pages(page, reconstruction.clickstream)
    click_counts, view_counts = zip(*reconstruction.map_parents(_count_clicks_and_views), strict=True)
    clicks = sum_frequent(click_counts, "count", _MIN_CLICKS)
    # `reconstruction.views_per_page` would include the views that a tracker saw Back show again.
    views = pl.concat(view_counts)
    fetches_per_page = np.bincount(views["key"], views["count"], len(page_names))
    sources, targets = unpack_pairs(clicks["key"])
    is_eligible = (sources != targets) & find_plain_pages(reconstruction.clickstream)[targets]
    if source_mask is not None:
        is_eligible &= source_mask[sources]
    candidates = (
        clicks.select(
            page=page_names.gather(sources),
            target=page_names.gather(targets),
            clicks="count",
            probability=clicks["count"].to_numpy() / fetches_per_page[sources],
        )
        .filter(pl.col("probability") >= probability, is_eligible)
        .sort("clicks", "page", "target", descending=[True, False, False])
    )
    safe_links = _select_safe_links(candidates.head(CANDIDATES_PER_ROW * top))
    if len(safe_links) < top:
        safe_links = _select_safe_links(candidates)
    return safe_links.head(top)


def format_speculation_rules(candidates: pl.DataFrame, page: str | None = None) -> str:
    """Return `candidates` as JSON for a `<script type="speculationrules">`.

    Rules for a single `page` prefetch immediately. Other rules wait until the pointer is on the link.
    """
    urls = candidates["url"].unique(maintain_order=True).to_list()
    is_single_page = page is not None and "*" not in page and candidates["page"].n_unique() == 1
    rules = [{"urls": urls, "eagerness": "immediate" if is_single_page else "moderate"}] if urls else []
    return json.dumps({"prefetch": rules}, indent=2).replace("<", "\\u003c")  # No URL can end the script.


def _count_clicks_and_views(part: Part, parents: Parents) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the clicks by packed page pair, and the views by page.

    Repeated clicks from one view to one page count once, because the page is prefetched only once.
    """
    page, is_click = part.views.page, parents.parent >= 0
    source_views, targets = unpack_pairs(sort_unique(pack_pairs(parents.parent[is_click], page[is_click])))
    return count_keys(pack_pairs(page[source_views], targets)), count_keys(page)


def _select_safe_links(candidates: pl.DataFrame) -> pl.DataFrame:
    """Replace `target` by `url`, and keep the first `_MAX_URLS_PER_PAGE` safe `candidates` of each page."""
    urls = get_safe_urls(candidates["page"], candidates["target"])
    return (
        candidates.select("page", urls, "clicks", "probability")
        .drop_nulls()
        .filter(pl.int_range(pl.len()).over("page") < _MAX_URLS_PER_PAGE)
    )
