"""Learns whether the site requests pages before they are clicked, and how much of its navigation it hides."""

from collections.abc import Iterator

import polars as pl

from footpath.ingest.learning.evidence import MAX_PROMPT_DELAY, Evidence
from footpath.ingest.requests import records
from footpath.runtime.durations import MINUTE, SECOND

_MAX_HOVER_GAP = 5 * SECOND  # Too short to open a page, read it, go Back and follow another link.
_MIN_HOVERS, _MIN_HOVER_SHARE, _MIN_VISITOR_SHARE = 3, 0.08, 0.3
_MIN_PREFETCHES, _MIN_USED_SHARE = 10, 0.6
RELIABLE_WITNESS_RATE = 0.9
_MIN_VISITORS_FOR_NOTICE = 20

_is_referenced = pl.col("reference_delay").is_not_null()


def detect_prefetching(pages: pl.DataFrame, role: int, evidence: Evidence) -> tuple[str, int] | None:
    """Return the evidence that the site prefetches `pages` by requests of `role`, with their number, or None."""
    if role == records.PAGE and not evidence.has_assets:  # Then a page opened in a tab shows nothing either.
        return None
    clicks = pages.filter("is_browser", pl.col("role") == role, pl.col("load_delay").is_not_null())
    is_hover = (~_is_referenced & (pl.col("next_gap") <= _MAX_HOVER_GAP)).fill_null(False)
    visitors = (
        clicks.group_by("visitor").agg(clicks=pl.len(), hovers=is_hover.sum()).filter(pl.col("clicks") > 1)
    )
    hover_count, click_count = int(visitors["hovers"].sum()), int(visitors["clicks"].sum())
    # A few people open links in tabs this quickly. Prefetching shows in many visitors' requests.
    is_widespread = (visitors["hovers"] > 0).sum() >= _MIN_VISITOR_SHARE * len(visitors)
    if (
        hover_count < max(min(_MIN_HOVERS, click_count / 4), _MIN_HOVER_SHARE * click_count, 1)
        or not is_widespread
    ):
        return None
    share = hover_count / click_count
    description = (
        f"{share:.0%} of link requests led to nothing, with another from that page within 5 seconds."
    )
    return description, round(hover_count * evidence.scale)


def are_prefetches_used(pages: pl.DataFrame) -> bool:
    """Return whether most marked prefetches are displayed, as when a browser makes them on pointer down."""
    prefetches = pages.filter(pl.col("role") == records.PREFETCH, ~pl.col("is_automatic"))
    return len(prefetches) >= _MIN_PREFETCHES and prefetches[
        "reference_delay"
    ].count() >= _MIN_USED_SHARE * len(prefetches)


def estimate_witness_rate(pages: pl.DataFrame) -> float:
    """Return how often a displayed page is named as a referrer at once, judged by pages that were clicked from."""
    displayed = pages.filter(
        pl.col("referrer").is_not_null(),
        ~pl.col("is_automatic"),
        pl.col("last_reference_delay") > MAX_PROMPT_DELAY,
    )
    # One unwitnessed page is assumed, so that a tiny log does not seem certain.
    return int((displayed["reference_delay"] <= MAX_PROMPT_DELAY).sum()) / (len(displayed) + 1)


def describe_hidden_clicks(
    evidence: Evidence, pages: pl.DataFrame, is_speculative: bool, witness_rate: float
) -> Iterator[str]:
    """Yield a notice if the log cannot show all of the site's clicks."""
    advice = "`footpath tracker` sets up a script that records every view."
    if is_speculative and witness_rate < RELIABLE_WITNESS_RATE:
        yield (
            "This site requests pages before they are clicked, and a displayed page often requests nothing more. "
            f"So a hover can pass for a click, and a click on a cached page can be missed. {advice}"
        )
    if is_speculative or not evidence.has_assets:
        return
    page_counts = (
        pages.filter("is_browser")
        .group_by("visitor")
        .agg(pages=pl.col("path").n_unique(), is_active=(pl.col("last_reference_delay") > MINUTE).any())
    )
    single_page = page_counts.filter(pl.col("pages") == 1)
    if len(single_page) >= max(_MIN_VISITORS_FOR_NOTICE, 0.9 * len(page_counts)) and 2 * single_page[
        "is_active"
    ].sum() > len(single_page):
        yield (
            "Nearly all visitors request one page and then keep making background requests, as in a single-page "
            "application. Its clicks show only where those requests name the new page, which needs the History API "
            f"and a Referrer-Policy that sends the path. {advice}"
        )
