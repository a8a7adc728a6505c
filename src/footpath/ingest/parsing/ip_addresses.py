"""Parses IP addresses, and selects a request's client from a list of them.

A network ID encodes an address's first two groups: a /16 for IPv4, or a /32 for IPv6.
"""

from footpath.ingest.parsing.escapes import parse_hex_digit
from footpath.runtime.arrays import UInt8Array
from footpath.runtime.intrinsics import (
    find_byte,
    is_digit,
    load_byte,
    load_word,
    pack_word,
    skip_spaces,
    truncate_word,
)
from footpath.runtime.jit import inlined

NO_NETWORK = 0  # A host name, or any other text that is not an IP address.
PRIVATE_NETWORK = 1
_IPV4_TAG, _IPV6_TAG = 1 << 40, 2 << 40
_GROUP_BITS, _GROUP_MASK = 16, 0xFFFF
_MAPPED_PREFIX, _MAPPED_PREFIX_LENGTH = pack_word(b"::ffff:"), 7  # Of an IPv4-mapped IPv6 address.
_COMMA, _COLON, _DOT, _OPEN_BRACKET, _CLOSE_BRACKET, _ZERO, _LETTER_A, _LETTER_F = b",:.[]0af"
_LOWER_CASE_BIT = 0x20


@inlined
def parse_network(text: UInt8Array, start: int, end: int) -> int:
    """Return the network ID of the address `text[start:end]`, or `PRIVATE_NETWORK` or `NO_NETWORK`."""
    # The current group is parsed in both bases, until its separator shows the IP version.
    decimal = hexadecimal = first_group = 0
    for position in range(start, end):
        byte = load_byte(text, position)
        if byte == _DOT:
            if first_group:
                if _is_private_ipv4(first_group, decimal):
                    return PRIVATE_NETWORK
                return _IPV4_TAG | first_group << _GROUP_BITS | decimal
            if not decimal:  # 0.0.0.0/8 names no host.
                break
            first_group = decimal
            decimal = hexadecimal = 0
        elif byte == _COLON:
            if first_group or not hexadecimal:
                if first_group >> 13 != 1:  # Outside the global unicast range, 2000::/3.
                    return PRIVATE_NETWORK
                return _IPV6_TAG | first_group << _GROUP_BITS | hexadecimal
            first_group = hexadecimal
            decimal = hexadecimal = 0
        elif is_digit(byte) or _LETTER_A <= byte | _LOWER_CASE_BIT <= _LETTER_F:
            decimal = (decimal * 10 + byte - _ZERO) & _GROUP_MASK if is_digit(byte) else 0
            hexadecimal = (hexadecimal << 4 | parse_hex_digit(byte)) & _GROUP_MASK
        else:
            break
    return NO_NETWORK


@inlined
def _is_private_ipv4(first_octet: int, second_octet: int) -> bool:
    """Return whether an address is private, loopback, shared (RFC 6598), link-local or reserved."""
    return (
        first_octet == 10
        or first_octet == 127
        or (first_octet == 172 and 16 <= second_octet < 32)
        or (first_octet == 192 and second_octet == 168)
        or (first_octet == 100 and 64 <= second_octet < 128)
        or (first_octet == 169 and second_octet == 254)
        or (first_octet == 198 and 18 <= second_octet < 20)
        or 224 <= first_octet < 240
        or first_octet == 255
    )


@inlined
def is_public_network(network: int) -> bool:
    return network >= _IPV4_TAG  # Only the ID of a public network has a tag.


@inlined
def select_ip_address(text: UInt8Array, position: int, end: int) -> tuple[int, int, int]:
    """Return the start, end and network ID of one entry of the comma-separated list `text[position:end]`.

    It is the first public address, or else the first private address, or else the first entry.
    """
    fallback = (position, find_byte(text, position, end, _COMMA), NO_NETWORK)
    while position < end:
        comma = find_byte(text, position, end, _COMMA)
        address_start, address_end = strip_port(text, skip_spaces(text, position, comma), comma)
        network = parse_network(text, address_start, address_end)
        if is_public_network(network):
            return address_start, address_end, network
        if network == PRIVATE_NETWORK and fallback[2] == NO_NETWORK:
            fallback = (address_start, address_end, network)
        position = comma + 1
    return fallback


@inlined
def strip_port(text: UInt8Array, start: int, end: int) -> tuple[int, int]:
    """Return the bounds of the bare address in `192.0.2.1:80`, `[2001:db8::1]:80` or `::ffff:192.0.2.1`."""
    if load_byte(text, start) == _OPEN_BRACKET and start < end:
        start, end = start + 1, find_byte(text, start, end, _CLOSE_BRACKET)
    if (
        end - start > _MAPPED_PREFIX_LENGTH
        and truncate_word(load_word(text, start), _MAPPED_PREFIX_LENGTH) == _MAPPED_PREFIX
    ):
        start += _MAPPED_PREFIX_LENGTH
    colon = find_byte(text, start, end, _COLON)
    has_one_colon = colon < end and find_byte(text, colon + 1, end, _COLON) == end
    return start, (colon if has_one_colon else end)
