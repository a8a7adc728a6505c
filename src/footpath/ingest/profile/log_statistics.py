"""What the whole log shows about the site and its referrers. Each visitor is classified against this."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from footpath.ingest.profile.fleets import Fleets, find_fleets
from footpath.ingest.profile.partition_statistics import PartitionStatistics, sum_host_counts
from footpath.ingest.profile.prefetch_proxy import ProxyMatches, match_proxy_prefetches
from footpath.ingest.profile.prefetches import detect_unmarked_prefetches
from footpath.ingest.profile.sites import HostRoles, Sites, identify_sites
from footpath.ingest.store_state import StoreState
from footpath.options.reading import ReadOptions
from footpath.runtime.arrays import BoolArray, Int64Array, UInt8Array
from footpath.urls.hosts import is_search_engine

_MIN_VISITORS = 10  # For a share of them to be reliable.
_MIN_SEARCH_CODE_SHARE = 0.8
_MIN_REFERRALS = 3
_MIN_DECLARED_PAGES = 10  # A phone's link previews declare a robot too, but request fewer pages.
_MIN_NETWORK_READERS, _MIN_NETWORK_READER_SHARE = 2, 0.15
_MIN_CDN_SHARE = 0.2  # Robots that connect directly may well outnumber the visitors who use the CDN.
_MIN_PROXY_SHARE = 0.02
# Visitors at one public address, which may be an office's, and at one private address.
_MIN_PROXY_VISITORS = np.array([[10], [3]])


class LogStatistics(NamedTuple):
    """Arrays are indexed by host ID, unless a comment says otherwise."""

    sites: Sites
    host_roles: HostRoles
    site_names: list[str]
    missing_sites: list[str]  # Those of `--site` that the log never shows.
    lacks_named_sites: bool  # Whether it shows none of them, although it shows hosts.
    merged_sites: list[str]
    expects_assets: BoolArray  # Whether people load this host's styles or scripts from it.
    usually_has_assets: BoolArray  # Whether at least half of them do.
    refers_people: BoolArray
    refers_spam: BoolArray
    is_credible_search: BoolArray  # A search engine, unless its arrivals rarely load code, as forged ones do.
    fleets: Fleets
    robot_addresses: Int64Array  # Values of `address_hash` from which declared robots crawl.
    crawler_networks: Int64Array  # Values of `agent_network_hash`.
    # Whether each entry of `ip_bucket_counts` is a proxy. None unless proxies hide the clients.
    proxy_buckets: BoolArray | None
    has_unmarked_prefetches: bool
    proxy_matches: ProxyMatches
    source_limits: UInt8Array  # By file rank: the flags `NO_REFERRERS` and `NO_AGENTS`.


def compute_log_statistics(
    partitions: Sequence[PartitionStatistics],
    host_names: pl.Series,
    source_limits: UInt8Array,
    declared_page_counts: pl.DataFrame,
    options: ReadOptions,
    store_state: StoreState | None,
) -> LogStatistics:
    hosts = sum_host_counts(partitions, host_names)
    sites, host_roles, names = identify_sites(hosts, options, store_state.own_sites if store_state else [])
    is_external, is_search = (
        ~sites.is_own & (host_names != "").to_numpy(),
        is_search_engine(host_names).to_numpy(),
    )
    arrivals, arrivals_with_code = hosts["arrivals"].to_numpy(), hosts["arrivals_with_code"].to_numpy()
    mostly_loads_code = (arrivals >= _MIN_REFERRALS) & (2 * arrivals_with_code >= arrivals)
    rarely_loads_code = (hosts["referral_count"].to_numpy() >= _MIN_REFERRALS) & (
        10 * arrivals_with_code < arrivals
    )
    firefox_clicks = np.sum([partition.firefox_clicks for partition in partitions], axis=0)
    return LogStatistics(
        sites=sites,
        host_roles=host_roles,
        site_names=names.own_hosts,
        missing_sites=names.missing_sites,
        lacks_named_sites=names.lacks_named_sites,
        merged_sites=names.merged_sites,
        expects_assets=_find_asset_hosts(hosts, store_state.asset_hosts if store_state else []),
        usually_has_assets=_find_usual_asset_hosts(hosts),
        refers_people=is_search | (is_external & mostly_loads_code),
        refers_spam=is_external & ~is_search & rarely_loads_code,
        is_credible_search=is_search & ~rarely_loads_code,
        fleets=find_fleets([partition.fleet_counts for partition in partitions], host_roles),
        robot_addresses=declared_page_counts.filter(pl.col("count") >= _MIN_DECLARED_PAGES)[
            "address_hash"
        ].to_numpy(),
        crawler_networks=_find_crawler_networks(partitions),
        proxy_buckets=_find_proxy_buckets(partitions),
        proxy_matches=match_proxy_prefetches(
            [partition.proxy_candidates for partition in partitions if partition.proxy_candidates]
        ),
        has_unmarked_prefetches=detect_unmarked_prefetches(firefox_clicks),
        source_limits=source_limits,
    )


def _find_asset_hosts(hosts: pl.DataFrame, stored_asset_hosts: list[str]) -> BoolArray:
    """Visitors from a search are nearly all people with a cold cache, so they are the best evidence.

    If even they often load no code, a CDN or another host serves it. Without enough of them, all visitors
    are counted, among whom robots may outnumber people four to one.
    """
    search_entries, entries_with_code = pl.col("search_entries"), pl.col("entries_with_code")
    loads_code = (entries_with_code >= _MIN_VISITORS) & (5 * entries_with_code >= pl.col("entries"))
    expects_assets = (
        pl.when(search_entries >= _MIN_VISITORS)
        .then(pl.col("search_entries_with_code") >= _MIN_SEARCH_CODE_SHARE * search_entries)
        .otherwise(loads_code | pl.col("name").is_in(stored_asset_hosts))
    )
    return hosts.select(expects_assets).to_series().to_numpy()


def _find_usual_asset_hosts(hosts: pl.DataFrame) -> BoolArray:
    with_code = pl.col("search_entries_with_code")
    is_usual = (with_code >= _MIN_VISITORS) & (2 * with_code >= pl.col("search_entries"))
    return hosts.select(is_usual).to_series().to_numpy()


def _find_crawler_networks(partitions: Sequence[PartitionStatistics]) -> Int64Array:
    """A crawler's machines share an agent and a network, and only some of them read robots.txt."""
    members = pl.concat([partition.network_members for partition in partitions])
    networks = members.group_by("agent_network_hash").agg(
        pl.len(), reader_count=pl.col("read_robots_txt").sum()
    )
    min_readers = pl.max_horizontal(_MIN_NETWORK_READERS, _MIN_NETWORK_READER_SHARE * pl.col("len"))
    return networks.filter(pl.col("reader_count") >= min_readers)["agent_network_hash"].to_numpy()


def _find_proxy_buckets(partitions: Sequence[PartitionStatistics]) -> BoolArray | None:
    counts = np.zeros(partitions[0].ip_bucket_counts.shape, np.int64)
    for partition in partitions:
        counts += partition.ip_bucket_counts
    visitor_count = counts.sum()
    is_proxy: BoolArray = counts >= np.maximum(_MIN_PROXY_VISITORS, _MIN_PROXY_SHARE * visitor_count)
    if 2 * counts[is_proxy].sum() <= visitor_count:  # A minority is more likely robots that rotate agents.
        is_proxy[:] = False
    cdn_visitor_count = sum(partition.cdn_visitor_count for partition in partitions)
    return is_proxy if is_proxy.any() or cdn_visitor_count > _MIN_CDN_SHARE * visitor_count else None
