"""Paths from parents: one from the root of a tree of views to each of its leaves."""

import numpy as np

from footpath.paths.method import LazyParents, Method, PathCounts, Paths
from footpath.runtime.arrays import BoolArray, Int32Array, Int64Array, compute_offsets
from footpath.runtime.jit import kernel
from footpath.visits.split import Visits


class TreeMethod(Method):
    """A method that only chooses parents, and whose paths run from root to leaf."""

    def count_paths(self, visits: Visits, get_parents: LazyParents) -> PathCounts:
        parent = get_parents().parent
        depth, is_leaf = compute_depths_and_leaves(parent)
        pages_per_visit = np.diff(compute_offsets(depth * is_leaf)[visits.offsets]).astype(np.float64)
        return PathCounts(pages_per_visit, lambda: _list_paths(parent, depth, is_leaf))


def compute_depths_and_leaves(parent: Int32Array) -> tuple[Int32Array, BoolArray]:
    """Return each view's depth, which is 1 for an entry, and whether it has no children."""
    depth, is_leaf = np.empty_like(parent), np.ones(len(parent), np.bool_)
    _fill_depths_and_leaves(parent, depth, is_leaf)
    return depth, is_leaf


def list_root_to_leaf_paths(parent: Int32Array) -> Paths:
    """Return the paths of the forest `parent`, in the order of their last views."""
    return _list_paths(parent, *compute_depths_and_leaves(parent))


def _list_paths(parent: Int32Array, depth: Int32Array, is_leaf: BoolArray) -> Paths:
    leaves = np.flatnonzero(is_leaf)
    offsets = compute_offsets(depth[leaves])
    paths = Paths(offsets, np.empty(offsets[-1], np.int32))
    _fill_paths(parent, leaves, paths)
    return paths


@kernel
def _fill_depths_and_leaves(parent: Int32Array, depth: Int32Array, is_leaf: BoolArray) -> None:
    for view in range(len(parent)):
        depth[view] = 1
        if parent[view] >= 0:
            depth[view] += depth[parent[view]]
            is_leaf[parent[view]] = False


@kernel
def _fill_paths(parent: Int32Array, leaves: Int64Array, paths: Paths) -> None:
    """Fill `paths.rows` backwards, from each leaf to its root."""
    for path in range(len(leaves)):
        view = leaves[path]
        for index in range(paths.offsets[path + 1] - 1, paths.offsets[path] - 1, -1):
            paths.rows[index] = view
            view = parent[view]
