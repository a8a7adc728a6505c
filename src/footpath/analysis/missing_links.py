"""Decides which proposed links a site can add, and has evidently not added already."""

import numpy as np
import polars as pl

from footpath.ingest.requests import kinds
from footpath.mining.steps import index_steps
from footpath.model.clickstream import NO_REFERRER, WITHHELD
from footpath.model.link_graph import find_links, index_links, lookup_page_ids
from footpath.paths.method import Parents
from footpath.paths.reconstruction import Part, Reconstruction
from footpath.runtime.arrays import BoolArray, Int32Array, Int64Array, unpack_pairs
from footpath.runtime.durations import SECOND

_MAX_RESPONSE_DELAY = 2 * SECOND  # From a form submission to the view that it redirects to.
# The steps of a checkout and the results of forms, which depend on state that a link cannot supply.
_STATEFUL_PATH = (
    r"(?i)/(?:checkout|payment)/.|/(?:order[-_]?)?(?:thanks|thank[-_]?you|confirm(?:ed|ation)?|success"
    r"|completed?|received|receipt|(?:log|sign)[-_]?out|danke|merci|gracias|grazie|obrigado|bedankt)"
    r"(?:/|\.\w+$|$)"
)


def mark_listed_sources(reconstruction: Reconstruction) -> BoolArray:
    """Return, by page ID, whether `--links` lists the links of the page."""
    pages, link_table = reconstruction.clickstream.pages, reconstruction.method_context.links
    if link_table is None:
        return np.zeros(len(pages), np.bool_)
    return lookup_page_ids(pages, link_table["source"].unique()) >= 0


def mark_addable_links(sources: pl.Series, targets: pl.Series) -> BoolArray:
    """Return whether each of `sources` is an HTML page, and its target is a page that a link can open."""
    source_kinds = kinds.classify_targets(*sources.str.splitn("?", 2).struct.unnest())
    is_stateful = targets.str.replace(r"\?.*", "").str.contains(_STATEFUL_PATH).to_numpy()
    return np.asarray(~np.isin(source_kinds, (kinds.DOCUMENT, kinds.AUDIO, kinds.MEDIA)) & ~is_stateful)


def mark_form_results(reconstruction: Reconstruction) -> BoolArray:
    """Return, by page ID, whether most views of the page in the whole log answer a form submission."""
    clickstream = reconstruction.clickstream
    result_counts = np.zeros(len(clickstream.pages), np.int64)
    if clickstream.events is not None:
        for views, events in zip(clickstream.iter_parts(), clickstream.events.parts, strict=True):
            has_next_view = events["next_row"] < views.visitor_offsets[events["visitor"] + 1]
            submissions = events[events["is_posted"] & has_next_view]
            rows = submissions["next_row"]
            rows = np.unique(rows[views.time[rows] - submissions["time"] <= _MAX_RESPONSE_DELAY])
            np.add.at(result_counts, views.page[rows], 1)
    return 2 * result_counts > clickstream.views_per_page


def mark_missing_links(
    reconstruction: Reconstruction, link_keys: pl.Series, visit_counts: Int64Array
) -> BoolArray:
    """Return whether neither `--links` nor any visit of the whole log shows each of the sorted `link_keys`.

    `visit_counts` has the number of visits that took each link's detour.
    """
    links = index_steps(link_keys)

    def count_steps(part: Part, parents: Parents) -> Int64Array:
        page, referrer = part.views.page, part.views.referrer

        def count_links(sources: Int32Array, mask: BoolArray) -> Int64Array:
            indices = find_links(links, sources[mask], page[mask])
            return np.bincount(indices[indices >= 0], minlength=len(link_keys))

        click_counts = count_links(referrer, referrer >= 0)
        click_counts += count_links(page[parents.parent], parents.parent >= 0)
        is_unexplained = (referrer == NO_REFERRER) | (referrer == WITHHELD)
        is_unexplained[part.visits.offsets[:-1]] = False
        return np.stack([click_counts, count_links(np.roll(page, 1), is_unexplained)])

    click_counts, unexplained_counts = np.sum(reconstruction.unfiltered.map_parents(count_steps), axis=0)
    sources, targets = unpack_pairs(link_keys)
    # Frequent direct steps without a referrer may be clicks on a link with rel="noreferrer".
    is_missing = (click_counts == 0) & (
        mark_listed_sources(reconstruction)[sources] | (2 * unexplained_counts < visit_counts)
    )
    if (link_table := reconstruction.method_context.links) is not None:
        site_links = index_links(link_table, reconstruction.clickstream.pages)
        is_missing &= find_links(site_links, sources, targets) < 0
    return np.asarray(is_missing)
