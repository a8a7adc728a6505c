"""The script in Chromium, checked against the requests in nginx's log."""

import json
from urllib.parse import parse_qsl

import pytest

import footpath
from footpath.tracker.install import format_script_tag
from tests.tracker.browser import launch_chromium, open_visitor_tab, open_without_debugger
from tests.tracker.servers import serve_site, wait_until

pytestmark = pytest.mark.slow

LINKS = """
<a href="/a.html">a</a> <a href="/b.html">b</a> <a href="/b.html?quiet" rel="noreferrer">b</a>
<a href="/moved">b</a> <a href="/b.html?blank" target="_blank">b</a> <a href="#/inbox?token=SECRET">route</a>
<a href="#part">part</a>
"""
SPECULATION_RULES = {"prerender": [{"urls": ["/ahead.html?id=1", "/ahead.html?id=2"]}]}
FILES = {
    "a.html": format_script_tag(consent=False) + LINKS,
    "b.html": format_script_tag(consent=False) + LINKS,
    "asking.html": format_script_tag(consent=True) + '<a href="/asking.html?p=2">next</a>',
    "app.html": format_script_tag(consent=False)
    + LINKS
    + "<script>navigation.onnavigate = (event) => event.canIntercept && event.intercept()</script>",
    "eager.html": f"""{format_script_tag(consent=False)}<a href="/ahead.html?id=1">next</a>
        <script type="speculationrules">{json.dumps(SPECULATION_RULES)}</script>
        <script>(async () => {{
            const ready = async () => (await fetch("/now", {{cache: "no-store"}})).ok;
            while (!(await ready())) await new Promise(go => setTimeout(go, 50));
            document.links[0].click();
        }})()</script>""",
    "ahead.html": format_script_tag(consent=False)
    + "<script>onload = () => fetch(`/ran${location.search}&early=${document.prerendering}`)</script>",
}


@pytest.fixture(scope="module")
def browser():
    with launch_chromium() as chromium:
        yield chromium


@pytest.fixture
def server():
    with serve_site(FILES, "location = /moved { return 302 /b.html; }") as running_server:
        yield running_server


def wait_for_queries(server, request_count):
    """Return the parameters of the tracker's requests, of which there must be `request_count`."""
    lines = wait_until(
        lambda: len(lines := server.read_log_lines("px.gif")) >= request_count and lines,
        f"{request_count} requests",
    )
    assert len(lines) == request_count
    queries = [dict(parse_qsl(line.split()[6].partition("?")[2], True)) for line in lines]
    return sorted(queries, key=lambda query: int(query["_n"])) if request_count > 1 else queries


def wait_for_views(server, request_count):
    """Return each request's navigation type, its URL without the origin, and the index of its parent."""
    queries = wait_for_queries(server, request_count)
    indices = {query["_rnd"]: index for index, query in enumerate(queries)}
    return [
        (query["_k"], query["_url"].removeprefix(server.url), indices.get(query["_p"])) for query in queries
    ]


def flush_requests(tab, server):
    """Wait until any request that the page has made is in the log."""
    initial_count = len(server.read_log_lines("/flush"))
    tab.evaluate("setTimeout(() => fetch('/flush'), 100)")
    wait_until(lambda: len(server.read_log_lines("/flush")) > initial_count, "the page's last request")


@pytest.mark.parametrize("link", ["/b.html", "/b.html?quiet", "/moved", "/b.html?blank"])
def test_a_click_belongs_to_its_own_tab_when_two_show_one_page(browser, server, link):
    with open_visitor_tab(browser, server) as first:
        first.navigate("/a.html")
        wait_for_queries(server, 1)
        first.open_tab().navigate("/a.html")
        wait_for_queries(server, 2)
        first.open_in_new_tab(link, "left") if "blank" in link else first.click(link)
        assert wait_for_views(server, 3) == [
            ("n", "/a.html", None),
            ("n", "/a.html", None),
            ("n", "/b.html", 0),
        ]


@pytest.mark.parametrize("init_script", [None, "delete window.navigation"])
def test_a_site_that_sends_no_referrers_in_a_new_browser_and_an_old_one(browser, init_script):
    with (
        serve_site(FILES, "add_header Referrer-Policy no-referrer;") as server,
        open_visitor_tab(browser, server, init_script) as tab,
    ):
        tab.navigate("/a.html")
        tab.click("/b.html")
        tab.traverse_history(-1)
        tab.reload()
        tab.click("#/inbox?token=SECRET")
        assert {len(query["_h"]) for query in wait_for_queries(server, 5)} == {10 if init_script else 8}
        views = footpath.read(server.directory / "combined.log", tracked=True).views()
    assert views.select("page", "parent", "returns_to").rows() == [
        ("/a.html", None, None),
        ("/b.html", 0, None),
        ("/a.html", None, 0),
        ("/a.html#/inbox", 0, None),
    ]


