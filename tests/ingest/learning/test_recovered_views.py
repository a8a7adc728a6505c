"""Views that made no page request: single-page navigation, cached pages and used prefetches."""

import polars as pl
import pytest

import footpath
from footpath.urls.data_routes import resolve_data_routes
from tests.ingest.learning.sites import SEARCH_ENGINE, Browser, list_clicks, make_log
from tests.logs import USER_AGENT, make_line, make_people_log

DATA_URLS = {
    "/b?_rsc=1x2y3": "/b",
    "/b?id=2&_rsc=1x2y3": "/b?id=2",
    "/_next/data/Bu1ld/blog/b.json": "/blog/b",
    "/_next/data/Bu1ld/index.json": "/",
    "/b/__data.json": "/b",
    "/__data.json": "/",
    "/b/_payload.json?a1-b2": "/b",
    "/page-data/blog/b/page-data.json": "/blog/b/",
    "/page-data/index/page-data.json": "/",
    "/blog/b.data": "/blog/b",
    "/_root.data": "/",
    "/b?_data=routes%2Fb": "/b",
}


def test_data_urls():
    targets = pl.Series([*DATA_URLS, "/x.database", "/b?my_rsc=1"])
    pages, is_data = resolve_data_routes(targets)
    assert pages.to_list() == [*DATA_URLS.values(), *targets[-2:]]
    assert is_data.to_list() == [True] * len(DATA_URLS) + [False] * 2


def test_a_data_request_is_a_view(read):
    browser = (
        Browser(0, "/a").click("/b/__data.json?x-sveltekit-invalidated=01").show("/b").click("/c/__data.json")
    )
    result = read(browser.lines)
    assert list_clicks(result.views) == [("/a", "/b"), ("/b", "/c")]
    assert result.views["is_recovered"].to_list() == [False, True, True]
    assert all(0.5 < confidence < 1 for confidence in result.views["confidence"][1:])
    assert read(browser.lines, no_recovery=True).pages == ["/a"]


@pytest.mark.parametrize("suffix", ["", "/__data.json"])
def test_a_hover_is_no_click(read, log, suffix):
    def browse(index):
        browser = Browser(index, "/")
        for page in (f"/a{index}", f"/b{index}"):
            browser.wait(30).load(f"{page}-hovered{suffix}").click(page + suffix, delay=3).show(page)
        return browser

    lines = make_log(10, browse)
    result = read(lines)
    assert list_clicks(result.views)[:2] == [("/", "/a0"), ("/a0", "/b0")]
    assert result.dropped["prefetch"] == 20
    assert "footpath tracker" in footpath.read(log(lines)).summary()["notices"][-1]
    assert len(read(lines, prefetching="no").views) == 50


def test_every_visible_link_is_prefetched(read):
    def prefetch_links(browser):
        for link in range(40):
            browser.load(f"{browser.page.rstrip('/')}/{link}?_rsc=a", 1)
        return browser

    def browse(index):
        return prefetch_links(
            prefetch_links(prefetch_links(Browser(index, "/")).wait(30).show("/7")).wait(30).show("/7/3")
        )

    views = read(make_log(5, browse)).views
    assert list_clicks(views) == [("/", "/7"), ("/7", "/7/3")] * 5
    assert views["time"].diff()[2].total_seconds() == 30


def test_a_request_reveals_its_referrer_but_going_back_is_no_click(read):
    browser = (
        Browser(0, "/a").wait(30).show("/b").load("/api/b").wait(30).show("/a").load("/api/a").click("/c")
    )
    assert list_clicks(read(browser.lines).views) == [("/a", "/b"), ("/a", "/c")]


def test_a_page_from_a_cache_begins_a_visit(read):
    lines = [
        *make_people_log(10),
        make_line("/s.css", 5000, "192.0.2.9", "/cached", agent=make_people_log(1)[0].split('"')[-2]),
    ]
    assert read(lines).views.filter("is_recovered")["page"].to_list() == ["/cached"]


NO_DISPLAY = {
    "an error page": lambda browser: browser.click("/gone", status=404).load("/404.png"),
    "a late page line": lambda browser: browser.show("/a").load("/early.png", -5),
    "an open tab": lambda browser: browser.load("/api/status", 7200).load("/lazy.png", 9000),
    "another origin": lambda browser: browser.show("/").load("/static.png", 30),
}


@pytest.mark.parametrize("case", NO_DISPLAY)
def test_what_reveals_no_view(read, case):
    assert read(NO_DISPLAY[case](Browser(1, "/a").wait(9)).lines).pages == ["/a"]


def test_a_search_engines_renderer_is_no_visitor(read):
    renderer = make_line(
        "/s.css", 50, "192.0.2.9", "/p1", agent="Mozilla/5.0 (compatible; MSIE 9.0; Windows NT 6.0)"
    )
    assert len(read([*make_people_log(10), renderer]).views) == 30


@pytest.mark.parametrize("mark", ["", ' "prefetch;anonymous-client-ip"'])
def test_a_page_prefetched_through_a_proxy_goes_to_its_visitor(log, mark):
    unmarked = ' "-"' if mark else ""
    lines = [
        make_line("/a", 0, "198.51.100.1", SEARCH_ENGINE, more=mark),
        make_line("/s.css", 8, referrer="/a", more=unmarked),
        make_line("/b", 40, referrer="/a", more=unmarked),
    ]
    visits = footpath.read(log(lines)).visits()
    assert visits.select("entry", "exit", "source").rows() == [("/a", "/b", "www.google.com")]


def test_a_proxied_prefetch_that_nobody_opens_is_no_view(read):
    android = USER_AGENT.replace("X11; Linux x86_64", "Linux; Android 10; K")
    prefetches = [make_line("/top", 9 * n, f"192.0.2.{n}", SEARCH_ENGINE, agent=android) for n in range(30)]
    assert read(make_people_log(12) + prefetches).dropped["prefetch"] == 30
    assert read(make_people_log(12, assets=False) + prefetches).pages.count("/top") == 30
