"""Conversion of a table's rows to views. Rows are not cleaned or deduplicated."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl

from footpath.ingest.tables.columns import DROP_REASON, extract_columns
from footpath.ingest.tables.optional_columns import (
    OPTIONAL_COLUMN_NAMES,
    add_tag_columns,
    build_optional_columns,
)
from footpath.ingest.tables.pages import name_pages
from footpath.ingest.tables.raw import RawTable
from footpath.ingest.tables.reader import REQUIRED_VIEW_COLUMNS, describe_table, read_auxiliary_table
from footpath.model import drop_reasons
from footpath.model.clickstream import (
    FIRST_SOURCE,
    NO_REFERRER,
    WITHHELD,
    Clickstream,
    DropCounts,
    Views,
    keep_page_names,
)
from footpath.model.labeled_views import LabeledViews
from footpath.options import Table
from footpath.options.reading import ReadOptions
from footpath.runtime.arrays import Int32Array, compute_offsets
from footpath.runtime.errors import InputError
from footpath.runtime.memory import create_execution_context
from footpath.urls.masking import mask_like_pages
from footpath.urls.page_names import PageNaming, normalize_pages
from footpath.urls.view_filter import ViewFilter

_OPTIONAL_COLUMNS = ("referrer", "view", "parent", "confidence", *OPTIONAL_COLUMN_NAMES)
# An IPv4 address, also an anonymized one, or an IPv6 address, anywhere in a visitor's name.
_IP_ADDRESS_PATTERN = r"(?i)(?:\d{1,3}\.){3}(?:\d|x)|(?:[0-9a-f]{1,4}:){7}[0-9a-f]|[0-9a-f]::|::[0-9a-f]"


def read_view_tables(tables: Sequence[RawTable], options: ReadOptions) -> Clickstream:
    """Return the clickstream of the rows of all `tables`."""
    frames = [
        _apply_exported_parents(
            extract_columns(table, REQUIRED_VIEW_COLUMNS, _OPTIONAL_COLUMNS, options, can_drop_rows=True)
        )
        for table in tables
    ]
    return build_table_clickstream(pl.concat(frames, how="diagonal_relaxed"), options)


def build_table_clickstream(rows: pl.DataFrame, options: ReadOptions | None = None) -> Clickstream:
    """Return the clickstream of `rows`, after the period, page filters and groups in `options`."""
    options = options or ReadOptions()
    view_filter, row_count, dropped = ViewFilter.from_options(options), len(rows), Counter[str]()

    def drop_rows(rows: pl.DataFrame, reason: int, is_kept: pl.Expr) -> pl.DataFrame:
        kept_rows = rows.filter(is_kept)
        dropped[drop_reasons.NAMES[reason]] += len(rows) - len(kept_rows)
        return kept_rows

    for reason in set(rows.get_column(DROP_REASON, default=pl.Series()).unique()) - {drop_reasons.VIEW}:
        rows = drop_rows(rows, reason, pl.col(DROP_REASON) != reason)
    rows, hosts, has_only_urls = name_pages(add_tag_columns(rows), options)
    rows = drop_rows(rows, drop_reasons.OTHER_SITE, pl.col("page").is_not_null())
    if view_filter.drops_views:
        is_in_period = pl.col("time").is_between(view_filter.since, view_filter.until, "left")
        rows = drop_rows(rows, drop_reasons.OUT_OF_PERIOD, is_in_period)
        rows = drop_rows(
            rows, drop_reasons.EXCLUDED, pl.col("page").map_batches(view_filter.is_allowed, pl.Boolean)
        )
    rows = rows.with_columns(
        view_filter.apply_groups(rows["page"]), view_filter.apply_groups(rows["referrer"])
    )
    is_numbered = not options.keep_addresses and _has_ip_addresses(rows["visitor"])
    if is_numbered:  # By first view, as in a log, since the order of the addresses would reveal them.
        rows = rows.sort(pl.col("time").min().over("visitor"), "visitor", "time", maintain_order=True)
    else:
        rows = _sort_rows(rows)
    views, pages, visitor_names = _build_views(rows)
    sources = rows["source"].drop_nulls().unique(maintain_order=True)
    source_ids = _encode_values(rows["source"], sources)
    has_source = source_ids >= 0
    views.referrer[has_source] = FIRST_SOURCE - source_ids[has_source]
    views.referrer[rows["is_withheld"].to_numpy()] = WITHHELD
    parts = views.split_into_parts()
    return Clickstream(
        parts=parts,
        columns=build_optional_columns(rows, parts),
        pages=pages,
        sources=sources,
        drop_counts=DropCounts(row_count, drop_reasons.sort_by_count(+dropped)),
        is_table=not (hosts and has_only_urls),
        visitor_names=None if is_numbered else visitor_names,
        private_visitor_names=visitor_names if is_numbered else None,
        sites=hosts,
        options=options,
        normalize_pages=partial(_normalize_targets, options, pages) if hosts else keep_page_names,
        context=create_execution_context(options.memory),
    )


def _normalize_targets(options: ReadOptions, pages: pl.Series, targets: pl.Series) -> pl.Series:
    names = normalize_pages(targets, PageNaming.from_options(options))
    return ViewFilter.from_options(options).apply_groups(mask_like_pages(names, pages, options.keep_unmasked))


def _has_ip_addresses(visitors: pl.Series) -> bool:
    return visitors.dtype == pl.String and visitors.unique().str.contains(_IP_ADDRESS_PATTERN).any()


def _apply_exported_parents(rows: pl.DataFrame) -> pl.DataFrame:
    """If `rows` are footpath's own `views`, make each parent's page the referrer of its child.

    A table of labeled views has no `confidence`. Its parents are the truth, which no method may see.
    """
    if {"view", "parent", "confidence"} <= set(rows.columns):
        rows = rows.with_columns(pl.col("view", "parent").cast(pl.String))
        parents = rows.select("visitor", parent="view", parent_page="page").unique(["visitor", "parent"])
        rows = rows.join(parents, on=["visitor", "parent"], how="left", maintain_order="left")
        rows = rows.with_columns(referrer=pl.coalesce("parent_page", pl.col("^referrer$")))
    return rows.drop("view", "parent", "confidence", "parent_page", strict=False)


def read_labeled_views(table: Table, options: ReadOptions | None = None) -> LabeledViews:
    """Read a `table` that has `view` and `parent` columns, a `visit` column, or all three."""
    label = describe_table(table)
    optional = ("referrer", "view", "parent", "visit", "returns_to")
    rows = _sort_rows(read_auxiliary_table(table, REQUIRED_VIEW_COLUMNS, optional, options))
    has_parents = {"view", "parent"} <= set(rows.columns)
    if has_parents and "returns_to" in rows.columns:
        # A page that the Back button displays again is neither a click nor an entry.
        rows = rows.filter(pl.col("returns_to").is_null())
    if not has_parents and "visit" not in rows.columns:
        raise InputError(label, "the table needs view and parent columns, or a visit column")
    parent_rows = _find_parent_rows(rows, label) if has_parents else None
    visit_ids = None
    if "visit" in rows.columns:
        first_row = pl.col("row").min().over("visitor", "visit")
        visit_ids = rows.with_row_index("row").select(first_row).to_series().to_numpy().astype(np.int64)
    return LabeledViews(label, *_build_views(rows), parent_rows, visit_ids)


def _sort_rows(rows: pl.DataFrame) -> pl.DataFrame:
    """Sort `rows` by visitor and time. Visitors sort numerically if all of them are integers."""
    integer_visitors = rows["visitor"].cast(pl.Int64, strict=False)
    if (integer_visitors.cast(pl.String) == rows["visitor"].cast(pl.String)).all(ignore_nulls=False):
        rows = rows.with_columns(integer_visitors)
    return rows.sort("visitor", "time", maintain_order=True)


def _build_views(rows: pl.DataFrame) -> tuple[Views, pl.Series, pl.Series]:
    """Return the views of the sorted `rows`, the page names and the visitor names."""
    visitor_runs = rows["visitor"].rle().struct.unnest()
    pages = rows["page"].unique(maintain_order=True)
    referrer_ids = np.full(len(rows), NO_REFERRER, np.int32)
    if "referrer" in rows.columns:
        referrer_ids = _encode_values(rows["referrer"], pages)
    views = Views(
        compute_offsets(visitor_runs["len"].to_numpy()),
        rows["time"].to_numpy(writable=True),
        _encode_values(rows["page"], pages),
        referrer_ids,
    )
    return views, pages, visitor_runs["value"].alias("visitor")


def _encode_values(values: pl.Series, categories: pl.Series) -> Int32Array:
    """Return the index of each of `values` in `categories`, or -1."""
    indices = values.cast(pl.Enum(categories), strict=False).to_physical().cast(pl.Int32)
    return indices.fill_null(-1).to_numpy(writable=True)


def _find_parent_rows(rows: pl.DataFrame, label: str) -> Int32Array:
    """Return the row index of each view's parent, or -1. `label` names the table in errors."""
    rows = rows.select("visitor", pl.col("view", "parent").cast(pl.String)).with_row_index("row")
    if len(duplicates := rows.filter(pl.struct("visitor", "view").is_duplicated())):
        raise InputError(label, f"view {duplicates['view'][0]} occurs more than once")
    parents = rows.select("visitor", parent="view", parent_row="row")
    rows = rows.join(parents, on=["visitor", "parent"], how="left", maintain_order="left")
    has_earlier_parent = (pl.col("parent_row") < pl.col("row")).fill_null(False)
    if len(invalid_rows := rows.filter(pl.col("parent").is_not_null() & ~has_earlier_parent)):
        view, parent = invalid_rows.select("view", "parent").row(0)
        raise InputError(
            label, f"the parent of view {view} is {parent}, which is not an earlier view of its visitor"
        )
    return rows["parent_row"].cast(pl.Int32).fill_null(-1).to_numpy(writable=True)
