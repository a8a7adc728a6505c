"""What makes requests one visitor's: IPv6 prefixes, cookies, and the addresses of CDNs."""

import random
import re
from importlib.resources import files
from ipaddress import IPv4Address, IPv6Address, ip_network

import numpy as np
import pytest

from footpath.ingest.requests import records
from footpath.ingest.requests.clients import identify_clients
from footpath.runtime.intrinsics import PADDING
from tests.logs import make_line, make_people_log


def identify_addresses(ip_addresses):
    text = np.array(bytearray("".join(f"{address}\n" for address in ip_addresses).encode() + bytes(PADDING)))
    clients = np.zeros(len(ip_addresses), records.CLIENT)
    identify_clients(text, np.zeros(len(clients), np.int64), True, clients)
    return clients


def make_cookie_line(target, at, cookie, **fields):
    return make_line(target, at, more=f' "sid={cookie}"' if cookie else ' "-"', **fields)


def list_pages_by_visitor(result):
    return result.views.group_by("visitor", maintain_order=True).agg("page")["page"].to_list()


@pytest.mark.parametrize(
    ("first", "second", "expected_count"),
    [
        ("2001:db8:1:2:91c4:7e0a:33f1:8b2d", "2001:0DB8:1:2:5a10::9", 1),
        ("2001:db8::91c4:7e0a:33f1:8b2d", "2001:db8:0:0:5a10::", 1),
        ("2001:db8:1:2:91c4::1", "2001:db8:1:3:91c4::1", 2),
        ("2001:db8:1:2::1", "2001:db8:1:2::2", 2),
        ("2001:0:53aa:64c:91c4::1", "2001:0:53aa:64c:5a10::1", 2),
        ("64:ff9b::c000:201", "64:ff9b::c000:202", 2),
        ("2606:4700:1:2:91c4::1", "2606:4700:1:2:5a10::1", 2),
    ],
)
def test_temporary_ipv6_addresses_of_one_prefix_are_one_visitor(read, first, second, expected_count):
    result = read([make_line("/a", 0, first), make_line("/b", 60, second, "/a")])
    assert result.views["visitor"].n_unique() == expected_count


def test_cdn_lookup_agrees_with_the_standard_library():
    text = files("footpath.ingest.requests").joinpath("cdn_ranges.txt").read_text()
    networks = [ip_network(cidr) for cidr in re.sub("#.*", "", text).split()]
    rng = random.Random(0)
    addresses = [IPv4Address("8.8.8.8"), IPv4Address("223.0.0.1"), IPv6Address("3fff::1")]
    for network in networks:
        inside = network[rng.randrange(network.num_addresses)]
        addresses += [network[0] - 1, network[0], inside, network[-1], network[-1] + 1]
    is_cdn = identify_addresses(addresses)["flags"] & records.IS_CDN_ADDRESS != 0
    assert is_cdn.tolist() == [any(address in network for network in networks) for address in addresses]


def test_regional_cloudfront_addresses_are_proxies(read):
    lines = [text.replace("198.51.100.", "13.124.199.") for text in make_people_log(12)]
    assert read(lines).clickstream.is_estimated


def test_the_request_that_sets_the_cookie_joins_its_visitor(read):
    lines = [
        make_cookie_line("/a", 0, None),
        make_cookie_line("/b", 30, "k1", referrer="/a"),
        make_cookie_line("/c", 60, "k1", referrer="/b", client="203.0.113.5"),
        make_cookie_line("/other", 70, None, client="192.0.2.99"),
    ]
    assert list_pages_by_visitor(read(lines, visitor="cookie:sid")) == [["/a", "/b", "/c"], ["/other"]]


def test_cookies_on_one_device_each_get_their_first_request(read):
    lines = [make_cookie_line("/early", -9000, None)]
    for at, name in ((0, "x"), (100, "y")):
        lines += [make_cookie_line(f"/{name}1", at, None), make_cookie_line(f"/{name}2", at + 20, name)]
    expected = [["/early"], ["/x1", "/x2"], ["/y1", "/y2"]]
    assert list_pages_by_visitor(read(lines, visitor="cookie:sid")) == expected


def test_older_files_may_lack_the_cookie_column(read, log):
    logs = [log([make_line("/old", -90_000)], "access.log.1"), log([make_cookie_line("/new", 0, "k1")])]
    assert list_pages_by_visitor(read(logs, visitor="cookie:sid")) == [["/old", "/new"]]


def test_joining_does_not_depend_on_chunks(read, use_small_partitions):
    rng, lines = random.Random(3), []
    for at in range(0, 40_000, 25):
        device = rng.randrange(150)
        client = f"2001:db8:{device}:0:{rng.randrange(1, 9)}::1"
        cookie = rng.choice([None, f"k{device}", f"k{device}-{device % 3 and at // 9000}"][: 2 + device % 2])
        lines.append(make_cookie_line(f"/p{rng.randrange(30)}", at, cookie, client=client))
    expected = read(lines, visitor="cookie:sid", keep_addresses=True).views
    use_small_partitions()
    assert read(lines, visitor="cookie:sid", keep_addresses=True).views.equals(expected)
