"""A log-linear model: a candidate's weight is a product of factors, one looked up for each binned feature."""

import numpy as np
from numpy.typing import NDArray

from footpath.runtime.arrays import Float64Array, Int64Array
from footpath.runtime.jit import kernel

BIN_COUNT = 64
type Features = NDArray[np.uint8]  # A row per feature and a column per candidate. Values are bin indices.


def create_neutral_factors(feature_count: int) -> Float64Array:
    """Return a row of factors for each feature, all 1."""
    return np.ones((feature_count, BIN_COUNT))


def fit_factors(
    factors: Float64Array,
    features: Features,
    offsets: Int64Array,
    weights: Float64Array,
    likelihoods: Float64Array,
    prior_strength: float,
) -> None:
    """Run one round of iterative scaling, updating `factors` and `weights` in place.

    `offsets` groups the candidates by view. `weights` already include the factors and give the prior;
    times `likelihoods`, they give the posterior. Each feature's factors in turn move the prior towards the
    posterior. They are shrunk towards 1 with a pseudocount of `prior_strength` views.
    """
    for feature_factors, bins in zip(factors, features, strict=True):
        posterior_mass, prior_mass = np.zeros((2, BIN_COUNT))
        _sum_mass_by_bin(offsets, bins, weights, likelihoods, posterior_mass, prior_mass)
        ratio = (posterior_mass + prior_strength) / (prior_mass + prior_strength * feature_factors)
        feature_factors *= ratio
        _scale_weights(weights, bins, ratio)


def apply_factors(weights: Float64Array, features: Features, factors: Float64Array) -> Float64Array:
    """Return `weights` times the `factors` of their `features`."""
    weights = weights.copy()
    for feature_factors, bins in zip(factors, features, strict=True):
        _scale_weights(weights, bins, feature_factors)
    return weights


@kernel
def _scale_weights(weights: Float64Array, bins: Features, factor_by_bin: Float64Array) -> None:
    for candidate in range(len(weights)):
        weights[candidate] *= factor_by_bin[bins[candidate]]


@kernel
def _sum_mass_by_bin(
    offsets: Int64Array,
    bins: Features,
    weights: Float64Array,
    likelihoods: Float64Array,
    posterior_mass: Float64Array,
    prior_mass: Float64Array,
) -> None:
    """Add each candidate's probabilities to its bin, for the views that have more than one candidate."""
    for view in range(len(offsets) - 1):
        prior_total = posterior_total = 0.0
        for candidate in range(offsets[view], offsets[view + 1]):
            prior_total += weights[candidate]
            posterior_total += weights[candidate] * likelihoods[candidate]
        if offsets[view + 1] - offsets[view] > 1:
            prior_scale, posterior_scale = 1 / prior_total, 1 / posterior_total
            for candidate in range(offsets[view], offsets[view + 1]):
                posterior_mass[bins[candidate]] += (
                    weights[candidate] * likelihoods[candidate] * posterior_scale
                )
                prior_mass[bins[candidate]] += weights[candidate] * prior_scale
