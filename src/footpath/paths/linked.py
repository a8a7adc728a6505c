"""The base of the methods that follow links: a link lookup, and a search for the nearest linked view."""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from footpath.links.referrers import extract_referrer_links
from footpath.model.link_graph import LinkGraph, build_link_graph, has_link, index_links
from footpath.options.split import THESIS_SPLIT
from footpath.paths.method import Method, MethodContext
from footpath.runtime.arrays import Int32Array, Int64Array, UInt8Array, expand_offsets, pack_pair, pack_pairs
from footpath.runtime.errors import UsageError
from footpath.runtime.jit import inlined, kernel
from footpath.visits.split import Visits

# No limit applies to parents. Where they depend on the paths, and a visit's paths have more pages than this
# for each view, each of its views gets the latest view that can lead to it instead.
MAX_TRACED_PAGES_PER_VIEW = 256

_WINDOW_SIZE = 30  # Links between views at most this far apart are precomputed, as the bits of an int32.
_SCAN_STEPS_PER_LINK = 4  # One binary search costs about as much as testing this many views.

# The bitmap is exact if that takes no more bits than the larger of these allows.
_BITMAP_BITS = 1 << 23
_BITMAP_BITS_PER_LINK = 32


class LinkBitmap(NamedTuple):
    """Has bit `source * stride + target`, modulo its size, set for each link."""

    bits: UInt8Array  # The length is a power of two.
    stride: int
    is_exact: bool  # Otherwise bits collide, and a set bit is confirmed in `links`.
    links: LinkGraph


class LinkSearch(NamedTuple):
    """The state of a search for later views that a view links to, or for earlier views that link to it."""

    direction: int  # 1 for later views, -1 for earlier views.
    stop: Int32Array  # By view: the nearest view that is out of range.
    window_bits: Int32Array  # By view: bit k is set if it is linked with the view at distance k + 1.
    links: LinkGraph  # Reversed if `direction` is -1.
    page: Int32Array
    page_view_keys: Int64Array  # Sorted (page, view) pairs, for visits longer than `_WINDOW_SIZE`.
    # A cache with two items by page: views, times `direction`, between which no view is linked with the page.
    unlinked_ranges: Int32Array


class LinkMethod(Method):
    """A method of the thesis that needs the site's links, from `--links` or else from referrers."""

    default_split = THESIS_SPLIT

    def __init__(self, context: MethodContext) -> None:
        super().__init__(context)
        clickstream = context.clickstream
        if context.links is not None:
            links = index_links(context.links, clickstream.pages)
        elif clickstream.has_referrers or not clickstream.view_count:
            links = extract_referrer_links(clickstream)
        else:
            raise UsageError(
                f"{context.options.method} needs the site's links, and this log has no referrers that show"
                " them. Give --links FILE, a table of source and target, which `footpath links` makes from"
                " the site's address or its HTML files; or use --method auto or time."
            )
        self._link_bitmap = _build_link_bitmap(links)
        sources = expand_offsets(links.offsets)
        self._reversed_links = build_link_graph(links.targets, sources, len(clickstream.pages))

    def _build_searches(self, visits: Visits, gap_limit: int) -> tuple[LinkSearch, LinkSearch]:
        """Return the forward and backward searches among views of one visit less than `gap_limit` apart."""
        page, visit_lengths = visits.views.page, np.diff(visits.offsets)
        long_visit_rows = np.flatnonzero(np.repeat(visit_lengths > _WINDOW_SIZE, visit_lengths))
        page_view_keys = np.sort(pack_pairs(page[long_visit_rows], long_visit_rows))
        forward, backward = (
            LinkSearch(
                direction=direction,
                stop=np.empty_like(page),
                window_bits=np.empty_like(page),
                links=links,
                page=page,
                page_view_keys=page_view_keys,
                unlinked_ranges=np.zeros(2 * len(links.offsets), np.int32),
            )
            for direction, links in ((1, self._link_bitmap.links), (-1, self._reversed_links))
        )
        _fill_windows(visits.offsets, visits.views.time, gap_limit, self._link_bitmap, forward, backward)
        return forward, backward


