"""Extracts the references of an HTML document, and resolves them as a browser does."""

import re
from typing import NamedTuple

from ada_url import join_url
from selectolax.lexbor import LexborHTMLParser

# The content of <meta http-equiv="refresh">: a delay, then a URL in single quotes, double quotes or none.
_REFRESH_PATTERN = re.compile(
    r"""\s*[\d.]+\s*[;,\s]\s*(?:url\s*=\s*)?(?:'([^']*)|"([^"]*)|(.*))""", re.IGNORECASE
)


class Document(NamedTuple):
    """A page's unresolved references."""

    base_url: str  # The URL that the references are relative to.
    references: list[str | None]  # None for an element without an `href` or `src`.


def parse_document(html: bytes | str, url: str) -> Document:
    """Return the links, frames and meta refresh of the page at `url`. Malformed `html` is accepted."""
    tree = LexborHTMLParser(html, encoding=True)
    # One traversal for each tag is faster than one CSS selector for all of them.
    references = [link.attrs.get("href") for link in tree.tags("a") + tree.tags("area")]
    for frame in tree.tags("iframe" if tree.body else "frame"):
        references.append(frame.attrs.get("src") or None)
    for meta in tree.tags("meta"):
        is_refresh = (meta.attrs.get("http-equiv") or "").lower() == "refresh"
        if is_refresh and (match := _REFRESH_PATTERN.match(meta.attrs.get("content") or "")):
            references.append(match[1] or match[2] or match[3])
    for base in tree.tags("base"):
        if "href" in base.attrs:
            return Document(resolve_reference(url, base.attrs["href"] or "") or url, references)
    return Document(url, references)


def find_canonical_url(html: bytes, url: str) -> str:
    """Return the canonical link of the page at `url`, or its base URL if it has none."""
    base_url = parse_document(html, url).base_url
    canonical = LexborHTMLParser(html, encoding=True).css_first("link[rel=canonical]")
    return (canonical and resolve_reference(base_url, canonical.attrs.get("href") or "")) or base_url


def resolve_reference(base_url: str, reference: str) -> str | None:
    """Return `reference` as an absolute URL without a fragment, or None if it is not a valid HTTP(S) URL."""
    try:
        url = join_url(base_url, reference)
    except ValueError:
        return None
    return url.partition("#")[0] if url.startswith(("http://", "https://")) else None
