"""Gathers each visitor's requests from every chunk, in time order. A partition is a range of buckets."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from footpath.ingest.requests.records import (
    BUCKET_COUNT,
    CLIENT,
    REQUEST,
    ClientRequests,
    compute_request_offsets,
)
from footpath.ingest.requests.sorting import sort_runs
from footpath.ingest.requests.subresources import link_subresources
from footpath.runtime.arrays import Int32Array, Int64Array, RecordArray, compute_offsets, concat_records
from footpath.runtime.hashing import HashIndex
from footpath.runtime.jit import kernel
from footpath.runtime.spill import SpillStore

RECORDS_PER_PARTITION = 1 << 18
_REQUESTS_PER_RELEASE = 1 << 20  # One visitor may have millions of requests, read from spill files.

type BucketRange = tuple[int, int]


def plan_partitions(bucket_sizes: Int64Array) -> list[BucketRange]:
    """Group consecutive buckets into partitions of about `RECORDS_PER_PARTITION` records."""
    partition_indices = compute_offsets(bucket_sizes)[:-1] // RECORDS_PER_PARTITION
    is_cut = (np.diff(partition_indices) > 0) | (bucket_sizes[1:] > RECORDS_PER_PARTITION)
    return list(pairwise([0, *(np.flatnonzero(is_cut) + 1).tolist(), BUCKET_COUNT]))


def group_by_visitor(
    slices: Sequence[ClientRequests], optional_column_count: int, spill_store: SpillStore
) -> ClientRequests:
    """Merge the `slices` of one partition into one record for each visitor, with its requests sorted and linked."""
    clients = concat_records([np.empty(0, CLIENT), *(chunk_slice.clients for chunk_slice in slices)])
    visitor_ids, first_rows = HashIndex().intern(clients["identity"])
    visitors = clients.take(first_rows)
    _merge_clients(clients, visitor_ids, first_rows, visitors)
    offsets = compute_request_offsets(visitors)
    partition = ClientRequests(
        visitors, np.empty(offsets[-1], REQUEST), np.empty((offsets[-1], optional_column_count), np.int32)
    )
    write_positions, first_client, copied_count = offsets[:-1].copy(), 0, 0
    for chunk_slice in slices:
        end_client = first_client + len(chunk_slice.clients)
        _scatter_requests(chunk_slice, visitor_ids[first_client:end_client], write_positions, partition)
        first_client, copied_count = end_client, copied_count + len(chunk_slice.requests)
        if copied_count > _REQUESTS_PER_RELEASE:
            copied_count = 0
            spill_store.release_pages()
    sort_runs(partition.requests, offsets, partition.optional_ids)
    link_subresources(partition.requests, offsets)
    return partition


@kernel
def _merge_clients(
    clients: RecordArray, visitor_ids: Int32Array, first_rows: Int32Array, visitors: RecordArray
) -> None:
    for row in range(len(clients)):
        if row == first_rows[visitor_ids[row]]:
            continue
        client, visitor = clients[row], visitors[visitor_ids[row]]
        visitor.request_count += client.request_count
        visitor.probe_score += client.probe_score
        visitor.flags |= client.flags
        visitor.stored_drop_reason = max(visitor.stored_drop_reason, client.stored_drop_reason)
        # A cookie may span agents and addresses. Taking the minimum is independent of the chunk order.
        if client.agent_network_hash < visitor.agent_network_hash or (
            client.agent_network_hash == visitor.agent_network_hash
            and client.address_order < visitor.address_order
        ):
            visitor.agent_network_hash, visitor.agent_hash = client.agent_network_hash, client.agent_hash
            visitor.ip_address, visitor.address_hash = client.ip_address, client.address_hash
            visitor.address_order, visitor.ip_bucket = client.address_order, client.ip_bucket


@kernel
def _scatter_requests(
    source: ClientRequests, visitor_ids: Int32Array, write_positions: Int64Array, partition: ClientRequests
) -> None:
    source_row = 0
    for client_index in range(len(source.clients)):
        row = write_positions[visitor_ids[client_index]]
        for _ in range(source.clients[client_index].request_count):
            partition.requests[row] = source.requests[source_row]
            for column in range(source.optional_ids.shape[1]):
                partition.optional_ids[row, column] = source.optional_ids[source_row, column]
            row += 1
            source_row += 1
        write_positions[visitor_ids[client_index]] = row