def _build_link_bitmap(links: LinkGraph) -> LinkBitmap:
    page_count = len(links.offsets) - 1
    stride = page_count | 1  # Odd, so that the rows of different sources do not coincide after the modulo.
    exact_bit_count = page_count * stride
    max_bit_count = max(_BITMAP_BITS, _BITMAP_BITS_PER_LINK * len(links.targets))
    byte_count = 1 << (min(exact_bit_count, max_bit_count) // 8).bit_length()
    bit_indices = (expand_offsets(links.offsets).astype(np.int64) * stride + links.targets) % (8 * byte_count)
    bits = np.zeros(byte_count, np.uint8)
    np.bitwise_or.at(bits, bit_indices >> 3, (1 << (bit_indices & 7)).astype(np.uint8))
    return LinkBitmap(bits, stride, 8 * byte_count >= exact_bit_count, links)


@inlined
def get_link_bit(bitmap: LinkBitmap, source: int, target: int) -> int:
    """Return 1 if page `source` links to page `target`, and otherwise 0."""
    index = source * bitmap.stride + target
    bit = bitmap.bits[(index >> 3) & (len(bitmap.bits) - 1)] >> (index & 7) & 1
    return int(bit) if bitmap.is_exact or not bit else int(has_link(bitmap.links, source, target))


@kernel
def _fill_windows(
    visit_offsets: Int64Array,
    time: Int64Array,
    gap_limit: int,
    bitmap: LinkBitmap,
    forward: LinkSearch,
    backward: LinkSearch,
) -> None:
    """Fill `stop` and `window_bits` of both searches."""
    for visit in range(len(visit_offsets) - 1):
        earliest = visit_offsets[visit]  # The earliest view that is in range of `view`.
        for view in range(visit_offsets[visit], visit_offsets[visit + 1]):
            while earliest < view and time[view] - time[earliest] >= gap_limit:
                forward.stop[earliest] = view
                earliest += 1
            window_bits = 0
            for bit_index in range(min(view - earliest, _WINDOW_SIZE)):
                earlier = view - bit_index - 1
                bit = get_link_bit(bitmap, backward.page[earlier], backward.page[view]) << bit_index
                forward.window_bits[earlier] |= bit
                window_bits |= bit
            backward.stop[view], backward.window_bits[view] = earliest - 1, window_bits
            forward.stop[view], forward.window_bits[view] = visit_offsets[visit + 1], 0


@inlined
def find_next_linked_view(search: LinkSearch, view: int, after: int, max_distance: int) -> int:
    """Return the nearest view beyond `after` that is linked with `view` and within `max_distance`, or -1."""
    searched = (after - view) * search.direction
    max_distance = min(max_distance, (search.stop[view] - view) * search.direction - 1)
    bits = search.window_bits[view] >> min(searched, _WINDOW_SIZE)
    if bits:
        distance = searched + trailing_zeros(bits) + 1
    elif max_distance > _WINDOW_SIZE:
        distance = _search_beyond_window(search, view, max(searched, _WINDOW_SIZE), max_distance)
    else:
        distance = max_distance + 1
    return view + distance * search.direction if distance <= max_distance else -1


@inlined
def _search_beyond_window(search: LinkSearch, view: int, searched: int, max_distance: int) -> int:
    """Return the distance of the nearest linked view beyond `searched`, or more than `max_distance`.

    It scans a few views, and then does a binary search for each linked page, so that the time for a long
    visit is not quadratic.
    """
    direction, links, page = search.direction, search.links, search.page[view]
    first_link, end_link = links.offsets[page], links.offsets[page + 1]
    origin, nearest, range_start = view * direction, max_distance + 1, searched
    cached_start = search.unlinked_ranges[2 * page] - origin
    cached_end = search.unlinked_ranges[2 * page + 1] - origin
    for _ in range(_SCAN_STEPS_PER_LINK * (end_link - first_link)):
        if cached_start <= searched < cached_end:
            range_start, searched = min(range_start, cached_start), cached_end - 1
        searched += 1
        if searched > max_distance or has_link(links, page, search.page[view + searched * direction]):
            nearest = searched
            break
    else:
        keys = search.page_view_keys
        for link in range(first_link, end_link):
            page_key = pack_pair(links.targets[link], 0)  # Adding a view to it gives that view's key.
            index = _bisect_left(keys, page_key + view + searched * direction + (direction > 0))
            index -= direction < 0
            if 0 <= index < len(keys) and 0 <= keys[index] - page_key < len(search.page):
                nearest = min(nearest, (keys[index] - page_key - view) * direction)
    search.unlinked_ranges[2 * page] = origin + range_start
    search.unlinked_ranges[2 * page + 1] = origin + nearest
    return nearest


@inlined
def _bisect_left(sorted_keys: Int64Array, key: int) -> int:
    """Return the number of `sorted_keys` below `key`."""
    low, high = 0, len(sorted_keys)
    while low < high:
        middle = (low + high) >> 1
        if sorted_keys[middle] < key:
            low = middle + 1
        else:
            high = middle
    return low
