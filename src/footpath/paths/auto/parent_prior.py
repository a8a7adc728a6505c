"""The prior weight of each candidate parent, from the visit so far and regardless of the view's own page."""

from typing import NamedTuple

import numpy as np

from footpath.paths.auto.candidates import EARLIER_KIND, ENTRY_KIND, KIND_COUNT, MAX_RANK, Candidates
from footpath.paths.auto.factors import Features
from footpath.paths.auto.observations import ENTRY, Observations, count_flags_per_run
from footpath.runtime.arrays import Float64Array, Int32Array, Int64Array, UInt8Array, expand_offsets
from footpath.runtime.durations import SECOND
from footpath.runtime.jit import inlined, kernel

# The rows of `ParentPrior.features`. Bin 0 of the last five means that the feature does not apply.
RANK_FEATURE = 0
GAP_FEATURE = 1  # The time since the previous view, by candidate kind.
RANK_AND_GAP_FEATURE = 2
PREVIOUS_GAP_FEATURE = 3  # By candidate kind.
AGE_FEATURE = 4  # The time since an earlier view.
CHILD_COUNT_FEATURE = 5  # Of an earlier view, because people return to lists.
BACK_STACK_FEATURE = 6  # Whether Back leads to the candidate, and whether the candidate was an entry.
ENTRY_SHARE_FEATURE = 7  # The share of the visit's recent views that were entries.
ORPHAN_SHARE_FEATURE = 8  # The share of the visit's other views that have no linked candidate.
FEATURE_COUNT = 9

NO_GAP_BIN = 12  # For a visit's first view. The lower bins are octaves of seconds.
_TIME_BIN_BY_SECONDS = np.log2(np.arange(1, 2 ** (NO_GAP_BIN - 1) + 1)).astype(np.uint8)
_RANK_BIN_COUNT = 6  # In `RANK_AND_GAP_FEATURE`.
_MAX_CHILD_COUNT = 4
_SHARE_BIN_COUNT = 8
_SHARE_PSEUDOCOUNT = 0.3
_NO_SHARE_BIN = _SHARE_BIN_COUNT + 1  # For the first two views of a visit.
_ENTRY_SHARE_DECAY = 0.9  # For each view.
# `BACK_STACK_FEATURE` has three bins for the previous view, and three more from each of these offsets.
_ON_BACK_STACK_OFFSET, _OFF_BACK_STACK_OFFSET = 3, 6

# The weights before learning: each page back is half as likely, and an entry is likelier after a long gap.
_BASE_WEIGHT_BY_RANK = np.array([0.25, *(0.5 ** np.arange(1, MAX_RANK + 1) + 0.01)])
_ENTRY_WEIGHT_BY_GAP = 2 ** (0.3 * (np.arange(NO_GAP_BIN + 1) - 9))


class ParentPrior(NamedTuple):
    """By candidate."""

    features: Features
    weights: Float64Array


class _ViewState(NamedTuple):
    """By view: the state of the forward pass."""

    orphan_share_bin: UInt8Array
    expected_child_count: Float64Array
    best_parent: Int32Array
    on_back_stack_of: Int32Array  # The latest view from which Back leads to this view.


def compute_parent_prior(
    observations: Observations, candidates: Candidates, factors: Float64Array, likelihoods: Float64Array
) -> ParentPrior:
    """Return each candidate's features, and its weight under `factors`, in one forward pass over each visit.

    A view's features depend on the posteriors of the views before it: their weights times `likelihoods`.
    """
    view_count, candidate_count = len(observations.page), len(candidates.child)
    state = _ViewState(
        orphan_share_bin=_bin_orphan_shares(observations.visit_offsets, candidates),
        expected_child_count=np.zeros(view_count),
        best_parent=np.full(view_count, ENTRY, np.int32),
        on_back_stack_of=np.full(view_count, -1, np.int32),
    )
    prior = ParentPrior(np.empty((FEATURE_COUNT, candidate_count), np.uint8), np.empty(candidate_count))
    _fill_prior(observations.visit_offsets, observations.time, candidates, factors, likelihoods, state, prior)
    return prior


def _bin_orphan_shares(visit_offsets: Int64Array, candidates: Candidates) -> UInt8Array:
    """Return, for each view, the binned share of the other views of its visit with no linked candidate."""
    is_orphan = count_flags_per_run(candidates.is_linked, candidates.offsets) == 0
    visit = expand_offsets(visit_offsets)
    # Neither the view itself nor the visit's first view, which is always an orphan, is counted.
    orphan_count = count_flags_per_run(is_orphan, visit_offsets)[visit] - 1 - is_orphan
    other_view_count = (np.diff(visit_offsets) - 1).clip(1)[visit]
    return np.asarray(
        _SHARE_BIN_COUNT * (orphan_count + _SHARE_PSEUDOCOUNT).clip(0) / other_view_count, np.uint8
    )


