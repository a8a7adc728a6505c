"""Held-out counts, which keep a view's inferred parent from confirming itself.

Each visit belongs to a fold, and a view sees only the counts of the other folds. A table of held-out counts
is flat: the count of `row` for a view in `fold` is at index `row * FOLD_COUNT + fold`. Row 0 is always zero,
and stands for every page or pair that is not in the sample.
"""

import numpy as np

from footpath.paths.auto.observations import Observations
from footpath.runtime.arrays import BoolArray, Float64Array, Int64Array, expand_offsets
from footpath.runtime.durations import SECOND
from footpath.runtime.jit import kernel

FOLD_COUNT = 16
_HASH_MULTIPLIER_1, _HASH_MULTIPLIER_2 = 0x9E3779B1, 0x85EBCA6B  # From xxHash and MurmurHash3.


def assign_folds(observations: Observations) -> Int64Array:
    """Return each view's fold: a hash of its visit's times and length, which does not depend on the parts."""
    offsets, time = observations.visit_offsets, observations.time
    start_seconds, end_seconds = time[offsets[:-1]] // SECOND, time[offsets[1:] - 1] // SECOND
    keys = (start_seconds * _HASH_MULTIPLIER_1 + end_seconds + np.diff(offsets)) % 2**31
    hashes = keys * _HASH_MULTIPLIER_2 >> 24
    return np.asarray((hashes % FOLD_COUNT)[expand_offsets(offsets)])


def count_held_out(indices: Int64Array, weights: Float64Array | BoolArray, row_count: int) -> Float64Array:
    """Return the table of held-out counts for items with these table `indices` and `weights`."""
    counts = np.zeros(row_count * FOLD_COUNT)
    _fill_held_out_counts(indices, weights.astype(np.float64, copy=False), counts)
    return counts


@kernel
def _fill_held_out_counts(indices: Int64Array, weights: Float64Array, counts: Float64Array) -> None:
    for item in range(len(indices)):
        counts[indices[item]] += weights[item]
    counts[:FOLD_COUNT] = 0
    for row_start in range(FOLD_COUNT, len(counts), FOLD_COUNT):
        total = 0.0
        for fold in range(FOLD_COUNT):
            total += counts[row_start + fold]
        for fold in range(FOLD_COUNT):
            counts[row_start + fold] = total - counts[row_start + fold]
