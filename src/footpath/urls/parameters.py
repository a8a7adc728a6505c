"""Reads campaign tags, ad click IDs and search terms from URLs. Each function takes a column of strings."""

from functools import cache
from urllib.parse import unquote

import polars as pl

from footpath.urls.columns import transform_matching
from footpath.urls.masking import mask_text

MAX_VALUE_LENGTH = 200
# By the parameter that an ad network adds to paid clicks alone. Facebook adds `fbclid` to every link.
_AD_NETWORKS = {
    **dict.fromkeys(("gclid", "gbraid", "wbraid", "dclid", "gad_source"), "Google"),
    "msclkid": "Bing",
    "ttclid": "TikTok",
    "twclid": "X",
    "li_fat_id": "LinkedIn",
    "rdt_cid": "Reddit",
    "yclid": "Yandex",
}
_CLICK_ID = rf"[?&;]({'|'.join(_AD_NETWORKS)})=[^&]"
_TAG_PREFIX = r"[?&;](?:utm|mtm|pk)_"  # Google's, and Matomo's two. `;` ends a doubly escaped `&amp;`.
TAGGED_URL = rf"(?i-u:{_TAG_PREFIX})|{_CLICK_ID}"
_MEDIUM_PATTERNS = {
    "paid": r"^(?:cp[acmpv]|ppc|paid.*|display|banner|retargeting|ads?)$|[ _-](?:cp[cm]|ppc|paid|ads?)$",
    "email": r"e[ _-]?mail|newsletter",
    "social": r"^(?:social.*|sm)$",
    "search": r"^organic$",
}


def parse_sources(targets: pl.Series) -> pl.Series:
    """Return the `utm_source` of each of `targets`, or else the ad network that its click ID names."""
    networks = targets.str.extract(_CLICK_ID).replace(_AD_NETWORKS)
    return parse_tags("source", targets).fill_null(networks)


def parse_channels(targets: pl.Series) -> pl.Series:
    """Return the channel that the click ID or `utm_medium` of each of `targets` states, or null."""
    channels = classify_mediums(parse_tags("medium", targets))
    return pl.Series(["paid"]).zip_with(targets.str.contains(_CLICK_ID), channels)


def classify_mediums(mediums: pl.Series) -> pl.Series:
    """Return the channel that each of `mediums` states, or null."""
    medium = pl.col("medium").str.to_lowercase()
    channels = (
        pl.when(medium.str.contains(regex)).then(pl.lit(name)) for name, regex in _MEDIUM_PATTERNS.items()
    )
    return mediums.to_frame("medium").select(pl.coalesce(channels)).to_series()


def parse_tags(name: str, targets: pl.Series) -> pl.Series:
    """Return the value of `utm_NAME` in each of `targets`, or null."""
    return decode_values(targets.str.extract(rf"(?i-u:{_TAG_PREFIX}{name})=([^&#]+)"))


def parse_search_terms(parameters: pl.Series) -> pl.Series:
    """Return the term in each of `parameters`, which have the form `name=value`."""
    return decode_values(parameters.str.splitn("=", 2).struct[1])


def decode_values(values: pl.Series) -> pl.Series:
    """Return query `values` as text with single spaces between words, with null for a blank one."""
    texts = transform_matching(values.str.replace_all("+", " ", literal=True), r"[%\\]", _unquote)
    return transform_matching(texts, r"[^ -~]|^ | $|  ", _collapse_spaces).replace("", None)


def _unquote(values: pl.Series) -> pl.Series:
    # The log parser writes each raw non-ASCII byte as \xNN.
    escaped = values.str.replace_all(r"\\x([0-9a-fA-F]{2})", "%$1").to_list()
    return pl.Series(list(map(cache(unquote), escaped)))


def _collapse_spaces(texts: pl.Series) -> pl.Series:
    return texts.str.extract_all(r"[^\s\p{Cc}]+").list.join(" ")


def mask_values(texts: pl.Series) -> pl.Series:
    """Return decoded `texts` without personal data, and at most `MAX_VALUE_LENGTH` characters long."""
    return mask_text(texts).str.head(MAX_VALUE_LENGTH)


def mask_search_terms(terms: pl.Series) -> pl.Series:
    """Return `terms` masked, and then in lower case, since mixed case is evidence of a token."""
    return mask_values(terms).str.to_lowercase()
