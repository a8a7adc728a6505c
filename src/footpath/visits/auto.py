"""`--split auto`: a stay limit at the density minimum between a log's short gaps and its long gaps.

On a log scale, the gaps between one visitor's views have a mode of seconds or minutes, within visits, and a
mode of hours or days, between visits (Halfaker et al., 2015). A Gaussian mixture estimates the density.
"""

from typing import NamedTuple

import numpy as np

from footpath.model.clickstream import Clickstream, Views
from footpath.runtime.arrays import Float64Array, Int64Array
from footpath.runtime.durations import HOUR, MINUTE, SECOND, format_duration
from footpath.runtime.progress import logger

_FALLBACK_STAY_LIMIT = 30 * MINUTE

# A valley below this range separates clicks from redirects and frames; one above it, days from weeks.
_MIN_STAY_LIMIT, _MAX_STAY_LIMIT = 5 * MINUTE, 6 * HOUR
_MIN_GAPS_PER_SIDE = 30  # Of a valley.
_MAX_VALLEY_RATIO = 0.6  # The density in a valley, divided by that of the lower of its two peaks.

_BINS_PER_OCTAVE = 8
_OCTAVE_COUNT = 26  # From one second to two years.
_BIN_CENTERS = (np.arange(_OCTAVE_COUNT * _BINS_PER_OCTAVE) + 0.5) / _BINS_PER_OCTAVE  # log2 of seconds.

_MAX_COMPONENTS = 5
_PARAMETERS_PER_COMPONENT = 3  # Weight, mean and standard deviation.
_EM_ITERATIONS = 150
_INITIAL_DEVIATION = 2.0  # In octaves.
_MIN_DEVIATION = 0.5  # So that no component collapses onto a whole number of seconds, or a timer's period.


class _Mixture(NamedTuple):
    density: Float64Array  # At each of `_BIN_CENTERS`, up to a constant factor.
    bic: float  # The Bayesian information criterion: lower is better.


def learn_stay_limit(clickstream: Clickstream) -> int:
    """Return the stay limit of `clickstream` in microseconds, and log it."""
    histograms = clickstream.context.map_parallel(_build_gap_histogram, clickstream.parts, "Measuring gaps")
    histogram = np.sum(histograms, axis=0)
    gap_count = histogram.sum()
    valley = _find_deepest_valley(histogram) if gap_count >= 2 * _MIN_GAPS_PER_SIDE else None
    if valley is None:
        stay_limit, reason = _FALLBACK_STAY_LIMIT, "the gaps between views show no valley"
    else:
        stay_limit, reason = valley, f"the valley among {gap_count:,} gaps between views"
    logger.warning(f"A visit ends after {format_duration(stay_limit)} without a view: {reason}.")
    return stay_limit


def _build_gap_histogram(views: Views) -> Int64Array:
    """Count the gaps of a second or more between each visitor's consecutive views, by bin."""
    gaps = np.diff(views.time, prepend=0)
    gaps[views.visitor_offsets[:-1]] = 0
    bins = (np.log2(gaps[gaps >= SECOND] / SECOND) * _BINS_PER_OCTAVE).astype(np.int64)
    return np.bincount(np.minimum(bins, len(_BIN_CENTERS) - 1), minlength=len(_BIN_CENTERS))


def _find_deepest_valley(histogram: Int64Array) -> int | None:
    """Return the gap at the deepest eligible density minimum, in microseconds rounded to minutes, if any."""
    mixtures = (_fit_mixture(histogram, count) for count in range(1, _MAX_COMPONENTS + 1))
    density = min(mixtures, key=lambda mixture: mixture.bic).density
    left_peak, right_peak = np.maximum.accumulate(density), np.maximum.accumulate(density[::-1])[::-1]
    valley_ratio = density / np.minimum(left_peak, right_peak)
    is_local_minimum = density <= np.minimum(np.roll(density, 1), np.roll(density, -1))
    shorter_gap_count = np.cumsum(histogram)
    gap = 2**_BIN_CENTERS * SECOND
    is_eligible = (
        is_local_minimum
        & (valley_ratio < _MAX_VALLEY_RATIO)
        & (np.minimum(shorter_gap_count, histogram.sum() - shorter_gap_count) >= _MIN_GAPS_PER_SIDE)
        & (gap >= _MIN_STAY_LIMIT)
        & (gap <= _MAX_STAY_LIMIT)
    )
    if not is_eligible.any():
        return None
    deepest_gap = gap[is_eligible][valley_ratio[is_eligible].argmin()]
    return int(round(deepest_gap / MINUTE) * MINUTE)


def _fit_mixture(histogram: Int64Array, component_count: int) -> _Mixture:
    """Fit a Gaussian mixture to `histogram` by expectation maximisation. Arrays have a row per component."""
    gap_count, occupied_bins = histogram.sum(), _BIN_CENTERS[histogram > 0]
    mean = np.linspace(occupied_bins[0], occupied_bins[-1], 2 * component_count + 1)[1::2, None]
    deviation = np.full((component_count, 1), _INITIAL_DEVIATION)
    weight = np.full((component_count, 1), 1 / component_count)
    for _ in range(_EM_ITERATIONS):
        # The two tiny terms prevent division by zero.
        components = weight / deviation * np.exp(-0.5 * ((_BIN_CENTERS - mean) / deviation) ** 2) + 1e-300
        density = components.sum(axis=0)
        assigned_counts = components / density * histogram
        sizes = assigned_counts.sum(axis=1, keepdims=True) + 1e-9
        weight = sizes / gap_count
        mean = (assigned_counts * _BIN_CENTERS).sum(axis=1, keepdims=True) / sizes
        variance = (assigned_counts * (_BIN_CENTERS - mean) ** 2).sum(axis=1, keepdims=True) / sizes
        deviation = np.maximum(np.sqrt(variance), _MIN_DEVIATION)
    penalty = _PARAMETERS_PER_COMPONENT * component_count * np.log(gap_count)
    return _Mixture(density, float(penalty - 2 * histogram @ np.log(density)))
