import polars as pl
import pytest

import footpath
from footpath.analysis.page_lookup import UnknownPageError, resolve_pages
from tests.analysis.browsing import build_traffic

PAGES = [
    "/",
    "/pricing",
    "/blog/",
    "/blog/a",
    "/blog/2025/b",
    "/a.b(c",
    "/axb(c",
    "/shop/*/cart",
    "/shop/1/cart",
]


def resolve_names(query, traffic):
    clickstream = traffic._clickstream
    return set(clickstream.pages.filter(pl.Series(resolve_pages(query, clickstream))))


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("/blog/", {"/blog/"}),
        ("/blog/*", {"/blog/", "/blog/a"}),
        ("/blog/**", {"/blog/", "/blog/a", "/blog/2025/b"}),
        ("/a.b(*", {"/a.b(c"}),
        ("/shop/*/cart", {"/shop/*/cart"}),
        ("https://example.com/pricing", {"/pricing"}),
        ("https://example.com", {"/"}),
    ],
)
def test_a_query_resolves_to_pages(query, expected):
    assert resolve_names(query, build_traffic(PAGES)) == expected


@pytest.mark.slow
def test_a_url_is_normalized_like_the_pages_of_the_log(data):
    traffic = footpath.read(data / "logs" / "university-2011.log.gz")
    assert resolve_names("https://example.com/%7Eucoluk/bm/?utm_source=x#top", traffic) == {"/~ucoluk/bm/"}


@pytest.mark.parametrize(
    ("query", "nearest"),
    [("/pricng", "/pricing"), ("/PRICING/", "/pricing"), ("/blog", "/blog/"), ("/blgo/a*", "/blog/a")],
)
def test_an_unknown_page_error_suggests_similar_pages(query, nearest):
    other_pages = [f"/page/{number}@1" for number in range(1000)]
    with pytest.raises(UnknownPageError) as error_info:
        build_traffic(PAGES, other_pages).next(query)
    assert error_info.value.nearest[0] == nearest
    assert len(error_info.value.nearest) == 5


@pytest.mark.parametrize("query", ["", None, 7, [], "é", "\ud800", "/x" * 9000, "*x" * 4000, "[", "/\0"])
def test_an_invalid_query_is_a_usage_error(query):
    with pytest.raises(footpath.UsageError):
        build_traffic(PAGES).next(query)
