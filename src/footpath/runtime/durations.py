"""Durations: parsed from and formatted as text, and counted in microseconds."""

import re

from footpath.runtime.errors import UsageError

MILLISECOND = 1000
SECOND = 1000 * MILLISECOND
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
MAX_DURATION = 2**62

_UNITS = {"s": SECOND, "sec": SECOND, "m": MINUTE, "min": MINUTE, "h": HOUR, "d": DAY}


def parse_duration(text: str) -> int:
    """Return the microseconds in `30m` or `1.5h`. The unit is required: a bare 30 is ambiguous."""
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+)\s*([a-z]+)", str(text).strip().lower())
    if not match or match[2] not in _UNITS:
        raise UsageError(f"{text!r} is not a duration: give a number and a unit (s, m, h or d), such as 30m")
    return round(min(float(match[1]) * _UNITS[match[2]], MAX_DURATION))


def format_duration(microseconds: float) -> str:
    """Return a duration in the largest unit that keeps it readable."""
    for name, unit, max_count in (("s", SECOND, 120), ("min", MINUTE, 120), ("h", HOUR, 48)):
        if microseconds < max_count * unit:
            return f"{round(microseconds / unit, 1):g} {name}"
    return f"{round(microseconds / DAY, 1):g} days"
