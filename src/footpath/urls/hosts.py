"""Normalises host names, and recognises search engines and other well-known external hosts."""

from collections.abc import Sequence

import polars as pl

INVALID_HOST = "(unknown)"
_IP_ADDRESS = r"^(?:[0-9.]+|\[.*\])$"
_SEARCH = (
    r"(?:^|\.)(?:google|bing|yahoo|duckduckgo|yandex|baidu|ecosia|qwant|startpage|naver|seznam|sogou|kagi|ask)"
    r"(?:\.com?)?\.[a-z]{2,3}$|^search\.|^com\.google\.android\.googlequicksearchbox$"
)
_SOCIAL = (
    r"(?:^|\.)(?:(?:facebook|instagram|twitter|x|linkedin|reddit|youtube|pinterest|tiktok|ycombinator|feedly"
    r"|chatgpt|googleusercontent)\.com|t\.co|lnkd\.in|bsky\.app|wikipedia\.org|translate\.goog|ampproject\.org)$"
)
# The sign-in and payment services of a search engine's company are not searches.
_ACCOUNT_SERVICE = r"^(?:accounts?|login|pay|payments|passport|oauth|nid)\."
# Caches and translators that show a site's pages under a name made from its host.
_MIRROR = r"^(?:0-)?([a-z0-9-]+?)(?:-0)?\.(?:cdn\.ampproject\.org|bing-amp\.com|translate\.goog)$"
_CHECKOUT = (
    r"(?:^|\.)(?:(?:paypal|klarna|adyen|mollie|worldpay|razorpay|alipay|cardinalcommerce)\.com|authorize\.net"
    r"|(?:checkout|buy|hooks|billing)\.stripe\.com|pay\.(?:google|amazon)\.com|appleid\.apple\.com"
    r"|accounts\.google(?:\.com?)?\.[a-z]{2,3}|login\.(?:microsoftonline|live)\.com)$"
)


def normalize_hosts(hosts: pl.Series) -> pl.Series:
    """Return hosts in lower case, without user or port."""
    names = hosts.str.to_lowercase().str.replace_all(r"^.*@|\.?(?::[0-9]*)?$", "")
    is_valid = names.str.contains(r"^(?:[a-z0-9._-]{0,253}|\[[0-9a-f:.]+\])$")
    return names.zip_with(is_valid, pl.Series([INVALID_HOST]))


def get_site_names(hosts: pl.Series) -> pl.Series:
    """Return each host's site name: `www.example.com` belongs to `example.com`."""
    return hosts.str.strip_prefix("www.")


def parse_site_option(values: Sequence[str]) -> pl.Series:
    """Return the site names in the `values` of `--site`, which may be URLs or comma-separated lists."""
    names = pl.Series([name.strip() for value in values for name in value.split(",")], dtype=pl.String)
    return get_site_names(normalize_hosts(names.str.replace_all(r"^[a-zA-Z]+://|/.*", "")))


def is_search_engine(hosts: pl.Series) -> pl.Series:
    return hosts.str.contains(_SEARCH) & ~hosts.str.contains(_ACCOUNT_SERVICE)


def is_checkout_service(hosts: pl.Series) -> pl.Series:
    """Whether each host is a common payment or sign-in provider, which returns people to the site they left."""
    return hosts.str.contains(_CHECKOUT)


def decode_mirror_hosts(hosts: pl.Series) -> pl.Series:
    """Return the host whose pages each of `hosts` shows, or null unless it is an AMP cache or a translator.

    These write each dot as a dash and each dash as two: `a--b-com.cdn.ampproject.org` shows `a-b.com`.
    """
    return hosts.str.extract(_MIRROR).str.replace_all("--", "_").str.replace_many(["-", "_"], [".", "-"])


def is_well_known(hosts: pl.Series) -> pl.Series:
    """Whether each host is a search engine, a social network or a proxy that shows other sites' pages."""
    return hosts.str.contains(f"{_SEARCH}|{_SOCIAL}")


def is_domain_name(hosts: pl.Series) -> pl.Series:
    """Whether each host could be a public site's, unlike an IP address, `localhost` or nginx's `_`."""
    return hosts.str.contains(".", literal=True) & ~hosts.str.contains(_IP_ADDRESS)
