"""Validation of the tracker's requests, and the pages and sources that their URLs name."""

from typing import NamedTuple

import numpy as np
import polars as pl

from footpath.ingest.learning.learner import name_targets
from footpath.ingest.requests import kinds
from footpath.model import drop_reasons
from footpath.model.clickstream import FIRST_SOURCE, NO_REFERRER, NOT_A_PAGE, Clickstream
from footpath.options.reading import ReadOptions
from footpath.runtime.arrays import Int32Array
from footpath.runtime.hashing import HashIndex
from footpath.tracker.navigation import BACK_FORWARD, INFER_FROM_ORDER, INFER_FROM_REFERRER, NAVIGATE, RELOAD
from footpath.tracker.queries import (
    PARAMETER_INDICES,
    PARAMETERS,
    extract_parameter,
    factorize_strings,
    intern_hashes,
    parse_queries,
)
from footpath.urls.hosts import get_site_names, normalize_hosts, parse_site_option
from footpath.urls.masking import mask_hosts
from footpath.urls.page_names import PageNaming, split_targets
from footpath.urls.view_filter import ViewFilter

_PRERENDER = ord("p")  # The navigation type that some browsers report in place of `NAVIGATE`.
_TOKEN_LENGTH = 10  # Of the random IDs that the script generates.
_NAVIGATION_KEY_LENGTH = 8  # Of the prefix of a Navigation API entry key that the script sends.
_VALID_LENGTHS = {
    "navigation_type": [1],
    "visitor": [2 * _TOKEN_LENGTH],
    "visit": [_TOKEN_LENGTH],
    "parent_token": [0, _TOKEN_LENGTH],
    "history_entry": [_NAVIGATION_KEY_LENGTH, _TOKEN_LENGTH],
    "view_token": [_TOKEN_LENGTH],
}
_MIN_ERROR_STATUS = 400
_ORIGIN_PATTERN = r"^[A-Za-z][A-Za-z0-9+.-]*://([^/?#]+)"
_IS_SCRIPT_FORMAT = pl.col("navigation_type_length") >= 0  # The thesis format has no navigation type.


class ValidatedRequests(NamedTuple):
    # The columns are `row` (its own index), `time`, `client`, `drop_reason`, `page` (an index into `pages`),
    # `referrer` (encoded like `Views.referrer`), and the other keys of `PARAMETERS` except `url`.
    requests: pl.DataFrame
    pages: pl.Series
    sources: pl.Series


def validate_requests(
    tracker_requests: pl.DataFrame, log_clickstream: Clickstream, options: ReadOptions
) -> ValidatedRequests:
    """Parse `IngestResult.tracker_requests`, and give each a drop reason, which is `VIEW` if it is valid."""
    queries, view_filter = tracker_requests["query"], ViewFilter.from_options(options)
    log_fields = tracker_requests.select("time", "status", "client", "robot")
    requests = parse_queries(queries, log_clickstream.context).hstack(log_fields).with_row_index("row")
    drop_reason = requests.select(_classify_requests(queries, requests, options)).to_series().to_numpy()
    is_valid = drop_reason == drop_reasons.VIEW

    urls, url_ids, referrer_ids = _parse_urls(queries, requests)
    request_sites = requests.select("client", site=urls["site"].gather(url_ids)).filter(is_valid)
    own_sites = _find_own_sites(request_sites, log_clickstream, options)
    urls, pages, sources = _classify_urls(urls, own_sites, log_clickstream, options, view_filter)
    drop_reason = np.where(is_valid, urls["drop_reason"].to_numpy()[url_ids], drop_reason)

    time = requests["time"].to_numpy()
    is_out_of_period = (time < view_filter.since) | (time >= view_filter.until)
    drop_reason[(drop_reason == drop_reasons.VIEW) & is_out_of_period] = drop_reasons.OUT_OF_PERIOD

    thesis_has_referrers = ((pl.col("referrer_length") >= 0) & ~_IS_SCRIPT_FORMAT).any()
    requests = requests.select(
        pl.col("row", "time", "client", "visitor", "visit", "sequence_number", "view_token", "parent_token"),
        drop_reason=pl.Series(drop_reason),
        page=urls["page"].gather(url_ids),
        referrer=urls["referrer"].gather(referrer_ids),
        navigation_type=pl.when(_IS_SCRIPT_FORMAT)
        .then(pl.col("navigation_type").replace(_PRERENDER, NAVIGATE))
        .when(thesis_has_referrers)
        .then(INFER_FROM_REFERRER)
        .otherwise(INFER_FROM_ORDER),
        # The thesis format has no entry key. Back repeats an entry's referrer, so its hash serves as the key.
        history_entry=pl.when(_IS_SCRIPT_FORMAT).then("history_entry").otherwise("referrer"),
    )
    return ValidatedRequests(requests, pages, sources)


