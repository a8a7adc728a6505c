"""Parses timestamps: the Common Log Format's, ISO 8601, and Unix time in seconds or finer units."""

import numpy as np

from footpath.runtime.arrays import UInt8Array
from footpath.runtime.durations import DAY, HOUR, MINUTE, SECOND
from footpath.runtime.intrinsics import is_digit, load_byte, load_word, pack_word, truncate_word
from footpath.runtime.jit import inlined

INVALID_TIME = -1
_INVALID_DIGITS = -100_000  # Low enough that a year or an offset computed from it is negative.
_INVALID_OFFSET = 1 << 60  # Large enough that a time from which it is subtracted is negative.
_SLASH, _DOT, _COMMA, _SPACE, _PLUS, _MINUS, _COLON, _ZERO = b"/., +-:0"
_AM_WORD, _PM_WORD, _GMT_WORD, _UTC_WORD = map(pack_word, (b"AM", b"PM", b"GMT", b"UTC"))
_LOWER_CASE_BITS = 0x202020

# A date's length includes the separator after it.
_COMMON_DATE_LENGTH, _ISO_DATE_LENGTH, _CLOCK_LENGTH = map(len, ("10/Mar/2025:", "2025-03-10T", "12:00:00"))
# The digit counts of Unix time in each unit. Seconds had 9 digits until 2001.
_MIN_SECOND_DIGITS, _SECOND_DIGITS, _MILLISECOND_DIGITS, _MICROSECOND_DIGITS, _NANOSECOND_DIGITS = (
    9,
    10,
    13,
    16,
    19,
)

# A perfect hash table of month names. An entry is the packed name, followed by 4 bits of month number.
_MONTH_NAMES = np.array(
    [pack_word(name) for name in b"jan feb mar apr may jun jul aug sep oct nov dec".split()]
)
_MONTH_TABLE_SIZE = next(size for size in range(12, 256) if len(set(_MONTH_NAMES % size)) == 12)
_MONTH_TABLE = np.zeros(_MONTH_TABLE_SIZE, np.int64)
_MONTH_TABLE[_MONTH_NAMES % _MONTH_TABLE_SIZE] = _MONTH_NAMES << 4 | np.arange(1, 13)

_MIN_YEAR, _MAX_YEAR = 1970, 2200
# By months since January 1970: the month's first day, in days since the epoch.
_MONTH_START_DAYS = (
    np.arange(f"{_MIN_YEAR}-01", f"{_MAX_YEAR + 1}-02", dtype="M8[M]").astype("M8[D]").astype(np.int64)
)


@inlined
def parse_timestamp(text: UInt8Array, date_start: int, start: int, end: int) -> int:
    """Return the time in `text[start:end]` as UTC microseconds, or `INVALID_TIME`.

    The date is at `date_start`, which equals `start` if the date and the time are one field.
    """
    if load_byte(text, date_start + 2) == _SLASH:  # 10/Mar/2025
        day, month = _parse_two_digits(text, date_start), _parse_month_name(text, date_start + 3)
        year, date_length = _parse_year(text, date_start + 7), _COMMON_DATE_LENGTH
    elif not is_digit(load_byte(text, date_start + 4)):  # 2025-03-10
        year, date_length = _parse_year(text, date_start), _ISO_DATE_LENGTH
        month, day = _parse_two_digits(text, date_start + 5), _parse_two_digits(text, date_start + 8)
    else:
        return _parse_unix_time(text, start, end)
    if date_start == start:
        start += date_length
    if start + _CLOCK_LENGTH > end or not (_MIN_YEAR <= year <= _MAX_YEAR and 1 <= month <= 12 and day >= 1):
        return INVALID_TIME
    month_index = np.uint64((year - _MIN_YEAR) * 12 + month - 1)
    days = _MONTH_START_DAYS[month_index] + day - 1
    hour = _parse_two_digits(text, start)
    minute = _parse_two_digits(text, start + 3)
    second = _parse_two_digits(text, start + 6)
    next_month_start = _MONTH_START_DAYS[month_index + np.uint64(1)]  # uint64 + int64 would be a float.
    if days >= next_month_start or not (0 <= hour < 24 and 0 <= minute < 60 and 0 <= second <= 60):
        return INVALID_TIME
    fraction, offset_start = _parse_fraction(text, start + _CLOCK_LENGTH, end)
    local_time = days * DAY + hour * HOUR + minute * MINUTE + second * SECOND + fraction
    return max(local_time - _parse_utc_offset(text, offset_start, end), INVALID_TIME)