def test_navigation_within_one_document(browser, server):
    with open_visitor_tab(browser, server) as tab:
        tab.navigate("/a.html")
        tab.click("#part")
        tab.evaluate("history.pushState(0, '', '/app/1'); history.replaceState(0, '', '/app/1?sort=up')")
        tab.evaluate("history.pushState(0, '', '/app/2')")
        tab.traverse_history(-1)
        tab.click("#/inbox?token=SECRET")
        pages = [(navigation_type, page) for navigation_type, page, _ in wait_for_views(server, 5)]
    assert pages == [
        ("n", "/a.html"),
        ("n", "/app/1"),
        ("n", "/app/2"),
        ("b", "/app/1"),
        ("n", "/app/1#/inbox"),
    ]


def test_no_secret_is_sent_or_stored(browser, server):
    with open_visitor_tab(browser, server) as tab:
        tab.navigate("/a.html?token=SECRET&p=12&up=SECRET#access_token=SECRET")
        tab.click("/b.html")
        first, second = wait_for_queries(server, 2)
        stored = tab.evaluate("JSON.stringify([localStorage, sessionStorage, document.cookie])")
    assert first["_url"] == second["_rf"] == f"{server.url}/a.html?p=12"
    assert first["_vID"] in stored
    assert "SECRET" not in stored + "".join(server.read_log_lines("px.gif"))


def test_global_privacy_control_overrides_consent(browser, server):
    with open_visitor_tab(browser, server, "navigator.globalPrivacyControl = true") as tab:
        tab.navigate("/a.html")
        tab.evaluate("footpathConsent(true)")
        tab.click("/b.html")
        flush_requests(tab, server)
        assert tab.evaluate("localStorage.length + sessionStorage.length") == 0
    assert server.read_log_lines("px.gif") == []


def test_consent_is_required_persisted_and_revocable(browser, server):
    with open_visitor_tab(browser, server) as tab:
        tab.navigate("/asking.html")
        flush_requests(tab, server)
        assert (server.read_log_lines("px.gif"), tab.evaluate("localStorage.length")) == ([], 0)
        tab.evaluate("footpathConsent(true); footpathConsent(true)")
        tab.click("/asking.html?p=2")
        wait_for_queries(server, 2)
        tab.evaluate("footpathConsent(false)")
        tab.traverse_history(-1)
        tab.reload()
        flush_requests(tab, server)
        assert tab.evaluate("localStorage.length + sessionStorage.length") == 0
    assert wait_for_views(server, 2) == [("n", "/asking.html", None), ("n", "/asking.html?p=2", 0)]


def test_refusal_persists_without_the_consent_attribute(browser, server):
    with open_visitor_tab(browser, server) as tab:
        tab.navigate("/a.html")
        wait_for_queries(server, 1)
        tab.evaluate("footpathConsent(false)")
        tab.click("/b.html")
        tab.click("/a.html")
        flush_requests(tab, server)
        assert tab.evaluate("localStorage.footpath") == "0"
        first_query = wait_for_queries(server, 1)[0]
        tab.evaluate("footpathConsent(true)")
        assert len({first_query["_vID"], *(query["_vID"] for query in wait_for_queries(server, 2))}) == 2


def test_intercepted_navigations_are_views(browser, server):
    with open_visitor_tab(browser, server) as tab:
        tab.navigate("/app.html")
        tab.click("/a.html")
        tab.click("/b.html")
        tab.traverse_history(-1)
        views = wait_for_views(server, 4)
    assert views[:3] == [("n", "/app.html", None), ("n", "/a.html", 0), ("n", "/b.html", 1)]
    assert views[3][:2] == ("b", "/a.html")


def test_blocked_storage_raises_no_error(browser, server):
    blocking_script = """
        Object.defineProperty(window, "localStorage", {get() { throw new Error("blocked") }});
        onerror = () => { window.failed = true }"""
    with open_visitor_tab(browser, server, blocking_script) as tab:
        tab.navigate("/a.html")
        tab.evaluate("history.pushState(0, '', '/app'); footpathConsent(true); footpathConsent(false)")
        assert tab.evaluate("[location.pathname, !!window.failed]") == ["/app", False]


def test_visit_expires_after_30_minutes_and_visitor_after_30_days(browser, server):
    aging_script = (
        "localStorage.footpath = JSON.stringify((s => (s.t -= %d, s))(JSON.parse(localStorage.footpath)))"
    )
    with open_visitor_tab(browser, server) as tab:
        tab.navigate("/a.html")
        for request_count, minutes in enumerate((29, 31, 30 * 24 * 60), 1):
            wait_for_queries(server, request_count)
            tab.evaluate(aging_script % (minutes * 60_000))
            tab.reload()
        queries = wait_for_queries(server, 4)
    assert [len({query[name] for query in queries}) for name in ("_ssID", "_vID")] == [3, 2]


def test_a_prerendered_page_counts_only_once_it_is_shown(server):
    with open_without_debugger(f"{server.url}/eager.html"):
        wait_until(lambda: len(server.read_log_lines("early=true")) == 2, "both pages to be prerendered", 20)
        wait_for_queries(server, 1)
        (server.directory / "site" / "now").touch()
        assert wait_for_views(server, 2) == [("n", "/eager.html", None), ("n", "/ahead.html?id=1", 0)]
    assert len(server.read_log_lines("GET /ahead.html")) == 2
