"""The stages that turn log files into a clickstream, in order."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

import numpy as np
import polars as pl

from footpath.ingest.executors.interface import StageExecutor
from footpath.ingest.executors.threads import ThreadExecutor
from footpath.ingest.learning.learner import LearnedSite, count_sample_buckets, learn_site
from footpath.ingest.notices import build_notices, build_site_error, describe_visitor_key
from footpath.ingest.parsing.values import (
    LINES_WITH_AGENT,
    LINES_WITH_AGENT_FIELD,
    LINES_WITH_REFERRER,
    LINES_WITH_REFERRER_FIELD,
)
from footpath.ingest.profile import coverage
from footpath.ingest.profile.log_statistics import compute_log_statistics
from footpath.ingest.profile.partition_statistics import ScanSummary
from footpath.ingest.requests.cookies import merge_cookie_uses
from footpath.ingest.requests.drop_counter import LineTrace
from footpath.ingest.requests.optional_columns import select_groups
from footpath.ingest.requests.partitions import group_by_visitor, plan_partitions
from footpath.ingest.requests.records import BUCKET_COUNT
from footpath.ingest.requests.string_attributes import StringPools
from footpath.ingest.result import IngestResult, PipelineResult
from footpath.ingest.sources.checks import check_readable, check_visitor_key, find_sources_with_field
from footpath.ingest.sources.duplicates import FingerprintMatcher, mark_copies, mark_overlaps
from footpath.ingest.sources.inspection import Source
from footpath.ingest.sources.scanner import ScanStatistics
from footpath.ingest.stages import ScanResult, StageConfig
from footpath.ingest.store_state import StoreState
from footpath.ingest.views.event_merging import merge_events
from footpath.ingest.views.merging import merge_partitions
from footpath.ingest.views.search_terms import add_search_columns
from footpath.model.columns import AGENT, GEOIP_COUNTRY, OPTIONAL_FIELD_NAMES, TAGGED_TARGET
from footpath.model.events import RobotRequests
from footpath.options.reading import ReadOptions
from footpath.runtime.arrays import UInt8Array
from footpath.runtime.execution import ExecutionContext
from footpath.urls.hosts import is_domain_name, is_search_engine, is_well_known
from footpath.urls.page_names import PageNaming
from footpath.urls.view_filter import ViewFilter
lazy from footpath.ingest.executors.cluster import connect_cluster

type ExecutorFactory = Callable[[StageConfig], StageExecutor]


def run_pipeline(
    sources: Sequence[Source],
    options: ReadOptions,
    context: ExecutionContext,
    trace: LineTrace | None = None,
    store_state: StoreState | None = None,
    create_executor: ExecutorFactory | None = None,
) -> PipelineResult:
    """Return the views of people in ranked `sources`. With `store_state`, the result is for that store."""
    check_visitor_key(sources, options, is_appended=bool(store_state and store_state.visitor_evidence))
    config = _build_stage_config(sources, options, context, trace, store_state)
    with _open_executor(options, config, context, create_executor) as executor:
        # 1. Parse each line, and classify it by itself.
        pools, scan = _scan_without_duplicates(executor, sources, store_state)
        check_readable(sources, scan.statistics, options)
        if (cookie_uses := merge_cookie_uses(scan.cookie_uses)) is not None:
            executor.join_cookies(cookie_uses)

        # 2. Learn from a sample of visitors which URLs are pages, and how each page is named.
        site = _learn_from_sample(executor, scan, pools, config, context, store_state)

        # 3. Group the requests by visitor, relabel them, and compute each visitor's features.
        hosts, stored_chunks = pools.hosts.to_series(), store_state.visitor_evidence if store_state else []
        partitions = plan_partitions(
            sum((chunk.count_records() for chunk in stored_chunks), scan.bucket_sizes)
        )
        summary = ScanSummary(is_search_engine(hosts).to_numpy(writable=True), scan.robots_txt_networks)
        partition_statistics = executor.profile(partitions, stored_chunks, site.model, summary)

        # 4. Derive what the whole log shows: the site's hosts, proxies, and what people load.
        source_limits = _find_source_limits(sources, scan.statistics)
        statistics = compute_log_statistics(
            partition_statistics, hosts, source_limits, scan.declared_page_counts, options, store_state
        )
        if statistics.lacks_named_sites:
            raise build_site_error(
                statistics.missing_sites, _find_shown_sites(sources, hosts, options, context)
            )

        # 5. Drop robots, reloads and unused prefetches, and recover the views that made no request.
        filtered = executor.filter(site.model, statistics)
    for partition in filtered:
        scan.drop_counter.merge(partition.drop_counter)
    add_search_columns([partition.views for partition in filtered], site, pools, context)
    return PipelineResult(
        partition_views=[partition.views for partition in filtered],
        tracker_requests=[partition.tracker_requests for partition in filtered],
        visitor_evidence=[partition.visitor_evidence for partition in filtered],
        events=[partition.events for partition in filtered],
        robots=RobotRequests(
            scan.robot_counts, pools.robot_agents.to_series(), site.model.url_pages, pools.urls.to_series()
        ),
        pools=pools,
        site_profile=site.profile,
        log_statistics=statistics,
        drop_counter=scan.drop_counter,
        scan_statistics=scan.statistics,
        visit_counts=np.sum([partition.visit_counts for partition in filtered], axis=0),
    )


def ingest_logs(
    sources: Sequence[Source],
    options: ReadOptions,
    context: ExecutionContext,
    trace: LineTrace | None = None,
    create_executor: ExecutorFactory | None = None,
) -> IngestResult:
    """Run the pipeline, and merge its partitions into one clickstream."""
    result = run_pipeline(sources, options, context, trace, create_executor=create_executor)
    statistics, line_counts = result.log_statistics, result.scan_statistics.sum_line_counts()

    # 6. Apply the user's filters, and order the visitors by their first view.
    clickstream, visitors = merge_partitions(
        result.partition_views,
        result.pools,
        statistics.sites.has_several,
        result.drop_counter,
        result.site_profile,
        options,
        context,
        trace,
    )
    clickstream = replace(
        clickstream,
        events=merge_events(result.events, result.pools, clickstream, visitors),
        robots=result.robots,
        sites=statistics.site_names,
        visitor_key=describe_visitor_key(line_counts, options),
        is_estimated=statistics.proxy_buckets is not None,
        notices=list(build_notices(result, clickstream.drop_counts, options)),
    )
    return IngestResult(clickstream, result.drop_counter, result.pools, visitors, result.tracker_requests)


def _build_stage_config(
    sources: Sequence[Source],
    options: ReadOptions,
    context: ExecutionContext,
    trace: LineTrace | None,
    store_state: StoreState | None,
) -> StageConfig:
    PageNaming.from_options(options)  # An invalid rewrite rule fails before the work.
    layouts = {id(source.layout): source.layout for source in sources if source.layout}.values()
    fields = [name for name in OPTIONAL_FIELD_NAMES if any(layout.has_field(name) for layout in layouts)]
    origins, view_filter = [AGENT, TAGGED_TARGET, *fields], ViewFilter.from_options(options)
    return StageConfig(
        read_options=options.copy_for_workers(),
        optional_columns=select_groups([*origins, *([GEOIP_COUNTRY] if options.geoip is not None else [])]),
        period=(view_filter.since, view_filter.until),
        store_key=store_state.key if store_state else None,
        matcher=FingerprintMatcher(sources, store_state.fingerprints if store_state else None),
        max_cached_targets=context.max_cached_targets,
        trace=trace,
    )


def _find_source_limits(sources: Sequence[Source], statistics: ScanStatistics) -> UInt8Array:
    lacks_agents = ~find_sources_with_field(sources, statistics, LINES_WITH_AGENT_FIELD, LINES_WITH_AGENT)
    lacks_referrers = ~find_sources_with_field(
        sources, statistics, LINES_WITH_REFERRER_FIELD, LINES_WITH_REFERRER
    )
    return np.asarray(lacks_agents * coverage.NO_AGENTS + lacks_referrers * coverage.NO_REFERRERS, np.uint8)


def _find_shown_sites(
    sources: Sequence[Source], hosts: pl.Series, options: ReadOptions, context: ExecutionContext
) -> list[str]:
    """Return the log's own hosts. The scan dropped their lines for `--site`, so the files are read again."""
    own_hosts = []
    if not any(source.file.is_stream for source in sources):
        own_hosts = run_pipeline(sources, replace(options, site=()), context).log_statistics.site_names
    return own_hosts or hosts.filter(is_domain_name(hosts) & ~is_well_known(hosts)).sort().to_list()


