"""Estimates the rates of missing referrers and missing links, from views that are almost certainly clicks.

Fitting these rates with the rest of the model diverges: it explains ever more entries as clicks whose
referrer or link is missing.
"""

import numpy as np
import polars as pl

from footpath.model.clickstream import FIRST_SOURCE, NO_REFERRER, Clickstream
from footpath.model.link_graph import LinkGraph
from footpath.paths.auto.candidates import Candidates
from footpath.paths.auto.observations import (
    ENTRY,
    MissingReferrerRates,
    Observations,
    find_sender_views,
    is_internal_referrer,
)
from footpath.runtime.arrays import BoolArray, Int64Array, expand_offsets, pack_pairs, sort_unique
from footpath.visits.split import Visits

# The requirements on the page pair of an evident click.
_MIN_VISITOR_COUNT = 3
_MIN_LIFT = 5  # Its visitor count, divided by the count expected if pages were independent.
_MIN_VISITOR_COUNT_QUANTILE = 0.25

_MIN_CLICKS_PER_ESTIMATE = 50
_MIN_MISSING_LINK_COUNT = 10

# Some apparent clicks are not clicks: a robot's schedule, or a bookmark that always follows another.
_EVIDENT_FALSE_POSITIVE_RATE = 0.03
_LINKED_FALSE_POSITIVE_RATE = 0.2


def find_evident_clicks(visits: Visits) -> BoolArray:
    """Return which views are very probably clicks, judged without referrers or links.

    Several visitors made the same transition: far more than by chance, and more than the visits that start
    at its target. Of those transitions, the more frequent and quicker ones are chosen.
    """
    views = visits.views
    previous_page, views_per_page = np.roll(views.page, 1), np.bincount(views.page)
    view_count = len(views.page)
    transitions = {
        "visitor": expand_offsets(views.visitor_offsets),
        "pair": pack_pairs(previous_page, views.page),
        "gap": np.diff(views.time, prepend=0),
        "expected_count": views_per_page[previous_page] * views_per_page[views.page] / max(view_count, 1),
        "visit_start_count": _count_visit_starts(visits),
    }
    visitor_count, gap = pl.col("visitor_count"), pl.col("gap")
    evident = (
        pl.DataFrame(transitions)
        .with_row_index("view")
        .filter(_find_later_views(visits) & (previous_page != views.page))
        .with_columns(visitor_count=pl.col("visitor").n_unique().over("pair"))
        .filter(
            visitor_count >= _MIN_VISITOR_COUNT,
            visitor_count > _MIN_LIFT * pl.col("expected_count"),
            visitor_count > pl.col("visit_start_count"),
        )
        .filter(visitor_count >= visitor_count.quantile(_MIN_VISITOR_COUNT_QUANTILE))
        .filter(gap <= gap.median())
    )
    is_evident_click = np.zeros(view_count, np.bool_)
    is_evident_click[evident["view"].to_numpy()] = True
    return is_evident_click


