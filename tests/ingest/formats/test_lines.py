"""Lines of Common and Combined logs that other parsers misread."""

from datetime import timedelta

import pytest

from tests.logs import USER_AGENT, make_line
from tests.tables import NOON

TIME, REQUEST, SUFFIX = "[10/Mar/2025:12:00:00 +0000]", '"GET /a HTTP/1.1"', f'200 512 "-" "{USER_AGENT}"'


@pytest.mark.parametrize("has_other_lines", [False, True])
@pytest.mark.parametrize(
    ("line", "client"),
    [
        (f"192.0.2.1 - - {TIME} {REQUEST} 200 512", "192.0.2.1"),
        (rf'192.0.2.1 - - {TIME} {REQUEST} 200 512 "-" "Mozilla/5.0 (Tab 10\" X)"', "192.0.2.1"),
        (rf'192.0.2.1 - - {TIME} {REQUEST} 200 512 "-" "Mozilla/5.0 (Tab 10\x22 X)"', "192.0.2.1"),
        (rf'192.0.2.1 - - {TIME} {REQUEST} 200 512 "-" "Mozilla/5.0 (X)\\"', "192.0.2.1"),
        (f'192.0.2.1 - - {TIME} {REQUEST} {SUFFIX} "www.example.com" 0.004', "192.0.2.1"),
        (f"2001:db8::7 - - {TIME} {REQUEST} {SUFFIX}", "2001:db8::7"),
        (f"[2001:db8::7]:443 - - {TIME} {REQUEST} {SUFFIX}", "2001:db8::7"),
        (f"::ffff:192.0.2.1 - - {TIME} {REQUEST} {SUFFIX}", "192.0.2.1"),
        (f"pc7.example.net - - {TIME} {REQUEST} {SUFFIX}", "pc7.example.net"),
        (f"192.0.2.x - - {TIME} {REQUEST} {SUFFIX}", "192.0.2.x"),
        (f"192.0.2.1:42918 - - {TIME} {REQUEST} {SUFFIX}", "192.0.2.1"),
        (f"www.example.com:443 192.0.2.1 - - {TIME} {REQUEST} {SUFFIX}", "192.0.2.1"),
        (f"198.51.100.7, 192.0.2.10 - - {TIME} {REQUEST} {SUFFIX}", "198.51.100.7"),
        (f'192.0.2.1 - "" {TIME} {REQUEST} {SUFFIX}', "192.0.2.1"),
        (f"192.0.2.1 - ann lee {TIME} {REQUEST} {SUFFIX}", "192.0.2.1"),
        (f"192.0.2.1 ident ann {TIME} {REQUEST} {SUFFIX}", "192.0.2.1"),
        (f'192.0.2.1 - - {TIME} {REQUEST} 304 - "-" "{USER_AGENT}"', "192.0.2.1"),
        (f'192.0.2.1 - - {TIME} "GET https://www.example.com:443/a HTTP/2.0" {SUFFIX}', "192.0.2.1"),
        (f'192.0.2.1 - - {TIME} "GET /a?q=a b HTTP/1.1" {SUFFIX}', "192.0.2.1"),
        (f'192.0.2.1 - - {TIME} "GET /a" {SUFFIX}', "192.0.2.1"),
        (f"192.0.2.1 - - [10/Mar/2025:07:30:00 -0430] {REQUEST} {SUFFIX}", "192.0.2.1"),
        (f"192.0.2.1 - - [2025-03-10T13:00:00+01:00] {REQUEST} {SUFFIX}", "192.0.2.1"),
        (f"\ufeff192.0.2.1 - - {TIME} {REQUEST} {SUFFIX}\r", "192.0.2.1"),
    ],
)
def test_line_variants_give_the_same_view(read, line, client, has_other_lines):
    other_lines = [make_line("/z", 60, f"203.0.113.{index}") for index in range(3 * has_other_lines)]
    result = read([line, *other_lines], keep_addresses=True)
    assert result.views["time", "page", "address"].row(0) == (NOON, "/a", client)
    assert not result.dropped


