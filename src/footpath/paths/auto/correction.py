"""A second log-linear model, fitted to observed parents, that corrects over- and underconfidence."""

import numpy as np

from footpath.paths.auto.candidates import EARLIER_KIND, ENTRY_KIND, KIND_COUNT, Candidates
from footpath.paths.auto.destinations import CountIndices, DestinationModel
from footpath.paths.auto.factors import Features, create_neutral_factors, fit_factors
from footpath.paths.auto.parent_prior import GAP_FEATURE, NO_GAP_BIN, ParentPrior
from footpath.paths.auto.url_relations import RELATIONS
from footpath.runtime.arrays import Float64Array, compute_offsets

_ITERATIONS = 10
_PRIOR_STRENGTH = 8.0
_NEGLIGIBLE_PROBABILITY = 1e-12

_MAX_LINKED_COUNT = 3
_MAX_LINKED_RANK = 4
_SIBLING_BIN = 1 + list(RELATIONS).index("sibling")


def build_correction_features(
    candidates: Candidates,
    prior: ParentPrior,
    probabilities: Float64Array,
    destinations: DestinationModel,
    indices: CountIndices,
) -> Features:
    """Return the features of `prior`, and nine that depend on the view's page or on `probabilities`."""
    view, entries = candidates.child, candidates.entry_indices
    kind = np.minimum(candidates.rank, EARLIER_KIND)
    is_entry = kind == ENTRY_KIND
    gap_bin = prior.features[GAP_FEATURE] // KIND_COUNT

    # How many of the view's candidates are linked, and each linked candidate's rank among those.
    linked_offsets = compute_offsets(candidates.is_linked)
    linked_count = np.diff(linked_offsets[candidates.offsets]).clip(max=_MAX_LINKED_COUNT)[view]
    linked_rank = (linked_offsets[1:] - linked_offsets[entries][view]).clip(max=_MAX_LINKED_RANK)
    linked_rank *= candidates.is_linked

    # 0 if the URLs are unrelated, and otherwise 1 + the index of the closest relation.
    relation_bin = _bin_by_log2(indices.transitions.relation_bits.astype(np.float64), -1, len(RELATIONS) - 1)
    entry_gap_bin = 2 * gap_bin + (linked_count > 0)
    click_gap_bin = 2 * (NO_GAP_BIN + 1) + 2 * gap_bin + (relation_bin >= _SIBLING_BIN)

    odds = probabilities / (1.0001 - probabilities)  # Finite even for a probability of 1.
    popularity = destinations.popularity[indices.transitions.target]
    entry_lift = destinations.compute_entry_background(indices, entries) / popularity[entries]
    page_features = (
        2 * _bin_by_log2(odds, -12, 12) + is_entry,
        np.where(is_entry, _MAX_LINKED_RANK + 1 + linked_count, linked_rank),
        KIND_COUNT * relation_bin + kind,
        np.where(is_entry, entry_gap_bin, click_gap_bin),
        KIND_COUNT * _bin_by_log2(destinations.get_pair_counts(indices), -4, 7) + kind,
        KIND_COUNT * _bin_by_log2(destinations.observed_pair_counts[indices.pair], -1, 7) + kind,
        KIND_COUNT * _bin_by_log2(popularity, -16, -2) + kind,
        KIND_COUNT * candidates.is_revisit[view] + kind,
        is_entry * (1 + _bin_by_log2(entry_lift**2, -8, 5))[view],
    )
    return np.vstack([prior.features, *page_features], dtype=np.uint8, casting="unsafe")


def fit_correction(
    features: Features, candidates: Candidates, probabilities: Float64Array, likelihoods: Float64Array
) -> Float64Array:
    """Return the factors for `probabilities` under which the referrers, with `likelihoods`, are likeliest.

    It ignores views whose referrer favors no candidate, and views and candidates that are all but impossible.
    """
    entries = candidates.entry_indices
    is_informative = np.maximum.reduceat(likelihoods, entries) > np.minimum.reduceat(likelihoods, entries)
    is_possible = np.bincount(candidates.child, probabilities * likelihoods) > _NEGLIGIBLE_PROBABILITY
    is_used = (is_informative & is_possible)[candidates.child] & (probabilities > _NEGLIGIBLE_PROBABILITY)
    offsets = np.unique(compute_offsets(is_used)[candidates.offsets])
    features, weights, likelihoods = (
        features.compress(is_used, axis=1),
        probabilities[is_used],
        likelihoods[is_used],
    )
    factors = create_neutral_factors(len(features))
    for _ in range(_ITERATIONS):
        fit_factors(factors, features, offsets, weights, likelihoods, _PRIOR_STRENGTH)
    return factors


def _bin_by_log2(values: Float64Array, min_exponent: int, max_exponent: int) -> Features:
    """Return floor(log2(value)) - `min_exponent` for each value, with the exponent clipped to the range."""
    # The factor keeps a power of two in its own bin when rounding error leaves it slightly too small.
    clipped = values.clip(2.0**min_exponent, 2.0**max_exponent) * 1.001
    return np.asarray(np.frexp(clipped)[1] - 1 - min_exponent, np.uint8)
