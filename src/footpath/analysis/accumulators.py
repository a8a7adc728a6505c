"""Thread-safe sums over parts, so that the parts' results need not all be in memory at once."""

import threading

import numpy as np
import polars as pl
from numpy.typing import NDArray

from footpath.analysis.counting import merge_counts

MIN_MERGE_ROWS = 1 << 20  # `KeyCounter` merges its tables only when more rows than this are pending.


class ArraySum:
    """The element-wise sum, in `counts`, of integer arrays of one `shape`."""

    def __init__(self, *shape: int) -> None:
        self.counts = np.zeros(shape, np.int64)
        self._lock = threading.Lock()

    def add(self, counts: NDArray[np.integer]) -> None:
        with self._lock:
            self.counts += counts


class KeyCounter:
    """The sum, by key, of tables with the columns `key` and `count`."""

    def __init__(self) -> None:
        self._tables = [pl.DataFrame(schema={"key": pl.Int64, "count": pl.Int64})]
        self._pending_row_count = 0
        self._lock = threading.Lock()

    def add(self, counts: pl.DataFrame) -> None:
        with self._lock:
            self._tables.append(counts.cast(pl.Int64))
            self._pending_row_count += len(counts)
            # Waiting for as many rows as are already merged keeps the total merge time linear.
            if self._pending_row_count > max(MIN_MERGE_ROWS, len(self._tables[0])):
                self._tables, self._pending_row_count = [self.to_frame()], 0

    def to_frame(self) -> pl.DataFrame:
        """Return each `key` with its total `count`, in arbitrary order."""
        return merge_counts(self._tables)
