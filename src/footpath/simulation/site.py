"""A random site whose in-degrees and out-degrees follow a power law."""

from typing import NamedTuple

import numpy as np

from footpath.model.link_graph import LinkGraph, build_link_graph
from footpath.options.simulation import SimulationOptions
from footpath.runtime.arrays import Float64Array, Int32Array, Int64Array, compute_offsets, expand_offsets
from footpath.runtime.errors import LimitError
from footpath.runtime.jit import inlined, kernel

MAX_LINKS = 30_000_000


class Site(NamedTuple):
    """Page IDs are in order of popularity: page 0 is the most likely to be linked to or typed."""

    links: LinkGraph
    popularity_cdf: Float64Array  # The cumulative probability of drawing each page. The last value is 1.


def generate_site(options: SimulationOptions, rng: np.random.Generator) -> Site:
    """Return a site whose mean out-degree is `options.links_per_page`, or a complete graph if that is smaller."""
    page_count = options.pages
    max_degree = page_count - 1
    link_count = round(page_count * min(options.links_per_page, max_degree))
    if link_count > MAX_LINKS:
        raise LimitError(f"the site would have {link_count:,} links", MAX_LINKS, "Lower --links-per-page.")

    weights = np.arange(1, page_count + 1, dtype=np.float64) ** (-1 / (options.link_exponent - 1))
    popularity_cdf = np.cumsum(weights)
    popularity_cdf /= popularity_cdf[-1]
    offsets = compute_offsets(rng.permutation(_apportion_links(link_count, weights, max_degree)))
    targets = np.empty(link_count, np.int32)
    last_source = np.full(page_count, -1, np.int64)
    _draw_targets(draw_kernel_seed(rng), offsets, popularity_cdf, last_source, targets)
    return Site(build_link_graph(expand_offsets(offsets), targets, page_count), popularity_cdf)


def draw_kernel_seed(rng: np.random.Generator) -> int:
    """Return a seed for Numba's own generator, which is the one that kernels draw from."""
    return int(rng.integers(2**31))


def _apportion_links(link_count: int, weights: Float64Array, max_degree: int) -> Int64Array:
    """Return degrees up to `max_degree` that sum to `link_count`, proportional to the descending `weights`."""
    # scales[i] distributes the links that remain if every page before i has `max_degree`.
    remaining_links = link_count - max_degree * np.arange(len(weights))
    scales = remaining_links / np.cumsum(weights[::-1])[::-1]
    degrees = np.minimum(weights * scales.max(), max_degree)
    return np.diff(np.cumsum(degrees).round(), prepend=0).astype(np.int64)


@inlined
def draw_popular_page(popularity_cdf: Float64Array) -> int:
    """Draw a page ID by binary search in `popularity_cdf`."""
    uniform = np.random.random()
    low, high = 0, len(popularity_cdf) - 1
    while low < high:
        middle = (low + high) >> 1
        if popularity_cdf[middle] <= uniform:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def _draw_targets(
    seed: int, offsets: Int64Array, popularity_cdf: Float64Array, last_source: Int64Array, targets: Int32Array
) -> None:
    """Fill `targets` without duplicates or self-links. `last_source[page]` is the last page to link to it."""
    np.random.seed(seed)
    for source in range(len(popularity_cdf)):
        last_source[source] = source
        for link in range(offsets[source], offsets[source + 1]):
            target = draw_popular_page(popularity_cdf)
            while last_source[target] == source:
                target = draw_popular_page(popularity_cdf)
            last_source[target] = source
            targets[link] = target
