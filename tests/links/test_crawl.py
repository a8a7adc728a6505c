import asyncio
import gzip
import os
import pty
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import footpath
from footpath.links.crawl import MAX_CONSECUTIVE_FAILURES, MAX_QUERIES_PER_PAGE

pytestmark = pytest.mark.slow  # Every test starts an HTTP server.


class Handler(BaseHTTPRequestHandler):
    """A response is HTML, a tuple (status, headers, body), a function that writes one, or None for 404."""

    def do_GET(self):
        self.server.requested_paths.append(self.path)
        self.server.user_agents.add(self.headers["User-Agent"])
        response = self.server.get_response(self.path)
        with suppress(OSError):  # The crawler may close the connection.
            response(self) if callable(response) else self.write_response(response)

    def write_response(self, response):
        status, headers, body = (
            (200, {}, response) if isinstance(response, str) else response or (404, {}, "")
        )
        self.send_response(status)
        for name, value in ({"Content-Type": "text/html"} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode() if isinstance(body, str) else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def start_server():
    with ExitStack() as stack:

        def start(responses):
            server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
            server.get_response = responses if callable(responses) else responses.get
            server.requested_paths, server.user_agents, server.shutdown_event = [], set(), threading.Event()
            server.url = f"http://127.0.0.1:{server.server_port}"
            threading.Thread(target=server.serve_forever, args=(0.01,)).start()
            stack.callback(server.shutdown)
            stack.callback(server.shutdown_event.set)
            return server

        yield start


def crawl_site(server, **options):
    return set(footpath.site_links(server.url, **{"rate": 10_000} | options).iter_rows())


def make_page(*targets):
    return "".join(f'<a href="{target}">x</a>' for target in targets)


def make_redirect(location):
    return 302, {"Location": location}, ""


def send_retry_date(handler):
    handler.write_response((503, {"Retry-After": handler.date_time_string(time.time() + 2)}, ""))


def send_nothing(handler):
    handler.server.shutdown_event.wait()


def send_slowly(handler):
    handler.write_response("")
    while not handler.server.shutdown_event.wait(0.02):
        handler.wfile.write(b" ")


def send_endlessly(handler):
    handler.write_response(make_page("/a"))
    while True:
        handler.wfile.write(b" " * 65536)


def test_links_resolve_to_redirect_targets(start_server):
    site = start_server(
        {
            "/": make_page("docs", "/old#part", "/docs/index.html", "/guide.pdf", "/photo.png", "/gone"),
            "/docs": make_redirect("/docs/"),
            "/old": make_redirect("older"),
            "/older": make_redirect("/docs/a?utm_source=x"),
            "/docs/": make_page("a"),
            "/docs/index.html": make_page("a"),
            "/docs/a": '<base href="/"><iframe src="frame"></iframe>',
            "/docs/a?utm_source=x": "",
            "/frame": "",
            "/guide.pdf": (200, {"Content-Type": "application/pdf"}, make_page("/no")),
        }
    )
    expected = {
        ("/", "/docs/"),
        ("/", "/docs/a"),
        ("/", "/guide.pdf"),
        ("/docs/", "/docs/a"),
        ("/docs/a", "/frame"),
    }
    assert crawl_site(site) == expected
    assert len(site.requested_paths) == len(set(site.requested_paths))
    assert "/photo.png" not in site.requested_paths
    assert [agent.partition("/")[0] for agent in site.user_agents] == ["footpath"]


def test_external_urls_are_not_requested(start_server, caplog):
    other_site = start_server(lambda _: "")
    robots = f"Sitemap: {other_site.url}/sitemap.xml"
    site = start_server(
        {
            "/": make_page(other_site.url, "/out", "/a"),
            "/out": make_redirect(other_site.url),
            "/a": "",
            "/robots.txt": robots,
        }
    )
    assert crawl_site(site) == {("/", "/a")}
    assert other_site.requested_paths == []
    assert "Redirected off the site (1): /out" in caplog.text
    assert "Sitemaps on other hosts" in caplog.text


def test_robots_txt_applies_to_redirects(start_server, caplog):
    robots = "User-agent: *\nDisallow: /\n\nUser-agent: footpath\nDisallow: /private\nAllow: /private/open"
    pages = {
        "/": make_page("/private/a", "/private/open", "/go"),
        "/go": make_redirect("/private/b"),
        "/private/open": "",
    }
    site = start_server(pages | {"/robots.txt": robots})
    assert crawl_site(site) == {("/", "/private/a"), ("/", "/private/open"), ("/", "/private/b")}
    assert [path for path in site.requested_paths if "private" in path] == ["/private/open"]
    assert "Forbidden by robots.txt (2)" in caplog.text


@pytest.mark.parametrize("robots", ["User-agent: *\nDisallow: /", (500, {}, ""), send_nothing])
def test_nothing_is_crawled_if_robots_txt_disallows_or_fails(start_server, robots):
    site = start_server({"/": make_page("/a"), "/robots.txt": robots})
    with pytest.raises(footpath.InputError, match=r"no page could be crawled.*robots\.txt"):
        crawl_site(site, timeout="1s")
    assert "/" not in site.requested_paths


def test_sitemaps_add_orphan_pages(start_server, caplog):
    responses = {"/": "", "/alone": make_page("/"), "/bad.xml": "<urlset><url>"}
    site = start_server(responses)
    namespace = 'xmlns="http://www.sitemaps.org/schemas/sitemap/0.9"'
    entries = "".join(
        f"<sitemap><loc>{site.url}/{name}</loc></sitemap>" for name in ("1.gz", "bad.xml", "all.xml")
    )
    responses["/robots.txt"] = f"Sitemap: {site.url}/all.xml"
    responses["/all.xml"] = f"<sitemapindex {namespace}>{entries}</sitemapindex>"
    urls = f"<urlset {namespace}><url><loc>\n{site.url}/alone\n</loc></url></urlset>"
    responses["/1.gz"] = 200, {"Content-Type": "application/gzip"}, gzip.compress(urls.encode())
    assert crawl_site(site) == {("/alone", "/")}
    assert "Not XML or a list of URLs (1): /bad.xml" in caplog.text


def test_content_type_charset_is_used(start_server):
    body = gzip.compress(make_page("/ş").encode("iso-8859-9"))
    headers = {"Content-Type": "text/html; charset=iso-8859-9", "Content-Encoding": "gzip"}
    assert crawl_site(start_server({"/": (200, headers, body), "/%C5%9F": ""})) == {("/", "/%C5%9F")}


@pytest.mark.parametrize(
    ("get_links", "options", "max_requests", "reason"),
    [
        (lambda index: [f"/calendar/{index}"], {"max_depth": 5}, 6, "over 5 clicks deep"),
        (
            lambda index: [f"/calendar/{index}", f"/calendar/{index}/day"],
            {"max_pages": 30},
            30,
            "limit of 30 pages",
        ),
        (
            lambda index: [f"/calendar?month={index}"],
            {},
            MAX_QUERIES_PER_PAGE + 1,
            "queries of the same page",
        ),
        (lambda index: ["longer" * 50 + "/"], {}, 7, "characters long"),
        (lambda index: [f"/calendar/{index}"], {"max_time": "2s", "rate": 5}, 10, "limit of 2s"),
    ],
)
def test_crawl_of_infinite_site_terminates(start_server, caplog, get_links, options, max_requests, reason):
    site = start_server(
        lambda path: None if "." in path else make_page(*get_links(len(site.requested_paths)))
    )
    assert crawl_site(site, **options)
    assert len([path for path in site.requested_paths if "." not in path]) <= max_requests
    assert reason in caplog.text


@pytest.mark.parametrize(
    ("response", "reason"),
    [
        (send_nothing, "a timeout after 1 s"),
        (send_slowly, "a timeout after 1 s"),
        (send_endlessly, "Read only up to 1 MB"),
        ((200, {"Content-Encoding": "gzip"}, gzip.compress(bytes(20_000_000))), "Read only up to 1 MB"),
        ((200, {"Content-Encoding": "gzip"}, b"\x1f\x8bnot so"), "an invalid response"),
        ((200, {"Content-Length": "99"}, "short"), "an invalid response"),
        (lambda handler: handler.wfile.write(b"not HTTP\r\n\r\n"), "an invalid response"),
        (lambda handler: None, "an invalid response"),
        ((500, {}, ""), "status 500"),
        (make_redirect("/bad"), "Redirected in a loop"),
        (make_redirect("http://["), "(1): /bad"),
        (None, "Not found"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_failed_page_is_reported_and_crawl_continues(start_server, caplog, response, reason):
    site = start_server({"/": make_page("/bad", "/a"), "/bad": response, "/a": make_page("/")})
    assert crawl_site(site, timeout="1s", max_megabytes=1) >= {("/", "/a"), ("/a", "/")}
    assert [line for line in caplog.messages if reason in line and "/bad" in line]


def test_crawl_stops_after_consecutive_failures(start_server, caplog):
    pages = [f"/{index}" for index in range(50)]
    site = start_server({"/": make_page(*pages)} | dict.fromkeys(pages, (503, {}, "")))
    assert len(crawl_site(site)) == 50
    assert len(set(site.requested_paths) & set(pages)) == MAX_CONSECUTIVE_FAILURES
    assert f"consecutive failed requests ({50 - MAX_CONSECUTIVE_FAILURES})" in caplog.text


@pytest.mark.parametrize(
    ("responses", "options", "min_seconds"),
    [
        ({}, {"rate": 10}, 0.3),
        ({"/robots.txt": "User-agent: *\nCrawl-delay: 0.1"}, {}, 0.3),
        ({"/sitemap.xml": (429, {"Retry-After": "1"}, "")}, {}, 1),
        ({"/sitemap.xml": send_retry_date}, {}, 1),
    ],
)
def test_requests_are_rate_limited(start_server, responses, options, min_seconds):
    site = start_server({"/": make_page("/a"), "/a": ""} | responses)
    start_time = time.monotonic()
    assert crawl_site(site, **options) == {("/", "/a")}
    assert time.monotonic() - start_time >= min_seconds


def test_crawl_inside_running_event_loop(start_server):
    async def run_cell():
        return crawl_site(start_server({"/": make_page("/a"), "/a": ""}))

    assert asyncio.run(run_cell()) == {("/", "/a")}


def test_a_terminal_shows_progress(start_server):
    site, (controller, terminal) = start_server({"/": make_page("/a", "/b", "/c")}), pty.openpty()
    command = [sys.executable, "-m", "footpath", "links", site.url, "--rate", "3"]
    subprocess.run(
        command, stdout=subprocess.DEVNULL, stderr=terminal, env=os.environ | {"TERM": "xterm"}, check=True
    )
    output = os.read(controller, 1 << 16)
    os.close(controller)
    os.close(terminal)
    assert b"Crawling" in output


def test_links_command(start_server, cli):
    site = start_server({"/": make_page("/a", "/reset?token=abc"), "/a": ""})
    result = cli("links", site.url, "--rate", 1000)
    assert result.out == "source,target\n/,/a\n"
    assert "Not found (1): /reset." in result.err
    assert cli("links", site.url, "--rate", 0).status == 2
    assert cli("links", site.url, "--timeout", 5).status == 2
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        failure = cli("links", f"http://127.0.0.1:{bound_socket.getsockname()[1]}")
    assert failure.status == 1
    assert "a connection error" in failure.err


def test_robots_txt_is_followed_to_another_origin(start_server):
    other_site = start_server({"/rules.txt": "User-agent: *\nDisallow: /private"})
    pages = {"/": make_page("/a", "/private"), "/a": "", "/private": ""}
    site = start_server(pages | {"/robots.txt": make_redirect(f"{other_site.url}/rules.txt")})
    assert crawl_site(site) == {("/", "/a"), ("/", "/private")}
    assert "/private" not in site.requested_paths
    assert other_site.requested_paths == ["/rules.txt"]


@pytest.mark.parametrize(
    "template",
    [
        "\ufeff{0}/\r\n{0}/alone\r\n",
        "<rss><channel><item><link>{0}/alone</link></item></channel></rss>",
        '<feed xmlns="http://www.w3.org/2005/Atom"><entry><link href="{0}/alone"/></entry></feed>',
    ],
)
def test_text_and_feed_sitemaps_are_read(start_server, template):
    site = start_server(responses := {"/": "<p>Home", "/alone": make_page("/")})
    responses["/sitemap.xml"] = template.format(site.url)
    assert crawl_site(site) == {("/alone", "/")}


def test_unusable_proxy_is_a_usage_error(start_server, monkeypatch):
    site = start_server({"/": ""})
    monkeypatch.setitem(sys.modules, "socksio", None)
    for name in ("ALL_PROXY", "all_proxy"):
        monkeypatch.setenv(name, site.url.replace("http", "socks5"))
    with pytest.raises(footpath.UsageError, match="ALL_PROXY"):
        crawl_site(site)
