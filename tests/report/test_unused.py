"""Unused links and pages, on the log of a real nginx that redirects and serves pages without extensions."""

import httpx
import pytest

import footpath
from tests.report.test_contents import build_data
from tests.tracker.log_lines import AGENT
from tests.tracker.servers import serve_site, wait_until

CLICKED_LINKS = ["/old.html", "/gone.html", "/offer.html", "/docs", "/about"]
FILES = {
    "index.html": "".join(f'<a href="{url}">link</a>' for url in [*CLICKED_LINKS, "/ignored.html"]),
    **dict.fromkeys(["new.html", "offer.html", "docs/index.html", "about.html", "ignored.html"], "<p>Text"),
    "isolated.html": "<p>No link leads here, and the page has none.",
}
RULES = """
    absolute_redirect off;
    location = /old.html { return 301 /new.html; }
    location = /offer.html { return 301 /offer; }
    location / { try_files $uri.html $uri $uri/ =404; }
"""


@pytest.mark.slow
def test_clicks_into_redirects_and_errors_are_used_and_isolated_pages_are_listed(cli, tmp_path):
    with serve_site(FILES, RULES) as server, httpx.Client(base_url=server.url, trust_env=False) as client:
        client.headers["User-Agent"], request_count = AGENT, 0
        for visitor, url in enumerate(CLICKED_LINKS, 1):
            client.headers["Cookie"] = f"192.0.2.{visitor}"
            client.get("/")
            response = client.get(url, headers={"Referer": f"{server.url}/"})
            request_count += 2
            if response.is_redirect:
                client.get(response.headers["Location"], headers={"Referer": f"{server.url}/"})
                request_count += 1
        wait_until(lambda: len(server.read_log_lines()) >= request_count, "the log")
        traffic = footpath.read(server.directory / "combined.log")
        cli("links", server.directory / "site", "-o", tmp_path / "links.csv")
    data = build_data(traffic, links=tmp_path / "links.csv")
    names, unused = data["names"], data["unused"]
    assert [(names[row["source"]], names[row["target"]]) for row in unused["links"]] == [
        ("/", "/ignored.html")
    ]
    pages = [(names[row["page"]], row["links"]) for row in unused["pages"]]
    assert pages == [("/ignored.html", 1), ("/isolated.html", 0)]
