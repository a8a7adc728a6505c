"""Reads a store as a clickstream. Each visitor's views from all appends are joined, as if read at once."""

from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from footpath.ingest.learning.aliases import join_aliases
from footpath.ingest.learning.learner import build_naming
from footpath.ingest.learning.relabeling import SiteModel, relabel_requests
from footpath.ingest.profile.sites import Sites
from footpath.ingest.requests.drop_counter import DropCounter
from footpath.ingest.requests.partitions import BucketRange, group_by_visitor, plan_partitions
from footpath.ingest.requests.records import BUCKET_COUNT, RequestChunk
from footpath.ingest.requests.string_attributes import StringPools
from footpath.ingest.stages import count_url_groups
from footpath.ingest.views.deduplication import deduplicate_views
from footpath.ingest.views.merging import merge_partitions
from footpath.ingest.views.partition_views import PartitionViews, extract_views
from footpath.model import drop_reasons
from footpath.model.clickstream import Clickstream, DropCounts
from footpath.model.columns import COLUMN_GROUPS
from footpath.model.site_profile import Decision, SiteProfile
from footpath.options.reading import ReadOptions
from footpath.runtime.arrays import Int32Array
from footpath.runtime.errors import UsageError
from footpath.runtime.memory import create_execution_context
from footpath.store.manifest import Manifest, get_segment_path, read_manifest
from footpath.store.page_keys import split_page_keys
from footpath.store.segments import read_stored_views
from footpath.urls.hosts import get_site_names
from footpath.urls.view_filter import ViewFilter

MAX_RESIDENT_REQUESTS = 1 << 22  # Only one visitor with millions of views makes a partition this large.


def load_store(store: str, options: ReadOptions) -> Clickstream:
    """Return the views that `options` select. Stored IP addresses are included only with `keep_addresses`."""
    if options.tracked:
        raise UsageError("a store does not keep the tracker's requests; --tracked needs the logs")
    ViewFilter.from_options(options)  # An invalid period fails before the work.
    manifest = read_manifest(store)
    options = replace(manifest.apply_settings(options, store), keep_addresses=options.keep_addresses)
    context, pools = create_execution_context(options.memory), StringPools()
    spill_store, optional_names = context.spill_store, [group.name for group in COLUMN_GROUPS]

    chunks: list[RequestChunk] = []
    for index, segment in enumerate(manifest.segments):
        path = get_segment_path(store, "views", index)
        chunks += read_stored_views(path, segment["views"], pools, options.keep_addresses, context)
    sites = _restore_sites(pools.hosts.to_series(), manifest)
    names, url_pages = split_page_keys(pools.urls.to_series())
    model, site_profile = _restore_site_profile(chunks, pools, url_pages, manifest, options)

    def load_partition(buckets: BucketRange) -> tuple[PartitionViews, DropCounter]:
        slices = [chunk.slice_buckets(*buckets) for chunk in chunks]
        partition, counter = group_by_visitor(slices, len(optional_names) + 1, spill_store), DropCounter()
        if len(partition.requests) > MAX_RESIDENT_REQUESTS:
            partition = partition.spill(spill_store)
        relabel_requests(partition, model)
        visitor_reasons = np.full(len(partition.clients), drop_reasons.VIEW, np.uint8)
        selected = deduplicate_views(partition, visitor_reasons, sites, model, has_unmarked_prefetches=False)
        selected.recovery_percent[:] = partition.optional_ids[selected.request_index, -1]
        counter.add_reasons(selected.drop_reasons)  # A reload may span two appends.
        views = extract_views(
            partition,
            selected,
            optional_names,
            spill_store,
            has_site_keys=sites.has_several,
            keep_line_positions=False,
        )
        return views, counter

    bucket_sizes = sum((chunk.count_records() for chunk in chunks), np.zeros(BUCKET_COUNT, np.int64))
    partitions, drop_counter = [], DropCounter()
    for views, counter in context.iter_parallel(load_partition, plan_partitions(bucket_sizes), "Sorting"):
        partitions.append(views)
        drop_counter.merge(counter)
    chunks.clear()
    clickstream, _ = merge_partitions(
        partitions, pools, sites.has_several, drop_counter, site_profile, options, context, names=names
    )
    dropped = Counter(manifest.dropped) + Counter(clickstream.drop_counts.dropped)
    return replace(
        clickstream,
        drop_counts=DropCounts(manifest.lines, drop_reasons.sort_by_count(dropped)),
        sites=manifest.sites,
        visitor_key=manifest.visitor_key,
        is_estimated=manifest.estimated,
        notices=manifest.notices,
    )


def _restore_site_profile(
    chunks: list[RequestChunk],
    pools: StringPools,
    url_pages: Int32Array,
    manifest: Manifest,
    options: ReadOptions,
) -> tuple[SiteModel, SiteProfile]:
    """The stored requests are views already, but appends may have chosen different spellings of a page."""
    pages, decisions = pools.urls.to_series(), tuple(Decision(*fields) for fields in manifest.decisions)
    model = SiteModel(url_pages, np.zeros(len(pages), np.uint8), recovers_views=False)
    profile = SiteProfile(
        decisions, build_naming(decisions, options).search_rules, alias_mode=manifest.alias_mode
    )
    if manifest.alias_mode == "none":
        return model, profile
    aliases, _ = join_aliases(
        model.url_pages, pages, manifest.alias_mode == "case", partial(count_url_groups, chunks)
    )
    return model, replace(profile, aliases=aliases)


def _restore_sites(hosts: pl.Series, manifest: Manifest) -> Sites:
    """Appends may disagree on whether www. or the bare name is canonical. The manifest's first one is used."""
    ranks = {name: rank for rank, name in enumerate(manifest.sites)}
    rank = hosts.replace_strict(ranks, default=len(ranks), return_dtype=pl.Int32)
    table = pl.DataFrame({"name": hosts, "site": get_site_names(hosts), "rank": rank}).with_row_index("host")
    canonical_host = table.select(pl.col("host").sort_by("rank", "name").first().over("site").cast(pl.Int32))
    return Sites(
        is_own=np.array((rank < len(ranks)).to_numpy()),
        canonical_host=canonical_host.to_series().to_numpy(writable=True),
        is_origin_only=np.zeros(len(hosts), np.bool_),
        has_several=manifest.several_sites,
    )
