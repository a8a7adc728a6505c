"""Parses a column of times: temporal types, epoch numbers, spreadsheet serial dates and text."""

import re

import polars as pl

from footpath.ingest.parsing.months import resolve_month_names
from footpath.runtime.durations import DAY, MINUTE, SECOND
from footpath.runtime.timezones import convert_to_utc

_SPREADSHEET_EPOCH = -25_569 * DAY  # 30 December 1899.
_MIN_SERIAL_DATE, _MAX_SERIAL_DATE = 20_000, 80_000  # The years 1954 to 2119.
# The unit of an epoch number is inferred from its magnitude.
_MAX_SECONDS, _MAX_MILLISECONDS, _MAX_MICROSECONDS = 1e11, 1e14, 1e17
_TWO_DIGIT_YEAR_PIVOT = 70
_ISO_FORMATS = ("%Y-%m-%dT%H:%M:%S%.fZ", "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f")
_NUMBER_PATTERN = r"\d+(?:[.,]\d+)?(?:[eE]\+?\d+)?"
_COMPACT_DATE_PATTERN = r"(?:19|20)\d\d[01]\d[0-3]\d(?:\d{4}|\d{6})?"
_WEEKDAY_PATTERN = r"^\[?(?:[\p{L}-]+\.?,? (?:den )?)?"
_MONTH_NAME_PATTERN = r"(?P<month>\p{L}{3,})\.?"
_DATE_PATTERNS = (
    r"(?P<year>\d{4})[-/.]?(?P<month>\d\d?)[-/.]?(?P<day>\d\d?)\.?",
    rf"(?P<day>\d\d?)(?:st|nd|rd|th|er|\.)?(?: de |[-/ ])?{_MONTH_NAME_PATTERN}(?: de |[-/, ]*)"
    r"(?P<year>\d{4}|\d\d)(?: ?[гр]\.)?",
    rf"{_MONTH_NAME_PATTERN}[-/ ](?P<day>\d\d?)(?:st|nd|rd|th)?,?[-/ ](?P<year>\d{{4}})",
    rf"(?P<year>\d{{4}})\.?[-/ ]{_MONTH_NAME_PATTERN}[-/ ](?P<day>\d\d?)\.?",
)
# These rewrite other paddings and orders into those of the patterns.
_REWRITES = {
    r"\s+": " ",
    r"^(\d+)\. ?(\d\d?)\. ?(\d)": "${1}.${2}.${3}",
    r"([-/:]) (\d)": "${1}${2}",
    r":(\d)\b": ":0${1}",
    r"^(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일] ?": "${1}-${2}-${3} ",
    r"^(.*\p{L}\.? \d\d?) (\d\d?:[\d:.]+) ((?:utc |gmt |[+-]\d{4} )?)(\d{4})$": "${1} ${4} ${2} ${3}",  # ctime
    r"^ | $": "",
}
_AMBIGUOUS_DATE_PATTERN = r"(?P<left>\d\d?)(?P<separator>[-/.]) ?(?P<right>\d\d?)[-/.] ?(?P<year>\d{4}|\d\d)"
_TIME_PATTERN = (
    r"(?:(?:[T:_]|,? +(?:(?:at|um|à|às|a las|alle|om|kl\.?|klo|в) )?)?(?P<hour>\d\d?)[:.h]?(?P<minute>\d\d)"
    r"(?:[:.]?(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?\s*(?:(?P<meridiem>[ap]\.? ?m\.?)|uhr)?)?"
    r"\s*(?P<zone>(?:z|utc|gmt)?(?:[+-]\d\d?(?::?\d\d)?)?)(?: \(.*\))?\]?$"
)
_FIELD_NAMES = ("year", "month", "day", "hour", "minute", "second", "fraction", "meridiem", "zone")


class AmbiguousDateError(ValueError):
    """Every date could be day first or month first. The argument is an example."""


def parse_times(values: pl.Series, timezone: str, day_first: bool | None = None) -> pl.Series:
    """Return `values` as UTC microseconds, with null for each invalid one.

    `timezone` applies to values that have none. If `day_first` is None, the date order is inferred.
    """
    if isinstance(values.dtype, pl.Datetime) and values.dtype.time_zone:
        return values.dt.epoch("us")
    if values.dtype == pl.Date or isinstance(values.dtype, pl.Datetime):
        return convert_to_utc(values.cast(pl.Datetime("us")), timezone)
    first_value = values.drop_nulls().head(1).cast(pl.String)
    if values.dtype.is_numeric() and not first_value.str.contains(f"^{_COMPACT_DATE_PATTERN}$").any():
        return _convert_numbers(values, timezone)
    strings = values.cast(pl.String)
    sample = next(iter(strings.drop_nulls().head(1)), "")
    if re.fullmatch(_NUMBER_PATTERN, sample) and not re.fullmatch(_COMPACT_DATE_PATTERN, sample):
        numbers = strings.cast(pl.Int64, strict=False)
        if numbers.null_count() != strings.null_count():
            numbers = strings.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        return _convert_numbers(numbers, timezone)
    for iso_format in _ISO_FORMATS:  # Much faster than the regular expressions.
        if (
            re.match(r"\d{4}-", sample)
            and pl.Series([sample]).str.to_datetime(iso_format, strict=False).count()
        ):
            parsed = strings.str.to_datetime(iso_format, time_unit="us", strict=False).dt.replace_time_zone(
                None
            )
            if parsed.null_count() == strings.null_count():
                return convert_to_utc(parsed, "UTC" if iso_format.endswith("Z") else timezone)
    distinct = strings.unique()
    return strings.replace_strict(
        distinct, _parse_strings(distinct, timezone, day_first), return_dtype=pl.Int64
    )


