"""Array type aliases, and NumPy operations on offsets, records and packed pairs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from footpath.runtime.jit import inlined

type BoolArray = NDArray[np.bool_]
type UInt8Array = NDArray[np.uint8]
type Int32Array = NDArray[np.int32]
type Int64Array = NDArray[np.int64]
type Float64Array = NDArray[np.float64]
type RecordArray = NDArray[Any]


def compute_offsets(lengths: NDArray[Any]) -> Int64Array:
    """Return the start index of each consecutive run with these `lengths`, followed by their total."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def expand_offsets(offsets: Int64Array) -> Int32Array:
    """Return, for each item, the index of the run in `offsets` that contains it."""
    return np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets))


def concat_records(arrays: Sequence[RecordArray]) -> RecordArray:
    """Concatenate structured arrays as bytes, which NumPy does many times as fast as field by field."""
    return np.concatenate([array.view(np.uint8) for array in arrays]).view(arrays[0].dtype)


def sort_unique(values: Int64Array) -> Int64Array:
    """Return the distinct `values` in ascending order. Sorting is several times as fast as `np.unique`."""
    values = np.sort(values)
    return np.compress(np.diff(values, prepend=values[:1] - 1) != 0, values)


def pack_pairs(high: NDArray[Any], low: NDArray[Any]) -> Int64Array:
    """Return one int64 key for each pair of int32 values. A key is negative if either value is."""
    keys: Int64Array = high.astype(np.int64) << 32 | low
    return keys


def unpack_pairs(keys: ArrayLike) -> tuple[Int32Array, Int32Array]:
    """Return the `high` and `low` values that `pack_pairs` combined."""
    packed = np.asarray(keys)
    return (packed >> 32).astype(np.int32), packed.astype(np.int32)


@inlined
def pack_pair(high: int, low: int) -> int:
    """The scalar form of `pack_pairs`, for kernels."""
    return np.int64(high) << 32 | low  # type: ignore[return-value]


def build_lookup_table(*codes: int) -> BoolArray:
    """Return a table, indexed by any uint8 code, that is true at `codes`. Kernels compile it in."""
    return np.isin(np.arange(256), codes)


def isin(values: Int64Array, members: Int64Array) -> BoolArray:
    """Return whether each of `values` is one of `members`. Polars hashes, where `np.isin` would sort."""
    if not len(members):
        return np.zeros(len(values), np.bool_)
    return pl.Series(values).is_in(pl.Series(members).implode()).to_numpy()


def factorize(values: pl.Series) -> tuple[pl.Series, Int32Array]:
    """Return null followed by the distinct `values` in order, and the index of each value among those."""
    dictionary = pl.concat([values.clear(1), values.drop_nulls().unique().sort()], rechunk=True)
    return dictionary, values.rank("dense").fill_null(0).cast(pl.Int32).to_numpy()
