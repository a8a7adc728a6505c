"""The interface of a path method: its inputs and its results."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from footpath.model.clickstream import Clickstream
from footpath.model.labeled_views import LabeledViews
from footpath.options.paths import PathOptions
from footpath.options.split import DEFAULT_SPLIT
from footpath.runtime.arrays import Float64Array, Int32Array, Int64Array
from footpath.visits.split import Split, Visits

# The default of `--max-listed` is the larger of `MAX_LISTED` pages and `MAX_LISTED_PER_VIEW` for each view.
# Paths repeat their common prefixes, but real traffic lists each view less than twice on average.
MAX_LISTED = 20_000_000
MAX_LISTED_PER_VIEW = 5


class Parents(NamedTuple):
    """For each view, the earlier view of its visit from which it was reached."""

    parent: Int32Array  # A row of the same `Views`, or -1 for an entry.
    confidence: NDArray[np.float32]  # The probability that `parent` is correct; NaN if the method has none.

    @classmethod
    def from_rows(cls, parent: Int32Array) -> Parents:
        """Return the parents of a method that estimates no probabilities."""
        return cls(parent, np.full(len(parent), np.nan, np.float32))


class Paths(NamedTuple):
    """Path p consists of the views `rows[offsets[p] : offsets[p + 1]]`. Paths are ordered by visit."""

    offsets: Int64Array
    rows: Int32Array  # Of the `Views`.


type LazyParents = Callable[[], Parents]  # Lazy because some methods find their paths without parents.
type LazyPaths = Callable[[], Paths]


class PathCounts(NamedTuple):
    """The size of each visit's paths, and a function that lists the paths."""

    # A visit that exceeds `max_listed_pages` may get infinity. Counting may stop once the total exceeds it.
    pages_per_visit: Float64Array
    list_paths: LazyPaths


@dataclass(frozen=True)
class MethodContext:
    """Everything that a method may learn from before it processes the parts."""

    clickstream: Clickstream
    split: Split
    links: pl.DataFrame | None  # The `source` and `target` page names from `--links`.
    train: LabeledViews | None
    options: PathOptions

    @property
    def max_listed_pages(self) -> int:
        """The maximum total length of all paths."""
        return self.options.max_listed or max(MAX_LISTED, MAX_LISTED_PER_VIEW * self.clickstream.view_count)


class Method(ABC):
    """An algorithm that finds paths. `__init__` does the whole-log work; the rest must be thread-safe."""

    default_split: ClassVar[str] = DEFAULT_SPLIT

    def __init__(self, context: MethodContext) -> None:
        self.context = context

    @abstractmethod
    def find_parents(self, visits: Visits) -> Parents:
        """Return the parent of each view in `visits`."""

    @abstractmethod
    def count_paths(self, visits: Visits, get_parents: LazyParents) -> PathCounts:
        """Count the pages in each visit's paths, using memory that does not grow with the count."""
