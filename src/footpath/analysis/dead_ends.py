"""Finds dead ends, which are views that a visitor soon went Back from, and their candidate targets."""

from typing import NamedTuple

import numpy as np

from footpath.model.clickstream import Views
from footpath.paths.method import Parents
from footpath.paths.reconstruction import Part
from footpath.runtime.arrays import Int32Array, Int64Array, UInt8Array
from footpath.runtime.durations import MAX_DURATION, SECOND
from footpath.runtime.jit import inlined, kernel

MAX_TARGET_DISTANCE = 8  # A target is at most this many views after its dead end.
_MIN_DEAD_END_STAY = 2 * SECOND  # Views in faster succession are frames, or tabs opened together.
_MIN_TARGET_STAY = 30 * SECOND
_MAX_COUNTED_STAY = 300 * SECOND  # Longer stays, and the last view of a visit, count as this long.

# The kinds of view. A revisit repeats a page of its visit. Any other view is a branch if it is the parent
# of a view that is not a revisit, and otherwise a leaf.
_REVISIT, _LEAF, _BRANCH = 0, 1, 2


class DetourCandidates(NamedTuple):
    """Pairs of view indices. Within a visit, no two candidates have the same pair of pages."""

    dead_end: Int32Array
    target: Int32Array
    target_seconds: Int32Array  # The stay on the target.


def find_detour_candidates(part: Part, parents: Parents, max_stay: int) -> DetourCandidates:
    """Pair each dead end in `part` with each later view that may have been the visitor's target.

    `max_stay` is the longest stay on a dead end, in microseconds.
    """
    views = part.views
    kinds = np.empty(len(views.page), np.uint8)
    last_visit = np.zeros(views.page.max(initial=0) + 1, np.int32)
    capacity = MAX_TARGET_DISTANCE * len(views.page)
    output = DetourCandidates._make(np.empty(capacity, np.int32) for _ in DetourCandidates._fields)
    max_stay = min(max_stay, MAX_DURATION - 1)  # The last view of a visit is never a dead end.
    count = _fill_candidates(part.visits.offsets, views, parents.parent, max_stay, last_visit, kinds, output)
    return DetourCandidates._make(column[:count] for column in output)


@inlined
def _compute_stay(time: Int64Array, view: int, visit_end: int) -> int:
    """Return the time from `view` to the next view, or `MAX_DURATION` for the last view of the visit."""
    return int(time[view + 1] - time[view]) if view + 1 < visit_end else MAX_DURATION


@kernel
def _fill_candidates(
    visit_offsets: Int64Array,
    views: Views,
    parent: Int32Array,
    max_stay: int,
    last_visit: Int32Array,
    kinds: UInt8Array,
    output: DetourCandidates,
) -> int:
    """Fill `output`, and return its length. `last_visit` is the latest visit with each page, plus one."""
    page, count = views.page, 0
    for visit in range(len(visit_offsets) - 1):
        start, end = visit_offsets[visit], visit_offsets[visit + 1]
        for view in range(start, end):
            # Without a browser cache, going Back is logged as a revisit.
            kinds[view] = _REVISIT if last_visit[page[view]] == visit + 1 else _LEAF
            last_visit[page[view]] = visit + 1
            if kinds[view] == _LEAF and parent[view] >= 0 and kinds[parent[view]] == _LEAF:
                kinds[parent[view]] = _BRANCH
        for view in range(start, end):
            stay = _compute_stay(views.time, view, end)
            if kinds[view] != _LEAF or parent[view] < 0 or not _MIN_DEAD_END_STAY <= stay <= max_stay:
                continue
            for target in range(view + 1, min(view + 1 + MAX_TARGET_DISTANCE, end)):
                if kinds[target] == _REVISIT:
                    continue
                if parent[target] < 0 or page[parent[target]] == page[view]:
                    break
                target_stay = _compute_stay(views.time, target, end)
                if target_stay >= _MIN_TARGET_STAY and target_stay > stay:
                    output.dead_end[count], output.target[count] = view, target
                    output.target_seconds[count] = min(target_stay, _MAX_COUNTED_STAY) // SECOND
                    count += 1
                if kinds[target] == _LEAF and target_stay > max_stay:  # The visitor stopped searching.
                    break
    return count
