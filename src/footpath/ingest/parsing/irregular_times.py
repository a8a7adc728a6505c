"""Parses the timestamps that the kernel rejects, such as those with other month names or without padding."""

import numpy as np
import polars as pl

from footpath.ingest.parsing import fields
from footpath.ingest.parsing.timestamps import INVALID_TIME
from footpath.runtime.arrays import Int32Array, Int64Array, UInt8Array
lazy from footpath.ingest.parsing.time_columns import parse_times

_MAX_LENGTH = 56  # Of a date or a time.
# A time of day, after a year-first date or a month's name. `01/02/2025` is ambiguous, and stays unreadable.
_UNAMBIGUOUS_TIME = r"^\[?(?:\d{4}[-/.]|[\d./ -]*\pL).*\d:\d"
_ONE_DIGIT_CLOCK_PART = r":[ ]?(\d)\b"


def parse_irregular_times(text: UInt8Array, bounds: Int32Array) -> Int64Array:
    """Return the time of each line in `bounds` as UTC microseconds, or `INVALID_TIME`."""
    parts = [_gather_field(text, bounds, field) for field in (fields.DATE, fields.TIME)]
    timestamps, indices = np.unique(
        np.strings.add(np.strings.add(parts[0], b" "), parts[1]), return_inverse=True
    )
    strings = pl.Series(
        [timestamp.decode(errors="replace") for timestamp in timestamps.tolist()]
    ).str.strip_chars()
    is_unambiguous = strings.str.contains(_UNAMBIGUOUS_TIME)
    times = np.full(len(strings), INVALID_TIME, np.int64)
    if is_unambiguous.any():
        padded = strings.filter(is_unambiguous).str.replace_all(_ONE_DIGIT_CLOCK_PART, ":0$1")
        parsed = parse_times(padded, "UTC", day_first=True).fill_null(INVALID_TIME).clip(INVALID_TIME)
        times[is_unambiguous.to_numpy()] = parsed.to_numpy()
    return times[indices]


def _gather_field(text: UInt8Array, bounds: Int32Array, field: int) -> np.ndarray:
    """Return each line's value of `field` as a fixed-width byte string."""
    starts, ends = bounds[:, field, :1], bounds[:, field, 1:]
    positions = starts + np.arange(min(int((ends - starts).max()), _MAX_LENGTH) + 1)
    characters = np.where(positions < ends, text.take(positions, mode="clip"), np.uint8(0))
    return characters.view(f"S{characters.shape[1]}")[:, 0]
