"""Visitor counts that are computed for each partition, and that sum to those of the whole log."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from footpath.ingest.profile.features import VisitorFeatures
from footpath.ingest.profile.fleets import FleetCounts, count_fleet_evidence
from footpath.ingest.profile.prefetch_proxy import ProxyCandidates
from footpath.ingest.requests import records
from footpath.runtime.arrays import BoolArray, Int32Array, Int64Array, RecordArray, concat_records, isin
from footpath.runtime.jit import inlined, kernel

IP_BUCKET_COUNT = 1 << 13
# A plausible visitor is one that no rule marks as a robot by its own requests alone.
_HOST_COUNTS = (
    # The host as the target of requests. Host 0 stands for logs without a host field.
    "visitors",  # Visitors who requested a page from it.
    "plausible_visitors",
    "evident_people",  # Plausible visitors who loaded code, clicked, or came from a search engine.
    "entries",  # Plausible visitors whose first page was on it.
    "entries_with_code",
    "search_entries",
    "search_entries_with_code",
    # The host as a referrer.
    "arrivals",  # Plausible visitors whose first page it referred.
    "arrivals_with_code",
    "referred_visitors",
    "confirming_visitors",  # Visitors for whom it referred code, or a click from a page other than /.
    "code_visitors",  # Visitors for whom it referred code.
    "inheriting_visitors",  # Visitors for whom it referred both a page and that page's code.
    "returning_visitors",  # Visitors whom it sent back in the middle of a visit.
    # Sums of the `VISITOR_HOST` fields of the same names.
    "referral_count",
    "deep_referral_count",
    "root_click_count",
    "unexplained_root_count",
    "return_count",
)
_HOST = np.dtype([(name, np.int64) for name in ("host", *_HOST_COUNTS, "min_agent_hash", "max_agent_hash")])


class ScanSummary(NamedTuple):
    """What the scan of the whole log showed, which counting one partition needs."""

    is_search_engine: BoolArray  # By host.
    robots_txt_networks: Int64Array  # The `agent_network_hash` of each client that read robots.txt.


class PartitionStatistics(NamedTuple):
    hosts: RecordArray
    network_members: pl.DataFrame  # For `robots_txt_networks`: `agent_network_hash` and `read_robots_txt`.
    ip_bucket_counts: Int32Array  # Visitors by whether their address is private, and then by `ip_bucket`.
    cdn_visitor_count: int
    fleet_counts: FleetCounts
    firefox_clicks: Int64Array
    proxy_candidates: ProxyCandidates | None = None


def compute_partition_statistics(
    visitors: RecordArray, features: VisitorFeatures, is_plausible: BoolArray, scan: ScanSummary
) -> PartitionStatistics:
    host_count = len(scan.is_search_engine)
    hosts = np.zeros(min(len(features.visitor_hosts) + 1, host_count), _HOST)
    host_rows, ip_bucket_counts = np.zeros(host_count, np.int32), np.zeros((2, IP_BUCKET_COUNT), np.int32)
    row_count = _count_hosts(visitors, features, is_plausible, scan.is_search_engine, host_rows, hosts)
    cdn_visitor_count = _count_ip_buckets(visitors, features.visitors, ip_bucket_counts)
    read_robots_txt = visitors["flags"] & records.READ_ROBOTS_TXT != 0
    is_member = isin(visitors["agent_network_hash"], scan.robots_txt_networks)
    rows = np.flatnonzero(is_member & (read_robots_txt | (features.visitors["candidate_count"] > 0)))
    network_members = pl.DataFrame(
        {"agent_network_hash": visitors["agent_network_hash"][rows], "read_robots_txt": read_robots_txt[rows]}
    )
    return PartitionStatistics(
        hosts[:row_count].copy(),
        network_members,
        ip_bucket_counts,
        cdn_visitor_count,
        count_fleet_evidence(visitors, features.visitors, is_plausible, scan.is_search_engine),
        features.firefox_clicks,
    )


def sum_host_counts(partitions: Sequence[PartitionStatistics], host_names: pl.Series) -> pl.DataFrame:
    """Return a row for each host, in ID order: `name`, `host`, `has_several_agents` and the counts."""
    rows = concat_records([partition.hosts for partition in partitions])
    is_confirmed = pl.col("confirming_visitors") > 0
    min_agent, max_agent = (
        pl.col(name).filter(is_confirmed) for name in ("min_agent_hash", "max_agent_hash")
    )
    sums = (
        pl.DataFrame({name: rows[name] for name in _HOST.names or ()})
        .group_by("host")
        .agg(pl.col(_HOST_COUNTS).sum(), has_several_agents=min_agent.min() != max_agent.max())
    )
    hosts = pl.DataFrame({"name": host_names}).with_columns(host=pl.int_range(pl.len()))
    return hosts.join(sums, "host", "left", maintain_order="left").fill_null(0).fill_null(False)


@kernel
def _count_hosts(
    visitors: RecordArray,
    features: VisitorFeatures,
    is_plausible: BoolArray,
    is_search_engine: BoolArray,
    host_rows: Int32Array,
    hosts: RecordArray,
) -> int:
    """Fill a row of `hosts` for each host that occurs, and return the number of rows. Row 0 is host 0."""
    row_count = 1
    for index in range(len(features.visitor_hosts)):
        counts = features.visitor_hosts[index]
        if host_rows[counts.host] == 0:
            host_rows[counts.host], hosts[row_count].host = row_count, counts.host
            row_count += 1
        host, visitor = hosts[host_rows[counts.host]], visitors[counts.visitor]
        if counts.request_count:
            behavior = features.visitors[counts.visitor]
            is_evident = _is_evident_person(visitor, behavior, is_search_engine)
            host.visitors += 1
            host.plausible_visitors += is_plausible[counts.visitor]
            host.evident_people += is_plausible[counts.visitor] and is_evident
        host.referred_visitors += counts.referral_count + counts.has_referred_code > 0
        host.referral_count += counts.referral_count
        host.deep_referral_count += counts.deep_referral_count
        host.root_click_count += counts.root_click_count
        host.unexplained_root_count += counts.unexplained_root_count
        host.return_count += counts.return_count
        host.returning_visitors += counts.return_count > 0
        host.code_visitors += counts.has_referred_code
        host.inheriting_visitors += counts.has_inherited_code
        if counts.deep_click_count or counts.has_referred_code:
            is_first, agent_hash = host.confirming_visitors == 0, visitor.agent_hash
            host.min_agent_hash = agent_hash if is_first else min(host.min_agent_hash, agent_hash)
            host.max_agent_hash = agent_hash if is_first else max(host.max_agent_hash, agent_hash)
            host.confirming_visitors += 1
    for index in range(len(visitors)):
        if is_plausible[index]:
            behavior, has_code = features.visitors[index], visitors[index].flags & records.LOADED_CODE != 0
            host, referrer = (
                hosts[host_rows[behavior.first_host]],
                hosts[host_rows[behavior.first_referrer_host]],
            )
            is_from_search = is_search_engine[behavior.first_referrer_host]
            if behavior.first_host == 0:  # `visitor_hosts` has no rows for host 0.
                host.plausible_visitors += 1
                host.evident_people += _is_evident_person(visitors[index], behavior, is_search_engine)
            host.entries += 1
            host.entries_with_code += has_code
            host.search_entries += is_from_search
            host.search_entries_with_code += is_from_search and has_code
            referrer.arrivals += 1
            referrer.arrivals_with_code += has_code
    return row_count


@inlined
def _is_evident_person(visitor: Any, behavior: Any, is_search_engine: BoolArray) -> bool:
    is_from_search = is_search_engine[behavior.first_referrer_host]
    return bool(visitor.flags & records.LOADED_CODE != 0 or behavior.click_count > 0 or is_from_search)


@kernel
def _count_ip_buckets(visitors: RecordArray, features: RecordArray, ip_bucket_counts: Int32Array) -> int:
    """Count the visitors who requested a page by IP bucket, and return how many have a CDN's address."""
    cdn_visitor_count = 0
    for index in range(len(visitors)):
        if features[index].candidate_count and visitors[index].flags & records.HAS_UNKNOWN_AGENT == 0:
            visitor = visitors[index]
            is_private = visitor.flags & records.IS_PRIVATE_ADDRESS != 0
            ip_bucket_counts[int(is_private), visitor.ip_bucket % IP_BUCKET_COUNT] += 1
            cdn_visitor_count += visitor.flags & records.IS_CDN_ADDRESS != 0
    return cdn_visitor_count
