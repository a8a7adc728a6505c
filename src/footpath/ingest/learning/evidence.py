"""Describes each sampled request by its timing and by what followed it. The learning rules aggregate this table."""

from typing import NamedTuple

import numpy as np
import polars as pl

from footpath.ingest.requests import records
from footpath.ingest.requests.records import ROOT_PAGE, ClientRequests
from footpath.runtime.arrays import (
    BoolArray,
    Int64Array,
    RecordArray,
    build_lookup_table,
    expand_offsets,
    pack_pairs,
)
from footpath.runtime.durations import MINUTE, SECOND
from footpath.urls.hosts import is_search_engine, is_well_known

MAX_AUTOMATIC_DELAY = 2 * SECOND  # From a page's request to those that loading it makes.
MAX_BURST_GAP = SECOND
MAX_PROMPT_DELAY = 4 * SECOND  # From a request to a subresource that shows it was displayed at once.
_MAX_REFERENCE_DELAY = 30 * MINUTE
_MAX_REQUESTS_PER_VISITOR = 1000  # So that no one visitor decides what the site is.
_MIN_DEEP_REFERRER_SHARE = 0.05
_MIN_OWN_HOST_SHARE = 0.05
_MIN_PAUSE = 10 * SECOND
_MIN_CHAIN_LINKS = 3  # Nested frames make shorter chains.
_MIN_CODE_LOADER_SHARE = 0.05
_MIN_CRAWLED_PAGES, _MIN_CRAWLED_SHARE = 10, 0.8
_IS_UNANSWERED = build_lookup_table(records.REDIRECT, records.ERROR)
_NEVER = np.iinfo(np.int64).max


class Evidence(NamedTuple):
    """`requests` has a row for each sampled request with a URL, ordered by visitor and time.

    | column | meaning |
    |---|---|
    | `visitor`, `time`, `role`, `log_size`, `url`, `path`, `query` | The request. |
    | `target`, `referrer` | URL IDs. `referrer` is null unless it is one of the site's own URLs. |
    | `is_external`, `is_from_search` | Whether another site, or a search engine, referred it. |
    | `is_browser` | Whether its visitor loads styles or scripts, or nobody does. |
    | `load_delay` | The time since the request for its referrer, if there was one. |
    | `is_automatic` | Whether it followed that request at once, or came in a burst. |
    | `reference_delay` | The time until it was first named as a referrer, or null if it never was. |
    | `last_reference_delay` | The time until it was last named. |
    | `is_clicked_from` | Whether a later request that is not automatic named it. |
    | `is_navigation`, `is_scripted`, `is_posted` | Its headers and method. |
    """

    requests: pl.DataFrame
    has_assets: bool  # Whether the log shows visitors loading styles or scripts.
    scale: float  # The log's size divided by the sample's.