def _classify_requests(queries: pl.Series, requests: pl.DataFrame, options: ReadOptions) -> pl.Expr:
    """Return the drop reason that follows from a request's agent, syntax and status.

    The script's format is fixed. The thesis format requires only a visitor, a visit and a URL.
    """
    length = {column: pl.col(f"{column}_length") for column in PARAMETERS}
    is_last = {column: pl.col("last_parameter") == index for column, index in PARAMETER_INDICES.items()}
    rows_ending_in_url = requests.filter(is_last["url"] & ~_IS_SCRIPT_FORMAT)["row"]
    rows_with_truncated_url = rows_ending_in_url.filter(_is_url_truncated(queries.gather(rows_ending_in_url)))
    is_truncated = pl.any_horizontal(
        *(length[column] <= 0 for column in ("visitor", "visit", "url")),
        _IS_SCRIPT_FORMAT & (length["view_token"] < _TOKEN_LENGTH),
        pl.col("row").is_in(rows_with_truncated_url.implode()),
    )
    is_well_formed = pl.all_horizontal(
        *(length[column].is_in(lengths) for column, lengths in _VALID_LENGTHS.items()),
        is_last["view_token"],
        pl.col("navigation_type").is_in([NAVIGATE, BACK_FORWARD, RELOAD, _PRERENDER]),
    )
    return (
        pl.when(pl.col("robot") & (not options.keep_robots))
        .then(drop_reasons.TRACKER_ROBOT)
        .when(is_truncated)
        .then(drop_reasons.TRACKER_CUT_OFF)
        .when(pl.col("has_duplicate") | (_IS_SCRIPT_FORMAT & ~is_well_formed))
        .then(drop_reasons.TRACKER_FORGED)
        .when(pl.col("status") >= _MIN_ERROR_STATUS)
        .then(drop_reasons.ERROR)
        .otherwise(drop_reasons.VIEW)
        .cast(pl.UInt8)
    )


def _is_url_truncated(queries: pl.Series) -> pl.Series:
    """Return whether each query ends inside a percent escape, or its `_url` is a proper prefix of `_sID`."""
    url, url_copy = extract_parameter(queries, "_url"), extract_parameter(queries, "_sID")
    is_prefix = pl.select(pl.lit(url_copy).str.starts_with(pl.lit(url))).to_series()
    return queries.str.contains("%[0-9A-Fa-f]?$") | (is_prefix & (url_copy != url))