def test_forwarded_address_replaces_proxy_address(read):
    result = read(
        [f'10.0.0.5 - - {TIME} {REQUEST} {SUFFIX} "198.51.100.7, 203.0.113.9"'], keep_addresses=True
    )
    assert result.views["address"].to_list() == ["198.51.100.7"]
    assert "forwarded-for" in result.clickstream.visitor_key
    assert "forwarded-for" in result.clickstream.notices[0]


def test_forwarded_column_that_is_empty_in_the_sample(read):
    direct_lines = [make_line("/a", index, f"192.0.2.{index % 200}", more=' "-"') for index in range(400)]
    result = read(
        [*direct_lines, make_line("/b", 500, "10.0.0.5", more=' "198.51.100.7"')], keep_addresses=True
    )
    assert result.views["address"][-1] == "198.51.100.7"


@pytest.mark.parametrize("request_text", ['"-" 408 0', '"" 400 0', r'"\x16\x03\x01" 400 150'])
@pytest.mark.parametrize("line_count", [50, 2000])
def test_malformed_requests_do_not_prevent_detection(read, request_text, line_count):
    result = read([f'192.0.2.1 - - {TIME} {request_text} "-" "-"'] * line_count + [make_line()])
    assert (result.pages, result.dropped) == (["/a"], {"not a page request": line_count})


def test_invalid_utf8_is_percent_encoded(cli, log):
    path = log(make_line("/caf\xe9").encode("latin-1") + b"\r\n" + make_line("/%09/caf%e9", 9).encode())
    output = cli("views", path).out
    assert [row.split(",")[4] for row in output.splitlines()] == ["page", "/caf%E9", "/%09/caf%E9"]


def test_optional_escapes_in_a_query_value_name_one_page(read):
    targets = ["/item?id=doi:10.1/a,b", "/item?id=doi%3A10.1%2Fa%2Cb", "/item?id=doi%3a10.1/a,b"]
    lines = [make_line(target, client=f"192.0.2.{index}") for index, target in enumerate(targets)]
    assert read(lines).pages == ["/item?id=doi:10.1/a,b"] * 3


def test_equivalent_targets_are_one_page(read):
    targets = ["/%7Eann/", "/~ann/", "/~ann/?utm_source=x", "//~ann/;jsessionid=9F2C", "/%7eann/#top"]
    assert set(
        read([make_line(target, client=f"192.0.2.{index}") for index, target in enumerate(targets)]).pages
    ) == {"/~ann/"}


def test_line_over_the_length_limit_is_dropped(read, use_small_partitions):
    lines = [
        make_line("/a"),
        make_line("/" + "x" * 3_000_000, 1),
        make_line("/" + "y/" * 400_000, 2),
        make_line("/b", 3),
    ]
    for _ in range(2):
        result = read(lines)
        assert (len(result.pages), result.pages[-1], result.dropped) == (3, "/b", {"line over 1 MB": 1})
        use_small_partitions(lines=2000)


@pytest.mark.parametrize(
    "timestamp", ["30/Feb/2025:12:00:00 +0000", "10/Mxr/2025:12:00:00 +0000", "10/Mar/2025:24:00:00 +0000"]
)
def test_invalid_timestamp_is_unreadable(read, timestamp):
    result = read([make_line(), make_line("/b", 1), f"192.0.2.1 - - [{timestamp}] {REQUEST} {SUFFIX}"])
    assert result.dropped == {"unreadable line": 1}


def test_timestamps_match_datetime(read):
    offsets = [-(10**9) + 7_777_777 * index for index in range(400)]
    views = read(
        [make_line(at=offset, client=f"192.{index}.2.1") for index, offset in enumerate(offsets)]
    ).views
    assert views["time"].to_list() == [NOON + timedelta(seconds=offset) for offset in offsets]
