"""Resolves a page name, pattern or URL from the user to page IDs."""

import difflib
import re

import polars as pl

from footpath.model.clickstream import Clickstream
from footpath.runtime.arrays import BoolArray
from footpath.runtime.errors import UsageError
from footpath.urls.url_patterns import match_pages

_MAX_QUERY_LENGTH = 10_000
_SUGGESTION_COUNT = 5
_SHORTLIST_SIZE = 200  # Only this many names, chosen by shared trigrams, get the slow comparison by difflib.
_MAX_COMPARED_LENGTH = 200
# A URL parser would percent-encode the target and resolve its dot segments, but a table's pages are verbatim.
_HOST_AND_TARGET = re.compile(r"(?:https?://([^/?#]*))?(.*)", re.DOTALL)


class UnknownPageError(UsageError):
    """No page matches `given`. `nearest` has the most similar page names."""

    def __init__(self, given: str, nearest: list[str]) -> None:
        self.given, self.nearest = given, nearest
        super().__init__(given, nearest)

    def __str__(self) -> str:
        hint = f"the nearest are {', '.join(self.nearest)}" if self.nearest else "there are no page views"
        return f"no page matches {self.given!r}; {hint}"


def resolve_pages(query: str, clickstream: Clickstream, page_names: pl.Series | None = None) -> BoolArray:
    """Return a mask of the page IDs that match `query`: a page name, a pattern with `*` or `**`, or a URL.

    With `page_names`, the mask is of those instead of the pages of `clickstream`.
    """
    if not isinstance(query, str) or not query:
        raise UsageError(f"a page must be a non-empty string, such as /about, not {query!r}")
    query = query.encode(errors="replace").decode()  # Polars rejects lone surrogates.
    page_names = clickstream.pages if page_names is None else page_names
    is_match = page_names == query
    if is_match.any():
        return is_match.to_numpy()
    if len(query) > _MAX_QUERY_LENGTH:
        raise UsageError(f"no page has this name, which is over {_MAX_QUERY_LENGTH:,} characters long")
    if "*" in query:
        is_match = match_pages(page_names, [query], clickstream.site_profile.aliases)
    else:
        host, target = _HOST_AND_TARGET.findall(query)[0]
        name = clickstream.normalize_pages(pl.Series([target or "/"])).item()
        is_match = page_names.is_in([name, host.lower() + name])
    if not is_match.any():
        raise UnknownPageError(query, suggest_names(query, page_names))
    return is_match.to_numpy()


def find_counted_name(query: str, is_match: BoolArray, page_names: pl.Series) -> str:
    """Return the name of the one page that `query` resolved to, such as its `--group`, or else `query`."""
    is_single_page = "*" not in query and is_match.sum() == 1
    return page_names[int(is_match.argmax())] if is_single_page else query


def suggest_names(query: str, page_names: pl.Series) -> list[str]:
    """Return the `page_names` that are most similar to `query`, best first."""
    query = query.lower()[:_MAX_COMPARED_LENGTH]
    trigrams = list({query[start : start + 3] for start in range(max(len(query) - 2, 1))})
    name = pl.col("name")
    shared_count = name.str.extract_many(trigrams, ascii_case_insensitive=True, overlapping=True).list.len()
    similarity = shared_count / (name.str.len_bytes() + len(query))
    shortlist = page_names.to_frame("name").top_k(
        _SHORTLIST_SIZE, by=[similarity, name], reverse=[False, True]
    )

    def compute_sort_key(page: str) -> tuple[float, str]:
        return -difflib.SequenceMatcher(None, page.lower()[:_MAX_COMPARED_LENGTH], query).ratio(), page

    return sorted(shortlist["name"], key=compute_sort_key)[:_SUGGESTION_COUNT]
