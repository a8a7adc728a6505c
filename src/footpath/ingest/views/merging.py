"""Merges the partitions' views into one `Clickstream`: filters them, names their pages, and orders them."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl

from footpath.ingest.learning.learner import name_targets
from footpath.ingest.requests.drop_counter import DropCounter, LineTrace
from footpath.ingest.requests.string_attributes import StringPools
from footpath.ingest.views.interleaving import interleave_partitions
from footpath.ingest.views.masked_pages import compute_referrer_distances, mask_viewed_pages
from footpath.ingest.views.partition_views import PartitionViews
from footpath.model import drop_reasons
from footpath.model.clickstream import FIRST_SOURCE, NOT_A_PAGE, Clickstream, Views
from footpath.model.columns import COLUMN_GROUPS, ColumnValues
from footpath.model.site_profile import SiteProfile
from footpath.options.reading import ReadOptions
from footpath.runtime.arrays import (
    BoolArray,
    Int32Array,
    Int64Array,
    RecordArray,
    compute_offsets,
    unpack_pairs,
)
from footpath.runtime.execution import ExecutionContext
from footpath.runtime.hashing import HashIndex, hash_strings, mix_keys
from footpath.urls.masking import mask_hosts, mask_like_pages
from footpath.urls.view_filter import ViewFilter

_PAGE_ARRAYS = ("page", "referrer")


def merge_partitions(
    partitions: list[PartitionViews],
    pools: StringPools,
    has_several_sites: bool,
    drop_counter: DropCounter,
    site_profile: SiteProfile,
    options: ReadOptions,
    context: ExecutionContext,
    trace: LineTrace | None = None,
    names: pl.Series | None = None,
) -> tuple[Clickstream, list[RecordArray]]:
    """Return the clickstream, and the `VISITOR` records of each of its parts.

    `partitions` is emptied to free its memory, and the views that `options` exclude are added to `drop_counter`.
    `names` replaces the strings of `pools.urls`, as the names of a store's masked pages do.
    """
    view_filter, pages, hosts = (
        ViewFilter.from_options(options, site_profile.aliases),
        pools.urls.to_series(),
        pools.hosts.to_series(),
    )
    pages, is_masked = mask_viewed_pages(partitions, pages, names, options.keep_unmasked, context)
    if has_several_sites:
        host_ids, path_ids = _index_site_pages(partitions, context)
        pages, is_masked = hosts.gather(host_ids) + pages.gather(path_ids), is_masked[path_ids]
    has_masked_pages = is_masked.any()
    is_renamed = (
        is_masked | (view_filter.apply_groups(pages) != pages).to_numpy() if options.group else is_masked
    )
    is_allowed = None
    if view_filter.drops_views or trace:
        is_allowed = view_filter.is_allowed(pages).to_numpy()
        filter_partition = partial(_filter_partition, partitions, view_filter, is_allowed, trace, context)
        for partition_counter in context.map_parallel(filter_partition, range(len(partitions))):
            drop_counter.merge(partition_counter)
    final_ids, pages, sources = _assign_final_ids(partitions, pages, hosts, is_allowed, view_filter, context)

    def apply_final_ids(part: PartitionViews) -> PartitionViews:
        arrays = part.arrays | {name: final_ids[part.arrays[name]] for name in _PAGE_ARRAYS}
        arrays["is_plain_fetch"] &= ~is_renamed[part.arrays["page"]]
        arrays["referrer_distance"] = (
            compute_referrer_distances(part, is_masked) if has_masked_pages else np.empty(0, np.int32)
        )
        return part._replace(arrays=arrays)

    parts = interleave_partitions(partitions, apply_final_ids, context)
    partitions.clear()
    ip_addresses = None
    if options.keep_addresses:
        address_ids = np.concatenate([part.visitors["ip_address"] for part in parts])
        ip_addresses = pools.ip_addresses.to_series().gather(address_ids)
    clickstream = Clickstream(
        parts=context.map_parallel(partial(_build_views, context), parts),
        pages=pages,
        sources=sources,
        drop_counts=drop_counter.to_drop_counts(),
        columns=_build_optional_columns(parts, pools),
        ip_addresses=ip_addresses,
        options=options,
        site_profile=site_profile,
        recovery_percent=[part.arrays["recovery_percent"] for part in parts],
        is_plain_fetch=[part.arrays["is_plain_fetch"] for part in parts],
        normalize_pages=partial(_normalize_targets, site_profile, options, pages),
        context=context,
    )
    return clickstream, [part.visitors for part in parts]


def _normalize_targets(
    profile: SiteProfile, options: ReadOptions, pages: pl.Series, targets: pl.Series
) -> pl.Series:
    """Return the final page name that a request for each of `targets` gets."""
    names = mask_like_pages(name_targets(targets, pages, profile, options), pages, options.keep_unmasked)
    return ViewFilter.from_options(options, profile.aliases).apply_groups(names)


def _index_site_pages(
    partitions: list[PartitionViews], context: ExecutionContext
) -> tuple[Int32Array, Int32Array]:
    """Replace each page key in `partitions` by an ID for its site and path. Return each ID's host and path."""
    index, distinct_keys = HashIndex(), []

    def assign_ids(keys: Int64Array) -> Int32Array:
        ids, rows = keys.astype(np.int32), np.flatnonzero(keys >= 0)  # Negative codes stay as they are.
        ids[rows], new_rows = index.intern(mix_keys(keys[rows]))
        distinct_keys.append(keys[rows[new_rows]])
        return context.spill_store.put_array(ids)

    for partition in context.spill_store.iter_releasing(partitions):
        partition.arrays.update({name: assign_ids(partition.arrays[name]) for name in _PAGE_ARRAYS})
    return unpack_pairs(np.concatenate(distinct_keys))


