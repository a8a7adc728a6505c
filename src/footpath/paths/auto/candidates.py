"""The candidate parents of each view: none (an entry), or the latest view of a recently viewed page."""

from typing import NamedTuple

import numpy as np

from footpath.model.link_graph import LinkGraph, has_link
from footpath.paths.auto.observations import ENTRY, MAX_PARENT_DISTANCE, UNKNOWN, UNKNOWN_CLICK, Observations
from footpath.runtime.arrays import BoolArray, Float64Array, Int32Array, Int64Array, UInt8Array
from footpath.runtime.jit import inlined, kernel

MAX_RANK = 16  # This rank may go to a view farther back, if that view is the observed parent or is linked.

# A candidate's kind is `min(rank, EARLIER_KIND)`: the entry, the previous view, or an earlier view.
ENTRY_KIND, EARLIER_KIND = 0, 2
KIND_COUNT = 3


class Candidates(NamedTuple):
    """View v has the candidates `offsets[v]` to `offsets[v + 1]`: the entry, then views, latest first."""

    offsets: Int64Array
    child: Int32Array  # The view whose candidate it is.
    parent: Int32Array  # A row, or `ENTRY`.
    rank: UInt8Array  # 0 for the entry, 1 for the previous view, and one more for each other distinct page.
    is_linked: BoolArray  # Whether the parent's page links to the child's page.
    is_revisit: BoolArray  # By view: whether its page is also that of one of its candidates.

    @property
    def entry_indices(self) -> Int64Array:
        """The index of each view's entry candidate."""
        return self.offsets[:-1]

    def normalize_weights(self, weights: Float64Array) -> Float64Array:
        """Return `weights`, scaled to sum to 1 over each view's candidates."""
        probabilities = np.empty(len(weights))
        _normalize_runs(self.offsets, weights, probabilities)
        return probabilities

    def find_best(self, probabilities: Float64Array) -> Int64Array:
        """Return the index of each view's most probable candidate. The first wins a tie."""
        best = self.entry_indices.copy()
        _fill_argmax(self.offsets, probabilities, best)
        return best

    def compute_referrer_likelihoods(self, observations: Observations) -> Float64Array:
        """Return the relative likelihood of each view's referrer under each of its candidates."""
        observed, is_click = observations.parent[self.child], self.rank > 0
        is_consistent = (self.parent == observed) | (is_click & (observed == UNKNOWN_CLICK))
        empty_referrer_likelihood = np.where(is_click, observations.missing_referrer_rate[self.child], 1)
        return np.where(observed == UNKNOWN, empty_referrer_likelihood, is_consistent)


def list_candidates(
    observations: Observations,
    links: LinkGraph,
    *,
    include_unlinked: bool = True,
    prune_resolved: bool = False,
) -> Candidates:
    """List the candidates of each view.

    The entry, the previous view, an observed parent and linked views are always listed. The others are listed
    with `include_unlinked`, except that `prune_resolved` omits them for views whose referrer is decisive.
    """
    view_count, capacity = len(observations.page), count_max_candidates(observations.visit_offsets)
    buffers = Candidates(
        offsets=np.zeros(view_count + 1, np.int64),
        child=np.empty(capacity, np.int32),
        parent=np.empty(capacity, np.int32),
        rank=np.empty(capacity, np.uint8),
        is_linked=np.empty(capacity, np.bool_),
        is_revisit=np.zeros(view_count, np.bool_),
    )
    lists_unlinked = include_unlinked & ((not prune_resolved) | (observations.parent < ENTRY))
    _fill_candidates(observations, links, lists_unlinked, np.empty(len(links.offsets), np.int32), buffers)
    offsets, child, parent, rank, is_linked, is_revisit = buffers
    count = offsets[-1]
    return Candidates(offsets, child[:count], parent[:count], rank[:count], is_linked[:count], is_revisit)


def count_max_candidates(visit_offsets: Int64Array) -> int:
    """Return the number of candidates that these visits have if no page repeats."""
    lengths = np.diff(visit_offsets)
    prefix_lengths = lengths.clip(max=MAX_RANK)  # In this prefix, the nth view has n candidates.
    prefix_counts = prefix_lengths * (prefix_lengths + 1) // 2
    return int((prefix_counts + (lengths - prefix_lengths) * (MAX_RANK + 1)).sum())


@kernel
def _normalize_runs(offsets: Int64Array, weights: Float64Array, probabilities: Float64Array) -> None:
    for view in range(len(offsets) - 1):
        total = 0.0
        for candidate in range(offsets[view], offsets[view + 1]):
            total += weights[candidate]
        for candidate in range(offsets[view], offsets[view + 1]):
            probabilities[candidate] = weights[candidate] / total


@kernel
def _fill_argmax(offsets: Int64Array, probabilities: Float64Array, best: Int64Array) -> None:
    for view in range(len(best)):
        for candidate in range(offsets[view] + 1, offsets[view + 1]):
            if probabilities[candidate] > probabilities[best[view]]:
                best[view] = candidate


@inlined
def _set_candidate(
    buffers: Candidates, index: int, view: int, parent: int, rank: int, is_linked: bool
) -> None:
    buffers.child[index], buffers.parent[index] = view, parent
    buffers.rank[index], buffers.is_linked[index] = rank, is_linked


@kernel
def _fill_candidates(
    observations: Observations,
    links: LinkGraph,
    lists_unlinked: BoolArray,
    latest_view_of_page: Int32Array,
    buffers: Candidates,
) -> None:
    page, count = observations.page, 0
    for visit in range(len(observations.visit_offsets) - 1):
        first_view = observations.visit_offsets[visit]
        for view in range(first_view, observations.visit_offsets[visit + 1]):
            _set_candidate(buffers, count, view, ENTRY, 0, False)
            count += 1
            observed, rank, has_linked_candidate = observations.parent[view], 0, False
            earlier, earliest = view, max(first_view, view - MAX_PARENT_DISTANCE)
            while earlier > earliest and rank < MAX_RANK - 1:
                earlier -= 1
                if latest_view_of_page[page[earlier]] == earlier:
                    rank += 1
                    is_linked = has_link(links, page[earlier], page[view])
                    has_linked_candidate |= is_linked
                    buffers.is_revisit[view] |= page[earlier] == page[view]
                    if lists_unlinked[view] or is_linked or rank == 1 or earlier == observed:
                        _set_candidate(buffers, count, view, earlier, rank, is_linked)
                        count += 1
            # `MAX_RANK` goes to the observed parent, or else to a linked view, or else to the next page back.
            last = observed if 0 <= observed < earlier else -1
            if last < 0 and not has_linked_candidate and len(links.targets):
                for distant in range(earlier - 1, earliest - 1, -1):
                    if has_link(links, page[distant], page[view]):
                        last = distant
                        break
            while last < 0 and lists_unlinked[view] and earlier > earliest:
                earlier -= 1
                if latest_view_of_page[page[earlier]] == earlier:
                    last = earlier
            if last >= 0:
                _set_candidate(buffers, count, view, last, MAX_RANK, has_link(links, page[last], page[view]))
                count += 1
            latest_view_of_page[page[view]] = view
            buffers.offsets[view + 1] = count
