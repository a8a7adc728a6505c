"""Recognizes a table of HTTP requests, and writes its rows as the JSON lines that the log scanner reads."""

import io
from collections.abc import Mapping
from functools import cache
lazy from compression import zstd

import polars as pl

from footpath.ingest.formats import registry
from footpath.ingest.parsing.fields import FIELD_NAMES
from footpath.ingest.tables.columns import (
    check_required_columns,
    find_page_views,
    normalize_integers,
    parse_time_column,
)
from footpath.ingest.tables.headers import index_names, match_columns, normalize_name
from footpath.ingest.tables.raw import RawTable
from footpath.options.reading import ReadOptions, parse_column_names

# A column makes its table a log if most values match, since `status` may also be that of an order.
_VALUE_PATTERNS = {
    "status": r"^[1-5]\d\d\b",
    "method": r"(?i)^(?:GET|POST|HEAD|PUT|PATCH|DELETE|OPTIONS)$",
    "request": r"^[A-Z]+ \S+(?: HTTP/\S+)?$",
    "agent": r"\w/\d|Mozilla",
}
_SAMPLE_ROWS = 1000
_ROWS_PER_BATCH = 1 << 16
_FIELD_BY_COLUMN = {"page": "target", "visitor": "client", "address": "client"}  # As `--columns` names them.


def is_request_table(table: RawTable, options: ReadOptions) -> bool:
    """Return whether `table` has a column of HTTP statuses, methods or user agents, and so is a log."""
    if table.is_event_export:
        return False
    indices = _match_fields(table.names, parse_column_names(options.columns))
    for field in _VALUE_PATTERNS.keys() & indices.keys():
        values = table.get_strings(indices[field]).replace("-", None).drop_nulls().head(_SAMPLE_ROWS)
        values = normalize_integers(values)
        if 2 * values.str.contains(_VALUE_PATTERNS[field]).sum() > len(values):
            return "time" in indices
    return False


def write_log_lines(table: RawTable, options: ReadOptions) -> tuple[bytes, list[str]]:
    """Return `table` as zstd-compressed JSON lines, and their keys, which are field names.

    Each row keeps its line number: a comment stands for each line above the first row.
    """
    indices = _match_fields(table.names, parse_column_names(options.columns))
    if "client" not in indices and "forwarded" not in indices:
        check_required_columns(table.label, table.names, ["visitor"], options)
    if "target" not in indices and "request" not in indices:
        check_required_columns(table.label, table.names, ["page"], options)
    fields = pl.DataFrame({field: table.get_strings(index) for field, index in indices.items()})
    fields = fields.with_columns(
        normalize_integers(fields[name]) for name in ("status", "size") if name in indices
    )
    is_blank = fields.select(pl.all_horizontal(pl.all().is_null())).to_series()
    is_header = fields["time"].eq_missing(table.names[indices["time"]])
    rows = (~is_blank & ~is_header).arg_true()
    date = table.get_cells(indices["date"]).gather(rows) if "date" in indices else None
    cells = table.get_cells(indices["time"]).gather(rows)
    times = parse_time_column(table, cells, date, table.line_numbers.gather(rows), options, is_strict=False)
    times = pl.repeat(None, len(fields), dtype=pl.Int64, eager=True).scatter(rows, times)
    fields = fields.drop("date", strict=False).with_columns(
        time=times.cast(pl.Datetime("us")).dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")
    )
    if "request" not in indices:
        methods = pl.col("method").str.to_uppercase() if "method" in indices else pl.lit("GET")
        fields = fields.with_columns(method=methods)
    is_request = find_page_views(table.get_strings(_find_event_column(table.names, indices)), False)
    line = (
        pl.when(is_blank)
        .then(pl.lit(""))
        .when(is_header)
        .then(pl.lit("#"))
        .when(pl.lit(is_request))
        .then(pl.struct(fields.columns).struct.json_encode())
        .otherwise(pl.lit("{}"))
    )
    with zstd.open(content := io.BytesIO(), "wb", level=1) as file:
        file.write(b"#\n" * (next(iter(table.line_numbers), 1) - 1))
        for batch in fields.select(line).iter_slices(_ROWS_PER_BATCH):
            file.write((batch.to_series() + "\n").str.join().item().encode())
    return content.getvalue(), fields.columns


def _find_event_column(names: list[str], field_indices: Mapping[str, int]) -> int | None:
    index = match_columns(names, ["event"], {}).get("event")
    return None if index in field_indices.values() else index


def _match_fields(names: list[str], custom_names: Mapping[str, str]) -> dict[str, int]:
    """Return the index in `names` of each log field: by `custom_names`, by its name in a table, or in JSON."""
    index_by_name, indices = index_names(names), dict[str, int]()

    def assign_field(field: str, index: int | None) -> None:
        if index is not None and field in FIELD_NAMES and index not in indices.values():
            indices.setdefault(field, index)

    def assign_columns(**columns: str) -> None:
        for field, column in columns.items():
            assign_field(field, match_columns(names, [column], {}).get(column))

    for column, name in custom_names.items():
        assign_field(_FIELD_BY_COLUMN.get(column, column), index_by_name.get(normalize_name(name)))
    assign_columns(client="address", time="time", date="date", referrer="referrer")
    assign_columns(status="status", method="method", agent="agent")
    for name, field in _list_json_keys():
        assign_field(field, index_by_name.get(name))
    assign_columns(target="page", client="visitor", user="visitor")
    if "client" not in indices and "user" in indices:
        indices["client"] = indices["user"]
    return indices


@cache
def _list_json_keys() -> list[tuple[str, str]]:
    """Return each key of the JSON log formats as a normalized name, with its field."""
    keys = [key for entry in registry.LOG_FORMATS for key in entry.json_keys]
    for header, field in registry.REQUEST_HEADERS.items():
        keys += ((prefix + header, field) for prefix in ("", "http", "request", "cs"))
    keys += (key for entry in registry.LOG_FORMATS for key in entry.json_fallback_keys)
    return [(normalize_name(name), field) for name, field in keys]