def build_evidence(sample: ClientRequests, urls: pl.Series, hosts: pl.Series, scale: float) -> Evidence:
    offsets = records.compute_request_offsets(sample.clients)
    visitor, role = expand_offsets(offsets), sample.requests["role"]
    is_kept = (records.HAS_URL | records.IS_SUBRESOURCE)[role]
    is_kept &= _count_within_visitor(is_kept, visitor, offsets) <= _MAX_REQUESTS_PER_VISITOR
    is_kept &= sample.clients["flags"][visitor] & (records.READ_ROBOTS_TXT | records.HAS_ROBOT_AGENT) == 0
    agent_flags = sample.clients["flags"][visitor] & (records.HAS_UNKNOWN_AGENT | records.LOADED_CODE)
    is_kept &= agent_flags != records.HAS_UNKNOWN_AGENT
    requests, visitor = sample.requests.take(np.flatnonzero(is_kept)), visitor[is_kept]
    time, flags, has_url = requests["time"], requests["flags"], records.HAS_URL[requests["role"]]

    parent = _find_parents(requests, visitor)
    is_internal = _find_own_hosts(requests, parent, hosts)[requests["referrer_host"]]
    is_internal = (is_internal | (requests["referrer_host"] == requests["host"])) & (
        requests["referrer"] >= 0
    )
    parent[~is_internal] = -1
    load_delay = np.where(parent >= 0, time - time[parent], _NEVER)
    is_automatic = load_delay <= MAX_AUTOMATIC_DELAY
    # Where referrers are only origins, a page and its own assets look like a burst.
    names_page = (is_internal & (requests["referrer"] != ROOT_PAGE)) | (
        flags & records.IS_REFERENCED != 0
    ) & (requests["target"] != ROOT_PAGE)
    if np.count_nonzero(names_page) > _MIN_DEEP_REFERRER_SHARE * np.count_nonzero(is_internal):
        is_automatic |= _find_bursts(requests, visitor)
    has_human_pace = not _is_machine_paced(requests, visitor, parent, load_delay)
    is_automatic &= has_human_pace

    children = np.flatnonzero(parent >= 0)
    reference_delay = np.where(flags & records.IS_REFERENCED != 0, 0, _NEVER)
    last_reference_delay, is_clicked_from = np.zeros(len(time), np.int64), np.zeros(len(time), np.bool_)
    np.minimum.at(reference_delay, parent[children], load_delay[children])
    np.maximum.at(last_reference_delay, parent[children], load_delay[children])
    is_clicked_from[parent[(parent >= 0) & has_url & ~is_automatic]] = True

    loads_code = sample.clients["flags"][visitor] & records.LOADED_CODE != 0
    has_assets = bool(loads_code[has_url].sum() > _MIN_CODE_LOADER_SHARE * has_url.sum())
    is_external = ~is_internal & (requests["referrer_host"] != 0)
    frame = pl.DataFrame(
        {
            name: np.ascontiguousarray(requests[name])
            for name in ("time", "role", "log_size", "target", "referrer")
        }
        | {
            "visitor": visitor,
            "is_internal": is_internal,
            "is_external": is_external,
            "is_from_search": is_external & is_search_engine(hosts).to_numpy()[requests["referrer_host"]],
            "is_browser": loads_code | (not has_assets),
            "load_delay": np.where(has_human_pace, load_delay, _NEVER),
            "is_automatic": is_automatic,
            "reference_delay": reference_delay,
            "last_reference_delay": last_reference_delay,
            "is_clicked_from": is_clicked_from,
            "is_navigation": flags & records.IS_NAVIGATION != 0,
            "is_scripted": flags & records.IS_SCRIPTED != 0,
            "is_posted": flags & records.WAS_POSTED != 0,
        }
    ).filter(has_url & (requests["target"] >= 0))
    return Evidence(_finish_columns(frame, urls), has_assets, scale)


def _finish_columns(frame: pl.DataFrame, urls: pl.Series) -> pl.DataFrame:
    """Replace sentinels by nulls, add the URLs, and drop the crawlers that follow every link at once."""
    url = urls.gather(frame["target"])
    path, query = url.str.splitn("?", 2).struct.unnest()
    is_referenced = pl.col("reference_delay").is_not_null()
    crawled_count = (is_referenced & pl.col("is_automatic") & (pl.col("role") == records.PAGE)).sum()
    is_crawler = crawled_count >= pl.max_horizontal(
        _MIN_CRAWLED_PAGES, _MIN_CRAWLED_SHARE * is_referenced.sum()
    )
    return (
        frame.lazy()
        .with_columns(
            pl.when("is_internal").then("referrer"),
            *(pl.when(pl.col(name) != _NEVER).then(name) for name in ("load_delay", "reference_delay")),
            url=url,
            path=path,
            query=query,
        )
        .filter(~is_crawler.over("visitor"))
        .collect()
    )


