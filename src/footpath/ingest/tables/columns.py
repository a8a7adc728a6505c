"""Selection, conversion and validation of the columns of a loaded table."""

from collections.abc import Sequence

import polars as pl

from footpath.ingest.parsing.fields import AUXILIARY_COLUMNS
from footpath.ingest.parsing.time_columns import AmbiguousDateError, parse_times
from footpath.ingest.tables.headers import list_matching_indices, match_columns
from footpath.ingest.tables.raw import MAX_EXACT_FLOAT, RawTable, replace_null_values
from footpath.model import drop_reasons
from footpath.options.reading import ReadOptions, parse_column_names
from footpath.runtime.errors import InputError
from footpath.runtime.progress import logger
from footpath.runtime.timezones import resolve_timezone

DROP_REASON = "drop_reason"  # A column of codes from `drop_reasons`.
_LINE_NUMBER = "line"  # A temporary column, for error messages.
_PAGE_COLUMNS = ("page", "referrer", "source", "target")
_ID_COLUMNS = ("view", "parent", "visit", "returns_to")
_MAX_ABSOLUTE_TIME = 10**16  # Microseconds: about 317 years from 1970.
_PAGE_VIEW_EVENT = r"(?i)^\$?(?:mp_web_)?page[ _-]?(?:view(?:ed)?)?$"
_SCIENTIFIC_NOTATION = r"^(?P<digits>\d(?:[.,]\d+)?)[eE]\+(?P<exponent>\d\d)$"
_SECOND_DIGITS = 10  # The significant digits that give a numeric time to the second.


def extract_columns(
    table: RawTable,
    required: Sequence[str],
    optional: Sequence[str],
    options: ReadOptions,
    can_drop_rows: bool = False,
) -> pl.DataFrame:
    """Return the `required` and `optional` columns of `table`, without blank rows or repeated headers.

    With `can_drop_rows`, a `DROP_REASON` column marks other events than page views, and rows without a visitor.
    """
    custom_names = parse_column_names(options.columns)
    check_required_columns(table.label, table.names, required, options)
    indices = match_columns(table.names, (*required, *optional, "date", "event"), custom_names)
    # `--columns` applies to every table of a run, so an auxiliary column may belong to another table.
    for column in sorted(custom_names.keys() - indices.keys() - set(AUXILIARY_COLUMNS)):
        logger.warning(
            f"{table.label}: --columns {column}={custom_names[column]} matches no column that is read."
        )
    if can_drop_rows and "visitor" not in custom_names:
        indices["visitor"] = _select_visitor_column(table, indices["visitor"])
    rows = pl.DataFrame({column: table.get_cells(index) for column, index in indices.items()})
    rows = rows.with_columns(table.line_numbers.alias(_LINE_NUMBER))
    rows = rows.filter(pl.any_horizontal(pl.col(required).is_not_null()))
    if table.is_text:  # Concatenated files repeat their header.
        is_name = [pl.col(column).cast(pl.String).is_in(table.names).fill_null(False) for column in required]
        rows = rows.filter(
            (pl.any_horizontal if table.is_event_export else pl.all_horizontal)(is_name).not_()
        )
    if "visitor" in rows.columns:
        _check_precision(table, rows["visitor"], rows[_LINE_NUMBER], "visitor")
    dropped = None
    if can_drop_rows:
        rows = _add_drop_reasons(table, rows)
        dropped = rows.select(DROP_REASON).filter(pl.col(DROP_REASON) != drop_reasons.VIEW)
        rows = rows.filter(pl.col(DROP_REASON) == drop_reasons.VIEW)
    for column in required:
        _check_not_null(table, rows, column)
    for column in optional:
        if rows.schema.get(column) == pl.String:
            values = replace_null_values(rows[column])
            rows = rows.with_columns(normalize_integers(values) if column in _ID_COLUMNS else values)
    if not can_drop_rows and {"view", "parent"} <= set(rows.columns):
        _check_not_null(table, rows, "view")
    if "time" in rows.columns:
        dates = rows.get_column("date", default=None)
        rows = rows.with_columns(
            time=parse_time_column(table, rows["time"], dates, rows[_LINE_NUMBER], options)
        )
    pages = pl.col(column for column in _PAGE_COLUMNS if column in rows.columns).cast(pl.String)
    rows = rows.drop(_LINE_NUMBER, "date", "event", strict=False).with_columns(pages)
    return rows if dropped is None else pl.concat([rows, dropped], how="diagonal")


def check_required_columns(
    label: str, names: Sequence[str], required: Sequence[str], options: ReadOptions
) -> None:
    """Raise `InputError` for the table `label` unless `names` includes every column in `required`."""
    custom_names = parse_column_names(options.columns)
    indices = match_columns(names, required, custom_names)
    for column in required:
        if column not in indices:
            # If no name is recognized, the line may be data, which must not be shown.
            is_header = match_columns(names, (*required, "time"), {})
            listing = ", ".join(names)[:200] if is_header else "no recognized name"
            raise InputError(
                label,
                f"there is no {custom_names.get(column, column)} column (found: {listing}); "
                f"specify it with --columns {column}=NAME",
            )


def find_page_views(events: pl.Series, is_event_export: bool) -> pl.Series:
    """Return whether each of `events` is a page view. Outside an export, all are if none is named as one."""
    is_page_view = events.cast(pl.String).str.contains(_PAGE_VIEW_EVENT).fill_null(False)
    return is_page_view | (not is_event_export and not is_page_view.any())


