"""Joins the spellings of one page: `/a`, `/a/` and `/a/index.html`, and on some servers `/A`."""

from collections.abc import Callable

import numpy as np
import polars as pl

from footpath.ingest.learning.evidence import Evidence
from footpath.ingest.requests import records
from footpath.runtime.arrays import Int32Array, Int64Array
from footpath.runtime.hashing import hash_strings

_INDEX_FILE = r"(?i-u)/(?:index|default)\.(?:s?html?|php|aspx?|jsp|cfm)"
_WINDOWS_PATH = r"(?i-u)\.(?:aspx?|ashx|axd)$"
_MIN_WINDOWS_SHARE = 0.2
_MIN_CASE_VARIANTS = 3
_SAME_SIZE = records.LOG_SIZE_SCALE // 128

# Takes the index of each URL's group or -1, and the number of groups. Returns each group's answered requests.
type RequestCounter = Callable[[Int32Array, int], Int64Array]


def compute_alias_keys(pages: pl.Series, ignore_case: bool) -> pl.Series:
    """Return a string for each page name that its aliases share."""
    keys = pages.str.strip_suffix("/")
    rows = pages.str.contains_any(["/?", "/index.", "/default."], ascii_case_insensitive=True).arg_true()
    if len(rows):
        keys.scatter(rows, pages.gather(rows).str.replace(rf"^([^?]*?)(?:{_INDEX_FILE}|/)?(\?|$)", "$1$2"))
    if ignore_case:
        path, query = keys.str.splitn("?", 2).struct.unnest()
        keys = path.str.to_lowercase() + ("?" + query).fill_null("")
    return keys


def detect_case_insensitivity(evidence: Evidence) -> str | None:
    """Return the evidence that the server ignores letter case in paths, or None if there is none."""
    paths = (
        evidence.requests.filter(pl.col("role") == records.PAGE)
        .group_by("path")
        .agg(count=pl.len(), size=pl.col("log_size").filter(pl.col("log_size") > 0).median())
    )
    if not paths["path"].str.contains("[A-Z]").any():
        return None
    windows_share = np.average(paths["path"].str.contains(_WINDOWS_PATH), weights=paths["count"])
    if windows_share >= _MIN_WINDOWS_SHARE:
        return f"{windows_share:.0%} of pages are ASP pages, whose servers ignore case."
    size = pl.col("size")
    variants = paths.group_by(pl.col("path").str.to_lowercase()).agg(
        spellings=size.count(), spread=size.max() - size.min()
    )
    spreads = variants.filter(pl.col("spellings") > 1)["spread"]
    same_count = (spreads <= _SAME_SIZE).sum()
    if paths["size"].n_unique() > 2 and same_count >= max(_MIN_CASE_VARIANTS, 0.8 * len(spreads)):
        return f"{same_count:,} paths gave a response of the same size in another letter case."
    return None


def join_aliases(
    url_pages: Int32Array, names: pl.Series, ignore_case: bool, count_requests: RequestCounter
) -> tuple[pl.DataFrame, int]:
    """Point `url_pages` at each page's most requested spelling. `names` holds the name of each page ID.

    Return the other spellings as `alias` and `page`, and the number of answered requests that used them.
    """
    is_page = np.zeros(len(names), np.bool_)
    is_page[url_pages[url_pages >= 0]] = True
    page_ids = np.flatnonzero(is_page)
    keys = hash_strings(compute_alias_keys(names if is_page.all() else names.gather(page_ids), ignore_case))
    sorted_keys = np.sort(keys)
    shared_keys = sorted_keys[1:][sorted_keys[1:] == sorted_keys[:-1]]
    rows = (
        pl.Series(keys).is_in(pl.Series(shared_keys).implode()).arg_true().to_numpy()
        if len(shared_keys)
        else page_ids[:0]
    )
    spellings = pl.DataFrame({"id": page_ids[rows], "key": keys[rows], "alias": names.gather(page_ids[rows])})
    if spellings.is_empty():
        return spellings.select("alias", page="alias"), 0
    spelling_index = np.full(
        len(names) + 1, -1, np.int32
    )  # The last entry serves the URLs that are no pages.
    spelling_index[page_ids[rows]] = np.arange(len(rows))
    url_spellings = spelling_index[np.maximum(url_pages, -1)]
    spellings = spellings.with_columns(count=count_requests(url_spellings, len(rows)))
    most_requested = (
        pl.col("id", "alias").sort_by("count", "alias", descending=[True, False]).first().over("key")
    )
    spellings = spellings.with_columns(most_requested.name.prefix("page_"))
    url_pages[url_spellings >= 0] = spellings["page_id"].to_numpy()[url_spellings[url_spellings >= 0]]
    aliases = spellings.filter(pl.col("id") != pl.col("page_id")).sort("alias")
    return aliases.select("alias", page="page_alias"), int(aliases["count"].sum())