def _is_machine_paced(
    requests: RecordArray, visitor: RecordArray, parent: Int64Array, load_delay: Int64Array
) -> bool:
    """Return whether most visitors click from page to page without a pause, as test scripts do.

    Then a short delay does not distinguish a click from a request that a page made by itself.
    """
    is_link = (
        (requests["role"] == records.PAGE) & (parent >= 0) & (requests["target"] != requests["referrer"])
    )
    ends_chain = is_quick_link = is_link & (load_delay < _MIN_PAUSE)
    for _ in range(_MIN_CHAIN_LINKS - 1):
        ends_chain = is_quick_link & ends_chain[parent]
    is_pause = (np.diff(requests["time"]) >= _MIN_PAUSE) & (visitor[1:] == visitor[:-1])
    machine_paced_visitors = np.setdiff1d(visitor[ends_chain], visitor[1:][is_pause])
    return 2 * len(machine_paced_visitors) > len(np.unique(visitor[is_link]))


def _count_within_visitor(is_counted: BoolArray, visitor: RecordArray, offsets: Int64Array) -> Int64Array:
    totals = np.concatenate([[0], np.cumsum(is_counted)])
    counts: Int64Array = totals[1:] - totals[offsets[visitor]]
    return counts


def _find_parents(requests: RecordArray, visitor: RecordArray) -> Int64Array:
    """Return the visitor's latest earlier answered request for each request's referrer, or -1."""
    count = len(requests)
    keys = np.concatenate(
        [
            pack_pairs(visitor, requests["referrer"]),
            pack_pairs(visitor, np.where(_IS_UNANSWERED[requests["role"]], -1, requests["target"])),
        ]
    )
    # Interleaved, a request's referrer sorts before its own target, and after every earlier target.
    keys = keys.reshape(2, count).T.ravel()
    order = np.argsort(keys, kind="stable")
    is_target = order % 2 == 1
    latest_target = order[np.maximum.accumulate(np.where(is_target, np.arange(2 * count), 0))]
    is_match = (
        ~is_target & (latest_target % 2 == 1) & (keys[latest_target] == keys[order]) & (keys[order] >= 0)
    )
    parent = np.full(count, -1, np.int64)
    parent[order[is_match] // 2] = latest_target[is_match] // 2
    parent[requests["time"] - requests["time"][parent] > _MAX_REFERENCE_DELAY] = -1
    return parent


def _find_own_hosts(requests: RecordArray, parent: Int64Array, hosts: pl.Series) -> BoolArray:
    """The site's own hosts name pages that the same visitor requested. `profile.sites` decides finally."""
    referrer_host, self_host = requests["referrer_host"], requests["self_host"]
    is_deep = requests["referrer"] != ROOT_PAGE  # Any external origin looks like the home page.
    matches = np.bincount(referrer_host[(parent >= 0) & is_deep], minlength=len(hosts))
    matches += np.bincount(self_host[requests["flags"] & records.IS_REFERENCED != 0], minlength=len(hosts))
    is_own = (matches > 0) & (
        matches >= _MIN_OWN_HOST_SHARE * np.bincount(referrer_host, minlength=len(hosts))
    )
    is_own &= ~is_well_known(hosts).to_numpy()
    is_own[0] = True  # A relative referrer.
    return np.asarray(is_own)


def _find_bursts(requests: RecordArray, visitor: RecordArray) -> BoolArray:
    """Return whether each request came within a second of one for another URL, with the same referrer."""
    is_close = (visitor[1:] == visitor[:-1]) & (np.diff(requests["time"]) <= MAX_BURST_GAP)
    is_close &= (np.diff(requests["referrer"]) == 0) & (np.diff(requests["referrer_host"]) == 0)
    is_close &= (requests["referrer"][1:] >= 0) & (np.diff(requests["target"]) != 0)
    is_close &= ~_IS_UNANSWERED[requests["role"][:-1]] & ~_IS_UNANSWERED[requests["role"][1:]]
    is_burst = np.append(is_close, False)
    is_burst[2:] |= is_close[1:] & is_close[:-1]  # The second of only two may be a click, after its beacon.
    return is_burst[: len(requests)]
