"""The stages that run on many threads or machines: scan, count, profile and filter. Each is a pure function."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from footpath.ingest.learning.relabeling import SEARCH, SiteModel, relabel_requests
from footpath.ingest.parsing.fields import get_cookie_name
from footpath.ingest.profile.coverage import count_limited_visits
from footpath.ingest.profile.features import compute_features
from footpath.ingest.profile.log_statistics import LogStatistics
from footpath.ingest.profile.partition_statistics import (
    PartitionStatistics,
    ScanSummary,
    compute_partition_statistics,
)
from footpath.ingest.profile.prefetch_proxy import apply_proxy_matches, find_proxy_candidates
from footpath.ingest.requests import records
from footpath.ingest.requests.chunks import ChunkBuilder, ChunkOptions
from footpath.ingest.requests.cookies import list_cookie_uses
from footpath.ingest.requests.drop_counter import DropCounter, LineTrace
from footpath.ingest.requests.optional_columns import correct_value_ids
from footpath.ingest.requests.partitions import group_by_visitor
from footpath.ingest.requests.records import ClientRequests, RequestChunk
from footpath.ingest.requests.string_attributes import StringPools
from footpath.ingest.requests.target_cache import TargetCache
from footpath.ingest.robots.classification import (
    build_visitor_evidence,
    classify_visitors,
    find_plausible_visitors,
    find_rule_limits,
)
from footpath.ingest.robots.days import limit_verdicts_to_days
from footpath.ingest.robots.rules import RuleInput
from footpath.ingest.sources.blocks import BlockQueue
from footpath.ingest.sources.duplicates import FingerprintMatcher
from footpath.ingest.sources.scanner import RequestScanner, ScanStatistics
from footpath.ingest.views.deduplication import add_site_keys, deduplicate_views
from footpath.ingest.views.events import extract_events
from footpath.ingest.views.partition_views import PartitionViews, extract_views
from footpath.ingest.views.returns import resolve_returns
from footpath.ingest.views.tracker_requests import extract_tracker_requests
from footpath.model import drop_reasons
from footpath.runtime.arrays import Int32Array, Int64Array, RecordArray
from footpath.runtime.spill import SpillStore


@dataclass(frozen=True)
class StageConfig(ChunkOptions):
    """Read-only configuration for the scan, profile and filter stages."""

    matcher: FingerprintMatcher
    max_cached_targets: int
    trace: LineTrace | None

    @property
    def is_for_store(self) -> bool:
        return self.store_key is not None


@dataclass
class ScanResult:
    """Everything that scanning gives apart from the chunks."""

    drop_counter: DropCounter = field(default_factory=DropCounter)
    candidate_count: int = 0  # Unlike the number of records, it does not depend on where chunks are cut.
    statistics: ScanStatistics = field(default_factory=ScanStatistics)
    bucket_sizes: Int64Array = field(default_factory=lambda: np.zeros(records.BUCKET_COUNT, np.int64))
    robots_txt_networks: Int64Array = field(default_factory=lambda: np.empty(0, np.int64))
    declared_page_counts: pl.DataFrame = field(
        default_factory=lambda: pl.DataFrame(schema={"address_hash": pl.Int64, "count": pl.Int64})
    )
    cookie_uses: list[pl.DataFrame] = field(default_factory=list)  # By chunk, with `--visitor cookie:NAME`.
    robot_counts: list[RecordArray] = field(default_factory=list)  # `ROBOT_COUNT` records by chunk.

    def merge(self, other: ScanResult) -> None:
        self.drop_counter.merge(other.drop_counter)
        self.statistics.merge(other.statistics)
        self.candidate_count += other.candidate_count
        self.bucket_sizes += other.bucket_sizes
        if len(other.declared_page_counts):
            page_counts = pl.concat([self.declared_page_counts, other.declared_page_counts])
            self.declared_page_counts = page_counts.group_by("address_hash").sum()
        self.cookie_uses += other.cookie_uses
        self.robot_counts += other.robot_counts
        self.robots_txt_networks = np.union1d(self.robots_txt_networks, other.robots_txt_networks)


class ProfiledPartition(NamedTuple):
    partition: ClientRequests
    features: RecordArray  # `VISITOR_FEATURES` for each visitor.


class FilteredPartition(NamedTuple):
    views: PartitionViews
    drop_counter: DropCounter
    tracker_requests: RecordArray
    visitor_evidence: RecordArray  # Empty unless the result is for a store.
    visit_counts: Int64Array  # The result of `count_limited_visits`.
    events: RecordArray  # `PARTITION_EVENT` records.

    def spill(self, spill_store: SpillStore) -> FilteredPartition:
        return self._replace(
            views=self.views.spill(spill_store),
            tracker_requests=spill_store.put_array(self.tracker_requests),
            visitor_evidence=spill_store.put_array(self.visitor_evidence),
            events=spill_store.put_array(self.events),
        )


def scan_blocks(
    blocks: BlockQueue,
    config: StageConfig,
    pools: StringPools,
    target_cache: TargetCache,
    spill_store: SpillStore,
) -> tuple[list[RequestChunk], ScanResult]:
    """Parse and classify `blocks` until the queue is empty."""
    scanner = RequestScanner(config.matcher, config.read_options.timezone)
    builder = ChunkBuilder(scanner.interner, pools, target_cache, config)
    chunks, result = [], ScanResult()
    for batch in scanner.iter_batches(blocks):
        chunk, reason_counts, declared_page_counts, robot_counts = builder.build_chunk(batch)
        result.robot_counts.append(spill_store.put_array(robot_counts))
        counter, clients = DropCounter(len(batch.line_position), reason_counts), chunk.data.clients
        if config.trace:
            counter.trace_lines(config.trace, batch.line_position, batch.drop_reason[: counter.lines])
        candidate_count = np.count_nonzero(chunk.data.requests["drop_reason"] == drop_reasons.VIEW)
        networks = clients["agent_network_hash"][clients["flags"] & records.READ_ROBOTS_TXT != 0]
        result.merge(
            ScanResult(
                counter,
                int(candidate_count),
                bucket_sizes=chunk.count_records(),
                robots_txt_networks=networks,
                declared_page_counts=declared_page_counts,
            )
        )
        if get_cookie_name(config.read_options.visitor):
            result.cookie_uses.append(list_cookie_uses(chunk.data))
        chunks.append(chunk.spill(spill_store))
    result.statistics = scanner.statistics
    return chunks, result


def count_url_groups(chunks: Sequence[RequestChunk], url_groups: Int32Array, group_count: int) -> Int64Array:
    """Return the view candidates in `chunks` for each group of URLs. `url_groups` is -1 for a URL in none."""
    counts = np.zeros(group_count + 1, np.int64)
    for requests in (chunk.data.requests for chunk in chunks):
        targets = requests["target"][records.IS_VIEW_CANDIDATE[requests["role"]]]
        counts += np.bincount(url_groups[targets] + 1, minlength=group_count + 1)
    return counts[1:]


def profile_partition(
    slices: Sequence[ClientRequests],
    model: SiteModel,
    scan: ScanSummary,
    config: StageConfig,
    spill_store: SpillStore,
) -> tuple[ProfiledPartition, PartitionStatistics]:
    """Group one partition's `slices` by visitor, and compute the visitors' features and their counts."""
    partition = group_by_visitor(slices, len(config.optional_columns), spill_store)
    relabel_requests(partition, model)
    features = compute_features(partition, len(scan.is_search_engine))
    is_plausible = find_plausible_visitors(partition.clients, features.visitors)
    statistics = compute_partition_statistics(partition.clients, features, is_plausible, scan)
    if model.has_assets and model.recovers_views:
        statistics = statistics._replace(
            proxy_candidates=find_proxy_candidates(partition, scan.is_search_engine)
        )
    return ProfiledPartition(
        partition.spill(spill_store), spill_store.put_array(features.visitors)
    ), statistics


def filter_partition(
    profiled: ProfiledPartition,
    model: SiteModel,
    statistics: LogStatistics,
    config: StageConfig,
    spill_store: SpillStore,
) -> FilteredPartition:
    """Drop one partition's robots, and return the views of its people."""
    partition, sites = profiled.partition, statistics.sites
    tracker_requests = extract_tracker_requests(partition)  # First, while little else is in memory.
    visitors = RuleInput(partition.clients, profiled.features, statistics)
    visitor_reasons = classify_visitors(visitors)
    if config.read_options.keep_robots:
        visitor_reasons[:] = drop_reasons.VIEW
    apply_proxy_matches(partition.requests, statistics.proxy_matches)
    partition = limit_verdicts_to_days(partition, visitors, visitor_reasons)
    selected = deduplicate_views(partition, visitor_reasons, sites, model, statistics.has_unmarked_prefetches)
    resolve_returns(selected, partition.requests, statistics.host_roles)
    visit_counts = count_limited_visits(
        selected.view_counts,
        selected.request_index,
        partition.requests,
        find_rule_limits(visitors),
        statistics.source_limits,
    )
    events = spill_store.put_array(extract_events(partition, visitor_reasons, selected, sites))
    correct_value_ids(
        partition, config.optional_columns, selected.request_index[selected.recovery_percent > 0]
    )
    counter = DropCounter()
    counter.add_reasons(selected.drop_reasons)
    if config.trace:
        counter.trace_lines(config.trace, partition.requests["line_position"], selected.drop_reasons)
    evidence = np.empty(0, records.CLIENT)
    if config.is_for_store:
        evidence = build_visitor_evidence(visitors, visitor_reasons)
        add_site_keys(selected, partition, sites)
    views = extract_views(
        partition,
        selected,
        [group.name for group in config.optional_columns],
        spill_store,
        has_site_keys=sites.has_several or config.is_for_store,
        keep_line_positions=config.trace is not None or config.is_for_store,
        keep_urls=bool((model.url_kinds == SEARCH).any()),
    )
    return FilteredPartition(
        views,
        counter,
        spill_store.put_array(tracker_requests),
        spill_store.put_array(evidence),
        visit_counts,
        events,
    )