@inlined
def _bin_time(microseconds: int) -> int:
    return int(_TIME_BIN_BY_SECONDS[min(microseconds // SECOND, len(_TIME_BIN_BY_SECONDS) - 1)])


@kernel
def _fill_prior(
    visit_offsets: Int64Array,
    time: Int64Array,
    candidates: Candidates,
    factors: Float64Array,
    likelihoods: Float64Array,
    state: _ViewState,
    prior: ParentPrior,
) -> None:
    features, weights = prior
    for visit in range(len(visit_offsets) - 1):
        first_view = visit_offsets[visit]
        recent_entries, recent_views, gap_bin = 0.0, 0.0, NO_GAP_BIN  # The counts decay exponentially.
        for view in range(first_view, visit_offsets[visit + 1]):
            previous_gap_bin = gap_bin
            gap_bin = _bin_time(time[view] - time[view - 1]) if view > first_view else NO_GAP_BIN
            entry, end = candidates.offsets[view], candidates.offsets[view + 1]
            ancestor = view - 1 if view > first_view else ENTRY
            for _ in range(MAX_RANK):
                if ancestor != ENTRY:
                    state.on_back_stack_of[ancestor] = view
                    ancestor = state.best_parent[ancestor]
            total_weight = best_weight = 0.0
            for candidate in range(entry, end):
                rank, parent = candidates.rank[candidate], candidates.parent[candidate]
                kind = min(rank, EARLIER_KIND)
                age_bin = child_count_bin = back_stack_bin = entry_share_bin = orphan_share_bin = 0
                if kind == ENTRY_KIND:
                    scaled_entries = _SHARE_BIN_COUNT * (recent_entries + _SHARE_PSEUDOCOUNT)
                    entry_share_bin = (
                        1 + int(scaled_entries / (recent_views + 1)) if recent_views else _NO_SHARE_BIN
                    )
                    orphan_share_bin = 1 + state.orphan_share_bin[view]
                else:  # 1 for a click, 2 for a later entry, 3 for the visit's first view.
                    back_stack_bin = 1 + (2 if parent == first_view else state.best_parent[parent] == ENTRY)
                if kind == EARLIER_KIND:
                    age_bin = 1 + _bin_time(time[view] - time[parent])
                    child_count_bin = 1 + min(int(state.expected_child_count[parent] + 0.5), _MAX_CHILD_COUNT)
                    is_on_back_stack = state.on_back_stack_of[parent] == view
                    back_stack_bin += _ON_BACK_STACK_OFFSET if is_on_back_stack else _OFF_BACK_STACK_OFFSET
                rank_bin = min(rank, _RANK_BIN_COUNT - 1)
                features[RANK_FEATURE, candidate] = rank
                features[GAP_FEATURE, candidate] = KIND_COUNT * gap_bin + kind
                # These two merge three and two octaves into each bin.
                features[RANK_AND_GAP_FEATURE, candidate] = _RANK_BIN_COUNT * (gap_bin // 3) + rank_bin
                features[PREVIOUS_GAP_FEATURE, candidate] = KIND_COUNT * (previous_gap_bin // 2) + kind
                features[AGE_FEATURE, candidate] = age_bin
                features[CHILD_COUNT_FEATURE, candidate] = child_count_bin
                features[BACK_STACK_FEATURE, candidate] = back_stack_bin
                features[ENTRY_SHARE_FEATURE, candidate] = entry_share_bin
                features[ORPHAN_SHARE_FEATURE, candidate] = orphan_share_bin
                weight = _BASE_WEIGHT_BY_RANK[rank] * (
                    _ENTRY_WEIGHT_BY_GAP[gap_bin] if kind == ENTRY_KIND else 1
                )
                for feature in range(FEATURE_COUNT):
                    weight *= factors[feature, features[feature, candidate]]
                weights[candidate] = weight
                weight *= likelihoods[candidate]
                total_weight += weight
                if weight > best_weight:
                    best_weight, state.best_parent[view] = weight, parent
            for candidate in range(entry + 1, end):
                posterior = weights[candidate] * likelihoods[candidate] / total_weight
                state.expected_child_count[candidates.parent[candidate]] += posterior
            if view > first_view:
                entry_posterior = weights[entry] * likelihoods[entry] / total_weight
                recent_entries = _ENTRY_SHARE_DECAY * recent_entries + entry_posterior
                recent_views = _ENTRY_SHARE_DECAY * recent_views + 1