def _convert_numbers(numbers: pl.Series, timezone: str) -> pl.Series:
    """Convert spreadsheet serial dates, or Unix times in any unit from seconds to nanoseconds."""
    median = numbers.cast(pl.Float64).abs().median()
    magnitude = median if isinstance(median, float) else 0.0
    if numbers.dtype.is_float() and _MIN_SERIAL_DATE < magnitude < _MAX_SERIAL_DATE:
        seconds = (numbers * (DAY // SECOND)).round().cast(pl.Int64, strict=False)
        return convert_to_utc((seconds * SECOND + _SPREADSHEET_EPOCH).cast(pl.Datetime("us")), timezone)
    if magnitude > _MAX_MICROSECONDS:
        return (numbers // 1000).cast(pl.Int64, strict=False)
    unit = SECOND if magnitude < _MAX_SECONDS else 1000 if magnitude < _MAX_MILLISECONDS else 1
    return (numbers.cast(pl.Float64) * unit).round().clip(-(2**62), 2**62).cast(pl.Int64, strict=False)


def _parse_strings(strings: pl.Series, timezone: str, day_first: bool | None) -> pl.Series:
    """Parse `strings`, each of which may have a different format."""
    fields = _extract_fields(strings, day_first)
    year, day, hour, minute, second = (
        pl.col(name).cast(pl.Int64) for name in ("year", "day", "hour", "minute", "second")
    )
    month_names = fields["month"].filter(fields["month"].str.contains(r"^\D")).unique().to_list()
    month = pl.coalesce(
        pl.col("month").cast(pl.Int64, strict=False),
        pl.col("month").replace_strict(resolve_month_names(month_names), default=None, return_dtype=pl.Int64),
    )
    year = (
        pl.when(year < _TWO_DIGIT_YEAR_PIVOT)
        .then(year + 2000)
        .when(year < 100)
        .then(year + 1900)
        .otherwise(year)
    )
    hour = pl.coalesce(hour % 12 + 12 * pl.col("meridiem").str.starts_with("p").cast(pl.Int64), hour, 0)
    canonical = pl.format(
        "{}-{}-{} {}:{}:{}", year, month, day, hour, minute.fill_null(0), second.fill_null(0)
    )
    zone = pl.col("zone").str.extract_groups(r"([+-])(\d\d?)(?::?(\d\d))?$").struct
    sign, zone_hours, zone_minutes = (
        (zone[0] + "1").cast(pl.Int64),
        zone[1].cast(pl.Int64),
        zone[2].cast(pl.Int64),
    )
    local_times, microseconds, offset_minutes, has_zone = fields.select(
        local_time=canonical.str.to_datetime("%Y-%m-%d %H:%M:%S", time_unit="us", strict=False),
        microseconds=pl.col("fraction").str.pad_end(6, "0").str.head(6).cast(pl.Int64).fill_null(0),
        offset_minutes=(sign * (zone_hours * 60 + zone_minutes.fill_null(0))).fill_null(0),
        has_zone=pl.col("zone").fill_null("") != "",
    )
    zoned_times = local_times.dt.epoch("us") - offset_minutes * MINUTE
    return zoned_times.zip_with(has_zone, convert_to_utc(local_times, timezone)) + microseconds


def _extract_fields(strings: pl.Series, day_first: bool | None) -> pl.DataFrame:
    """Return the `_FIELD_NAMES` of each string, from the first date pattern that matches it."""
    normalized = strings.str.normalize().str.to_lowercase()
    for pattern, replacement in _REWRITES.items():
        normalized = normalized.str.replace_all(pattern, replacement)

    def match_pattern(date_pattern: str) -> pl.DataFrame:
        return normalized.str.extract_groups(
            f"(?i){_WEEKDAY_PATTERN}{date_pattern}{_TIME_PATTERN}"
        ).struct.unnest()

    matches = [match_pattern(pattern) for pattern in _DATE_PATTERNS]
    matches.append(_resolve_date_order(match_pattern(_AMBIGUOUS_DATE_PATTERN), strings, day_first))
    return pl.select(pl.coalesce(*(fields[name] for fields in matches)).alias(name) for name in _FIELD_NAMES)


def _resolve_date_order(fields: pl.DataFrame, strings: pl.Series, day_first: bool | None) -> pl.DataFrame:
    """Rename `left` and `right` to `day` and `month`. A value over 12 is a day; dots imply day first."""
    left, right = fields["left"].cast(pl.Int64), fields["right"].cast(pl.Int64)
    if day_first is None:
        right_is_day = (right > 12).any()
        day_first = bool((left > 12).any() or (not right_is_day and (fields["separator"] == ".").any()))
        if not day_first and not right_is_day and (left != right).any():
            raise AmbiguousDateError(strings.filter(left != right).min())
    return fields.rename(
        {"left": "day", "right": "month"} if day_first else {"left": "month", "right": "day"}
    )
