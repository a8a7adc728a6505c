"""The scores: exact matches (Tıknaz) and the similarity of visits (Gandhi and Srivatsa)."""

from math import nan, sqrt
from typing import NamedTuple

import numpy as np
import polars as pl

from footpath.runtime.arrays import (
    Int32Array,
    Int64Array,
    compute_offsets,
    expand_offsets,
    pack_pairs,
    sort_unique,
    unpack_pairs,
)
from footpath.runtime.jit import kernel


class ExactScore(NamedTuple):
    """The counts of predicted, true and matching paths or patterns. A ratio with a zero denominator is NaN."""

    predicted_count: int
    true_count: int
    match_count: int

    @property
    def precision(self) -> float:
        return self.match_count / self.predicted_count if self.predicted_count else nan

    @property
    def recall(self) -> float:
        return self.match_count / self.true_count if self.true_count else nan

    @property
    def accuracy(self) -> float:
        """The geometric mean of precision and recall, or 0 if exactly one side is empty."""
        if not self.match_count:
            return 0.0 if self.predicted_count or self.true_count else nan
        return sqrt(self.precision * self.recall)


class SimilarityScore(NamedTuple):
    """Means over the true visits. The field names are output columns, and the comments give the paper's."""

    similarity: float  # S
    extra: float  # d
    missed: float  # d′
    weighted_similarity: float  # S′


class _InvertedIndex(NamedTuple):
    """Item i of the true page sets occurs in the predicted visits `visits[starts[i] : ends[i]]`."""

    starts: Int64Array
    ends: Int64Array
    visits: Int32Array
    set_sizes: Int64Array  # The number of distinct pages in each predicted visit.


def compute_exact_score(predicted: pl.DataFrame, true: pl.DataFrame) -> ExactScore:
    """Match the rows of two tables with the same columns as multisets."""
    keys = true.columns
    counts = predicted.group_by(keys).len("predicted").join(true.group_by(keys).len("true"), on=keys)
    match_count = counts.select(pl.min_horizontal("predicted", "true").sum()).item()
    return ExactScore(len(predicted), len(true), match_count)


def compute_similarity(
    visitor: Int32Array,
    page: Int32Array,
    predicted_visit: Int64Array,
    true_visit: Int64Array,
    weight: float = 1.0,
) -> SimilarityScore:
    """Compare predicted and true visits as sets of pages. Each array has an item for each view.

    Each true visit is paired with the most similar predicted visit of its visitor. A tie goes to the larger
    intersection. `weight` is the paper's n.
    """
    if not len(true_visit):
        return SimilarityScore(nan, nan, nan, nan)
    predicted_sizes, predicted_keys = _build_page_sets(visitor, page, predicted_visit)
    true_sizes, true_keys = _build_page_sets(visitor, page, true_visit)
    order = np.argsort(predicted_keys)
    sorted_keys = predicted_keys[order]
    index = _InvertedIndex(
        starts=np.searchsorted(sorted_keys, true_keys),
        ends=np.searchsorted(sorted_keys, true_keys, "right"),
        visits=expand_offsets(compute_offsets(predicted_sizes))[order],
        set_sizes=predicted_sizes,
    )
    intersection_sizes, paired_sizes = np.zeros_like(true_sizes), np.ones_like(true_sizes)
    counters = np.zeros_like(predicted_sizes)
    _pair_visits(compute_offsets(true_sizes), index, counters, intersection_sizes, paired_sizes)

    jaccard = intersection_sizes / (true_sizes + paired_sizes - intersection_sizes)
    extra = 1 - intersection_sizes / paired_sizes
    missed = 1 - intersection_sizes / true_sizes
    weighted = 1 - extra**weight * missed ** (1 - weight)
    return SimilarityScore(*(float(values.mean()) for values in (jaccard, extra, missed, weighted)))


def _build_page_sets(
    visitor: Int32Array, page: Int32Array, visit: Int64Array
) -> tuple[Int64Array, Int64Array]:
    """Return each visit's number of distinct pages, and those pages as packed (visitor, page) keys."""
    # A true visit may span two logged visitors, and is then assigned to the later one.
    visitor_by_visit = np.zeros(visit.max() + 1, np.int64)
    np.maximum.at(visitor_by_visit, visit, visitor.astype(np.int64))
    set_visit, set_page = unpack_pairs(sort_unique(pack_pairs(visit, page)))
    sizes = np.bincount(set_visit)
    return sizes[sizes > 0], pack_pairs(visitor_by_visit[set_visit], set_page)


@kernel
def _pair_visits(
    true_offsets: Int64Array,
    index: _InvertedIndex,
    counters: Int64Array,
    intersection_sizes: Int64Array,
    paired_sizes: Int64Array,
) -> None:
    """For each true visit, write the sizes of its most similar predicted visit and of their intersection.

    `counters` is zeroed scratch space with an item for each predicted visit.
    """
    for true_visit in range(len(true_offsets) - 1):
        first, end = true_offsets[true_visit], true_offsets[true_visit + 1]
        for item in range(first, end):
            for posting in range(index.starts[item], index.ends[item]):
                counters[index.visits[posting]] += 1
        best_jaccard = 0.0
        for item in range(first, end):
            for posting in range(index.starts[item], index.ends[item]):
                visit = index.visits[posting]
                common = counters[visit]
                jaccard = common / (end - first + index.set_sizes[visit] - common)
                if jaccard > best_jaccard or (
                    jaccard == best_jaccard and common > intersection_sizes[true_visit]
                ):
                    best_jaccard = jaccard
                    intersection_sizes[true_visit] = common
                    paired_sizes[true_visit] = index.set_sizes[visit]
                counters[visit] = 0
