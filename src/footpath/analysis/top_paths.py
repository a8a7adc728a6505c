"""The most frequent root-to-leaf paths. They are counted by hash, so that no path has to be listed."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from footpath.paths.method import Parents
from footpath.paths.reconstruction import Part, Reconstruction
from footpath.paths.trees import compute_depths_and_leaves
from footpath.runtime.arrays import Int32Array, pack_pairs, unpack_pairs
from footpath.runtime.jit import kernel
from footpath.runtime.spill import SpillStore

ROWS_PER_HASH_RANGE = 1 << 19
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 divided by the golden ratio.
# `leaf` locates the last view of one occurrence of the path: a packed pair of part index and row.
_COLUMNS = ["hash", "count", "length", "leaf"]

type _PathCounts = list[NDArray[Any]]  # One array for each of `_COLUMNS`, sorted by hash.


def compute_top_paths(reconstruction: Reconstruction, max_paths: int) -> list[dict[str, Any]]:
    """Return `pages` and `count` of the most frequent paths of two or more pages. Shorter paths win ties."""
    pages = reconstruction.clickstream.pages
    spill_store = reconstruction.clickstream.context.spill_store
    # Names are hashed, not page IDs, so that ties are broken the same way however pages are numbered.
    page_hashes = pages.hash().to_numpy(writable=True)

    def count_paths(part: Part, parents: Parents) -> _PathCounts:
        depth, is_leaf = compute_depths_and_leaves(parents.parent)
        hashes = page_hashes[part.views.page]
        _hash_paths(parents.parent, hashes)
        rows = np.flatnonzero(is_leaf & (depth > 1))
        leaf_keys = pack_pairs(np.array([part.index]), rows)
        leaves = pl.DataFrame({"hash": hashes[rows], "length": depth[rows], "leaf": leaf_keys})
        counts = _sum_by_hash(leaves.with_columns(count=pl.lit(1, pl.Int64))).sort("hash")
        return [spill_store.put_array(column.to_numpy()) for column in counts[_COLUMNS]]

    hash_ranges = _iter_hash_ranges(reconstruction.map_parents(count_paths), spill_store)
    candidates = pl.concat(_select_top_paths(counts, max_paths) for counts in hash_ranges)
    top_paths = _select_top_paths(candidates, max_paths)
    part_indices, leaf_rows = unpack_pairs(top_paths["leaf"])

    def list_paths(part: Part, parents: Parents) -> list[dict[str, Any]]:
        paths = []
        for index in np.flatnonzero(part_indices == part.index).tolist():
            rows = [leaf_rows[index]]
            while parents.parent[rows[-1]] >= 0:
                rows.append(parents.parent[rows[-1]])
            names = pages.gather(part.views.page[rows[::-1]]).to_list()
            paths.append({"pages": names, "count": top_paths["count"][index]})
        return paths

    paths = chain.from_iterable(reconstruction.map_parents(list_paths))
    return sorted(paths, key=lambda path: (-path["count"], len(path["pages"]), path["pages"]))


def _iter_hash_ranges(part_counts: list[_PathCounts], spill_store: SpillStore) -> Iterator[pl.DataFrame]:
    """Yield whole-log counts for one range of hashes at a time, since nearly every path may be distinct."""
    range_count = sum(len(hashes) for hashes, *_ in part_counts) // ROWS_PER_HASH_RANGE + 1
    hash_bounds = np.array([2**64 * index // range_count for index in range(1, range_count)], np.uint64)
    part_offsets = [
        [0, *hashes.searchsorted(hash_bounds), len(hashes)]
        for hashes, *_ in spill_store.iter_releasing(part_counts)
    ]
    for index in spill_store.iter_releasing(range(range_count)):
        slices = [
            [column[offsets[index] : offsets[index + 1]] for column in counts]
            for counts, offsets in zip(part_counts, part_offsets, strict=True)
        ]
        columns = [np.concatenate(column) for column in zip(*slices, strict=True)]
        yield _sum_by_hash(pl.DataFrame(columns, _COLUMNS, orient="col"))


def _select_top_paths(counts: pl.DataFrame, max_paths: int) -> pl.DataFrame:
    return counts.top_k(max_paths, by=["count", "length", "hash"], reverse=[False, True, True])


def _sum_by_hash(counts: pl.DataFrame) -> pl.DataFrame:
    return counts.group_by("hash").agg(pl.col("count").sum(), pl.col("length", "leaf").min())


@kernel
def _hash_paths(parent: Int32Array, hashes: NDArray[np.uint64]) -> None:
    """Replace each view's page hash in `hashes` by a hash of all the pages from its root to it."""
    for view in range(len(parent)):
        if parent[view] >= 0:
            prefix_hash = hashes[parent[view]] * _HASH_MULTIPLIER
            hashes[view] += prefix_hash ^ (prefix_hash >> np.uint64(29))  # The cast keeps the shift unsigned.