def _filter_partition(
    partitions: list[PartitionViews],
    view_filter: ViewFilter,
    is_allowed: BoolArray,
    trace: LineTrace | None,
    context: ExecutionContext,
    index: int,
) -> DropCounter:
    """Replace `partitions[index]` by its views that pass `view_filter`, and return the counts of the rest."""
    arrays, counter = partitions[index].arrays, DropCounter()
    reasons = np.where(is_allowed[arrays["page"]], drop_reasons.VIEW, drop_reasons.EXCLUDED).astype(np.uint8)
    reasons[(arrays["time"] < view_filter.since) | (arrays["time"] >= view_filter.until)] = (
        drop_reasons.OUT_OF_PERIOD
    )
    counter.add_reasons(reasons)
    if trace:
        counter.trace_lines(trace, arrays["line_position"], reasons, include_views=True)
    partitions[index] = partitions[index].filter(reasons == drop_reasons.VIEW).spill(context.spill_store)
    return counter


def _assign_final_ids(
    partitions: Sequence[PartitionViews],
    pages: pl.Series,
    hosts: pl.Series,
    is_allowed: BoolArray | None,
    view_filter: ViewFilter,
    context: ExecutionContext,
) -> tuple[Int32Array, pl.Series, pl.Series]:
    """Return a table from each page ID or referrer code to its final value, and the pages and sources in use."""
    # Negative codes index these tables from the end.
    is_used = np.zeros(len(pages) + len(hosts) - FIRST_SOURCE, np.bool_)
    final_ids = np.full(len(is_used), NOT_A_PAGE, np.int32)

    def mark_used(partition: PartitionViews) -> None:
        for name in _PAGE_ARRAYS:
            is_used[partition.arrays[name]] = True

    context.map_parallel(mark_used, partitions)
    if is_allowed is not None:
        is_used[: len(pages)] &= is_allowed
    final_ids[FIRST_SOURCE + 1 :] = np.arange(FIRST_SOURCE + 1, 0)
    used_pages = np.flatnonzero(is_used[: len(pages)])
    pages, final_ids[used_pages] = _factorize(view_filter.apply_groups(pages.gather(used_pages)))
    used_hosts = np.flatnonzero(is_used[FIRST_SOURCE::-1][: len(hosts)])
    sources, source_ids = _factorize(mask_hosts(hosts.gather(used_hosts)))
    final_ids[FIRST_SOURCE - used_hosts] = FIRST_SOURCE - source_ids
    return final_ids, pages.alias("page"), sources


def _factorize(names: pl.Series) -> tuple[pl.Series, Int32Array]:
    """Return the distinct `names` and each name's ID. Hash order makes IDs independent of thread timing."""
    hashes = hash_strings(names)
    order = np.argsort(hashes)
    is_first = np.diff(hashes[order], prepend=0) != 0
    is_first[:1] = True
    ids = np.empty(len(names), np.int32)
    ids[order] = np.cumsum(is_first, dtype=np.int32) - 1
    return names.gather(order[is_first]), ids


def _build_views(context: ExecutionContext, part: PartitionViews) -> Views:
    visitor_offsets = context.spill_store.put_array(compute_offsets(part.visitors["view_count"]))
    return Views(visitor_offsets, *(part.arrays[name] for name in Views._fields[1:]))


def _build_optional_columns(parts: Sequence[PartitionViews], pools: StringPools) -> dict[str, ColumnValues]:
    packed_values = pools.optional_values.to_series()
    columns: dict[str, ColumnValues] = {}
    for group in (group for group in COLUMN_GROUPS if group.name in parts[0].arrays):
        dictionaries, part_ids = group.unpack(packed_values), [part.arrays[group.name] for part in parts]
        columns |= {name: ColumnValues(name, dictionaries, part_ids) for name in dictionaries.names}
    return columns
