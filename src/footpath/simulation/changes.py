"""A change of the site halfway through the period: some links lose a share of their clicks."""

import numpy as np
import polars as pl

from footpath.options.simulation import SimulationOptions
from footpath.runtime.arrays import BoolArray, Int64Array, compute_offsets, pack_pairs

_CANDIDATES_PER_LINK = 10  # The changed links are drawn from this many times as many of the most clicked.


def apply_link_changes(
    visit_views: pl.DataFrame, is_later_visit: BoolArray, options: SimulationOptions, rng: np.random.Generator
) -> tuple[pl.DataFrame, Int64Array]:
    """Return `visit_views` without the lost clicks and their descendants, and the links as packed page IDs."""
    visit, _, page, parent_distance = (column.to_numpy() for column in visit_views)
    rows = np.arange(len(page))
    parent, is_click = rows - parent_distance, parent_distance > 0
    link = pack_pairs(page[parent], page)
    links, click_counts = np.unique(link[is_click], return_counts=True)
    candidates = links[np.argsort(-click_counts, stable=True)[: _CANDIDATES_PER_LINK * options.changed_links]]
    changed_links = np.sort(rng.permutation(candidates)[: options.changed_links])

    is_lost = is_click & is_later_visit[visit] & np.isin(link, changed_links)
    is_lost &= rng.random(len(page)) < options.click_loss
    ancestor = parent
    while not np.array_equal(ancestor, ancestor[ancestor]):  # Each round doubles the depth that is covered.
        is_lost, ancestor = is_lost | is_lost[ancestor], ancestor[ancestor]
    is_lost |= is_lost[ancestor]
    new_rows = compute_offsets(~is_lost)
    views = visit_views.with_columns(parent_distance=(new_rows[rows] - new_rows[parent]).astype(np.int32))
    return views.filter(~is_lost), changed_links