def _parse_urls(queries: pl.Series, requests: pl.DataFrame) -> tuple[pl.DataFrame, Int32Array, Int32Array]:
    """Return the components of the distinct URLs, and the row in them of each request's URL and referrer.

    A WHATWG parser would normalize the target, which must stay as it is in the request for the page.
    """
    index = HashIndex()
    url_ids, new_url_rows = intern_hashes(requests["url"].to_numpy(), index)
    referrer_ids, new_referrer_rows = intern_hashes(requests["referrer"].to_numpy(), index)
    new_urls = extract_parameter(queries.gather(new_url_rows), PARAMETERS["url"])
    new_referrers = extract_parameter(queries.gather(new_referrer_rows), PARAMETERS["referrer"])
    urls = pl.concat([new_urls, new_referrers])
    hosts = normalize_hosts(urls.str.extract(_ORIGIN_PATTERN).fill_null(""))
    components = {
        "is_http": urls.str.contains(r"(?i)^(?:https?://[^/?#]|/)"),
        "host": hosts,
        "site": get_site_names(hosts),
        # A route such as #/inbox is part of the page name, so it is escaped to survive fragment removal.
        "target": urls.str.replace(_ORIGIN_PATTERN, "").str.replace(r"^([^?#]*)#(!?/.)", "$1%23$2"),
    }
    return pl.DataFrame(components), url_ids, referrer_ids


def _find_own_sites(requests: pl.DataFrame, log_clickstream: Clickstream, options: ReadOptions) -> pl.Series:
    """Return `--site`; else the log's sites, if any of `requests` names one; else the site of most clients."""
    if options.site:
        return parse_site_option(list(options.site))
    log_sites = get_site_names(pl.Series(log_clickstream.sites, dtype=pl.String))
    if requests["site"].is_in(log_sites.implode()).any():
        return log_sites
    counts = requests.group_by("site").agg(clients=pl.col("client").drop_nulls().n_unique(), lines=pl.len())
    return counts.sort("clients", "lines", "site", descending=[True, True, False])["site"].head(1)


def _classify_urls(
    urls: pl.DataFrame,
    own_sites: pl.Series,
    log_clickstream: Clickstream,
    options: ReadOptions,
    view_filter: ViewFilter,
) -> tuple[pl.DataFrame, pl.Series, pl.Series]:
    """Return each URL's `drop_reason`, `page` ID and `referrer` code, then the page and source names."""
    naming = PageNaming.from_options(options)
    path, query = split_targets(urls["target"], naming)
    names = name_targets(urls["target"], log_clickstream.pages, log_clickstream.site_profile, options)
    names = names.str.replace(r"%23(!?/)", "#$1")
    has_several_sites = not log_clickstream.pages.head(1).str.starts_with("/").all()
    if has_several_sites:  # Page names then start with the site's busiest host.
        hosts = pl.Series(log_clickstream.sites, dtype=pl.String).to_frame("host")
        hosts = hosts.with_columns(site=get_site_names(hosts["host"])).unique("site", keep="first")
        names = urls["site"].replace(hosts["site"], hosts["host"]) + names

    is_own = urls["is_http"] & (urls["site"].is_in(own_sites.implode()) | (urls["site"] == ""))
    is_admin = kinds.classify_targets(path, query) == kinds.ADMIN
    other_site_reason = drop_reasons.OTHER_SITE if options.site else drop_reasons.TRACKER_FORGED
    drop_reason = np.select(
        [
            ~urls["is_http"].to_numpy(),
            ~is_own.to_numpy(),
            is_admin & (not options.keep_admin),
            ~view_filter.is_allowed(names).to_numpy(),
        ],
        [drop_reasons.TRACKER_FORGED, other_site_reason, drop_reasons.ADMIN, drop_reasons.EXCLUDED],
        drop_reasons.VIEW,
    )

    is_page = drop_reason == drop_reasons.VIEW
    page = np.full(len(urls), NOT_A_PAGE, np.int32)
    pages, page[is_page] = factorize_strings(names.filter(is_page))
    is_source = (~is_own & (urls["host"] != "")).to_numpy()
    sources, source_ids = factorize_strings(mask_hosts(urls["host"].filter(is_source)))
    referrer = np.where(is_own.to_numpy(), page, np.int32(NO_REFERRER))
    referrer[is_source] = FIRST_SOURCE - source_ids
    return pl.DataFrame({"drop_reason": drop_reason, "page": page, "referrer": referrer}), pages, sources
