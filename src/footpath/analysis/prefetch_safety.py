"""Decides which URLs are safe to prefetch. Omitting a page costs little, so a doubtful URL is omitted.

The guard is evidence that a URL is a plain page, which holds in any language. The word lists only veto.
"""

from urllib.parse import unquote

import numpy as np
import polars as pl

from footpath.model.clickstream import FIRST_SOURCE, Clickstream
from footpath.runtime.arrays import BoolArray, expand_offsets, pack_pairs, sort_unique, unpack_pairs
from footpath.runtime.durations import MINUTE
from footpath.urls.columns import transform_matching
from footpath.urls.hosts import get_site_names, is_checkout_service
from footpath.urls.sources import classify_sources

_MIN_ABSENCE = 30 * MINUTE  # An earlier arrival may be a return from a sign-in or a payment.
_MIN_EVIDENCE = 2
# The evidence that one visitor's arrival gives, by channel. A search engine has fetched the URL itself.
# Other channels give none, because links in e-mail often confirm or cancel something.
_EVIDENCE_BY_CHANNEL = {"search": 2, "ai": 1, "social": 1, "referral": 1}

# These indicate a side effect anywhere in a URL, even across separators: log-out, doLogOut.
_ACTION_STEMS = """
    logout logoff loggedout signout signoff login logon signin signup oauth addto cart additem buynow
    placeorder markread markas unblock basket checkout wishlist subscri optout optin delete remove destroy
    cancel confirm activate verify approve revoke purchase payment redeem submit upload download unfollow
    password register setlang setlocale setcurrency abmeld anmeld auslogg einlogg loeschen löschen warenkorb
    abbestell endsession
    deconnex déconnex deconnect supprim panier cerrarsesi desconect desconex eliminar carrito carrinho
    carrello uitlog afmeld winkelwagen wyloguj koszyk cikis çıkış sepet
""".split()  # noqa: SIM905
# These indicate a side effect only as whole words.
_ACTION_WORDS = """
    accept action add admin api auth bag ban block bookmark buy callback clear close create decline del
    disable disconnect dismiss downvote edit empty enable esci exit export favorite favourite flag follow go
    hide invite join leave like lock mark move new off order out pay publish purge quit rate redirect refund
    reject renew reply reset restore retry rsvp sair salir save send session set share sso star start stop
    switch toggle track transfer trash undo unlike unlink unlock unsub update upgrade upvote vote
""".split()  # noqa: SIM905
# Digits end a version number, and two letters are a language, as in index.en, unless they are listed below.
_PAGE_EXTENSION = r"^(?:[sx]?html?|php[0-9]?|aspx?|jsp|cfm|[a-z]{2}|[0-9]+)$"
_NON_PAGE_EXTENSIONS = ["gz", "xz", "ps", "js", "py", "sh", "pl", "do"]
_HOST_PREFIX = r"^(?:https?://)?[^/]*"  # Of a page name, which need not be a valid URL.


def explain_missing_evidence(clickstream: Clickstream) -> str | None:
    """Return why no URL in `clickstream` can be shown to be a plain page, or None if some may be."""
    if clickstream.is_plain_fetch is None:
        return (
            "Tables and tracked views do not show how a URL was requested and answered; read the access logs."
        )
    site_names = get_site_names(pl.Series(clickstream.sites, dtype=pl.String))
    if site_names.n_unique() > 1 and clickstream.pages.head(1).str.starts_with("/").all():
        return "The log has several sites, but does not say which one served each URL; log the host."
    if clickstream.view_count and not any(part.any() for part in clickstream.is_plain_fetch):
        return (
            "No view is recorded as a GET of its page's own URL. A store lacks this for logs that were added "
            "by an earlier release; read the access logs."
        )
    if clickstream.sources.is_empty():
        return "No visit has another site as its referrer, which would show that a URL is a plain page."
    return None


