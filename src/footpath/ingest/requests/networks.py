"""Parses whole IP addresses, and looks them up in the ranges of CDNs.

An address is a pair of a prefix and an interface ID: the two halves of an IPv6 address, or an IPv4 address
and 0. Public IPv6 prefixes are in 2000::/3, so one sorted table of int64 prefixes serves both versions.
"""

import re
from functools import cache
from importlib.resources import files
from ipaddress import ip_network

import numpy as np

from footpath.ingest.parsing.escapes import parse_hex_digit
from footpath.runtime.arrays import Int64Array, UInt8Array
from footpath.runtime.intrinsics import is_digit, load_byte
from footpath.runtime.jit import inlined

_COLON, _DOT, _ZERO, _PERCENT = b":.0%"
_GROUP_COUNT, _GROUP_BITS = 8, 16
_TEREDO_NETWORK = 0x2001_0000  # Its prefix names a relay server, not a subscriber.


@cache
def load_cdn_bounds() -> Int64Array:
    """Return the first prefix of each CDN range and the prefix after its last, sorted, without overlaps."""
    text = files(__package__).joinpath("cdn_ranges.txt").read_text("ascii")
    ranges = []
    for network in map(ip_network, re.sub("#.*", "", text).split()):
        shift = 64 if network.version == 6 else 0
        ranges.append((int(network.network_address) >> shift, (int(network.broadcast_address) >> shift) + 1))
    bounds: list[int] = []
    for start, end in sorted(ranges):
        if bounds and start <= bounds[-1]:
            bounds[-1] = max(bounds[-1], end)
        else:
            bounds += (start, end)
    return np.array(bounds, np.int64)


@inlined
def is_in_ranges(prefix: int, bounds: Int64Array) -> bool:
    """Return whether an odd number of `bounds` are at most `prefix`. The binary search is branchless."""
    low, length = 0, len(bounds)
    while length > 1:
        half = length >> 1
        low += half * (bounds[np.uint64(low + half)] <= prefix)
        length -= half
    return bool((low + (bounds[np.uint64(low)] <= prefix)) & 1)


@inlined
def parse_address(text: UInt8Array, start: int, end: int) -> tuple[int, int]:
    """Return the prefix and interface ID of `text[start:end]`, which `parse_network` found to be public."""
    address = octet = 0
    for position in range(start, end):
        byte = load_byte(text, position)
        if is_digit(byte):
            octet = octet * 10 + byte - _ZERO
        elif byte == _DOT:
            address, octet = address << 8 | octet, 0
        else:
            return _parse_ipv6(text, start, end)
    return address << 8 | octet, 0


@inlined
def is_temporary_address(prefix: int, interface_id: int) -> bool:
    """Return whether a device may replace this address by another in its /64, as RFC 8981 describes.

    Such interface IDs are random. Those that an administrator or DHCPv6 assigns are small, as in `::2a`.
    """
    return interface_id >> 32 != 0 and prefix >> 32 != _TEREDO_NETWORK


@inlined
def _parse_ipv6(text: UInt8Array, start: int, end: int) -> tuple[int, int]:
    colon_count = 0
    for position in range(start, end):
        colon_count += load_byte(text, position) == _COLON
    prefix = interface_id = group_index = group = 0
    for position in range(start, end + 1):
        byte = load_byte(text, position) + 0 if position < end else _PERCENT
        if byte != _COLON and byte != _PERCENT:
            group = (group << 4 | parse_hex_digit(byte) & 0xF) & 0xFFFF
            continue
        shifted_group = group << (3 - group_index & 3) * _GROUP_BITS
        if group_index < _GROUP_COUNT // 2:
            prefix |= shifted_group
        else:
            interface_id |= shifted_group
        if byte == _PERCENT:  # A zone ID follows, or the text ends.
            break
        is_gap = position > start and load_byte(text, position - 1) == _COLON
        group_index, group = group_index + (_GROUP_COUNT - colon_count if is_gap else 1), 0
    return prefix, interface_id
