"""The data that only a log gives: errors, searches, robots and response times."""

from typing import Any

import polars as pl

from footpath.analysis.errors import compute_errors
from footpath.analysis.response_times import compute_response_times
from footpath.analysis.robots import compute_robot_pages, compute_robots
from footpath.analysis.searches import compute_searches
from footpath.model.clickstream import Clickstream
from footpath.paths.reconstruction import Reconstruction
from footpath.report.labels import Labels
from footpath.report.names import NameTable, format_hosts, format_values
from footpath.report.rankings import MIN_PUBLISHED_VISITORS

_MAX_ROWS = 200
_MAX_PAGES_PER_ROBOT = 10


def list_health_screens(clickstream: Clickstream) -> list[str]:
    """Return the keys of `HEALTH_BUILDERS` that the input has data for."""
    search_terms = clickstream.columns.get("search_term")
    has_data = {
        "errors": clickstream.events is not None,
        "searches": search_terms is not None and search_terms.dictionary.is_not_null().any(),
        "robots": clickstream.robots is not None,
    }
    return [screen for screen, is_available in has_data.items() if is_available]


def build_error_data(reconstruction: Reconstruction, names: NameTable, is_published: bool) -> dict[str, Any]:
    """Return the top errors. A row has the page that had the link as `source`, or the other site as `host`."""
    table = compute_errors(reconstruction)
    rows, referrer = table.head(_MAX_ROWS), pl.col("referrer")
    is_page = referrer.str.contains("/")
    rows = rows.with_columns(source=pl.when(is_page).then(referrer), host=pl.when(~is_page).then(referrer))
    rows = rows.drop("referrer").with_columns(host=pl.Series(format_hosts(rows["host"]), dtype=pl.String))
    return {"rows": names.encode_rows(rows), "is_truncated": len(table) > _MAX_ROWS}


def build_search_data(reconstruction: Reconstruction, names: NameTable, is_published: bool) -> dict[str, Any]:
    """Return the top terms. If `is_published`, those of too few visitors are only counted."""
    table = compute_searches(reconstruction)
    shown = table.filter(pl.col("visitors") >= (MIN_PUBLISHED_VISITORS if is_published else 0))
    rows = shown.head(_MAX_ROWS)
    return {
        "rows": rows.with_columns(format_values(rows["term"])).to_dicts(),
        "is_truncated": len(shown) > _MAX_ROWS,
        "hidden_term_count": len(table) - len(shown),
    }


def build_robot_data(reconstruction: Reconstruction, names: NameTable, is_published: bool) -> dict[str, Any]:
    """Return the top robots, each with its `top_pages`. If `is_published`, those are pages that people viewed."""
    clickstream, keys = reconstruction.clickstream, ["name", "category"]
    table, pages = compute_robots(reconstruction), compute_robot_pages(reconstruction)
    if is_published:  # A link preview can reveal a URL that was only shared in private.
        pages = pages.filter(
            pl.col("page").is_in(clickstream.pages.filter(clickstream.views_per_page > 0).implode())
        )
    top_pages = pages.filter(pl.int_range(pl.len()).over(keys) < _MAX_PAGES_PER_ROBOT).partition_by(
        keys, as_dict=True
    )
    rows = table.head(_MAX_ROWS).rename({"pages": "page_count"}).to_dicts()
    for row in rows:
        row["top_pages"] = names.encode_rows(
            top_pages.get((row["name"], row["category"]), pages.clear()).drop(keys)
        )
    return {"rows": rows, "is_truncated": len(table) > _MAX_ROWS}


def build_response_time_data(reconstruction: Reconstruction, labels: Labels) -> dict[str, list[Any]] | None:
    """Return the columns of `compute_response_times` for the pages with a `label`, or None without times."""
    if (table := compute_response_times(reconstruction)) is None:
        return None
    table = table.with_columns(label=labels.label_by_page[table["page_id"].to_numpy()]).filter(
        pl.col("label") >= 0
    )
    return (
        table.drop("page_id", "page")
        .sort("label")
        .with_columns(pl.col(pl.Float64).round(3))
        .to_dict(as_series=False)
    )


HEALTH_BUILDERS = {"errors": build_error_data, "searches": build_search_data, "robots": build_robot_data}
