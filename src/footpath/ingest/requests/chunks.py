"""Turns each batch of parsed lines into a `RequestChunk`."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from footpath.ingest.parsing.interning import (
    AGENT_COLUMN,
    CLIENT_COLUMN,
    CLIENT_DICTIONARY,
    OPTIONAL_COLUMNS,
    TARGET_COLUMN,
    StringInterner,
    decode_lines,
)
from footpath.ingest.requests import records
from footpath.ingest.requests.classification import (
    ClassifierOptions,
    build_request_records,
    classify_requests,
)
from footpath.ingest.requests.clients import count_declared_pages, identify_clients
from footpath.ingest.requests.geoip import CountryDatabase
from footpath.ingest.requests.optional_columns import encode_strings, gather_value_ids
from footpath.ingest.requests.records import ClientRequests, RequestChunk
from footpath.ingest.requests.robot_counts import count_robot_requests
from footpath.ingest.requests.string_attributes import StringAttributes, StringClassifier, StringPools
from footpath.ingest.requests.target_cache import TargetCache
from footpath.ingest.sources.scanner import RequestBatch
from footpath.model.columns import AGENT, GEOIP_COUNTRY, OPTIONAL_FIELD_NAMES, TAGGED_TARGET, ColumnGroup
from footpath.options.reading import ReadOptions
from footpath.runtime.arrays import Int32Array, Int64Array, RecordArray, UInt8Array
from footpath.runtime.hashing import encrypt_hashes


@dataclass(frozen=True)
class ChunkOptions:
    """Read-only configuration of a `ChunkBuilder`."""

    read_options: ReadOptions
    optional_columns: tuple[ColumnGroup, ...]  # Those that any log can fill.
    period: tuple[int, int]  # Of `--since` and `--until`.
    store_key: bytes | None  # Encrypts visitor identities, if the result is for a store.


class ChunkBuilder:
    """One thread's builder. `interner` must be the one that its batches' string IDs refer to."""

    def __init__(
        self, interner: StringInterner, pools: StringPools, target_cache: TargetCache, options: ChunkOptions
    ) -> None:
        self._interner, self._pools, self._options = interner, pools, options
        self._classifier = StringClassifier(
            interner, pools, target_cache, options.read_options, options.optional_columns
        )
        geoip_path = options.read_options.geoip
        self._countries = None if geoip_path is None else CountryDatabase(geoip_path)
        self._classifier_options = ClassifierOptions(
            options.read_options.keep_robots, options.read_options.keep_admin
        )

    def build_chunk(self, batch: RequestBatch) -> tuple[RequestChunk, Int64Array, pl.DataFrame, RecordArray]:
        """Return `batch` as a chunk, its line counts by drop reason, `count_declared_pages` and `count_robot_requests`.

        Sets `batch.drop_reason`.
        """
        attributes = self._classifier.update_attributes()
        robot_counts = count_robot_requests(batch, attributes, *self._options.period)
        client_count = self._interner.get_string_count(CLIENT_DICTIONARY)
        classified = classify_requests(batch, attributes, client_count, self._classifier_options)
        client_text = self._interner.take_new_strings(CLIENT_DICTIONARY)
        clients, client_order = self._select_clients(client_text, classified.clients, classified.agent_hashes)
        requests, lines = build_request_records(batch, attributes, classified, client_order)
        origins = self._list_origins(batch, attributes, client_text, classified.clients)
        self._interner.clear_dictionary(CLIENT_DICTIONARY)
        data = ClientRequests(
            clients, requests, gather_value_ids(self._options.optional_columns, lines, origins)
        )
        return (
            RequestChunk.from_sorted(data),
            classified.reason_counts,
            count_declared_pages(classified.clients, classified.declared_page_counts),
            robot_counts,
        )

    def _select_clients(
        self, text: UInt8Array, clients: RecordArray, agent_hashes: Int64Array
    ) -> tuple[RecordArray, Int64Array]:
        """Return the clients that have requests or evidence, in bucket order, and their indices."""
        options = self._options.read_options
        identify_clients(text, agent_hashes, options.visitor != "address", clients)
        flags = clients["flags"]
        has_evidence = flags & (records.BROWSER_EVIDENCE | records.READ_ROBOTS_TXT) != 0
        has_evidence &= flags & records.HAS_ROBOT_AGENT == 0
        order = np.flatnonzero((clients["request_count"] > 0) | (clients["probe_score"] > 0) | has_evidence)
        if self._options.store_key:
            clients["identity"][order] = encrypt_hashes(clients["identity"][order], self._options.store_key)
        order = order[np.argsort(records.compute_buckets(clients["identity"][order]), kind="stable")]
        selected = clients.take(order)
        if options.keep_addresses:
            selected["ip_address"] = self._pools.ip_addresses.intern(_decode_ip_addresses(text, order))
        return selected, order

    def _list_origins(
        self, batch: RequestBatch, attributes: StringAttributes, client_text: UInt8Array, clients: RecordArray
    ) -> list[tuple[str, Int32Array, Int32Array]]:
        """Return the `origins` of `gather_value_ids`."""
        ids, groups = batch.string_ids, self._options.optional_columns
        origins = [
            (AGENT, attributes.agent_values, ids[AGENT_COLUMN]),
            (TAGGED_TARGET, attributes.target_values, ids[TARGET_COLUMN]),
        ]
        for index, name in enumerate(OPTIONAL_FIELD_NAMES):
            origins.append((name, self._classifier.update_field_values(index), ids[OPTIONAL_COLUMNS[index]]))
        if self._countries:  # A CDN's address does not show where its visitors are.
            rows = np.flatnonzero(
                (clients["request_count"] > 0) & (clients["flags"] & records.IS_CDN_ADDRESS == 0)
            )
            countries = self._countries.find_countries(_decode_ip_addresses(client_text, rows))
            value_ids = np.zeros((len(clients), len(groups)), np.int32)
            value_ids[rows] = encode_strings(GEOIP_COUNTRY, countries, groups, self._pools.optional_values)
            origins.append((GEOIP_COUNTRY, value_ids, ids[CLIENT_COLUMN]))
        return origins


def _decode_ip_addresses(client_text: UInt8Array, rows: Int64Array) -> pl.Series:
    return decode_lines(client_text).gather(rows).str.splitn("?", 2).struct[0]
