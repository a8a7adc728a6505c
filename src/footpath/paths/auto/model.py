"""The complete model, which is fitted to a sample by expectation maximisation and applied to any views."""

import numpy as np

from footpath.model.link_graph import LinkGraph
from footpath.paths.auto.candidates import Candidates, list_candidates
from footpath.paths.auto.correction import build_correction_features, fit_correction
from footpath.paths.auto.destinations import MIN_PROBABILITY, CountIndices, DestinationModel
from footpath.paths.auto.factors import apply_factors, create_neutral_factors, fit_factors
from footpath.paths.auto.missing_data import estimate_unlinked_share
from footpath.paths.auto.observations import Observations
from footpath.paths.auto.parent_prior import FEATURE_COUNT, ParentPrior, compute_parent_prior
from footpath.paths.auto.url_relations import UrlIndex
from footpath.paths.method import Parents
from footpath.runtime.arrays import BoolArray, Float64Array
from footpath.runtime.execution import ExecutionContext

_EM_ITERATIONS = 8
_PRIOR_STRENGTH = 20.0  # Of the parent prior's factors.
# Below 1 because the model assumes that a page depends on its parent alone, which overstates the evidence.
_DESTINATION_EXPONENT = 0.7
_INITIAL_ENTRY_PROBABILITY = 1e-3
_MIN_OBSERVED_CLICKS_FOR_CORRECTION = 50


class ParentModel:
    """A candidate's weight is parent prior × source weight × destination × correction × referrer likelihood."""

    def __init__(
        self,
        sample: Observations,
        is_evident_click: BoolArray,
        url_index: UrlIndex,
        links: LinkGraph,
        context: ExecutionContext,
    ) -> None:
        """Fit the model to `sample`, whose views `is_evident_click` describes. `links` may be empty."""
        candidates = list_candidates(sample, links)
        self._links = links
        self.unlinked_share = 1.0
        if len(links.targets):
            self.unlinked_share = estimate_unlinked_share(sample, is_evident_click, candidates)
        self._destinations = DestinationModel(url_index, links, self.unlinked_share, sample, candidates)
        self._prior_factors = create_neutral_factors(FEATURE_COUNT)
        self._correction_factors: Float64Array | None = None

        indices = self._destinations.sample_indices
        likelihoods = candidates.compute_referrer_likelihoods(sample)
        # The views to be inferred have no labeled history, so training labels must not affect the features.
        history_likelihoods = np.where(sample.is_training[candidates.child], 1, likelihoods)
        for iteration in range(_EM_ITERATIONS):
            if iteration == 0 and not self.unlinked_share:
                destination = _initialize_from_links(candidates)
            else:
                destination = self._destinations.compute_probabilities(candidates, indices)
            source_weights = self._destinations.get_source_weights(candidates, indices)
            prior = compute_parent_prior(
                sample, candidates, self._prior_factors, source_weights * destination * history_likelihoods
            )
            weights, joint_likelihoods = prior.weights * source_weights, destination * likelihoods
            fit_factors(
                self._prior_factors,
                prior.features,
                candidates.offsets,
                weights,
                joint_likelihoods,
                _PRIOR_STRENGTH,
            )
            self._destinations.update_counts(
                posterior=candidates.normalize_weights(weights * joint_likelihoods),
                prior=candidates.normalize_weights(weights / source_weights),
                context=context,
            )

        if (sample.parent >= 0).sum() >= _MIN_OBSERVED_CLICKS_FOR_CORRECTION:
            prior, probabilities = self._predict_candidates(sample, candidates, indices, history_likelihoods)
            features = build_correction_features(
                candidates, prior, probabilities, self._destinations, indices
            )
            self._correction_factors = fit_correction(features, candidates, probabilities, likelihoods)

    def infer_parents(self, observations: Observations) -> Parents:
        """Return the most probable parent of each view in `observations`, and its probability."""
        candidates = list_candidates(
            observations, self._links, include_unlinked=self.unlinked_share > 0, prune_resolved=True
        )
        indices = self._destinations.find_count_indices(observations, candidates)
        likelihoods = candidates.compute_referrer_likelihoods(observations)
        prior, weights = self._predict_candidates(observations, candidates, indices, likelihoods)
        if self._correction_factors is not None:
            features = build_correction_features(candidates, prior, weights, self._destinations, indices)
            weights = apply_factors(weights, features, self._correction_factors)
        posterior = candidates.normalize_weights(weights * likelihoods)
        best = candidates.find_best(posterior)
        return Parents(candidates.parent[best], posterior[best].astype(np.float32))

    def _predict_candidates(
        self,
        observations: Observations,
        candidates: Candidates,
        indices: CountIndices,
        history_likelihoods: Float64Array,
    ) -> tuple[ParentPrior, Float64Array]:
        """Return the parent prior, and each candidate's probability without the view's own referrer."""
        destination = self._destinations.compute_probabilities(candidates, indices, is_prediction=True)
        weights = destination**_DESTINATION_EXPONENT
        weights *= self._destinations.get_source_weights(candidates, indices)
        prior = compute_parent_prior(
            observations, candidates, self._prior_factors, weights * history_likelihoods
        )
        return prior, candidates.normalize_weights(weights * prior.weights)


def _initialize_from_links(candidates: Candidates) -> Float64Array:
    """Return initial destination probabilities, under which a view with a linked candidate is a click."""
    unlinked = np.where(candidates.rank == 0, _INITIAL_ENTRY_PROBABILITY, MIN_PROBABILITY)
    return np.where(candidates.is_linked, 1, unlinked)
