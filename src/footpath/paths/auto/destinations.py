"""The probability of a view's page, after a click on a given page or as an entry.

Every count of pages and pairs is held out by fold; see folds.py.
"""

from functools import partial
from operator import call
from typing import NamedTuple

import numpy as np

from footpath.model.link_graph import LinkGraph, build_link_graph, find_links
from footpath.paths.auto.candidates import Candidates
from footpath.paths.auto.folds import FOLD_COUNT, assign_folds, count_held_out
from footpath.paths.auto.observations import Observations
from footpath.paths.auto.url_relations import Transitions, UrlIndex, UrlRelationModel, compute_relation_bits
from footpath.runtime.arrays import BoolArray, Float64Array, Int64Array, pack_pairs, unpack_pairs
from footpath.runtime.execution import ExecutionContext
from footpath.runtime.jit import kernel

# The strength of each prior, as a pseudocount of views. The comments state the priors.
_PSEUDOCOUNT_PER_LINK = 16.0  # A page's clicks divide among its links by the targets' attractiveness.
_UNLINKED_PSEUDOCOUNT = 1.0  # Its other clicks divide by URL relation and popularity.
_ATTRACTIVENESS_PSEUDOCOUNT = 4.0  # Links to a page have average attractiveness.
_SOURCE_WEIGHT_PSEUDOCOUNT = 12.0  # A page is the source of an average number of clicks.
_FIRST_VIEW_PSEUDOCOUNT_PER_PAGE = 0.5  # Visits start at pages in proportion to their popularity.
_LATER_ENTRY_PSEUDOCOUNT_PER_PAGE = 1.0  # Later entries are distributed like first views.

# The prior share of clicks, and of later entries, that go to a related URL, and its pseudocount.
_RELATED_CLICK_SHARE, _RELATED_CLICK_PSEUDOCOUNT = 0.87, 100
_RELATED_ENTRY_SHARE, _RELATED_ENTRY_PSEUDOCOUNT = 0.1, 20
_SHORT_GAP_QUANTILE = 0.25  # Views after a gap up to this quantile are the most certain clicks.

_UNSEEN_PAIR_DISCOUNT = 0.6  # The part of a click that each observed pair gives up to the unobserved pairs.
# The factor for a click that neither a link nor another visit supports. With no links at all, it applies only
# to predictions: during fitting it would reinforce itself until every view was an entry.
_UNSUPPORTED_CLICK_FACTOR = 0.4
MIN_PROBABILITY = 1e-30  # Not 0, so that an observed parent wins however improbable it is.


class CountIndices(NamedTuple):
    """By candidate: indices into the tables of held-out counts, and the pages that they refer to."""

    source: Int64Array
    target: Int64Array
    pair: Int64Array
    transitions: Transitions  # The source of an entry candidate is the previous view's page.


