"""The data of the flow diagram: chains of clicks, each with exact counts over the whole log.

A chain is a sequence of labels (pages or sections), each reached by a click on the one before. The chains
form a trie. Only the more frequent ones are kept; the browser computes "other" by subtraction.
"""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from footpath.analysis.accumulators import ArraySum, KeyCounter
from footpath.analysis.clicks import LEFT, TURNED_BACK, classify_view_endings
from footpath.analysis.counting import count_keys
from footpath.paths.method import Parents
from footpath.paths.reconstruction import Part, Reconstruction
from footpath.paths.trees import compute_depths_and_leaves
from footpath.report.labels import Labels
from footpath.report.sampling import Forest
from footpath.runtime.arrays import Int32Array, Int64Array, compute_offsets, pack_pairs, unpack_pairs
from footpath.runtime.jit import inlined, kernel

MAX_CLICKS = 6  # In one chain.
_MAX_BRANCHES = 60  # From one label, or to it.

# The counts of a chain: the views at which it ends; the clicks on those views; how many of them had no click
# and left, or turned back; and for how many of them the chain's first view has no parent.
COUNT_COLUMNS = ("views", "clicks", "left", "back", "arrived")
_VIEWS, _CLICKS, _LEFT, _BACK, _ARRIVED = range(len(COUNT_COLUMNS))


class ChainTrie(NamedTuple):
    """With n labels, chains 0 to n - 1 are the single labels, and chain n is the arrival from outside.

    Chain n + 1 + k appends `last_label[k]` to the chain c for which `child_offsets[c] <= k <
    child_offsets[c + 1]`.
    """

    child_offsets: Int64Array
    last_label: Int32Array
    arrival_chain: int
    label_by_page: Int32Array

    @classmethod
    def from_keys(cls, keys: pl.Series, labels: Labels) -> ChainTrie:
        """Build the trie from `keys`: packed pairs of a prefix chain and a label, in ascending order."""
        prefix, last_label = unpack_pairs(keys)
        child_counts = np.bincount(prefix, minlength=len(labels.names) + 1 + len(keys))
        return cls(compute_offsets(child_counts), last_label, len(labels.names), labels.label_by_page)


