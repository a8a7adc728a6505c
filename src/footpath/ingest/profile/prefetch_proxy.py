"""Gives a page that a search engine prefetched through its proxy to the visitor who then displayed it.

Chrome fetches Google's top results through a proxy. If the person clicks one, the page's assets and the next
clicks come from their own address, which never requested the page.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from footpath.ingest.requests import records
from footpath.ingest.requests.records import ROOT_PAGE, ClientRequests
from footpath.model import drop_reasons
from footpath.runtime.arrays import BoolArray, Int64Array, RecordArray, compute_offsets, isin
from footpath.runtime.durations import MINUTE

_MAX_DELAY = 5 * MINUTE  # Chrome discards a prefetched page after this.


class ProxyCandidates(NamedTuple):
    """Both tables have the columns `page`, `agent_hash`, `time`, `line_position` and `referrer_host`."""

    prefetches: pl.DataFrame  # Arrivals from a search by clients that loaded nothing else.
    displays: (
        pl.DataFrame
    )  # Subresources with which a visitor's requests begin, for a page that it never requested.


class ProxyMatches(NamedTuple):
    prefetch_lines: Int64Array
    display_lines: Int64Array  # In ascending order.
    referrer_hosts: Int64Array  # For each of `display_lines`, the search engine.


def find_proxy_candidates(partition: ClientRequests, is_search_engine: BoolArray) -> ProxyCandidates:
    clients, requests = partition.clients, partition.requests
    offsets, request_counts = records.compute_request_offsets(clients), clients["request_count"]
    visitors = np.flatnonzero(request_counts > 0)
    visitors = visitors[records.IS_SUBRESOURCE[requests["role"][offsets[visitors]]]]
    if len(visitors):  # A page may be logged after its first subresource.
        first_referrers = np.repeat(requests["referrer"].take(offsets[:-1], mode="clip"), request_counts)
        totals = compute_offsets(requests["target"] == first_referrers)
        visitors = visitors[totals[offsets[visitors + 1]] == totals[offsets[visitors]]]
    displays = _describe(requests.take(offsets[visitors]), "referrer", clients["agent_hash"][visitors])
    rows = np.flatnonzero(np.repeat(clients["flags"] & records.BROWSER_EVIDENCE == 0, request_counts))
    rows = rows[
        is_search_engine[requests["referrer_host"][rows]] & records.IS_VIEW_CANDIDATE[requests["role"][rows]]
    ]
    agent_hashes = clients["agent_hash"][np.searchsorted(offsets, rows, "right") - 1]
    return ProxyCandidates(_describe(requests.take(rows), "target", agent_hashes), displays)


def match_proxy_prefetches(candidates: Sequence[ProxyCandidates]) -> ProxyMatches:
    """Pair each display with the latest prefetch of its page by the same agent, which the proxy passes on."""
    if not any(len(candidate.displays) for candidate in candidates):
        return ProxyMatches(*np.empty((3, 0), np.int64))
    prefetches, displays = (
        pl.concat(tables).sort("time", "line_position") for tables in zip(*candidates, strict=True)
    )
    matches = (
        displays.join_asof(
            prefetches, on="time", by=["page", "agent_hash"], tolerance=_MAX_DELAY, check_sortedness=False
        )
        .drop_nulls()
        .unique("line_position_right", keep="first", maintain_order=True)
        .sort("line_position")
    )
    columns = matches.select("line_position_right", "line_position", "referrer_host_right").cast(pl.Int64)
    return ProxyMatches(*(column.to_numpy() for column in columns))


def apply_proxy_matches(requests: RecordArray, matches: ProxyMatches) -> None:
    """Turn each matched prefetch into an unused one, and its display into an arrival from the search."""
    if not len(matches.display_lines):
        return
    lines = np.ascontiguousarray(requests["line_position"])
    rows = np.flatnonzero(isin(lines, matches.prefetch_lines))
    requests["role"][rows], requests["drop_reason"][rows] = records.REDUNDANT, drop_reasons.PREFETCH
    rows = np.flatnonzero(isin(lines, matches.display_lines) & records.IS_SUBRESOURCE[requests["role"]])
    requests["target"][rows], requests["referrer"][rows] = requests["referrer"][rows], ROOT_PAGE
    requests["referrer_host"][rows] = matches.referrer_hosts[
        np.searchsorted(matches.display_lines, lines[rows])
    ]
    requests["role"][rows], requests["flags"][rows] = records.PAGE, records.IS_RECOVERED


def _describe(requests: RecordArray, page_field: str, agent_hashes: RecordArray) -> pl.DataFrame:
    columns = {
        name: np.ascontiguousarray(requests[name]) for name in ("time", "line_position", "referrer_host")
    }
    return pl.DataFrame(
        {"page": np.ascontiguousarray(requests[page_field]), "agent_hash": agent_hashes, **columns}
    )