def estimate_missing_referrer_rates(
    clickstream: Clickstream, sample: Visits, is_evident_click: BoolArray, links: LinkGraph
) -> MissingReferrerRates:
    """Estimate the rates from a `sample` of `clickstream`. Both are 1 if it has no referrers at all."""
    if all((part.referrer == NO_REFERRER).all() for part in clickstream.iter_parts()):
        return MissingReferrerRates(1.0, 1.0)
    referrer = sample.views.referrer
    is_empty = referrer == NO_REFERRER
    may_be_click = is_empty | is_internal_referrer(referrer)
    is_click = is_evident_click & may_be_click
    overall_share = _estimate_missing_share(is_empty[is_click], _EVIDENT_FALSE_POSITIVE_RATE)
    if not overall_share and is_click.sum() < _MIN_CLICKS_PER_ESTIMATE:
        is_linked_click = _find_linked_clicks(sample, links) & may_be_click
        overall_share = _estimate_missing_share(is_empty[is_linked_click], _LINKED_FALSE_POSITIVE_RATE)
    if not overall_share:
        return MissingReferrerRates(0.0, 0.0)

    first_views = sample.offsets[:-1]
    direct_count = int(is_empty[first_views].sum()) + 1
    external_count = int((referrer[first_views] <= FIRST_SOURCE).sum())
    entries_per_direct_entry = (direct_count + external_count) / direct_count

    def estimate_rate(is_in_group: BoolArray) -> float:
        is_missing, share = is_empty[is_click & is_in_group], overall_share
        if len(is_missing) >= _MIN_CLICKS_PER_ESTIMATE:
            share = _estimate_missing_share(is_missing, _EVIDENT_FALSE_POSITIVE_RATE)
        return share * entries_per_direct_entry

    is_sender = find_sender_views(sample.views)
    return MissingReferrerRates(estimate_rate(is_sender), estimate_rate(~is_sender))


def estimate_unlinked_share(
    sample: Observations, is_evident_click: BoolArray, candidates: Candidates
) -> float:
    """Return the share of the observed and evident clicks in `sample` that no link explains."""
    parent, is_unresolved = sample.parent, sample.parent < ENTRY
    is_consistent = (candidates.parent == parent[candidates.child]) | is_unresolved[candidates.child]
    clicks = np.flatnonzero((parent >= 0) | (is_evident_click & is_unresolved))
    is_unlinked = np.bincount(candidates.child, candidates.is_linked & is_consistent)[clicks] == 0
    source_views = np.where(parent[clicks] >= 0, parent[clicks], clicks - 1)
    pairs = pack_pairs(sample.page[source_views], sample.page[clicks])
    if len(sort_unique(pairs[is_unlinked])) < _MIN_MISSING_LINK_COUNT:
        return 0.0
    return _estimate_missing_share(is_unlinked, _EVIDENT_FALSE_POSITIVE_RATE)


def _estimate_missing_share(is_missing: BoolArray, false_positive_rate: float) -> float:
    """Return the share of clicks that `is_missing` flags, or 0 if false positives could explain the count."""
    expected_false_count = false_positive_rate * len(is_missing)
    threshold = expected_false_count + 2 * expected_false_count**0.5 + 1  # Two Poisson standard deviations.
    return float(is_missing.sum() / (len(is_missing) + 1)) if is_missing.sum() > threshold else 0.0


def _find_linked_clicks(visits: Visits, links: LinkGraph) -> BoolArray:
    """Return the probable clicks of a log that is too small to have evident clicks.

    They go to a page at which no visit starts, by one of `links` or by a link that another referrer shows.
    """
    views = visits.views
    previous_page = np.roll(views.page, 1)
    pairs = pl.Series(pack_pairs(previous_page, views.page))
    referrer_pairs = pl.Series("pair", pack_pairs(views.referrer, views.page)).value_counts()
    referrer_counts = pairs.replace_strict(
        referrer_pairs["pair"], referrer_pairs["count"], default=0
    ).to_numpy()
    is_in_other_referrer = referrer_counts > (views.referrer == previous_page)
    is_in_links = np.isin(pairs, pack_pairs(expand_offsets(links.offsets), links.targets))
    is_linked = is_in_links | is_in_other_referrer
    return np.asarray(is_linked & _find_later_views(visits) & (_count_visit_starts(visits) == 0))


def _find_later_views(visits: Visits) -> BoolArray:
    """Return which views are not the first of their visit."""
    is_later = np.ones(len(visits.views.page), np.bool_)
    is_later[visits.offsets[:-1]] = False
    return is_later


def _count_visit_starts(visits: Visits) -> Int64Array:
    """Return, for each view, the number of visits that start at its page."""
    page = visits.views.page
    return np.bincount(page[visits.offsets[:-1]], minlength=page.max(initial=0) + 1)[page]