def select_chains(
    reconstruction: Reconstruction, labels: Labels, sample: Forest, max_chains: int
) -> ChainTrie:
    """Return a trie of at most `max_chains` chains of one click, and at most as many longer chains."""
    keys = _select_one_click_chains(reconstruction, labels, max_chains)
    keys = _append_longer_chains(keys, labels, sample, max_chains // (MAX_CLICKS - 1))
    return ChainTrie.from_keys(keys, labels)


def count_chains(reconstruction: Reconstruction, tries: list[ChainTrie]) -> list[dict[str, Any]]:
    """Return, for each of `tries`, its structure and `COUNT_COLUMNS` as lists, from one pass over the log."""
    totals = [ArraySum(len(trie.child_offsets) - 1, len(COUNT_COLUMNS)) for trie in tries]

    def count_part(part: Part, parents: Parents) -> None:
        parent = parents.parent
        outcome = np.bincount(parent + 1, minlength=len(parent) + 1)[1:].astype(np.int32)
        leaves = np.flatnonzero(outcome == 0)
        outcome[leaves] = classify_view_endings(parent, leaves)
        for trie, total in zip(tries, totals, strict=True):
            _, counts = _match_chains(trie, part.views.page, parent, outcome)
            total.add(counts)

    reconstruction.map_parents(count_part)
    return [
        {"branches": np.diff(trie.child_offsets).tolist(), "last": trie.last_label.tolist()}
        | dict(zip(COUNT_COLUMNS, total.counts.T.tolist(), strict=True))
        for trie, total in zip(tries, totals, strict=True)
    ]


def _match_chains(
    trie: ChainTrie, page: Int32Array, parent: Int32Array, outcome: Int32Array
) -> tuple[Int32Array, Int32Array]:
    """Return `chains[view, click_count]`, the chain that ends at a view or -1, and `counts[chain, column]`.

    A view's `outcome` is its number of clicks or, if it has none, `LEFT` or `TURNED_BACK`.
    """
    chains = np.full((len(page) + 1, MAX_CLICKS + 1), -1, np.int32)
    chains[-1, 0] = trie.arrival_chain  # A parent of -1 indexes this extra row.
    counts = np.zeros((len(trie.child_offsets) - 1, len(COUNT_COLUMNS)), np.int32)
    counts[trie.arrival_chain, [_VIEWS, _CLICKS]] = np.count_nonzero(parent < 0)
    depth, _ = compute_depths_and_leaves(parent)
    _fill_chains(trie, trie.label_by_page.take(page), parent, depth, outcome, chains, counts)
    return chains, counts


def _select_one_click_chains(reconstruction: Reconstruction, labels: Labels, max_chains: int) -> pl.Series:
    """Return the sorted keys of at most `max_chains` chains of one click, selected from the whole log."""
    arrival_chain, clicks = len(labels.names), KeyCounter()

    def count_clicks(part: Part, parents: Parents) -> None:
        label = labels.label_by_page.take(part.views.page)
        keys = pack_pairs(np.append(label, np.int32(arrival_chain)).take(parents.parent), label)
        clicks.add(count_keys(keys[keys >= 0]))

    reconstruction.map_parents(count_clicks)
    counts = clicks.to_frame()
    if len(counts) > max_chains:
        counts = _prune_branches(counts, labels, max_chains)
    return counts["key"].sort()


def _prune_branches(counts: pl.DataFrame, labels: Labels, max_chains: int) -> pl.DataFrame:
    """Keep each label's most frequent branches, in a number proportional to the square root of its views."""
    counts = counts.sort("count", "key", descending=[True, False])
    source, target = unpack_pairs(counts["key"])
    view_counts = np.append(labels.view_counts, labels.view_counts.sum())  # The last is the arrival's.

    def compute_cost(column: str, label: Int32Array) -> pl.Expr:
        rank = pl.int_range(pl.len()).over(column)
        return pl.when(rank < _MAX_BRANCHES).then(rank / pl.lit(np.sqrt(view_counts[label])))

    cost = pl.min_horizontal(compute_cost("source", source), compute_cost("target", target))
    counts = counts.with_columns(source=source, target=target).with_columns(cost=cost).drop_nulls()
    return counts.bottom_k(max_chains, by=["cost", "count", "key"], reverse=[False, True, False])


def _append_longer_chains(keys: pl.Series, labels: Labels, sample: Forest, max_per_length: int) -> pl.Series:
    """Append to `keys` the most frequent chains of each length in `sample` whose prefix and suffix are kept."""
    for click_count in range(1, MAX_CLICKS):
        trie = ChainTrie.from_keys(keys, labels)
        chains, _ = _match_chains(trie, sample.page, sample.parent, np.zeros_like(sample.parent))
        rows = np.flatnonzero(chains[:-1, click_count] >= 0)
        candidates = pack_pairs(chains[sample.parent[rows], click_count], chains[rows, 0])
        counts = count_keys(candidates[candidates >= 0])
        top_chains = counts.top_k(max_per_length, by=["count", "key"], reverse=[False, True])
        keys = pl.concat([keys, top_chains["key"].sort()])
    return keys


@inlined
def _find_child(trie: ChainTrie, chain: int, label: int) -> int:
    """Return the chain that appends `label` to `chain`, or -1, by a branchless binary search."""
    low = trie.child_offsets[chain]
    size = trie.child_offsets[chain + 1] - low
    while size > 1:
        half = size >> 1
        low += half * (trie.last_label[low + half] <= label)
        size -= half
    return trie.arrival_chain + 1 + low if size and trie.last_label[low] == label else -1


@kernel
def _fill_chains(
    trie: ChainTrie,
    label: Int32Array,
    parent: Int32Array,
    depth: Int32Array,
    outcome: Int32Array,
    chains: Int32Array,
    counts: Int32Array,
) -> None:
    """Fill `chains` and `counts`, as `_match_chains` describes them."""
    for view in range(len(label)):
        chain, click_count = label[view], 0
        while chain >= 0:
            chains[view, click_count] = chain
            counts[chain, _VIEWS] += 1
            counts[chain, _CLICKS] += max(outcome[view], 0)
            counts[chain, _LEFT] += outcome[view] == LEFT
            counts[chain, _BACK] += outcome[view] == TURNED_BACK
            counts[chain, _ARRIVED] += depth[view] == click_count + 1
            prefix = chains[parent[view], click_count] if click_count < MAX_CLICKS else -1
            chain = _find_child(trie, prefix, label[view]) if prefix >= 0 else -1
            click_count += 1
