"""The input and output types of the miners."""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from footpath.options.analysis import check_share
from footpath.runtime.arrays import Int32Array, Int64Array, compute_offsets
from footpath.runtime.errors import LimitError

MAX_RESULT_PAGES = 50_000_000  # The total length of one result's patterns: about 3 GB as page names.
BREAK = -1  # A separator in `Sequences.page` that no contiguous pattern may cross.


class Sequences(NamedTuple):
    """Sequence s is page[offsets[s] : offsets[s + 1]]. The sequences of one visit are consecutive."""

    offsets: Int64Array
    page: Int32Array
    visit: Int64Array  # The visit index of each sequence: non-negative and non-decreasing.

    @classmethod
    def from_visits(cls, offsets: Int64Array, page: Int32Array) -> Sequences:
        """Return sequences that are each a whole visit."""
        return cls(offsets, page, np.arange(len(offsets) - 1))

    @classmethod
    def allocate_like(cls, other: Sequences) -> Sequences:
        """Return an output buffer for a kernel, with the capacity of `other`."""
        return cls(np.zeros_like(other.offsets), np.empty_like(other.page), np.empty_like(other.visit))

    def copy_first(self, sequence_count: int) -> Sequences:
        """Return a copy of the first `sequence_count` sequences."""
        offsets = self.offsets[: sequence_count + 1].copy()
        return Sequences(offsets, self.page[: offsets[-1]].copy(), self.visit[:sequence_count].copy())


class Corpus(Protocol):
    """Partitioned sequences: calls `function` on each part and returns the results. No visit spans parts."""

    def __call__[Result](self, function: Callable[[Sequences], Result], /) -> list[Result]: ...


class Patterns(NamedTuple):
    """Pattern p is page[offsets[p] : offsets[p + 1]]. The order of the patterns is unspecified."""

    offsets: Int64Array
    page: Int32Array
    sequence_count: Int64Array  # The number of sequences that contain each pattern.
    visit_count: Int64Array


def compute_min_count(support: float, total: int) -> int:
    """Return the smallest count out of `total` that meets `support`, as a decimal: 7 of 100 meets 0.07."""
    check_share("support", support)
    return max(1, math.ceil(Fraction(str(support)) * total))


def check_result_size(page_count: float) -> None:
    """Raise `LimitError` if `page_count`, the total length of some patterns, exceeds `MAX_RESULT_PAGES`."""
    if page_count > MAX_RESULT_PAGES:
        raise LimitError(
            f"the patterns hold {page_count:.3g} pages in all",
            MAX_RESULT_PAGES,
            "Raise --support, or leave out --all, or lower --top.",
        )


def index_slices(starts: NDArray[np.integer], lengths: NDArray[np.integer]) -> tuple[Int64Array, Int64Array]:
    """Return the offsets and the gather indices that concatenate the slices with `starts` and `lengths`."""
    offsets = compute_offsets(lengths)
    return offsets, np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)


def concat_sequences(parts: Sequence[Sequences]) -> Sequences:
    """Concatenate `parts`, shifting their visit indices so that they stay distinct."""
    first_visits = compute_offsets(np.array([part.visit.max(initial=0) + 1 for part in parts]))
    return Sequences(
        compute_offsets(np.concatenate([np.diff(part.offsets) for part in parts])),
        np.concatenate([part.page for part in parts]),
        np.concatenate([part.visit + first for part, first in zip(parts, first_visits, strict=False)]),
    )