@inlined
def _parse_two_digits(text: UInt8Array, start: int) -> int:
    tens, ones = load_byte(text, start), load_byte(text, start + 1)
    return (tens - _ZERO) * 10 + ones - _ZERO if is_digit(tens) & is_digit(ones) else _INVALID_DIGITS


@inlined
def _parse_year(text: UInt8Array, start: int) -> int:
    return _parse_two_digits(text, start) * 100 + _parse_two_digits(text, start + 2)


@inlined
def _parse_month_name(text: UInt8Array, start: int) -> int:
    """Return the number of the month whose three-letter name, in either case, is at `start`, or 0."""
    name = truncate_word(load_word(text, start), 3) | _LOWER_CASE_BITS
    entry = _MONTH_TABLE[np.uint64(name) % np.uint64(_MONTH_TABLE_SIZE)]
    return entry & 0xF if entry >> 4 == name else 0


@inlined
def _parse_fraction(text: UInt8Array, position: int, end: int) -> tuple[int, int]:
    """Return the optional fraction of a second at `position` in microseconds, and the position after it."""
    fraction, digit_weight = 0, SECOND
    if position < end and (load_byte(text, position) == _DOT or load_byte(text, position) == _COMMA):
        position += 1
        while position < end and is_digit(load_byte(text, position)):
            digit_weight //= 10
            fraction += digit_weight * (load_byte(text, position) - _ZERO)
            position += 1
    return fraction, position


@inlined
def _parse_utc_offset(text: UInt8Array, start: int, end: int) -> int:
    """Return the optional offset (`+01`, `+0100` or `+01:00`) in microseconds, or `_INVALID_OFFSET`."""
    while start < end and load_byte(text, start) == _SPACE:
        start += 1
    sign = load_byte(text, start)
    if start >= end or (sign != _PLUS and sign != _MINUS):
        two_bytes, three_bytes = (
            truncate_word(load_word(text, start), 2),
            truncate_word(load_word(text, start), 3),
        )
        is_meridiem = start + 2 <= end and (two_bytes == _AM_WORD or two_bytes == _PM_WORD)
        precedes_offset = start + 4 < end and (three_bytes == _GMT_WORD or three_bytes == _UTC_WORD)
        if precedes_offset and load_byte(text, start + 3) == _SPACE:
            return 0
        return _INVALID_OFFSET if is_meridiem or precedes_offset else 0  # Left to `irregular_times`.
    minutes_start = start + 4 if load_byte(text, start + 3) == _COLON else start + 3
    minutes = _parse_two_digits(text, start + 1) * 60
    if minutes_start < end:
        minutes += _parse_two_digits(text, minutes_start)
    if not 0 <= minutes < 24 * 60:
        return _INVALID_OFFSET
    return minutes * MINUTE if sign == _PLUS else -minutes * MINUTE


@inlined
def _parse_unix_time(text: UInt8Array, start: int, end: int) -> int:
    """Return Unix time in microseconds, or `INVALID_TIME`. The digit count determines the unit."""
    position, value = start, 0
    while position < end and position < start + _NANOSECOND_DIGITS and is_digit(load_byte(text, position)):
        if position < start + _MICROSECOND_DIGITS:
            value = value * 10 + load_byte(text, position) - _ZERO
        position += 1
    digit_count = position - start
    fraction, position = _parse_fraction(text, position, end)
    if position < end or digit_count < _MIN_SECOND_DIGITS:
        return INVALID_TIME
    if digit_count <= _SECOND_DIGITS:
        return value * SECOND + fraction
    if digit_count == _MILLISECOND_DIGITS:
        return value * 1000 + fraction // 1000
    return value if digit_count == _MICROSECOND_DIGITS or digit_count == _NANOSECOND_DIGITS else INVALID_TIME
