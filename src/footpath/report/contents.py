"""All the data of a report, as JSON-serializable values. Its size is bounded, however large the log is."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import numpy as np
import polars as pl

from footpath.analysis.steps import resolve_step
from footpath.analysis.summary import Summary, compute_summary
from footpath.paths.reconstruction import Reconstruction
from footpath.report.analyses import build_analysis_data, start_background_analyses
from footpath.report.cards import build_card_data
from footpath.report.chains import MAX_CLICKS, count_chains, select_chains
from footpath.report.conversions import build_goal_data
from footpath.report.health import HEALTH_BUILDERS, build_response_time_data, list_health_screens
from footpath.report.labels import Labels, label_pages, label_sections
from footpath.report.names import NameTable, format_hosts
from footpath.report.rankings import DEFAULT_RANKING_ROWS, build_ranking, format_filters, list_keys
from footpath.report.sampling import Forest, sample_visits
from footpath.report.timeline import build_timeline_data, list_first_and_last_day
from footpath.report.unused import build_unused_data

MAX_PAGE_CHAINS = 40_000
MAX_SECTION_CHAINS = 8000
# Listed, so that a key added to the summary is not published by accident.
_SUMMARY_KEYS = (
    *("timezone", "lines", "dropped", "reasons", "notices", "views", "pages", "visits", "single_view_visits"),
    *("direct_visits", "resumed_visits", "visitors", "visitor_key", "estimated", "clicks", "clicks_read"),
    *("clicks_inferred", "inferred_confidence", "clicks_after_back", "back_share"),
)


def build_report_data(
    reconstruction: Reconstruction,
    steps: Sequence[str],
    goals: Sequence[str] = (),
    filters: Sequence[str] = (),
    **funnel_options: Any,
) -> dict[str, Any]:
    """Return the input of the report's script, with a funnel through `steps`, or a suggested one if empty.

    `filters` selected the visits, and are only displayed.
    Pages are given as indices into `names`. The first `pages.count` of those are labels, and have cards.
    """
    clickstream = reconstruction.clickstream
    for step in steps:
        resolve_step(step, reconstruction)  # Fail on an unknown page before any computation.
    summary = compute_summary(reconstruction, 1, include_paths=False)
    page_labels = label_pages(clickstream.pages, reconstruction.views_per_page)
    names = NameTable(clickstream, page_labels.names)
    sample = sample_visits(reconstruction)
    with ThreadPoolExecutor(1) as executor:
        background = start_background_analyses(reconstruction, executor)
        if clickstream.context.spill_store.spilled_bytes:
            wait(background)  # The memory limit has been reached, so run one analysis at a time.
        data = {
            "status": build_status_data(reconstruction, summary, ["goals"] if goals else [])
            | {"max_steps": MAX_CLICKS, "filters": format_filters(reconstruction, filters)},
            "summary": build_summary_data(summary),
            "rankings": {
                key: build_ranking(reconstruction, key, DEFAULT_RANKING_ROWS, names, is_published=True)
                for key in list_keys(reconstruction)
            },
            "timeline": build_timeline_data(reconstruction, summary),
            **_build_flow_data(reconstruction, page_labels, sample, names),
            "goals": build_goal_data(reconstruction, goals, names),
            **{
                key: HEALTH_BUILDERS[key](reconstruction, names, True)
                for key in list_health_screens(clickstream)
            },
            "response_times": build_response_time_data(reconstruction, page_labels),
            "unused": build_unused_data(reconstruction, names),
            **build_analysis_data(reconstruction, background, steps, sample, names, **funnel_options),
        }
    return data | {"names": names.list_display_names()}


def _build_flow_data(
    reconstruction: Reconstruction, page_labels: Labels, sample: Forest, names: NameTable
) -> dict[str, Any]:
    """Return the chains of pages and of sections, and the page cards."""
    section_labels = label_sections(reconstruction.clickstream.pages, reconstruction.views_per_page)
    page_trie = select_chains(reconstruction, page_labels, sample, MAX_PAGE_CHAINS)
    section_trie = select_chains(reconstruction, section_labels, sample, MAX_SECTION_CHAINS)
    page_chains, section_chains = count_chains(reconstruction, [page_trie, section_trie])
    labeled_pages = np.flatnonzero(page_labels.label_by_page >= 0)
    page_by_label = labeled_pages[page_labels.label_by_page[labeled_pages].argsort()]
    return {
        "pages": {
            "count": len(page_labels.names),
            "chains": page_chains,
            "section": section_labels.label_by_page[page_by_label].tolist(),
            **build_card_data(reconstruction, page_labels),
        },
        "sections": {
            "count": len(section_labels.names),
            "chains": section_chains,
            "names": names.format_names(section_labels.names),
        },
        "max_clicks": MAX_CLICKS,
    }


def build_status_data(reconstruction: Reconstruction, summary: Summary, screens: list[str]) -> dict[str, Any]:
    """Return what the page needs before it shows a screen: the site, its period, and what the log supports."""
    return {
        "state": "ready",
        "sites": build_summary_data(summary)["sites"],
        "timezone": summary["timezone"],
        "days": list_first_and_last_day(summary),
        "keys": list_keys(reconstruction),
        "screens": screens
        + list_health_screens(reconstruction.clickstream)
        + (["unused"] if reconstruction.method_context.links is not None else []),
    }


def build_summary_data(summary: Summary) -> dict[str, Any]:
    """Return the totals in `summary`, without IP addresses and exact times, which can identify a visitor."""
    masked_sites = format_hosts(pl.Series(summary["sites"], dtype=pl.String))
    totals = {key: value for key, value in summary.items() if key in _SUMMARY_KEYS}
    return totals | {"sites": [site for site in masked_sites if site in summary["sites"]]}
