"""Time zone names, and conversion from local time to UTC."""

from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

import polars as pl

from footpath.runtime.durations import HOUR
from footpath.runtime.errors import UsageError


def resolve_timezone(name: str) -> str:
    """Return the IANA name of the time zone `name`, which is matched case-insensitively."""
    try:
        return name if name == "UTC" else ZoneInfo(name).key
    except ZoneInfoNotFoundError, ValueError, OSError:
        for candidate in available_timezones():
            if candidate.lower() == name.lower():
                return candidate
    raise UsageError(f"unknown time zone {name!r}; give a name such as Europe/Berlin or UTC")


def convert_to_utc(local_times: pl.Series, timezone: str) -> pl.Series:
    """Convert naive `local_times` in `timezone` to UTC microseconds.

    At a daylight saving transition, an ambiguous time resolves to its first occurrence, and a nonexistent
    time uses the UTC offset that follows the transition.
    """

    def localize_times(times: pl.Series) -> pl.Series:
        return times.dt.replace_time_zone(timezone, ambiguous="earliest", non_existent="null").dt.epoch("us")

    utc_times = localize_times(local_times)
    if utc_times.null_count() == local_times.null_count():
        return utc_times
    return utc_times.fill_null(localize_times(local_times.dt.offset_by("1h")) - HOUR)
