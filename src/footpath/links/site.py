"""A site's URLs and host names, and the conversion of its request targets to links between page names."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import polars as pl
from ada_url import URL

from footpath.ingest.requests.kinds import is_view
from footpath.options.reading import ReadOptions
from footpath.urls.hosts import parse_site_option
from footpath.urls.masking import mask_public_pages, mask_secrets
from footpath.urls.page_names import PageNaming, normalize_pages
from footpath.urls.view_filter import ViewFilter

INDEX_FILE_PATTERN = r"/index\.html?(\?|$)"
_LINK_COLUMNS = ("source", "target")
_MAX_EXAMPLES = 3
_MAX_EXAMPLE_LENGTH = 80


class Url(NamedTuple):
    """An absolute HTTP(S) URL without credentials or a fragment."""

    origin: str  # Such as https://example.com:8443.
    host: str
    port: str  # Empty for the scheme's default port.
    target: str  # The path and query, as they appear in a log.

    @classmethod
    def parse(cls, url: str) -> Url:
        """Split a `url` that `resolve_reference` has normalized, whose target starts at the third slash."""
        scheme, _, authority, target = url.split("/", 3)
        return cls(*_parse_origin(f"{scheme}//{authority}"), f"/{target}")

    def with_target(self, target: str) -> Url:
        """Return the URL of `target` at the same origin."""
        return self._replace(target=target)

    def __str__(self) -> str:
        return self.origin + self.target


@lru_cache  # A site has many URLs and few origins.
def _parse_origin(url: str) -> tuple[str, str, str]:
    parsed = URL(url)
    return parsed.origin, parsed.hostname, parsed.port


def add_www_variants(hosts: Iterable[str]) -> set[str]:
    """Return each of `hosts` without its port, both with and without `www.`."""
    return {prefix + name for name in parse_site_option(list(hosts)) for prefix in ("", "www.")}


def build_page_links(
    targets: pl.Series, pairs: pl.DataFrame, documents: Sequence[int], read_options: ReadOptions
) -> pl.DataFrame:
    """Return the sorted, distinct links between two different pages, by page name.

    The `source` and `target` columns of `pairs` index `targets`. A link is dropped if either end is null,
    is not a page, or is excluded by `read_options`. `documents` also index `targets`: each of them that is
    in no link gets a link to itself, after the others.
    """
    view_filter = ViewFilter.from_options(read_options)
    is_on_site = targets.is_not_null()
    targets = targets.fill_null("/")
    names = _strip_index_file(normalize_pages(targets, PageNaming.from_options(read_options)))
    names = mask_public_pages(names, read_options.keep_unmasked)
    is_kept = is_on_site & is_view(targets, read_options) & view_filter.is_allowed(names)
    names = view_filter.apply_groups(names).set(~is_kept, None)

    # Sorting integer ranks is much faster than sorting pairs of strings.
    ranks = names.rank("dense").cast(pl.Int64) - 1
    rank_pairs = pl.DataFrame({column: ranks.gather(pairs[column]) for column in _LINK_COLUMNS})
    rank_pairs = rank_pairs.filter(pl.col("source") != pl.col("target"))
    radix = max(len(ranks), 1)
    keys = (rank_pairs["source"] * radix + rank_pairs["target"]).unique().sort()
    sorted_names = names.drop_nulls().unique().sort()
    sources, link_targets = keys // radix, keys % radix
    isolated = ranks.gather(pl.Series(documents, dtype=pl.UInt32)).drop_nulls().unique().sort()
    isolated = isolated.filter(~isolated.is_in(pl.concat([sources, link_targets]).implode()))
    return pl.DataFrame(
        {
            "source": sorted_names.gather(pl.concat([sources, isolated])),
            "target": sorted_names.gather(pl.concat([link_targets, isolated])),
        }
    )


def add_index_file_links(links: pl.DataFrame, pages: pl.Series) -> pl.DataFrame:
    """Copy the links of `/x/` to each `/x/index.html` that is in `pages` but not in `links`."""
    index_files = pages.filter(pages.str.contains(INDEX_FILE_PATTERN))
    if index_files.is_empty():
        return links
    is_linked = index_files.is_in(links["source"].implode()) | index_files.is_in(links["target"].implode())
    index_files = index_files.filter(~is_linked)
    aliases = pl.DataFrame({"directory": _strip_index_file(index_files), "file": index_files})
    for column in _LINK_COLUMNS:
        copies = links.join(aliases, left_on=column, right_on="directory")
        links = pl.concat([links, copies.with_columns(pl.col("file").alias(column)).drop("file")])
    return links


def format_example_pages(targets: Iterable[str], naming: PageNaming) -> str:
    """Return the first few `targets` for a message, as masked page names."""
    names = mask_secrets(normalize_pages(pl.Series(list(targets), dtype=pl.String), naming)).unique(
        maintain_order=True
    )
    examples = ", ".join(names.head(_MAX_EXAMPLES).str.slice(0, _MAX_EXAMPLE_LENGTH))
    return f"{examples} and more" if len(names) > _MAX_EXAMPLES else examples


def _strip_index_file(pages: pl.Series) -> pl.Series:
    return pages.str.replace(INDEX_FILE_PATTERN, "/$1")
