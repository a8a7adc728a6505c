"""Computes each client's identity, which makes it a visitor, and the network that it belongs to."""

import numpy as np
import polars as pl

from footpath.ingest.parsing.ip_addresses import NO_NETWORK, PRIVATE_NETWORK, is_public_network, parse_network
from footpath.ingest.requests.networks import (
    is_in_ranges,
    is_temporary_address,
    load_cdn_bounds,
    parse_address,
)
from footpath.ingest.requests.records import (
    HAS_UNKNOWN_AGENT,
    HAS_VISITOR_KEY,
    IS_CDN_ADDRESS,
    IS_IN_LOG,
    IS_PRIVATE_ADDRESS,
)
from footpath.runtime.arrays import Int32Array, Int64Array, RecordArray, UInt8Array
from footpath.runtime.hashing import hash_bytes, hash_pair
from footpath.runtime.intrinsics import find_byte
from footpath.runtime.jit import kernel

_NEWLINE, _QUESTION_MARK = b"\n?"


def identify_clients(
    text: UInt8Array, agent_hashes: Int64Array, use_agent: bool, clients: RecordArray
) -> None:
    """Fill in each of `clients` from its line of `text`: its IP address, then `?` and a key if it has one."""
    _fill_identities(text, agent_hashes, use_agent, load_cdn_bounds(), clients)


def count_declared_pages(clients: RecordArray, page_counts: Int32Array) -> pl.DataFrame:
    """Return the `address_hash` and `count` of each of `clients` that requested pages as a declared robot."""
    rows = np.flatnonzero(page_counts)
    return pl.DataFrame(
        {"address_hash": clients["address_hash"][rows], "count": page_counts[rows].astype(np.int64)}
    )


@kernel
def _fill_identities(
    text: UInt8Array, agent_hashes: Int64Array, use_agent: bool, cdn_bounds: Int64Array, clients: RecordArray
) -> None:
    start = 0
    for index in range(len(clients)):
        client, agent_hash = clients[index], agent_hashes[index]
        end = find_byte(text, start, len(text), _NEWLINE)
        address_end = find_byte(text, start, end, _QUESTION_MARK)
        address_hash = hash_bytes(text, start, address_end, 0)
        network = parse_network(text, start, address_end)
        client.address_order = address_hash
        address_flags = IS_PRIVATE_ADDRESS if network == PRIVATE_NETWORK else 0
        if is_public_network(network):
            prefix, interface_id = parse_address(text, start, address_end)
            if is_in_ranges(prefix, cdn_bounds):
                address_flags = IS_CDN_ADDRESS
            elif is_temporary_address(prefix, interface_id):
                address_hash = hash_pair(prefix, 0)
        # A program's requests must not pass for those of a person with the same address or user name.
        is_unknown = client.flags & HAS_UNKNOWN_AGENT != 0
        client.identity = hash_pair(address_hash, agent_hash if use_agent or is_unknown else 0)
        client.agent_network_hash = hash_pair(agent_hash, address_hash if network == NO_NETWORK else network)
        client.agent_hash, client.address_hash, client.ip_bucket = agent_hash, address_hash, address_hash
        if address_end < end:  # A cookie or user name identifies the visitor even behind a proxy.
            client.identity = client.ip_bucket = hash_bytes(text, address_end, end, agent_hash * is_unknown)
            address_flags = HAS_VISITOR_KEY
        client.flags |= IS_IN_LOG | address_flags
        start = end + 1
