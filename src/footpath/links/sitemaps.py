"""Parses the sitemap formats of sitemaps.org: XML, a sitemap index, RSS, Atom and plain text."""

import codecs
import re
from xml.etree import ElementTree

_URL_LINE = re.compile(r"(?im)^[ \t]*(https?://\S+)[ \t\r]*$")


def parse_sitemap(body: bytes) -> tuple[list[str | None], list[str | None]]:
    """Return the URLs of the pages and of the other sitemaps in `body`. Raise `ValueError` for another format."""
    body = body.removeprefix(codecs.BOM_UTF8).strip()
    if not body.startswith(b"<") and (urls := _URL_LINE.findall(body.decode("utf-8", "replace"))):
        return urls, []
    try:
        tree = ElementTree.fromstring(body)
    except ElementTree.ParseError, LookupError, ValueError:  # The last two are for unusable encodings.
        raise ValueError("Not XML or a list of URLs") from None
    page_urls = [
        element.text for path in ("{*}url/{*}loc", ".//{*}item/{*}link") for element in tree.iterfind(path)
    ]
    atom_links = tree.iterfind("{*}entry/{*}link")
    page_urls += (link.get("href") for link in atom_links if link.get("rel", "alternate") == "alternate")
    return page_urls, [element.text for element in tree.iterfind("{*}sitemap/{*}loc")]
