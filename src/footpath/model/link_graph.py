"""The site's links in compressed sparse row form, for kernels to look up."""

from typing import NamedTuple

import numpy as np
import polars as pl

from footpath.runtime.arrays import (
    Int32Array,
    Int64Array,
    compute_offsets,
    pack_pairs,
    sort_unique,
    unpack_pairs,
)
from footpath.runtime.jit import inlined, kernel

_MAX_LINEAR_SEARCH = 64  # Comparing this many targets with SIMD is faster than further bisection.


class LinkGraph(NamedTuple):
    """Page p links to the pages targets[offsets[p] : offsets[p + 1]], which are in ascending order."""

    offsets: Int64Array
    targets: Int32Array


@inlined
def find_link(links: LinkGraph, source: int, target: int) -> int:
    """Return the index in `links.targets` of the link from `source` to `target`, or -1."""
    if source < 0 or source >= len(links.offsets) - 1:
        return -1
    first = links.offsets[source]
    size = links.offsets[source + 1] - first
    while size > _MAX_LINEAR_SEARCH:
        half = size >> 1
        first += half * (links.targets[first + half] <= target)
        size -= half
    smaller_count = np.int32(0)  # A 32-bit sum and unsigned indices let LLVM vectorise the loop.
    for index in range(np.uint64(first), np.uint64(first + size)):
        smaller_count = np.int32(smaller_count + np.int32(links.targets[index] < target))
    is_found = smaller_count < size and links.targets[first + smaller_count] == target
    return int(first + smaller_count) if is_found else -1


@inlined
def has_link(links: LinkGraph, source: int, target: int) -> bool:
    return find_link(links, source, target) >= 0


def find_links(links: LinkGraph, sources: Int32Array, targets: Int32Array) -> Int32Array:
    """Return `find_link` of each pair of pages."""
    indices = np.empty_like(sources)
    _fill_link_indices(links, sources, targets, indices)
    return indices


@kernel
def _fill_link_indices(
    links: LinkGraph, sources: Int32Array, targets: Int32Array, indices: Int32Array
) -> None:
    for pair in range(len(sources)):
        indices[pair] = find_link(links, sources[pair], targets[pair])


def build_link_graph(sources: Int32Array, targets: Int32Array, page_count: int) -> LinkGraph:
    """Return the graph of some pairs of page IDs, which may repeat."""
    sources, targets = unpack_pairs(sort_unique(pack_pairs(sources, targets)))
    return LinkGraph(compute_offsets(np.bincount(sources, minlength=page_count)), targets)


def index_links(link_table: pl.DataFrame, pages: pl.Series) -> LinkGraph:
    """Return the graph of those rows of `link_table` whose `source` and `target` are both in `pages`."""
    sources, targets = (lookup_page_ids(link_table[column], pages) for column in ("source", "target"))
    is_present = (sources >= 0) & (targets >= 0)
    return build_link_graph(sources[is_present], targets[is_present], len(pages))


def lookup_page_ids(names: pl.Series, pages: pl.Series) -> Int32Array:
    """Return the index of each of `names` in `pages`, or -1."""
    page_ids = pl.DataFrame({"name": pages.cast(pl.String)}).with_row_index("id")
    matches = names.cast(pl.String).to_frame("name").join(page_ids, "name", "left", maintain_order="left")
    return matches["id"].cast(pl.Int32).fill_null(-1).to_numpy(writable=True)
