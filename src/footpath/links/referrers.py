"""The link graph that a log's referrers show, and its table form."""

import numpy as np
import polars as pl

from footpath.model.clickstream import Clickstream, Views
from footpath.model.link_graph import LinkGraph, build_link_graph
from footpath.runtime.arrays import Int64Array, expand_offsets, pack_pairs, sort_unique, unpack_pairs


def extract_referrer_links(clickstream: Clickstream) -> LinkGraph:
    """Return a link for each distinct pair of referrer page and viewed page in `clickstream`."""

    def extract_pairs(views: Views) -> Int64Array:
        pairs = sort_unique(pack_pairs(views.referrer, views.page))
        return pairs[np.searchsorted(pairs, 0) :]  # A referrer that is not a page gives a negative key.

    pairs = clickstream.context.map_parallel(extract_pairs, clickstream.parts, "Finding links")
    return build_link_graph(*unpack_pairs(np.concatenate(pairs)), len(clickstream.pages))


def build_link_table(links: LinkGraph, pages: pl.Series) -> pl.DataFrame:
    """Return a sorted table of `links`, with names from `pages` in the columns `source` and `target`."""
    sources, targets = pages.gather(expand_offsets(links.offsets)), pages.gather(links.targets)
    return pl.DataFrame({"source": sources, "target": targets}).sort("source", "target")