def parse_time_column(
    table: RawTable,
    values: pl.Series,
    dates: pl.Series | None,
    line_numbers: pl.Series,
    options: ReadOptions,
    is_strict: bool = True,
) -> pl.Series:
    """Return `values` as UTC microseconds. If they are only times of day, they are combined with `dates`.

    Unless `is_strict`, an invalid time is null, and an error only if most are invalid.
    """
    _check_precision(table, values, line_numbers, "time")
    if dates is not None:
        # A worksheet gives a time of day the date of its epoch.
        clock_times = values.cast(pl.String).str.replace(r"^1899-12-3[01] ", "")
        if clock_times.drop_nulls().head(1).str.contains(r"^\d\d?:").any():
            values = dates.cast(pl.String).str.replace(r"[T ]00:00.*", "") + " " + clock_times
    day_first = {None: None, "dmy": True, "mdy": False}[options.date_order]
    try:
        times = parse_times(values, resolve_timezone(options.timezone), day_first)
    except AmbiguousDateError as error:
        cause = f"{error} may be day first or month first; specify --date-order dmy or mdy"
        raise table.build_error(cause, line_numbers[(values == str(error)).arg_max() or 0]) from None
    is_invalid = (~times.is_between(-_MAX_ABSOLUTE_TIME, _MAX_ABSOLUTE_TIME)).fill_null(True)
    if len(invalid_rows := is_invalid.arg_true()) > (0 if is_strict else len(times) // 2):
        row = invalid_rows[0]
        cause = f"{str(values[row])[:60]!r} is not a time; expected a value such as 2025-03-10 12:00:00"
        raise table.build_error(cause, line_numbers[row])
    return times.cast(pl.Int64).set(is_invalid, None)


def _select_visitor_column(table: RawTable, default_index: int) -> int:
    """Return the first visitor column with the most values. `user_id` is often set only after a sign-in."""
    candidates = list_matching_indices(table.names, "visitor")
    if len(candidates) < 2 or table.is_event_export:
        return default_index
    return max(candidates, key=lambda index: table.get_strings(index).count())


def _add_drop_reasons(table: RawTable, rows: pl.DataFrame) -> pl.DataFrame:
    visitors = replace_null_values(rows["visitor"])
    rows = rows.with_columns(normalize_integers(visitors) if visitors.dtype == pl.String else visitors)
    if len(rows) and not rows["visitor"].count():
        raise InputError(table.label, "no row has a visitor; specify its column with --columns visitor=NAME")
    reason = pl.when(pl.col("visitor").is_null()).then(drop_reasons.NO_CLIENT).otherwise(drop_reasons.VIEW)
    if "event" in rows.columns:
        is_page_view = find_page_views(rows["event"], table.is_event_export)
        reason = (
            pl.when(~is_page_view)
            .then(drop_reasons.OTHER_EVENT)
            .when(pl.col("page").is_null())
            .then(drop_reasons.MALFORMED)
            .otherwise(reason)
        )
    elif rows["page"].cast(pl.String).is_in(["$pageview", "page_view"]).any():
        logger.warning(
            f"{table.label}: no column holds URLs, so the event names are the pages. "
            "Export the page's URL, or specify it with --columns page=NAME."
        )
    return rows.with_columns(reason.cast(pl.UInt8).alias(DROP_REASON))


def _check_not_null(table: RawTable, rows: pl.DataFrame, column: str) -> None:
    if len(null_rows := rows.filter(pl.col(column).is_null())):
        raise table.build_error(f"the {column} is missing", null_rows[_LINE_NUMBER][0])


def _check_precision(table: RawTable, values: pl.Series, line_numbers: pl.Series, column: str) -> None:
    """Raise `InputError` if a spreadsheet or a float has rounded off digits that distinguish `values`."""
    if values.dtype.is_float() and column == "visitor":
        rounded_rows = (values.abs() >= MAX_EXACT_FLOAT).arg_true()
    elif values.dtype == pl.String and len(rows := values.str.contains(_SCIENTIFIC_NOTATION).arg_true()):
        digits, exponents = values.gather(rows).str.extract_groups(_SCIENTIFIC_NOTATION).struct.unnest()
        required_counts = (exponents.cast(pl.Int64) + 1).clip(
            None, _SECOND_DIGITS if column == "time" else None
        )
        # Trailing zeros are omitted, so the longest value shows the precision.
        rounded_rows = rows.filter(required_counts > digits.str.count_matches(r"\d").max())
    else:
        return
    if len(rounded_rows):
        cause = (
            f"the {column} {values[rounded_rows[0]]} was rounded, as a spreadsheet rounds long numbers; "
            "export the table again, and keep the column as text"
        )
        raise table.build_error(cause, line_numbers[rounded_rows[0]])


def normalize_integers(ids: pl.Series) -> pl.Series:
    """Rewrite "7.0" as "7", since an integer column with nulls is often saved as floats."""
    if not ids.str.contains(r"\.0+$|[eE]\+").any():
        return ids
    numbers = ids.cast(pl.Float64, strict=False)
    is_integer = (numbers % 1 == 0) & (numbers.abs() < MAX_EXACT_FLOAT)
    if numbers.null_count() == ids.null_count() and is_integer.all():
        return numbers.cast(pl.Int64).cast(pl.String)
    return ids
