"""The optional columns that a table of views brings itself, such as `device` or `utm_campaign`."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from footpath.model.clickstream import Views
from footpath.model.columns import COLUMN_GROUPS, TAGGED_TARGET, VIEW_COLUMNS, ColumnValues, Dictionaries
from footpath.runtime.arrays import factorize
from footpath.urls.parameters import TAGGED_URL, classify_mediums

OPTIONAL_COLUMN_NAMES = tuple(column.name for column in VIEW_COLUMNS)


def add_tag_columns(rows: pl.DataFrame) -> pl.DataFrame:
    """Fill the columns for campaign tags from the URLs in `page`, where `rows` have no value of their own."""
    if len(urls := rows["page"].filter(rows["page"].str.contains(TAGGED_URL)).unique()):
        for group in (group for group in COLUMN_GROUPS if TAGGED_TARGET in group.origins):
            for values in group.unpack(group.parse(TAGGED_TARGET, urls)).masked:
                rows = _fill_column(
                    rows, rows["page"].replace_strict(urls, values, default=None), values.name
                )
    if "medium" in rows:
        mediums, indices = factorize(rows["medium"].cast(pl.String))
        rows = _fill_column(rows, classify_mediums(mediums).gather(indices), "channel")
    return rows


def build_optional_columns(rows: pl.DataFrame, parts: Sequence[Views]) -> dict[str, ColumnValues]:
    """Return the optional columns of `rows`, which are in the order of `parts`. Values stay as they are."""
    part_ends, columns = np.cumsum([len(part.time) for part in parts]), {}
    for column in (column for column in VIEW_COLUMNS if column.name in rows):
        values = rows[column.name]
        if column.dtype.is_numeric():
            values = values.cast(pl.Float64, strict=False).round()
        dictionary, ids = factorize(values.cast(column.dtype, strict=False))
        if len(dictionary) > 1:
            dictionaries = Dictionaries(dictionary.to_frame(column.name))
            columns[column.name] = ColumnValues(column.name, dictionaries, np.split(ids, part_ends[:-1]))
    return columns


def _fill_column(rows: pl.DataFrame, values: pl.Series, name: str) -> pl.DataFrame:
    return rows.with_columns(
        (rows[name].cast(pl.String).fill_null(values) if name in rows else values).alias(name)
    )
