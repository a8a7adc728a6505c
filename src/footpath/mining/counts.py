"""Support counts of pages and of steps. A step is a pair of adjacent pages in a sequence."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from footpath.mining.sequences import Sequences
from footpath.runtime.arrays import Int64Array, RecordArray, pack_pairs
from footpath.runtime.jit import inlined, kernel

# The `last_` fields hold an index plus one, so that zeroed memory is a new counter.
SUPPORT_COUNTER = np.dtype(
    [(name, np.int32) for name in ("sequence_count", "visit_count", "last_sequence", "last_visit")]
)
COUNT_COLUMNS = ("sequence_count", "visit_count")
_HASH_MULTIPLIER = 0x2545F4914F6CDD1D  # That of the xorshift64* generator.


def count_pages(sequences: Sequences) -> pl.DataFrame:
    """Return the `sequence_count` and `visit_count` of each page. `key` is the page ID."""
    return _count_support(sequences, sequences.page.astype(np.int64), width=1)


def count_steps(sequences: Sequences) -> pl.DataFrame:
    """Return the `sequence_count` and `visit_count` of each step. `key` is the packed pair of page IDs."""
    page = sequences.page
    return _count_support(sequences, pack_pairs(page[:-1], page[1:]), width=2)


def sum_frequent(part_counts: Sequence[pl.DataFrame], column: str, min_count: int) -> pl.DataFrame:
    """Sum `part_counts` by `key`, and return the rows whose `column` is at least `min_count`."""
    rows = pl.concat(part_counts)
    if min_count > 1:
        bucket, bucket_totals = _sum_by_bucket(rows, column)
        rows = rows.filter((bucket_totals >= min_count)[bucket])
    return _sum_by_key(rows).filter(pl.col(column) >= min_count)


def sum_top(part_counts: Sequence[pl.DataFrame], column: str, top: int) -> pl.DataFrame:
    """Sum `part_counts` by `key`, and return the `top` rows by `column`, and any that tie with the last."""
    rows = pl.concat(part_counts)
    bucket, bucket_totals = _sum_by_bucket(rows, column)
    bucket_threshold = _find_nth_largest(bucket_totals, top)
    totals = _sum_by_key(rows.filter((bucket_totals >= bucket_threshold)[bucket]))
    key_threshold = _find_nth_largest(totals[column].to_numpy(), top)
    if key_threshold < bucket_threshold:  # A smaller bucket may contain one of the top keys.
        totals = _sum_by_key(rows.filter((bucket_totals >= key_threshold)[bucket]))
    return totals.filter(pl.col(column) >= _find_nth_largest(totals[column].to_numpy(), top))


def _sum_by_key(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.cast(pl.Int64).group_by("key").sum()


def _sum_by_bucket(rows: pl.DataFrame, column: str) -> tuple[Int64Array, Int64Array]:
    """Return each row's hash bucket, and each bucket's total of `column`: an upper bound for its keys.

    On a large site most keys are rare, and the bound excludes them at a fraction of the cost of grouping.
    """
    bit_count = max(len(rows).bit_length() - 1, 1)
    # The shift is signed, and NumPy reads a negative bucket as an index from the end.
    bucket = (rows["key"].to_numpy() * _HASH_MULTIPLIER) >> (64 - bit_count)
    bucket_totals = np.zeros(1 << bit_count, np.int64)
    np.add.at(bucket_totals, bucket, rows[column].to_numpy().astype(np.int64))
    return bucket, bucket_totals


def _find_nth_largest(counts: Int64Array, rank: int) -> int:
    """Return the value with this `rank` in `counts`, where the largest has rank 1, or 1 if there is none."""
    return int(np.partition(counts, -rank)[-rank]) if rank <= len(counts) else 1


def _count_support(sequences: Sequences, keys: Int64Array, width: int) -> pl.DataFrame:
    """Return the counts of each distinct key. `keys[i]` identifies the `width` pages from index i."""
    max_keys = int(np.maximum(np.diff(sequences.offsets) - width + 1, 0).sum())
    # A slot is a row of `distinct_keys`. `HashIndex`, whose slots are three times as large, is slower here.
    slots = np.zeros(2 << max_keys.bit_length(), np.int32)
    # Row 0 is unused, because a slot of 0 is empty.
    distinct_keys = np.empty(max_keys + 1, np.int64)
    counters = np.zeros(max_keys + 1, SUPPORT_COUNTER)
    key_count = _fill_counters(sequences, keys, width, slots, distinct_keys, counters)
    rows = slice(1, key_count + 1)
    return pl.DataFrame({"key": distinct_keys[rows]} | {name: counters[name][rows] for name in COUNT_COLUMNS})


@inlined
def hash_key(key: int) -> int:
    """Return a hash whose low bits depend on every bit of `key`."""
    mixed = key * _HASH_MULTIPLIER
    return (mixed ^ mixed >> 32) * _HASH_MULTIPLIER >> 29


@inlined
def count_once(counters: RecordArray, row: int, sequence: int, visit: int) -> bool:
    """Count `sequence` and `visit` in `counters[row]`, once each. Return whether `sequence` was new."""
    counter = counters[row]
    if counter.last_sequence == sequence + 1:
        return False
    counter.sequence_count += 1
    counter.visit_count += counter.last_visit != visit + 1
    counter.last_sequence, counter.last_visit = sequence + 1, visit + 1
    return True


@kernel
def _fill_counters(
    sequences: Sequences,
    keys: Int64Array,
    width: int,
    slots: RecordArray,
    distinct_keys: Int64Array,
    counters: RecordArray,
) -> int:
    """Fill `distinct_keys` and `counters` from row 1, and return the number of distinct keys."""
    key_count, mask = 0, len(slots) - 1
    for sequence in range(len(sequences.visit)):
        for index in range(sequences.offsets[sequence], sequences.offsets[sequence + 1] - width + 1):
            if keys[index] < 0:  # It includes a `BREAK`.
                continue
            slot = hash_key(keys[index]) & mask
            while slots[slot] and distinct_keys[slots[slot]] != keys[index]:
                slot = (slot + 1) & mask
            if not slots[slot]:
                slots[slot] = key_count = key_count + 1
                distinct_keys[key_count] = keys[index]
            count_once(counters, slots[slot], sequence, sequences.visit[sequence])
    return key_count
