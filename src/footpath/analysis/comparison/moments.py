"""Sums over visitors of each feature's counts and of their products, from which its variance follows."""

from typing import NamedTuple

import numpy as np

from footpath.analysis.comparison.features import FeatureIndex, PartFeatures
from footpath.paths.reconstruction import Reconstruction
from footpath.runtime.arrays import Int32Array, Int64Array
from footpath.runtime.jit import inlined, kernel

# A visitor with more visits in a selection is weighted down to this many, so that one cannot hide a change.
MAX_VISITS_PER_VISITOR = 10
WEIGHT_SCALE = 256  # Weighted counts are integers, so that their sums do not depend on the parts.
_NO_VISITOR = np.iinfo(np.int64).max


class Moments(NamedTuple):
    """The first axis is the feature ID. In the others, 0 is the baseline and 1 the current selection.

    x[g] is one visitor's weighted number of visits with the feature in selection g, and n[g] that of the
    feature's denominator.
    """

    visits: Int64Array  # Not weighted.
    x: Int64Array  # The sum of x[g].
    xx: Int64Array  # The sum of x[g] * x[h].
    xn: Int64Array  # The sum of x[g] * n[h].


class _Scratch(NamedTuple):
    counts: Int64Array  # By feature and selection, for one visitor. Otherwise 0.
    last_visit: Int64Array  # By feature: the mark of the last visit that had it.
    features: Int32Array  # Starts with the features that the visitor has.


def compute_moments(baseline: Reconstruction, current: Reconstruction, index: FeatureIndex) -> Moments:
    """Return the moments of the features in `index`. A visitor is in the same part of both selections."""
    size = len(index.table)
    moments = Moments._make(np.zeros((size, *shape), np.int64) for shape in [(2,), (2,), (2, 2), (2, 2)])
    denominators = index.table["denominator"].to_numpy(writable=True)
    parts = (selection.iter_views(index.encode_part) for selection in (baseline, current))
    for pair in zip(*parts, strict=True):
        scratch = _Scratch(np.zeros((size, 2), np.int64), np.full(size, -1), np.empty(size, np.int32))
        _accumulate_moments(pair, denominators, scratch, moments)
    return moments


@inlined
def _count_features(
    feature_ids: Int32Array, start: int, end: int, side: int, mark: int, scratch: _Scratch, feature_count: int
) -> int:
    """Count the features in the columns `start` to `end` once. Return the visitor's new `feature_count`."""
    for group in range(len(feature_ids)):
        for column in range(start, end):
            feature = feature_ids[group, column]
            if feature >= 0 and scratch.last_visit[feature] != mark:
                scratch.last_visit[feature] = mark
                if scratch.counts[feature, 0] + scratch.counts[feature, 1] == 0:
                    scratch.features[feature_count] = feature
                    feature_count += 1
                scratch.counts[feature, side] += 1
    return feature_count


@inlined
def _add_visitor(feature_count: int, denominators: Int32Array, scratch: _Scratch, moments: Moments) -> None:
    """Move one visitor's `scratch.counts` into `moments`."""
    counts = scratch.counts
    for side in range(2):
        visit_count = counts[0, side]  # Every visit has feature 0.
        weight = WEIGHT_SCALE * min(1.0, MAX_VISITS_PER_VISITOR / max(visit_count, 1))
        for index in range(feature_count):
            feature = scratch.features[index]
            moments.visits[feature, side] += counts[feature, side]
            counts[feature, side] = int(counts[feature, side] * weight)
    for index in range(feature_count):
        feature = scratch.features[index]
        for side in range(2):
            moments.x[feature, side] += counts[feature, side]
            for other in range(2):
                moments.xx[feature, side, other] += counts[feature, side] * counts[feature, other]
                moments.xn[feature, side, other] += (
                    counts[feature, side] * counts[denominators[feature], other]
                )
    for index in range(feature_count):
        counts[scratch.features[index], 0] = counts[scratch.features[index], 1] = 0


@inlined
def _get_visitor_id(part: PartFeatures, visitor: int) -> int:
    return int(part.visitor_ids[visitor]) if visitor < len(part.visitor_ids) else _NO_VISITOR


@kernel
def _accumulate_moments(
    parts: tuple[PartFeatures, ...], denominators: Int32Array, scratch: _Scratch, moments: Moments
) -> None:
    """Add the visitors of `parts`, which are one part of each selection, by merging their sorted IDs."""
    next_baseline = next_current = 0
    while True:
        baseline_id, current_id = (
            _get_visitor_id(parts[0], next_baseline),
            _get_visitor_id(parts[1], next_current),
        )
        visitor_id = min(baseline_id, current_id)
        if visitor_id == _NO_VISITOR:
            return
        count = 0
        for side in range(2):
            part, visitor = parts[side], next_current if side else next_baseline
            if _get_visitor_id(part, visitor) == visitor_id:
                for visit in range(part.first_visits[visitor], part.first_visits[visitor + 1]):
                    start, end, mark = (
                        part.visit_offsets[visit],
                        part.visit_offsets[visit + 1],
                        2 * visit + side,
                    )
                    count = _count_features(part.by_visit, visit, visit + 1, side, mark, scratch, count)
                    count = _count_features(part.by_view, start, end, side, mark, scratch, count)
        _add_visitor(count, denominators, scratch, moments)
        next_baseline += baseline_id == visitor_id
        next_current += current_id == visitor_id
