"""The model's input: views in visits, with what their referrers show about their parents."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from footpath.model.clickstream import NO_REFERRER, WITHHELD, Views
from footpath.paths.referrer import find_referrer_parents
from footpath.runtime.arrays import (
    BoolArray,
    Float64Array,
    Int32Array,
    Int64Array,
    compute_offsets,
    expand_offsets,
)
from footpath.visits.split import Visits

# `Observations.parent` is a row, or one of these codes. Those below `ENTRY` are unresolved.
ENTRY = -1
UNKNOWN_CLICK = -2  # A click from an unidentified page of the site.
UNKNOWN = -3  # A click or an entry.

MAX_PARENT_DISTANCE = 256  # In views. No parent farther back is inferred.
VIEWS_PER_BLOCK = 1 << 14  # Views that are inferred together. Their candidates fit in the CPU cache.


class MissingReferrerRates(NamedTuple):
    """The rate of empty referrers on clicks, divided by that on entries. 0 means that no click has one."""

    senders: float  # For visitors who send an internal referrer with some other view.
    non_senders: float


class Observations(NamedTuple):
    """Visit v has the rows `visit_offsets[v]` to `visit_offsets[v + 1]`. The other arrays are by view."""

    visit_offsets: Int64Array
    time: Int64Array
    page: Int32Array
    parent: Int32Array
    missing_referrer_rate: Float64Array
    is_training: BoolArray  # Whether the view comes from `--train`.

    def slice_views(self, first: int, end: int) -> Observations:
        """Return rows `first` to `end`. A visit that crosses either bound is truncated there."""
        offsets, rows = self.visit_offsets, slice(first, end)
        inner_offsets = offsets[np.searchsorted(offsets, first, "right") : np.searchsorted(offsets, end)]
        parent = self.parent[rows]
        parent = np.where(parent >= 0, np.maximum(parent - first, ENTRY), parent).astype(np.int32)
        parent[0] = ENTRY
        return Observations(
            np.concatenate([[first], inner_offsets, [end]]) - first,
            self.time[rows],
            self.page[rows],
            parent,
            self.missing_referrer_rate[rows],
            self.is_training[rows],
        )

    def iter_blocks(self) -> Iterator[tuple[int, int, int]]:
        """Yield (history_start, first, end): rows `first` to `end` need the rows from `history_start` on.

        A block is some whole visits, or a slice of a very long one. Where a visit is sliced does not depend
        on the other visits, so the result does not depend on the parts.
        """
        offsets, first = self.visit_offsets, 0
        while first < len(self.page):
            visit = np.searchsorted(offsets, first + VIEWS_PER_BLOCK, "right") - 1
            if offsets[visit] > first:
                end = int(offsets[visit])
                yield first, first, end
            else:
                end = int(offsets[visit + 1])
                for start in range(first, end, VIEWS_PER_BLOCK):
                    yield max(start - MAX_PARENT_DISTANCE, first), start, min(start + VIEWS_PER_BLOCK, end)
            first = end


def build_observations(visits: Visits, page_count: int, rates: MissingReferrerRates) -> Observations:
    """Resolve the parents that the referrers in `visits` determine, and mark the others as unknown."""
    views = visits.views
    rate = np.where(find_sender_views(views), rates.senders, rates.non_senders)
    parent = find_referrer_parents(visits, page_count)
    parent[views.referrer == WITHHELD] = UNKNOWN_CLICK
    parent[(views.referrer == NO_REFERRER) & (rate > 0)] = UNKNOWN
    parent[visits.offsets[:-1]] = ENTRY
    return Observations(visits.offsets, views.time, views.page, parent, rate, np.zeros(len(parent), np.bool_))


def concat_observations(first: Observations, second: Observations) -> Observations:
    """Return the visits of `first`, followed by those of `second`."""
    row_offset = len(first.page)
    shifted = second._replace(
        visit_offsets=second.visit_offsets[1:] + row_offset,
        parent=np.where(second.parent >= 0, second.parent + row_offset, second.parent),
    )
    return Observations._make(np.concatenate([first[field], shifted[field]]) for field in range(len(first)))


def is_internal_referrer(referrer: Int32Array) -> BoolArray:
    """Return whether each `referrer` shows a click on a page of the site."""
    return np.asarray((referrer >= 0) | (referrer == WITHHELD))


def find_sender_views(views: Views) -> BoolArray:
    """Return whether each view's visitor sent an internal referrer with a different view."""
    is_internal = is_internal_referrer(views.referrer)
    count_per_visitor = count_flags_per_run(is_internal, views.visitor_offsets)
    return count_per_visitor[expand_offsets(views.visitor_offsets)] > is_internal


def count_flags_per_run(flags: BoolArray, offsets: Int64Array) -> Int64Array:
    """Return the number of true `flags` in each run of `offsets`."""
    return np.diff(compute_offsets(flags)[offsets])
