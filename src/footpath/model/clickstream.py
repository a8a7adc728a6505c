"""Cleaned page views as flat arrays: the result of ingest, and the input of every later stage."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from footpath.model.columns import ColumnValues
from footpath.model.events import Events, RobotRequests
from footpath.model.site_profile import SiteProfile
from footpath.options.reading import ReadOptions
from footpath.runtime.arrays import BoolArray, Int32Array, Int64Array, UInt8Array
from footpath.runtime.execution import ExecutionContext

# `Views.referrer` is a page ID, or one of these codes.
NO_REFERRER = -1  # The header was empty, or not logged.
WITHHELD = -2  # The site itself, but only the origin was sent, so the page is unknown.
NOT_A_PAGE = -3  # A URL of the site that is never a view, such as its admin area.
FIRST_SOURCE = -4  # From here down, an external host: `Clickstream.sources[FIRST_SOURCE - referrer]`.
NEVER_VIEWED = 2**31 - 1  # In `Views.referrer_distance`.

VIEWS_PER_PART = (
    1 << 18
)  # Small enough to balance the load on threads, large enough to hide Python's overhead.


class Views(NamedTuple):
    """The views of consecutive visitors, ordered by visitor and time."""

    visitor_offsets: Int64Array  # Visitor v has the rows visitor_offsets[v] to visitor_offsets[v + 1].
    time: Int64Array  # Microseconds since 1970, UTC.
    page: Int32Array  # An index into `Clickstream.pages`.
    referrer: Int32Array
    # Masked pages share an ID. Where the referrer is one, this is how many rows earlier the visitor viewed that
    # very page, or `NEVER_VIEWED`; elsewhere it is 0. It is empty if no referrer is masked.
    referrer_distance: Int32Array = np.empty(0, np.int32)

    def slice_visitors(self, first: int, end: int) -> Views:
        """Return the views of visitors `first` to `end`, without copying them."""
        offsets = self.visitor_offsets[first : end + 1]
        rows = slice(offsets[0], offsets[-1])
        return Views(
            offsets - offsets[0],
            self.time[rows],
            self.page[rows],
            self.referrer[rows],
            self.referrer_distance[rows],
        )

    def split_into_parts(self) -> list[Views]:
        """Split between visitors into one or more parts of about `VIEWS_PER_PART` views."""
        bounds = compute_part_bounds(self.visitor_offsets)
        return [self.slice_visitors(first, end) for first, end in pairwise(bounds)]


def compute_part_bounds(visitor_offsets: Int64Array) -> list[int]:
    """Return the first visitor of each part of about `VIEWS_PER_PART` views, then the visitor count."""
    cuts = np.searchsorted(visitor_offsets, np.arange(VIEWS_PER_PART, visitor_offsets[-1], VIEWS_PER_PART))
    visitor_count = len(visitor_offsets) - 1
    return [0, *np.unique(cuts[cuts < visitor_count]).tolist(), visitor_count]


@dataclass(frozen=True)
class DropCounts:
    """The accounting of the input: `lines` = views + the sum of `dropped`."""

    lines: int
    dropped: dict[str, int]  # By the name of the drop reason, most frequent first.


def keep_page_names(targets: pl.Series) -> pl.Series:
    """The `normalize_pages` of a table, whose page names are used unchanged."""
    return targets


@dataclass(frozen=True, kw_only=True)
class Clickstream:
    """Every view, in parts that can be processed independently, with the strings that their IDs index."""

    parts: list[Views]  # In visitor order. There is at least one part, which may be empty.
    pages: pl.Series  # In arbitrary order: no result may depend on a page's ID.
    sources: pl.Series  # External host names.
    drop_counts: DropCounts
    is_table: bool = False  # Whether the page names are a table's own, neither normalized nor masked.
    columns: dict[str, ColumnValues] = field(default_factory=dict)  # The optional columns that the input has.
    events: Events | None = None  # Only logs have these two; tables and stores do not.
    robots: RobotRequests | None = None
    visitor_names: pl.Series | None = None  # A table's own visitor identifiers, by visitor.
    private_visitor_names: pl.Series | None = None  # Those that hold IP addresses, which no output shows.
    ip_addresses: pl.Series | None = None  # By visitor, and only with `keep_addresses`.
    sites: list[str] = field(default_factory=list)  # The site's own host names, busiest first.
    visitor_key: str = "the table's visitor column"  # A description of what identifies a visitor.
    is_estimated: bool = False  # Whether proxies hide the clients, so that visitors and visits are estimates.
    notices: list[str] = field(default_factory=list)  # Warnings about the log, for the site's owner.
    site_profile: SiteProfile = field(default_factory=SiteProfile)
    # For each part, the percent probability that each recovered view took place; 0 for a requested page.
    recovery_percent: list[UInt8Array] | None = None
    # For each part, whether a browser fetched each view by a GET of exactly its page name, and got the page.
    is_plain_fetch: list[BoolArray] | None = None
    options: ReadOptions = field(default_factory=ReadOptions)  # Auxiliary tables are read with these too.
    normalize_pages: Callable[[pl.Series], pl.Series] = keep_page_names  # From request targets to `pages`.
    context: ExecutionContext = field(default_factory=ExecutionContext)

    def iter_parts(self) -> Iterator[Views]:
        """Yield the parts, and release each one's mapped pages before the next."""
        return self.context.spill_store.iter_releasing(self.parts)

    @property
    def view_count(self) -> int:
        return sum(len(part.time) for part in self.parts)

    @cached_property
    def views_per_page(self) -> Int64Array:
        """The number of views of each page, by page ID. Callers must not modify it."""
        counts = np.zeros(len(self.pages), np.int64)
        for part in self.iter_parts():
            np.add.at(counts, part.page, 1)
        return counts

    @cached_property
    def has_referrers(self) -> bool:
        """Whether any view names a page of the site as its referrer."""
        return any(part.referrer.max(initial=NO_REFERRER) >= 0 for part in self.iter_parts())
