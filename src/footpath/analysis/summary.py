"""The `summary` command. It works from parents and lists no paths, so it never raises `LimitError`."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple, TypedDict

import numpy as np
import polars as pl

from footpath.analysis.accumulators import KeyCounter
from footpath.analysis.counting import count_rows
from footpath.analysis.ranking import select_top_keys
from footpath.analysis.summary_sections import SummarySections, compute_summary_sections
from footpath.analysis.top_paths import compute_top_paths
from footpath.model.clickstream import FIRST_SOURCE, NO_REFERRER
from footpath.model.drop_reasons import DESCRIPTIONS
from footpath.paths.method import Parents
from footpath.paths.reconstruction import Part, Reconstruction
from footpath.paths.tables import to_utc_series

_CONFIDENCE_SCALE = 1e6  # Confidences are summed as integers, so that the sum does not depend on the parts.
_REFERRER_METHODS = ("auto", "referrer")  # The other methods ignore referrers.


class Summary(TypedDict):
    """JSON-serializable values. docs/report.md defines each key."""

    start: str | None
    end: str | None
    timezone: str
    sites: list[str]
    lines: int
    dropped: dict[str, int]
    reasons: dict[str, str]
    views: int
    pages: int
    visits: int
    single_view_visits: int
    direct_visits: int
    resumed_visits: int
    visitors: int
    visitor_key: str
    estimated: bool
    clicks: int
    clicks_read: int
    clicks_inferred: int
    inferred_confidence: float | None
    clicks_after_back: int
    back_share: float | None
    entries: list[dict[str, Any]]
    exits: list[dict[str, Any]]
    sources: list[dict[str, Any]]
    paths: list[dict[str, Any]]
    notices: list[str]


class FullSummary(Summary, SummarySections):
    """What the `summary` command prints."""


class _PartCounts(NamedTuple):
    totals: Counter[str]
    time_range: list[int]  # The first and the last time; empty if the part has no visit.
    entries: pl.DataFrame  # Visits by the page ID of their first view.
    exits: pl.DataFrame  # Visits by the page ID of their last view.
    sources: pl.DataFrame  # Visits by source ID.


def compute_full_summary(reconstruction: Reconstruction, top: int, goals: Sequence[str]) -> FullSummary:
    """Return `compute_summary`, followed by the sections from other analyses."""
    return {**compute_summary(reconstruction, top), **compute_summary_sections(reconstruction, top, goals)}


def compute_summary(reconstruction: Reconstruction, top: int, *, include_paths: bool = True) -> Summary:
    """Return the summary, with `top` rows in each ranking. `paths` is empty unless `include_paths`."""
    clickstream = reconstruction.clickstream
    totals, times = Counter[str](), []
    entries, exits, sources = KeyCounter(), KeyCounter(), KeyCounter()
    for counts in reconstruction.iter_views(_count_part):
        totals.update(counts.totals)
        times += counts.time_range
        entries.add(counts.entries)
        exits.add(counts.exits)
        sources.add(counts.sources)

    uses_referrers = reconstruction.method_context.options.method in _REFERRER_METHODS
    clicks_read = totals["clicks_with_referrer"] if uses_referrers else 0
    back_share = round(totals["clicks_after_back"] / totals["clicks"], 4) if totals["clicks"] else None
    dropped = dict(sorted(reconstruction.drop_counts.dropped.items(), key=lambda item: (-item[1], item[0])))
    sorted_times = to_utc_series(np.sort(np.array(times, np.int64)))
    timestamps = sorted_times.dt.strftime("%Y-%m-%dT%H:%M:%SZ").to_list() or [None]

    def build_ranking(counter: KeyCounter, names: pl.Series, name_key: str) -> list[dict[str, Any]]:
        rows = select_top_keys(counter.to_frame(), names, top).select("name", "count").rows()
        return [{name_key: name, "visits": visit_count} for name, visit_count in rows]

    return Summary(
        start=timestamps[0],
        end=timestamps[-1],
        timezone=clickstream.options.timezone,
        sites=list(dict.fromkeys(site.removeprefix("www.") for site in clickstream.sites)),
        lines=clickstream.drop_counts.lines,
        dropped=dropped,
        reasons={reason: DESCRIPTIONS.get(reason, "") for reason in dropped},
        views=totals["views"],
        pages=int(np.count_nonzero(reconstruction.views_per_page)),
        visits=totals["visits"],
        single_view_visits=totals["single_view_visits"],
        direct_visits=totals["direct_visits"],
        resumed_visits=totals["resumed_visits"],
        visitors=totals["visitors"],
        visitor_key=clickstream.visitor_key,
        estimated=clickstream.is_estimated,
        clicks=totals["clicks"],
        clicks_read=clicks_read,
        clicks_inferred=totals["clicks"] - clicks_read,
        inferred_confidence=_compute_mean_confidence(reconstruction, totals),
        clicks_after_back=totals["clicks_after_back"],
        back_share=back_share,
        entries=build_ranking(entries, clickstream.pages, "page"),
        exits=build_ranking(exits, clickstream.pages, "page"),
        sources=build_ranking(sources, clickstream.sources, "source"),
        paths=compute_top_paths(reconstruction, top) if include_paths else [],
        notices=list(clickstream.notices),
    )


def _compute_mean_confidence(reconstruction: Reconstruction, totals: Counter[str]) -> float | None:
    """Return the expected accuracy of the inferred clicks, or None if there are none or it is uncalibrated.

    Without links and without referrers, `auto` overestimates its confidence.
    """
    context = reconstruction.method_context
    inferred_count = totals["clicks"] - totals["clicks_with_referrer"]
    has_links = context.links is not None or totals["clicks_with_referrer"] > 0
    if context.options.method != "auto" or not has_links or not inferred_count:
        return None
    return round(totals["scaled_confidence"] / _CONFIDENCE_SCALE / inferred_count, 2)


def _count_part(part: Part, parents: Parents) -> _PartCounts:
    views, visit_offsets = part.visits
    entry_rows, exit_rows = visit_offsets[:-1], visit_offsets[1:] - 1
    entry_referrer = views.referrer[entry_rows]
    is_external = entry_referrer <= FIRST_SOURCE
    click_rows = np.flatnonzero(parents.parent >= 0)
    inferred_rows = click_rows[views.referrer[click_rows] < 0]
    scaled_confidence = np.nan_to_num(parents.confidence[inferred_rows]) * _CONFIDENCE_SCALE
    totals: dict[str, Any] = {
        "visitors": len(views.visitor_offsets) - 1,
        "visits": len(entry_rows),
        "views": len(views.page),
        "single_view_visits": np.count_nonzero(entry_rows == exit_rows),
        "direct_visits": np.count_nonzero(entry_referrer == NO_REFERRER),
        "resumed_visits": np.count_nonzero((entry_referrer != NO_REFERRER) & ~is_external),
        "clicks": len(click_rows),
        "clicks_with_referrer": len(click_rows) - len(inferred_rows),
        "scaled_confidence": scaled_confidence.astype(np.int64).sum(),
        "clicks_after_back": np.count_nonzero(parents.parent[click_rows] != click_rows - 1),
    }
    return _PartCounts(
        totals=Counter({name: int(total) for name, total in totals.items()}),
        time_range=[int(views.time.min()), int(views.time.max())] if len(entry_rows) else [],
        entries=count_rows(key=views.page[entry_rows]),
        exits=count_rows(key=views.page[exit_rows]),
        sources=count_rows(key=FIRST_SOURCE - entry_referrer[is_external]),
    )
