"""`detours`: where visitors look for a page, go Back, and find it elsewhere (Srikant and Yang, 2001).

One visit seldom shows which page after a dead end was the target. The target is taken to be the candidate
with the largest total stay, summed over all visits with that dead end.
"""

from functools import partial

import numpy as np
import polars as pl

from footpath.analysis.counting import count_rows
from footpath.analysis.dead_ends import MAX_TARGET_DISTANCE, find_detour_candidates
from footpath.analysis.missing_links import (
    mark_addable_links,
    mark_form_results,
    mark_listed_sources,
    mark_missing_links,
)
from footpath.mining.counts import sum_frequent
from footpath.mining.steps import index_steps
from footpath.model.link_graph import LinkGraph, find_links
from footpath.options.analysis import DEFAULT_GLANCE, DEFAULT_TOP
from footpath.paths.method import Parents
from footpath.paths.reconstruction import Part, Reconstruction
from footpath.runtime.arrays import BoolArray, Float64Array, Int64Array, pack_pairs, unpack_pairs
from footpath.runtime.durations import SECOND, parse_duration
from footpath.runtime.progress import logger

MIN_DETOUR_VISITORS = 3
_SIGNIFICANCE_LEVEL = 0.05  # For all pairs of a dead end's page and a candidate's page together.


def compute_detours(
    reconstruction: Reconstruction, *, glance: str = DEFAULT_GLANCE, top: int = DEFAULT_TOP
) -> pl.DataFrame:
    """Return the `top` links worth adding.

    The columns are source, target, visits, share, found_from, median_seconds, visitors and evidence.
    `glance` is the longest stay on a dead end.
    """
    max_stay, page_names = parse_duration(glance), reconstruction.clickstream.pages
    if reconstruction.method_context.links is None and not reconstruction.clickstream.has_referrers:
        logger.warning("There are no detours: only referrers or --links can show that a link is missing.")
    is_listed = mark_listed_sources(reconstruction)
    part_counts = reconstruction.map_parents(partial(_count_candidate_links, max_stay=max_stay))
    candidates = sum_frequent(part_counts, "count", MIN_DETOUR_VISITORS).sort("key")
    select_detours = partial(
        _select_detours,
        max_stay=max_stay,
        is_listed=is_listed,
        links=index_steps(candidates["key"]),
        link_seconds=np.append(candidates["seconds"], -1),
    )
    detour_tables, dead_end_tables = zip(*reconstruction.map_parents(select_detours), strict=True)
    detours: pl.DataFrame = pl.concat(detour_tables)
    dead_ends: pl.DataFrame = pl.concat(dead_end_tables)
    dead_end_counts = np.bincount(dead_ends["page"], dead_ends["count"], len(page_names))

    links = (
        detours.group_by("link")
        .agg(visits=pl.len().cast(pl.Int64), visitors=pl.col("visitor").n_unique().cast(pl.Int64))
        .filter(pl.col("visitors") >= MIN_DETOUR_VISITORS)
        .sort("link")
    )
    keys, visit_counts = candidates["key"].gather(links["link"]), links["visits"].to_numpy()
    sources, targets = unpack_pairs(keys)
    links = links.with_columns(
        source=page_names.gather(sources),
        target=page_names.gather(targets),
        share=visit_counts / reconstruction.views_per_page[sources],
        evidence=pl.Series(["referrers", "links"]).gather(is_listed[sources].astype(np.int32)),
    )
    target_shares = reconstruction.views_per_page[targets] / max(reconstruction.view_count, 1)
    p_values = _bound_binomial_tail(
        visit_counts / dead_end_counts[sources], dead_end_counts[sources], target_shares
    )
    _, candidate_targets = unpack_pairs(pl.concat(part_counts)["key"])
    pair_count = np.count_nonzero(dead_end_counts) * np.count_nonzero(np.bincount(candidate_targets))
    is_advised = p_values * pair_count < _SIGNIFICANCE_LEVEL
    is_advised &= (
        mark_addable_links(links["source"], links["target"]) & ~mark_form_results(reconstruction)[targets]
    )
    is_advised &= mark_missing_links(reconstruction, keys, visit_counts)
    ranking = [-pl.col("visits"), pl.col("source"), pl.col("target")]
    links = links.filter(pl.Series(is_advised)).bottom_k(top, by=ranking)

    detours = detours.filter(pl.col("link").is_in(links["link"].implode()))
    link_details = (
        detours.with_columns(found_from=page_names.gather(detours["found_from"]))
        .group_by("link")
        .agg(pl.col("found_from").mode().min(), median_seconds=pl.col("duration").median() / SECOND)
    )
    return (
        links.join(link_details, on="link")
        .sort(ranking)
        .select("source", "target", "visits", "share", "found_from", "median_seconds", "visitors", "evidence")
    )


def _bound_binomial_tail(
    rate: Float64Array, trial_count: Float64Array, probability: Float64Array
) -> Float64Array:
    """Return Chernoff's bound on the probability that a share `rate` or more of `trial_count` trials succeed."""
    rate = np.maximum(rate, probability)
    log_ratio = rate * np.log(probability / rate) - np.log(((1 - rate) / (1 - probability)) ** (1 - rate))
    return np.asarray(np.exp(trial_count * log_ratio))


def _count_candidate_links(part: Part, parents: Parents, max_stay: int) -> pl.DataFrame:
    """Return each link (`key`) from a dead end to a candidate, with its `count` and total stay in `seconds`."""
    candidates, page = find_detour_candidates(part, parents, max_stay), part.views.page
    keys = pack_pairs(page[candidates.dead_end], page[candidates.target])
    links = pl.DataFrame({"key": keys, "seconds": candidates.target_seconds})
    return links.group_by("key").agg(pl.col("seconds").sum(), count=pl.len())


def _select_detours(
    part: Part,
    parents: Parents,
    max_stay: int,
    is_listed: BoolArray,
    links: LinkGraph,
    link_seconds: Int64Array,
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return each dead end's best candidate (link, visitor, found_from, duration), and the dead ends by page.

    `link` is an index into `links`. `link_seconds` has each link's total stay, then -1 for other pairs.
    Unless `is_listed` is true of the dead end's page, a referrer must confirm where the target was found.
    """
    dead_ends, targets, _ = find_detour_candidates(part, parents, max_stay)
    page, time = part.views.page, part.views.time
    link_indices = find_links(links, page[dead_ends], page[targets])
    # A tie goes to the later view, because the earlier one may only have led to it.
    scores = link_seconds[link_indices] * (MAX_TARGET_DISTANCE + 1) + (targets - dead_ends)
    best_scores = np.zeros(len(page), np.int64)
    np.maximum.at(best_scores, dead_ends, scores)
    is_confirmed = part.views.referrer[targets] == page[parents.parent[targets]]
    has_evidence = is_confirmed | is_listed[page[dead_ends]]
    rows = np.flatnonzero((scores == best_scores[dead_ends]) & has_evidence)
    dead_end_counts = count_rows(page=page[np.unique(dead_ends)])
    dead_ends, targets = dead_ends[rows], targets[rows]
    detours = pl.DataFrame(
        {
            "link": link_indices[rows],
            "visitor": part.get_visitor_ids(
                np.searchsorted(part.views.visitor_offsets, targets, "right") - 1
            ),
            "found_from": page[parents.parent[targets]],
            "duration": time[targets] - time[dead_ends],
        }
    )
    return detours, dead_end_counts
