"""The options that select and group cleaned views: a period, and page patterns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import polars as pl

from footpath.options.reading import ReadOptions
from footpath.runtime.durations import MAX_DURATION, SECOND, parse_duration
from footpath.runtime.errors import UsageError
from footpath.urls.url_patterns import match_pages

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MAX_DATE = date(9000, 1, 1)  # Adding a day to a later date could overflow.


@dataclass(frozen=True)
class ViewFilter:
    """`--since` and `--until` in UTC microseconds, with `--include`, `--exclude` and `--group`."""

    since: int
    until: int
    include: Sequence[str]
    exclude: Sequence[str]
    group: Sequence[str]
    aliases: pl.DataFrame | None = None  # Other spellings of pages, which patterns may use.

    @classmethod
    def from_options(cls, options: ReadOptions, aliases: pl.DataFrame | None = None) -> ViewFilter:
        since, until = -MAX_DURATION, MAX_DURATION
        if options.since is not None:
            since = parse_time(options.since, options.timezone, "--since")
        if options.until is not None:
            until = parse_time(options.until, options.timezone, "--until", is_end_of_day=True)
        if since >= until:
            raise UsageError("--since must be before --until")
        return cls(since, until, options.include, options.exclude, options.group, aliases)

    @property
    def drops_views(self) -> bool:
        return bool(self.since > -MAX_DURATION or self.until < MAX_DURATION or self.include or self.exclude)

    def is_allowed(self, pages: pl.Series) -> pl.Series:
        """Return whether each page passes `include` and `exclude`."""
        is_included = match_pages(pages, self.include or ["**"], self.aliases)
        return is_included & ~match_pages(pages, self.exclude, self.aliases) if self.exclude else is_included

    def apply_groups(self, pages: pl.Series) -> pl.Series:
        """Rename each page to the first `group` pattern that it matches. A page keeps its host prefix."""
        names = pages
        for pattern in reversed(self.group):
            host = pages.str.extract("^([^/]*)") if pattern.startswith("/") else pl.Series([""])
            names = (host + pattern).zip_with(match_pages(pages, [pattern], self.aliases), names)
        return names.alias(pages.name)


def parse_time(value: str | date, timezone: str, flag: str, *, is_end_of_day: bool = False) -> int:
    """Return the UTC microseconds of a date, a time, or a duration before now, given as the option `flag`."""
    if isinstance(value, str):
        text = value.strip()
        if re.fullmatch(r"[\d.]+ ?[a-z]+", text):
            return round(datetime.now(UTC).timestamp() * SECOND) - parse_duration(text)
        try:
            value = (date if len(text) <= len("2025-03-10") else datetime).fromisoformat(text)
        except ValueError:
            raise UsageError(
                f"{flag} takes 2025-03-10, '2025-03-10 12:00' or 7d (ago), not {text!r}"
            ) from None
    if not isinstance(value, datetime):
        value = datetime.combine(min(value, _MAX_DATE) + timedelta(days=is_end_of_day), time())
    aware_time = value if value.tzinfo else value.replace(tzinfo=ZoneInfo(timezone))
    return (aware_time - _EPOCH) // timedelta(microseconds=1)
