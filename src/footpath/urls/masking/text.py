"""Masks free text, referring hosts and query values. None of these has evidence of being public."""

from collections.abc import Iterable

import polars as pl

from footpath.urls.columns import transform_matching
from footpath.urls.masking.pages import mask_secrets

_IP_HOST = r"^(?:[0-9.]+(?::[0-9]+)?$|\[|[0-9a-f]*:[0-9a-f]*:)"
# These names belong to one person's machine, home network or tunnel.
_PRIVATE_HOST = (
    r"^.+\.(local|localdomain|lan|home|home\.arpa|fritz\.box|ts\.net|ngrok(?:-free)?\.(?:io|app|dev)"
    r"|trycloudflare\.com|duckdns\.org|synology\.me|myfritz\.net)\.?(?::[0-9]+)?$"
)
_ADDRESS_IN_HOST = r"[0-9]{1,3}(?:[.-][0-9]{1,3}){3}"
_BARE_PHONE = r"(^|\s)\+?[0-9](?:[ ().-]{0,2}[0-9]){8,11}($|\s)|(^|\s)[0-9]{3}-[0-9]{2}-[0-9]{4}($|\s)"
_NAMED_SECRET = r"((?i-u:\bbearer |\bpass(?:word|wort|wd) ?: ?))\S+"


def mask_text(texts: pl.Series) -> pl.Series:
    """Return decoded `texts`, such as search terms or campaign tags, without personal data or credentials."""
    texts = transform_matching(
        texts, "(?i-u)bearer |pass", lambda matches: matches.str.replace_all(_NAMED_SECRET, "$1:token")
    )
    return transform_matching(
        mask_secrets(texts),
        "(?:[0-9][ ().-]{0,2}){9}",
        lambda matches: matches.str.replace_all(_BARE_PHONE, "$1$3:phone$2$4"),
    )


def mask_hosts(hosts: pl.Series) -> pl.Series:
    """Mask referring hosts that may identify a visitor: IP addresses, private names, and labels that are tokens."""

    def mask_addresses(matches: pl.Series) -> pl.Series:
        masked = matches.str.replace_all(_ADDRESS_IN_HOST, ":address")
        return masked.zip_with(~matches.str.contains(_IP_HOST), pl.Series([":address"]))

    def mask_labels(matches: pl.Series) -> pl.Series:
        subdomain, domain = matches.str.extract_groups(r"^(.*)(\.[^.]+\.[^.]+)$").struct.unnest()
        labels = mask_secrets(subdomain.str.replace_all(".", "/", literal=True))
        return labels.str.replace_all("/", ".", literal=True) + domain

    hosts = transform_matching(hosts, f"{_IP_HOST}|{_ADDRESS_IN_HOST}", mask_addresses)
    hosts = hosts.str.replace(_PRIVATE_HOST, ":host.$1")
    return transform_matching(hosts, r"^(?:[^.]+\.)*[0-9a-z]{12}[^.]*(?:\.[^.]+){2,}$", mask_labels)


def mask_parameter_values(names: pl.Series, public_parameters: Iterable[str]) -> pl.Series:
    """Remove credentials from page `names`, and mask their query values, path parameters and fragments.

    The values of `public_parameters` are kept, as are routes such as `#/cart` and the wildcard `?*`.
    """
    component = pl.element()
    is_public = component.str.contains(
        rf"^(?:[^?&;#]|[?&](?:{'|'.join(public_parameters)})=|#!?/[^=]*$|\?\*$)"
    )
    masked = component.str.replace(r"(?s)^(.(?:[^=]{1,30}=)?).*", "${1}…")

    def mask_components(urls: pl.Series) -> pl.Series:
        components = urls.str.replace(r"://[^/@]*@", "://").str.extract_all(r"^[^?;#]+|[?&;#][^?&;#]*")
        return components.list.eval(pl.when(is_public).then(component).otherwise(masked)).list.join("")

    return transform_matching(names, r"[?;#@]", mask_components)
