"""Names the pages of a table of views, and resolves its referrers to pages and sources."""

import re
from typing import NamedTuple
from urllib.parse import unquote

import polars as pl

from footpath.ingest.tables.raw import WITHHELD_REFERRER
from footpath.options.reading import ReadOptions
from footpath.urls.hosts import (
    get_site_names,
    is_well_known,
    normalize_hosts,
    parse_site_option,
)
from footpath.urls.masking import mask_hosts, mask_pages
from footpath.urls.page_names import PageNaming, normalize_pages

# A URL parser would normalize the target, which must stay as the table wrote it to match the `page` column.
_URL_PATTERN = r"^[^/]*//(?P<host>[^/?#]*)(?P<target>[^#]*)(?:#!?(?P<route>/[^?&=]+))?"
_PAGE_URL_PATTERN = r"(?i)^https?://[^/?#]"
_HOST_PATTERN = r"^(?:(?:[a-z0-9_-]+\.)+[a-z][a-z0-9-]+|localhost|:address|\(unknown\))$"
_RESERVED_ESCAPE = re.compile(r"(?i)%(?:2[356BF]|3[BDF])")  # Decoding one of these would change the URL.
_MIN_SITE_SHARE = 0.01


class NamedPages(NamedTuple):
    """The result of `name_pages`."""

    rows: pl.DataFrame  # With `page`, which is null for another site, `referrer`, `source` and `is_withheld`.
    hosts: list[str]  # Of the pages that are full URLs, most frequent first.
    has_only_urls: bool


def name_pages(rows: pl.DataFrame, options: ReadOptions) -> NamedPages:
    """Name each full URL in `rows` as a log's request is named, and any other page by one of its spellings."""
    if "referrer" not in rows.columns:
        rows = rows.with_columns(referrer=pl.lit(None, pl.String))
    counts = rows["page"].value_counts(name="count").sort("count", "page", descending=[True, False])
    is_url = counts["page"].str.contains(_PAGE_URL_PATTERN)
    urls, others = counts.filter(is_url), counts.filter(~is_url)["page"]
    urls = _split_urls(urls["page"]).with_columns(urls["count"])
    own_sites = parse_site_option(list(options.site))
    if len(own_sites):
        urls = urls.filter(pl.col("site").is_in(own_sites.implode()))
    site_counts = urls.group_by("site").agg(pl.sum("count"))["count"]
    has_several_sites = int((site_counts >= _MIN_SITE_SHARE * int(site_counts.sum())).sum()) > 1
    naming = PageNaming.from_options(options)

    def name_urls(parts: pl.DataFrame) -> pl.Series:
        names = normalize_pages(parts["target"], naming)
        if len(routed := parts["route"].is_not_null().arg_true()):  # Such as `#/inbox`.
            routes = normalize_pages(parts["route"].gather(routed), PageNaming())
            names = names.clone().scatter(routed, names.gather(routed) + "#" + routes)
        return mask_hosts(parts["site"]) + names if has_several_sites else names

    url_pages = name_urls(urls)
    # Each spelling maps to the most frequent one, or to the name that a URL has for the same page.
    spellings = pl.DataFrame({"page": pl.concat([url_pages, others.rename(url_pages.name)])})
    spellings = spellings.with_columns(key=_decode_paths(spellings["page"])).unique("key", keep="first")

    def find_pages(names: pl.Series) -> pl.Series:
        return _map_values(_decode_paths(names), spellings["key"], spellings["page"])

    referrers = rows["referrer"].drop_nulls().unique()
    is_referrer_url = referrers.str.contains(r"^[^/]*://")
    names, parts = referrers.filter(~is_referrer_url), _split_urls(referrers.filter(is_referrer_url))
    path = parts["target"].str.replace(r"\?.*", "").replace("", "/")
    parts = parts.with_columns(page=pl.coalesce(find_pages(parts["target"]), find_pages(path)))
    if not len(own_sites):  # Without `--site`, infer the sites whose URLs match the table's pages.
        matching = parts.filter(pl.col("page") != "/", ~is_well_known(parts["host"]))
        own_sites = urls["site"] if len(urls) else matching["site"]
    is_internal = parts["site"].is_in(own_sites.implode())
    if len(urls):
        parts = parts.with_columns(page=pl.coalesce(find_pages(name_urls(parts)), "page"))
    named_pages = find_pages(names)
    is_host = named_pages.is_null() & names.str.contains(_HOST_PATTERN)
    is_host &= ~get_site_names(names).is_in(own_sites.implode())
    resolved = pl.concat(
        [
            parts.select(
                "url",
                pl.when(is_internal).then("page"),
                source=pl.when(~is_internal).then(mask_hosts(parts["host"])),
            ),
            pl.select(url=names, page=named_pages, source=pl.when(is_host).then(names)),
        ]
    )
    rows = rows.with_columns(
        page=_map_values(
            rows["page"], pl.concat([urls["url"], others]), pl.concat([url_pages, find_pages(others)])
        ),
        referrer=_map_values(rows["referrer"], resolved["url"], resolved["page"]),
        source=_map_values(rows["referrer"], resolved["url"], resolved["source"]),
        is_withheld=rows["referrer"].eq_missing(WITHHELD_REFERRER),
    )
    if len(urls):
        rows = _mask_url_pages(rows, url_pages, options)
    hosts = urls.group_by("host").agg(pl.sum("count")).sort("count", "host", descending=[True, False])["host"]
    return NamedPages(rows, mask_hosts(hosts).unique(maintain_order=True).to_list(), others.is_empty())


def _mask_url_pages(rows: pl.DataFrame, url_pages: pl.Series, options: ReadOptions) -> pl.DataFrame:
    """Mask the pages that were named from URLs, with the evidence of who viewed them."""
    names = url_pages.unique()
    views = rows.select(
        page=pl.col("page").cast(pl.Enum(names), strict=False).to_physical().cast(pl.Int32),
        visitor=pl.col("visitor").rank("dense").cast(pl.Int64),
    ).drop_nulls()
    view_pages, view_visitors = (column.to_numpy(writable=True) for column in views)
    masked = mask_pages(names, view_pages, view_visitors, options.keep_unmasked)
    return rows.with_columns(pl.col("page", "referrer").replace(names, masked))


def _split_urls(urls: pl.Series) -> pl.DataFrame:
    """Return the columns `url`, `host`, `site`, `target` and `route`."""
    parts = urls.str.extract_groups(_URL_PATTERN).struct.unnest()
    hosts = normalize_hosts(parts["host"])
    return parts.with_columns(url=urls, host=hosts, site=get_site_names(hosts))


def _map_values(values: pl.Series, old: pl.Series, new: pl.Series) -> pl.Series:
    """Return the item of `new` for each of `values` that is in `old`, and null for the others."""
    mapping = pl.DataFrame({"old": old, "new": new}, schema={"old": pl.String, "new": pl.String})
    return values.to_frame("old").join(mapping, "old", "left", maintain_order="left")["new"]


def _decode_paths(names: pl.Series) -> pl.Series:
    """Return one key for all the percent-encodings of a path, and all the Unicode normal forms of a name."""
    rows = names.str.contains(r"^/.*%").arg_true()
    keys = [
        unquote(
            _RESERVED_ESCAPE.sub(lambda match: "%25" + match[0][1:].upper(), name), errors="backslashreplace"
        )
        for name in names.gather(rows)
    ]
    return (names.clone().scatter(rows, pl.Series(keys, dtype=pl.String)) if keys else names).str.normalize()
