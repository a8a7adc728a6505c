"""The two Parquet files that each append writes: its views, and the evidence on its visitors."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from footpath.ingest.requests import records
from footpath.ingest.requests.records import CLIENT, REQUEST, ClientRequests, RequestChunk
from footpath.ingest.requests.string_attributes import StringPools
from footpath.ingest.result import PipelineResult
from footpath.ingest.sources.inspection import MAX_FILES, OFFSET_BITS
from footpath.ingest.views.partition_views import PartitionViews, list_view_rows, take_views
from footpath.model import drop_reasons
from footpath.model.clickstream import FIRST_SOURCE, NO_REFERRER, NOT_A_PAGE, WITHHELD
from footpath.model.columns import COLUMN_GROUPS
from footpath.options.reading import ReadOptions
from footpath.runtime.arrays import Int32Array, RecordArray, compute_offsets, unpack_pairs
from footpath.runtime.errors import InputError
from footpath.runtime.execution import ExecutionContext
from footpath.runtime.remote import is_url, open_local_copy
from footpath.store.page_keys import append_page_keys, mask_stored_pages
from footpath.urls.masking import mask_hosts

ROWS_PER_BATCH = 1 << 18
_REFERRER_LABELS = {WITHHELD: "(withheld)", NOT_A_PAGE: "(not a page)"}
_EVIDENCE_FLAGS = {
    "loaded_styles": records.LOADED_STYLES,
    "loaded_scripts": records.LOADED_SCRIPTS,
    "like_a_browser": records.LOADED_OTHER,
    "revalidated": records.REVALIDATED,
    "read_robots_txt": records.READ_ROBOTS_TXT,
}
# Merging clients keeps the fields of the smallest hash, so a log's record overrides a stored one.
_UNKNOWN_AGENT_NETWORK = np.iinfo(np.int64).max


def iter_stored_view_batches(
    result: PipelineResult,
    stored_file_count: int,
    options: ReadOptions,
    key: bytes,
    context: ExecutionContext,
) -> Iterator[pl.DataFrame]:
    """Yield the views, ordered by visitor and time. The `order` column breaks ties as line order does."""
    pages, page_keys = mask_stored_pages(result, options.keep_unmasked, key, context)
    hosts = result.pools.hosts.to_series()
    ip_addresses, sources = result.pools.ip_addresses.to_series(), mask_hosts(hosts)
    packed_values = result.pools.optional_values.to_series()
    dictionaries = [
        (group.name, column) for group in COLUMN_GROUPS for column in group.unpack(packed_values).masked
    ]
    first_position = (stored_file_count % (MAX_FILES // 2)) << OFFSET_BITS

    def build_batch(batch: tuple[PartitionViews, int]) -> pl.DataFrame:
        visitors, rows = _slice_by_identity(*batch)
        views = take_views(batch[0].arrays, rows)
        site_ids, page_ids = unpack_pairs(views["page"])
        referrer_site_ids, referrer_page_ids = unpack_pairs(np.maximum(views["referrer"], 0))
        referrer = pl.lit(pl.Series(views["referrer"]))
        columns: dict[str, Any] = {
            "visitor": pl.Series(np.repeat(visitors["identity"], visitors["view_count"])),
            "time": pl.Series(views["time"]).cast(pl.Datetime("us", "UTC")),
            "site": hosts.gather(site_ids),
            "page": pages.gather(page_ids),
            "referrer_site": pl.when(referrer >= 0)
            .then(hosts.gather(referrer_site_ids))
            .when(referrer <= FIRST_SOURCE)
            .then(sources.gather(np.maximum(FIRST_SOURCE - views["referrer"], 0))),
            "referrer": pl.when(referrer >= 0)
            .then(pages.gather(referrer_page_ids))
            .otherwise(referrer.replace_strict(_REFERRER_LABELS, default=None, return_dtype=pl.String)),
            "order": pl.Series(views["line_position"] + first_position),
        }
        columns["recovery_percent"] = pl.Series(views["recovery_percent"])
        columns["is_plain_fetch"] = pl.Series(views["is_plain_fetch"])
        columns["page_key"] = page_keys.gather(page_ids)
        columns["referrer_key"] = pl.when(referrer >= 0).then(page_keys.gather(referrer_page_ids))
        if options.keep_addresses:
            columns["address"] = ip_addresses.gather(
                np.repeat(visitors["ip_address"], visitors["view_count"])
            )
        for group_name, dictionary in dictionaries:
            if group_name in views and dictionary.count():
                columns[dictionary.name] = dictionary.gather(views[group_name])
        return pl.DataFrame().select(**columns)

    batches = [
        (partition, first)
        for partition in result.partition_views
        for first in range(0, partition.view_count or 1, ROWS_PER_BATCH)
    ]
    return context.iter_parallel(build_batch, batches, "Storing views")


def _slice_by_identity(partition: PartitionViews, first_view: int) -> tuple[RecordArray, Int32Array]:
    """Order the views by identity and take one batch. Return the visitors with their counts in it, and its rows."""
    order = np.argsort(partition.visitors["identity"])
    visitors = partition.visitors.take(order)
    offsets = compute_offsets(visitors["view_count"])
    clipped_offsets = np.clip(offsets, first_view, first_view + ROWS_PER_BATCH)
    visitors["view_count"] = np.diff(clipped_offsets)
    first_rows = compute_offsets(partition.visitors["view_count"])[order] + (clipped_offsets - offsets)[:-1]
    return visitors, list_view_rows(visitors, first_rows)


def iter_evidence_batches(
    evidence: Sequence[RecordArray], context: ExecutionContext
) -> Iterator[pl.DataFrame]:
    """Yield a row for each visitor, robots included, ordered by identity."""

    def build_batch(clients: RecordArray) -> pl.DataFrame:
        clients = clients.take(np.argsort(clients["identity"]))
        flags = {name: clients["flags"] & flag != 0 for name, flag in _EVIDENCE_FLAGS.items()}
        reasons = pl.Series(drop_reasons.NAMES).gather(clients["stored_drop_reason"])
        return pl.DataFrame({"visitor": clients["identity"], "verdict": reasons, **flags})

    return context.iter_parallel(build_batch, evidence)


def read_stored_views(
    path: str, row_count: int, pools: StringPools, keep_addresses: bool, context: ExecutionContext
) -> Iterator[RequestChunk]:
    """Yield a file's views as request records, with an ID for every one of `COLUMN_GROUPS`.

    One more column of `optional_ids` holds `recovery_percent`.
    """

    def build_chunk(batch: pl.DataFrame) -> RequestChunk:
        runs = batch["visitor"].rle().struct.unnest()
        clients, requests = np.zeros(len(runs), CLIENT), np.zeros(len(batch), REQUEST)
        clients["identity"], clients["request_count"] = runs["value"], runs["len"]
        clients["address_hash"] = clients["identity"]  # A store has no addresses to relate visitors by.
        first_rows = records.compute_request_offsets(clients)[:-1]
        if keep_addresses:
            clients["ip_address"] = pools.ip_addresses.intern(batch["address"].gather(first_rows))
        requests["time"], requests["line_position"] = batch["time"].dt.epoch("us"), batch["order"]
        requests["host"], requests["target"] = (
            pools.hosts.intern(batch["site"]),
            pools.urls.intern(append_page_keys(batch, "page")),
        )
        requests["referrer_host"] = pools.hosts.intern(batch["referrer_site"].fill_null(""))
        requests["referrer"] = pools.urls.intern(append_page_keys(batch, "referrer").fill_null("/"))
        requests["referrer"][batch["referrer"].is_null().to_numpy()] = NO_REFERRER
        for code, label in _REFERRER_LABELS.items():
            requests["referrer"][batch["referrer"].eq_missing(label).to_numpy()] = code
        # Reloads were dropped before storing, so only a visitor's first view here can repeat an earlier one.
        requests["flags"] = records.IS_NOT_RELOAD
        requests["flags"][first_rows] = 0
        if "is_plain_fetch" in batch.columns:
            requests["status"][batch["is_plain_fetch"].to_numpy()] = HTTPStatus.OK
        optional_ids = np.zeros((len(batch), len(COLUMN_GROUPS) + 1), np.int32)
        optional_ids[:, -1] = batch.get_column("recovery_percent", default=0)
        for index, group in enumerate(COLUMN_GROUPS):
            if any(column.name in batch for column in group.columns):
                optional_ids[:, index] = pools.optional_values.intern(group.pack(batch))
        return RequestChunk.from_sorted(ClientRequests(clients, requests, optional_ids))

    return _read_chunks(path, row_count, build_chunk, context)


def read_visitor_evidence(path: str, row_count: int, context: ExecutionContext) -> Iterator[RequestChunk]:
    """Yield a file's visitors as client records without requests."""
    codes = {name: code for code, name in enumerate(drop_reasons.NAMES)}

    def build_chunk(batch: pl.DataFrame) -> RequestChunk:
        clients = np.zeros(len(batch), CLIENT)
        clients["identity"], clients["agent_network_hash"] = batch["visitor"], _UNKNOWN_AGENT_NETWORK
        clients["stored_drop_reason"] = batch["verdict"].replace_strict(codes, default=drop_reasons.VIEW)
        clients["flags"] = sum(batch[name].to_numpy() * flag for name, flag in _EVIDENCE_FLAGS.items())
        return RequestChunk.from_sorted(
            ClientRequests(clients, np.empty(0, REQUEST), np.empty((0, 0), np.int32))
        )

    return _read_chunks(path, row_count, build_chunk, context)


def _read_chunks(
    path: str, row_count: int, build_chunk: Callable[[pl.DataFrame], RequestChunk], context: ExecutionContext
) -> Iterator[RequestChunk]:
    def read_batch(table: pl.LazyFrame, first: int) -> RequestChunk:
        batch = table.slice(first, ROWS_PER_BATCH).collect()
        if len(batch) != min(ROWS_PER_BATCH, row_count - first) or not batch["visitor"].is_sorted():
            raise InputError(path, "the store is damaged: this file is not as it was written")
        return build_chunk(batch).spill(context.spill_store)

    try:
        with open_local_copy(path) if is_url(path) else Path(path).open("rb") as file:
            first_rows = range(0, row_count, ROWS_PER_BATCH)
            yield from context.iter_parallel(
                partial(read_batch, pl.scan_parquet(file)), first_rows, "Reading"
            )
    except (OSError, pl.exceptions.PolarsError) as error:
        raise InputError(path, f"the store is damaged: {error}") from None