def find_plain_pages(clickstream: Clickstream) -> BoolArray:
    """Return, by page ID, whether people began visits from other sites by fetching exactly that URL."""
    evidence = np.zeros(len(clickstream.pages), np.float64)
    if clickstream.is_plain_fetch is None or explain_missing_evidence(clickstream):
        return evidence > 0
    sources = clickstream.sources
    weights = classify_sources(sources)["channel"].replace_strict(_EVIDENCE_BY_CHANNEL, default=0)
    is_trusted = ~is_checkout_service(sources) & ~sources.str.contains("(?i-u)mail|outlook|:address|:host")
    source_weights = weights.to_numpy() * is_trusted.to_numpy()
    for views, is_plain_fetch in zip(clickstream.iter_parts(), clickstream.is_plain_fetch, strict=True):
        is_arrival = np.diff(views.time, prepend=0) >= _MIN_ABSENCE
        is_arrival[views.visitor_offsets[:-1]] = True
        rows = np.flatnonzero(is_arrival & is_plain_fetch & (views.referrer <= FIRST_SOURCE))
        arrivals = pack_pairs(expand_offsets(views.visitor_offsets)[rows], views.page[rows])
        for level in range(_MIN_EVIDENCE):  # A visitor counts once for a page, with its highest weight.
            is_counted = source_weights[FIRST_SOURCE - views.referrer[rows]] > level
            np.add.at(evidence, unpack_pairs(sort_unique(arrivals[is_counted]))[1], 1)
    return evidence >= _MIN_EVIDENCE


def get_safe_urls(source_pages: pl.Series, target_pages: pl.Series) -> pl.Series:
    """Return the `url` of each target page, or null if its source page must not prefetch it.

    A URL is root-relative, or starts with `//host` if the page names have hosts.
    """
    source, target, url = pl.col("source"), pl.col("target"), pl.col("url")
    links = pl.DataFrame({"source": source_pages, "target": target_pages}).select(
        url=target.str.replace(_HOST_PREFIX, ""),
        origin=target.str.extract(_HOST_PREFIX, 0).str.replace("^(?:https?://)?(.)", "//$1"),
        is_same_site=source.str.extract(_HOST_PREFIX, 0) == target.str.extract(_HOST_PREFIX, 0),
    )
    distinct_urls = links["url"].unique()
    decoded_urls = transform_matching(distinct_urls, "%", _percent_decode_twice)
    safe_urls = pl.DataFrame({"url": distinct_urls, "decoded_url": decoded_urls}).filter(
        _is_local_page(url), ~_may_have_side_effect(pl.col("decoded_url"))
    )["url"]
    return links.select(
        pl.when("is_same_site", url.is_in(safe_urls.implode())).then(pl.col("origin") + url).alias("url")
    ).to_series()


def _percent_decode_twice(urls: pl.Series) -> pl.Series:
    return pl.Series([unquote(unquote(url)) for url in urls])


def _is_local_page(url: pl.Expr) -> pl.Expr:
    """Whether `url` is one concrete page of this site: not a pattern, a masked name or a file."""
    # A browser reads // and a backslash as the start of a host, and strips whitespace and control characters.
    may_leave_site = url.str.contains(r"^//|[\\\x00-\x20]")
    has_placeholder = url.str.contains(r"\*|[/=]:[a-z]")
    extension = url.str.to_lowercase().str.extract(r"^[^?]*\.([a-z0-9]{1,5})(?:\?|$)").fill_null("html")
    has_page_extension = extension.str.contains(_PAGE_EXTENSION) & ~extension.is_in(_NON_PAGE_EXTENSIONS)
    return url.str.starts_with("/") & ~may_leave_site & ~has_placeholder & has_page_extension


def _may_have_side_effect(url: pl.Expr) -> pl.Expr:
    """Whether the decoded `url` has an action stem or an action word."""
    letters = url.str.to_lowercase().str.replace_all(r"[^\p{L}/]", "")
    words = url.str.replace_all(r"(\p{Ll})(\p{Lu})", "$1 $2").str.to_lowercase()  # Splits camelCase.
    return letters.str.contains_any(_ACTION_STEMS) | words.str.contains(
        rf"(?:^|\P{{L}})(?:{'|'.join(_ACTION_WORDS)})(?:\P{{L}}|$)"
    )