def _open_executor(
    options: ReadOptions,
    config: StageConfig,
    context: ExecutionContext,
    create_executor: ExecutorFactory | None,
) -> AbstractContextManager[StageExecutor]:
    if create_executor:
        return nullcontext(create_executor(config))
    if options.cluster is None:
        return nullcontext(ThreadExecutor(config, context))
    return connect_cluster(options.cluster, config, context.spill_store)


def _learn_from_sample(
    executor: StageExecutor,
    scan: ScanResult,
    pools: StringPools,
    config: StageConfig,
    context: ExecutionContext,
    store_state: StoreState | None,
) -> LearnedSite:
    bucket_count = count_sample_buckets(scan.candidate_count)
    sample = group_by_visitor(
        executor.slice_buckets((0, bucket_count)), len(config.optional_columns), context.spill_store
    )
    return learn_site(
        sample,
        BUCKET_COUNT / bucket_count,
        pools,
        executor.count_url_groups,
        config.read_options,
        context,
        store_state.decisions if store_state else (),
    )


def _scan_without_duplicates(
    executor: StageExecutor, sources: Sequence[Source], store_state: StoreState | None
) -> tuple[StringPools, ScanResult]:
    """Copied files are found beforehand. An overlap shows only in the scan, which is then repeated without it."""
    sources = mark_copies(sources)
    pools, scan = executor.scan(sources)
    marked_sources = mark_overlaps(sources, scan.statistics.matches)
    if store_state:
        marked_sources = store_state.mark_stored_lines(marked_sources, scan.statistics)
    return (pools, scan) if marked_sources == sources else executor.scan(marked_sources)
