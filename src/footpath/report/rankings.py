"""The values of a key, such as `source` or `entry`, ranked by their number of visits and masked for display."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from footpath.analysis.accumulators import ArraySum
from footpath.analysis.filters import list_filter_keys
from footpath.analysis.ranking import select_top_keys
from footpath.options.filters import parse_condition
from footpath.paths.reconstruction import Part, Reconstruction
from footpath.report.names import NameTable, Rows, format_values
from footpath.runtime.arrays import (
    Int32Array,
    Int64Array,
    expand_offsets,
    pack_pairs,
    sort_unique,
    unpack_pairs,
)

DEFAULT_RANKING_ROWS = 50
MIN_PUBLISHED_VISITORS = (
    3  # Text that fewer visitors sent, such as a campaign in one e-mail, may identify them.
)
PAGE_KEYS = ("entry", "exit", "page")
_VISITOR_KEYS = ("visit", "visitor", "address")
_TAG_KEYS = ("source_name", "medium", "campaign")  # Their values can come from a landing URL's query.


def list_keys(reconstruction: Reconstruction) -> list[str]:
    """Return the keys that the log has values for, and that visits can be ranked by."""
    return [key for key in list_filter_keys(reconstruction) if key != "views"]


def build_ranking(
    reconstruction: Reconstruction, key: str, top: int, names: NameTable, *, is_published: bool
) -> Rows:
    """Return the `top` values of `key`, each with its visits. The value is None where the log has none."""
    if key == "page":
        values, counts = reconstruction.clickstream.pages, _count_visits_by_page(reconstruction)
    else:
        attribute = reconstruction.attributes.get_values(key)
        values, total = attribute.dictionary.cast(pl.String), ArraySum(len(attribute.dictionary))
        reconstruction.map_visits(
            lambda part: total.add(np.bincount(attribute.get_codes(part), minlength=len(values)))
        )
        counts = total.counts
    if is_published:
        counts[values.is_in(find_private_values(reconstruction, key).implode()).fill_null(False)] = 0
    codes = np.flatnonzero(counts)
    rows = select_top_keys(pl.DataFrame({"key": codes, "count": counts[codes]}), values, top)
    return encode_values(rows.select(value="name", visits="count"), key, names)


def encode_values(table: pl.DataFrame, key: str, names: NameTable) -> Rows:
    """Return the rows of `table`, whose `value` column has values of `key`, with display names."""
    table = table.cast({"value": pl.String})
    if key in PAGE_KEYS:
        return [row | {"value": names.intern_name(row["value"])} for row in names.encode_rows(table)]
    return names.encode_rows(table.with_columns(format_values(table["value"])))


def find_private_values(reconstruction: Reconstruction, key: str) -> pl.Series:
    """Return the values of `key` that a published report must omit: tags that too few visitors had."""
    if key not in _TAG_KEYS:
        return pl.Series(dtype=pl.String)
    attributes = reconstruction.attributes
    attribute = attributes.get_values(key)
    visitor_counts = ArraySum(len(attribute.dictionary))

    def count_visitors(part: Part) -> None:
        visitor = expand_offsets(part.views.visitor_offsets)[part.visits.offsets[:-1]]
        visitor_counts.add(
            _count_distinct_owners(visitor, attribute.get_codes(part), len(attribute.dictionary))
        )

    reconstruction.map_visits(count_visitors)
    rare_values = attribute.dictionary.filter(visitor_counts.counts < MIN_PUBLISHED_VISITORS).drop_nulls()
    if key != "source_name":
        return rare_values
    referrer_names = attributes.classified_sources["source_name"].head(
        len(reconstruction.clickstream.sources) + 1
    )
    return rare_values.filter(~rare_values.is_in(referrer_names.implode()))


def format_filters(reconstruction: Reconstruction, filters: Sequence[str]) -> list[str]:
    """Return `filters`, which selected `reconstruction`, without the values that must not be published."""

    def format_filter(key: str, relation: str, value: str) -> str:
        values = pl.Series([value])
        private_values = find_private_values(reconstruction.unfiltered, key).str.to_lowercase()
        # A wildcard could single out a private value too.
        if key in _VISITOR_KEYS or value.lower() in private_values or (key in _TAG_KEYS and "*" in value):
            value = "…"
        elif key in PAGE_KEYS:
            value = NameTable(reconstruction.clickstream).format_names(values)[0]
        elif key not in ("start", "end"):
            value = format_values(values)[0]
        return f"{key}{relation}{value}"

    return [format_filter(*parse_condition(text)) for text in filters]


def _count_visits_by_page(reconstruction: Reconstruction) -> Int64Array:
    total = ArraySum(page_count := len(reconstruction.clickstream.pages))
    reconstruction.map_visits(
        lambda part: total.add(
            _count_distinct_owners(expand_offsets(part.visits.offsets), part.views.page, page_count)
        )
    )
    return total.counts


def _count_distinct_owners(owners: Int32Array, codes: Int32Array, code_count: int) -> Int64Array:
    """Return the number of distinct `owners` that have each code."""
    _, distinct_codes = unpack_pairs(sort_unique(pack_pairs(owners, codes)))
    return np.bincount(distinct_codes, minlength=code_count)
