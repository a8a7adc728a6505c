"""Labels: consecutive IDs for the pages, or the sections, that fit in a report, most viewed first."""

from typing import NamedTuple

import numpy as np
import polars as pl

from footpath.analysis.ranking import select_top_keys
from footpath.report.names import truncate_name
from footpath.runtime.arrays import Int32Array, Int64Array

MAX_PAGE_LABELS = 10_000
MAX_SECTION_LABELS = 500
_MAX_TOTAL_NAME_BYTES = 700_000
_MIN_SHARE_TO_SPLIT = 0.7  # A directory with this share of the views, such as /en/, is split further.
_MAX_SECTION_DEPTH = 3


class Labels(NamedTuple):
    label_by_page: Int32Array  # Indexed by page ID; -1 for a page without a label.
    names: pl.Series  # By label.
    view_counts: Int64Array  # By label.


def label_pages(pages: pl.Series, views_per_page: Int64Array) -> Labels:
    """Return a label for each of the most viewed `pages`."""
    return _label_most_viewed(pages, views_per_page, MAX_PAGE_LABELS)


def label_sections(pages: pl.Series, views_per_page: Int64Array) -> Labels:
    """Return a label for each section, such as `/docs/**`. A section of one page has that page's name."""
    page, directory = pl.col("page"), pl.col("directory")
    page_ids = np.flatnonzero(views_per_page)
    viewed_pages = pl.DataFrame(
        {"id": page_ids, "page": pages.gather(page_ids), "views": views_per_page[page_ids]}
    )
    sections = _assign_directories(viewed_pages).group_by(directory).agg("id", page.first(), pl.sum("views"))
    pattern = directory + pl.when(directory.str.ends_with("?")).then(pl.lit("*")).otherwise(pl.lit("/**"))
    names = sections.select(pl.when(pl.col("id").list.len() > 1).then(pattern).otherwise(page)).to_series()
    labels = _label_most_viewed(names, sections["views"].to_numpy(), MAX_SECTION_LABELS)
    members = sections.select("id", label=labels.label_by_page).explode("id").drop_nulls()
    label_by_page = np.full(len(pages), -1, np.int32)
    label_by_page[members["id"].to_numpy()] = members["label"].to_numpy()
    return labels._replace(label_by_page=label_by_page)


def _label_most_viewed(names: pl.Series, view_counts: Int64Array, max_labels: int) -> Labels:
    viewed_ids = np.flatnonzero(view_counts)
    counts = pl.DataFrame({"key": viewed_ids, "count": view_counts[viewed_ids]})
    top_rows = select_top_keys(counts, names, max_labels)
    total_name_bytes = np.cumsum([len(truncate_name(name).encode()) for name in top_rows["name"]])
    top_rows = top_rows.filter(total_name_bytes <= _MAX_TOTAL_NAME_BYTES)
    label_by_page = np.full(len(names), -1, np.int32)
    label_by_page[top_rows["key"].to_numpy()] = np.arange(len(top_rows))
    return Labels(label_by_page, top_rows["name"], top_rows["count"].to_numpy())


def _assign_directories(pages: pl.DataFrame) -> pl.DataFrame:
    """Add the `directory` of each `page`: the top-level one, or a subdirectory if that has most `views`."""
    directory = pl.col("directory")
    min_views_to_split = _MIN_SHARE_TO_SPLIT * int(pages["views"].sum())
    pages = pages.with_columns(directory=_extract_directory(1))
    for depth in range(2, _MAX_SECTION_DEPTH + 1):
        totals = pages.group_by(directory).agg(pl.sum("views"))
        dominant = totals.filter(pl.col("views") >= min_views_to_split)["directory"]
        if dominant.is_empty():
            break
        is_inside = pages["directory"] == dominant.item()
        split_pages = pages.with_columns(
            directory=pl.when(is_inside).then(_extract_directory(depth)).otherwise(directory)
        )
        if split_pages.filter(is_inside)["directory"].is_unique().all():
            break  # The dominant directory has no subdirectory with several pages.
        pages = split_pages
    return pages


def _extract_directory(depth: int) -> pl.Expr:
    """Return the host and first `depth` segments of `page`. Pages such as `/?p=7` get the directory `/?`."""
    return pl.col("page").str.extract(rf"^([^/?]*(?:/\?|(?:/[^/?]+){{0,{depth}}}))")
