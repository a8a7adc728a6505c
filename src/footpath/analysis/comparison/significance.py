"""Tests the difference of two rates whose visits are clustered by visitor, and corrects for many tests.

The counts are divided by a design effect (Rao and Scott, 1992, "A simple method for the analysis of
clustered binary data"), and then get a G-test with a continuity correction.
"""

import math

import numpy as np

from footpath.analysis.comparison.moments import WEIGHT_SCALE, Moments
from footpath.runtime.arrays import BoolArray, Float64Array, Int32Array

PRIORITY_SHARE = 0.25


def compute_p_values(moments: Moments, denominators: Int32Array) -> Float64Array:
    """Return each feature's two-sided p-value, or NaN if its rate is undefined in a selection or constant."""
    x, n = moments.x / WEIGHT_SCALE, moments.x[denominators] / WEIGHT_SCALE
    with np.errstate(divide="ignore", invalid="ignore"):
        rate = x.sum(axis=1) / n.sum(axis=1)
        design_effect = _compute_design_effects(moments, denominators, x, n)[:, None]
        observed = np.hstack([x, n - x]) / design_effect
        expected = np.hstack([n * rate[:, None], n * (1 - rate[:, None])]) / design_effect
        observed -= np.clip(observed - expected, -0.5, 0.5)
        statistic = 2 * (observed * np.log(observed / expected)).sum(axis=1)
    p_values = np.array([math.erfc(value) for value in np.sqrt(np.maximum(statistic, 0) / 2).tolist()])
    # The output shows unweighted rates, so a difference counts only if they agree with its direction.
    visits, totals = moments.visits, moments.visits[denominators]
    direction = np.sign(visits[:, 1] * totals[:, 0] - visits[:, 0] * totals[:, 1])
    is_consistent = direction == np.sign(x[:, 1] * n[:, 0] - x[:, 0] * n[:, 1])
    return np.where(is_consistent | np.isnan(p_values), p_values, 1)


def prioritize_tests(p_values: Float64Array, is_priority: BoolArray) -> Float64Array:
    """Return `p_values` divided by weights that average 1, and give `is_priority` at least `PRIORITY_SHARE` of them.

    The false discovery rate is still controlled (Genovese, Roeder and Wasserman, 2006).
    """
    is_test = ~np.isnan(p_values)
    share = float(is_priority[is_test].mean()) if is_test.any() else 0
    if not 0 < share < PRIORITY_SHARE:
        return p_values
    factors = np.where(is_priority, share / PRIORITY_SHARE, (1 - share) / (1 - PRIORITY_SHARE))
    return np.asarray(np.minimum(p_values * factors, 1))


def compute_q_values(p_values: Float64Array) -> Float64Array:
    """Return the adjusted `p_values` of Benjamini and Hochberg (1995). NaN is not a test, and stays NaN."""
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    scaled = p_values[order] * len(order) / np.arange(1, len(order) + 1)
    q_values = np.full(len(p_values), np.nan)
    q_values[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return q_values


def _compute_design_effects(
    moments: Moments, denominators: Int32Array, x: Float64Array, n: Float64Array
) -> Float64Array:
    """Return the variance of the difference in rates, relative to that for independent visits. It is >= 1."""

    def sum_residual_products(rates: Float64Array) -> Float64Array:
        """Return the sum of e[g] * e[h], where a visitor's residual is e[g] = x[g] - rates[g] * n[g]."""
        row_rates, column_rates = rates[:, :, None], rates[:, None, :]
        cross_sums = column_rates * moments.xn + row_rates * moments.xn.transpose(0, 2, 1)
        return (
            moments.xx - cross_sums + row_rates * column_rates * moments.xx[denominators]
        ) / WEIGHT_SCALE**2

    total = n.sum(axis=1)
    rate = x.sum(axis=1) / total
    binomial_variance = total * rate * (1 - rate)
    products = sum_residual_products(rate[:, None])
    pooled = (products[:, 0, 0] + products[:, 1, 1]) / binomial_variance
    # The smaller selection contributes most of the variance, and may have more visits for each visitor.
    separate = sum_residual_products(x / n).diagonal(axis1=1, axis2=2) / (x * (1 - x / n))
    separate = np.where((x > 0) & (x < n), separate, pooled[:, None])
    weighted = (separate * n[:, ::-1]).sum(axis=1) / total
    # Visitors in both selections add variance if they tend to have the feature in only one.
    covariance = np.minimum(products[:, 0, 1], 0) / binomial_variance
    return np.asarray(np.maximum(np.maximum(pooled, weighted) - 2 * covariance, 1))