class DestinationModel:
    """Is fitted to one sample, and gives probabilities for any views."""

    def __init__(
        self,
        url_index: UrlIndex,
        links: LinkGraph,
        unlinked_share: float,
        sample: Observations,
        candidates: Candidates,
    ) -> None:
        """`candidates` are those of `sample`. `unlinked_share` of clicks follow none of the `links`."""
        self._url_index, self._links, self._unlinked_share = url_index, links, unlinked_share
        self.popularity = url_index.popularity
        self._out_degree = np.diff(links.offsets)
        self._page_count = len(self._out_degree)
        self._uses_links = unlinked_share < 1
        self._click_relations = UrlRelationModel(url_index, _RELATED_CLICK_SHARE, _RELATED_CLICK_PSEUDOCOUNT)
        # Without links, an entry at a page related to the previous one is indistinguishable from a click.
        related_entry_share = _RELATED_ENTRY_SHARE if self._uses_links else 0.0
        self._entry_relations = UrlRelationModel(url_index, related_entry_share, _RELATED_ENTRY_PSEUDOCOUNT)

        # The count tables have a row for each sampled page, or for each recurring pair.
        is_sampled = np.zeros(self._page_count, np.bool_)
        is_sampled[sample.page] = True
        self._row_by_page = np.cumsum(is_sampled) * is_sampled
        self._page_row_count = int(is_sampled.sum()) + 1
        self._candidates, self._is_click = candidates, candidates.rank > 0
        is_observed = self._is_click & (candidates.parent == sample.parent[candidates.child])
        self._reversed_pairs = self._find_recurring_pairs(sample, is_observed)
        self._pair_row_count = len(self._reversed_pairs.targets) + 1
        self.sample_indices = indices = self.find_count_indices(sample, candidates)

        # These counts are fixed.
        self.observed_pair_counts = count_held_out(
            indices.pair[is_observed], is_observed[is_observed], self._pair_row_count
        )
        first_entries = candidates.offsets[sample.visit_offsets[:-1]]
        self._visit_count = len(first_entries)
        self._first_view_counts = self._count_pages(indices.target[first_entries], np.ones(self._visit_count))
        self._later_entries = np.delete(candidates.entry_indices, sample.visit_offsets[:-1])
        gaps = np.diff(sample.time, prepend=0)
        max_short_gap = np.quantile(gaps[candidates.child[self._later_entries]], _SHORT_GAP_QUANTILE)
        self._has_short_gap = (gaps <= max_short_gap)[candidates.child]

        # `update_counts` replaces these.
        zeros = np.zeros(len(self._is_click))
        self._count_transitions(posterior=zeros, clicks=zeros)
        self._held_out_attractiveness = np.ones(self._page_row_count * FOLD_COUNT)
        self._attractiveness_by_page = np.ones(self._page_count)
        self._total_link_attractiveness: Float64Array = self._out_degree.astype(np.float64)  # By source page.
        self._source_weights = np.ones(2 * self._page_row_count * FOLD_COUNT)

    def find_count_indices(self, observations: Observations, candidates: Candidates) -> CountIndices:
        """Return the indices of the counts that concern each of the `candidates`."""
        page, first_views = observations.page, observations.visit_offsets[:-1]
        target = page[candidates.child]
        source = page[np.where(candidates.rank > 0, candidates.parent, candidates.child - 1)]
        source[candidates.offsets[first_views]] = page[first_views]
        pair_row = find_links(self._reversed_pairs, target, source) + np.int64(1)
        pair_row[candidates.entry_indices] = 0
        fold = assign_folds(observations)[candidates.child]
        return CountIndices(
            source=self._row_by_page[source] * FOLD_COUNT + fold,
            target=self._row_by_page[target] * FOLD_COUNT + fold,
            pair=pair_row * FOLD_COUNT + fold,
            transitions=Transitions(source, target, compute_relation_bits(self._url_index, source, target)),
        )

    def compute_probabilities(
        self, candidates: Candidates, indices: CountIndices, *, is_prediction: bool = False
    ) -> Float64Array:
        """Return the probability of each view's page under each of its `candidates`."""
        if self._unlinked_share:
            probabilities = self._compute_unlinked_probabilities(indices, is_prediction)
        else:
            probabilities = np.zeros(len(indices.pair))
        linked, entries = np.flatnonzero(candidates.is_linked), candidates.entry_indices
        probabilities[linked] = self._compute_linked_probabilities(indices, linked)
        probabilities[entries] = self._entry_relations.compute_probabilities(
            _take_transitions(indices.transitions, entries), self.compute_entry_background(indices, entries)
        )
        return probabilities + MIN_PROBABILITY

    def compute_entry_background(self, indices: CountIndices, entries: Int64Array) -> Float64Array:
        """Return the probability that an entry is at the page of each of `entries`, regardless of URLs."""
        target_index, popularity = (
            indices.target[entries],
            self.popularity[indices.transitions.target[entries]],
        )
        pseudocount = _FIRST_VIEW_PSEUDOCOUNT_PER_PAGE * self._page_row_count
        first_view_probability = self._first_view_counts[target_index] + pseudocount * popularity
        first_view_probability /= self._visit_count + pseudocount
        pseudocount = _LATER_ENTRY_PSEUDOCOUNT_PER_PAGE * self._page_row_count
        smoothed_counts = self._later_entry_counts[target_index] + pseudocount * first_view_probability
        return smoothed_counts / (self._later_entry_total + pseudocount)

    def get_source_weights(self, candidates: Candidates, indices: CountIndices) -> Float64Array:
        """Return how often each candidate's page is the source of a click, relative to the parent prior."""
        weights = self._source_weights[self._compute_source_weight_indices(candidates, indices)]
        weights[candidates.entry_indices] = 1
        return weights

    def get_pair_counts(self, indices: CountIndices) -> Float64Array:
        """Return the expected number of times that other visits made each candidate's click."""
        return self._pair_counts[indices.pair]

    def update_counts(self, posterior: Float64Array, prior: Float64Array, context: ExecutionContext) -> None:
        """Recount the sample, given its candidates' `posterior` and their probability by the parent `prior`."""
        clicks = posterior * self._is_click
        independent_updates = (
            partial(self._update_transitions, posterior, clicks),
            partial(self._update_pages, clicks, prior),
        )
        context.map_parallel(call, independent_updates)

    def _find_recurring_pairs(self, sample: Observations, is_observed: BoolArray) -> LinkGraph:
        """Return the page pairs that are observed clicks, or are candidates twice or more.

        The graph goes from target to source, so that all the candidates of a view search one short list.
        """
        candidates = self._candidates
        is_possible = is_observed | (self._is_click if self._unlinked_share else candidates.is_linked)
        keys = pack_pairs(
            sample.page[candidates.child[is_possible]], sample.page[candidates.parent[is_possible]]
        )
        keys = np.sort(np.concatenate([keys, keys[is_observed[is_possible]]]))
        targets, sources = unpack_pairs(keys[1:][keys[1:] == keys[:-1]])
        return build_link_graph(targets, sources, self._page_count)

    def _compute_unlinked_probabilities(self, indices: CountIndices, is_prediction: bool) -> Float64Array:
        transitions = indices.transitions
        prior = self._click_relations.compute_probabilities(transitions, self.popularity[transitions.target])
        factor = _UNSUPPORTED_CLICK_FACTOR if is_prediction or self._uses_links else 1
        pseudocount = factor * (_UNLINKED_PSEUDOCOUNT + self._unseen_pair_mass[indices.source])
        probabilities = self._unlinked_share * (self._pair_counts[indices.pair] + pseudocount * prior)
        probabilities /= self._unlinked_click_counts[indices.source] + _UNLINKED_PSEUDOCOUNT
        return probabilities

    def _compute_linked_probabilities(self, indices: CountIndices, linked: Int64Array) -> Float64Array:
        source, target = indices.transitions.source[linked], indices.transitions.target[linked]
        attractiveness = self._held_out_attractiveness[indices.target[linked]]
        other_attractiveness = self._total_link_attractiveness[source] - self._attractiveness_by_page[target]
        prior = attractiveness / (other_attractiveness + attractiveness)
        pseudocount = _PSEUDOCOUNT_PER_LINK * self._out_degree[source]
        smoothed_counts = self._pair_counts[indices.pair[linked]] + pseudocount * prior
        totals = self._linked_click_counts[indices.source[linked]] + pseudocount
        return (1 - self._unlinked_share) * smoothed_counts / totals

    def _compute_source_weight_indices(self, candidates: Candidates, indices: CountIndices) -> Int64Array:
        """`_source_weights` is two tables: for the previous view, and for a view that is returned to."""
        return indices.source + (candidates.rank > 1) * (self._page_row_count * FOLD_COUNT)

    def _count_pages(self, table_indices: Int64Array, weights: Float64Array) -> Float64Array:
        return count_held_out(table_indices, weights, self._page_row_count)

    def _update_transitions(self, posterior: Float64Array, clicks: Float64Array) -> None:
        indices, entries = self.sample_indices, self._later_entries
        transitions = indices.transitions
        self._count_transitions(posterior, clicks)
        if self._unlinked_share:
            # A frequent pair is evidence about its two pages more than about URLs, so it is discounted.
            counts = (
                clicks
                * self._has_short_gap
                * ~self._candidates.is_linked
                / (1 + self.get_pair_counts(indices))
            )
            self._click_relations.update_weights(transitions, self.popularity[transitions.target], counts)
        if self._uses_links:
            background = self.compute_entry_background(indices, entries)
            self._entry_relations.update_weights(
                _take_transitions(transitions, entries), background, posterior[entries]
            )

    def _count_transitions(self, posterior: Float64Array, clicks: Float64Array) -> None:
        indices, is_linked, entries = self.sample_indices, self._candidates.is_linked, self._later_entries
        counts = count_held_out(indices.pair, clicks, self._pair_row_count)
        # A pair that occurs once may be coincidence, so each count is discounted by up to one click.
        self._pair_counts = counts * counts / (counts + 1)
        self._linked_click_counts = self._count_pages(indices.source[is_linked], clicks[is_linked])
        if self._unlinked_share:
            unlinked_clicks = clicks * ~is_linked
            self._unlinked_click_counts = self._count_pages(indices.source, unlinked_clicks)
            discounts = _UNSEEN_PAIR_DISCOUNT * unlinked_clicks / (counts[indices.pair] + clicks + 1)
            self._unseen_pair_mass = self._count_pages(indices.source, discounts)
        self._later_entry_counts = self._count_pages(indices.target[entries], posterior[entries])
        self._later_entry_total = float(posterior[entries].sum())

    def _update_pages(self, clicks: Float64Array, prior: Float64Array) -> None:
        if self._uses_links:
            self._update_attractiveness(clicks)
        table_indices = self._compute_source_weight_indices(self._candidates, self.sample_indices)
        actual, expected = (
            count_held_out(table_indices, weights, 2 * self._page_row_count).reshape(2, -1)
            for weights in (clicks, prior * self._is_click)
        )
        pseudocount = _SOURCE_WEIGHT_PSEUDOCOUNT
        pooled_ratio = (actual.sum(axis=0) + pseudocount) / (expected.sum(axis=0) + pseudocount)
        self._source_weights = ((actual + pseudocount * pooled_ratio) / (expected + pseudocount)).ravel()

    def _update_attractiveness(self, clicks: Float64Array) -> None:
        """Set each page's attractiveness: the clicks on links to it ÷ those expected of average links."""
        indices, linked = self.sample_indices, np.flatnonzero(self._candidates.is_linked)
        clicks_by_source = np.bincount(indices.transitions.source[linked], clicks[linked], self._page_count)
        expected_by_page = np.zeros(self._page_count)
        _sum_over_in_links(
            self._links, clicks_by_source / self._total_link_attractiveness.clip(1e-9), expected_by_page
        )
        expected = np.append(0, expected_by_page[self._row_by_page > 0])[:, None]
        held_out = self._count_pages(indices.target[linked], clicks[linked]).reshape(-1, FOLD_COUNT)
        actual = held_out * FOLD_COUNT / (FOLD_COUNT - 1)  # `expected` covers all the folds.
        attractiveness = (actual + _ATTRACTIVENESS_PSEUDOCOUNT) / (expected + _ATTRACTIVENESS_PSEUDOCOUNT)
        self._held_out_attractiveness = attractiveness.ravel()
        self._attractiveness_by_page = attractiveness.mean(axis=1)[self._row_by_page]
        _sum_over_out_links(self._links, self._attractiveness_by_page, self._total_link_attractiveness)


def _take_transitions(transitions: Transitions, indices: Int64Array) -> Transitions:
    source, target, relation_bits = transitions
    return Transitions(source[indices], target[indices], relation_bits[indices])


@kernel
def _sum_over_in_links(
    links: LinkGraph, values_by_source: Float64Array, sums_by_target: Float64Array
) -> None:
    for source in range(len(values_by_source)):
        for link in range(links.offsets[source], links.offsets[source + 1]):
            sums_by_target[links.targets[link]] += values_by_source[source]


@kernel
def _sum_over_out_links(
    links: LinkGraph, values_by_target: Float64Array, sums_by_source: Float64Array
) -> None:
    for source in range(len(sums_by_source)):
        total = 0.0
        for link in range(links.offsets[source], links.offsets[source + 1]):
            total += values_by_target[links.targets[link]]
        sums_by_source[source] = total
