"""The optional columns, from the log line to `views`, `visits` and the store."""

import json

import netaddr
import polars as pl
import pytest
from mmdb_writer import MMDBWriter
from polars.testing import assert_frame_equal

import footpath
from footpath.model.user_agents import parse_browsers, parse_devices, parse_systems
from tests.logs import USER_AGENT, make_line, make_people_log
from tests.tables import make_view_table

WEBKIT = "AppleWebKit/537.36 (KHTML, like Gecko)"
IPHONE = (
    f"Mozilla/5.0 (iPhone; CPU iPhone OS 18_1 like Mac OS X) {WEBKIT} Version/18.1 Mobile/15E148 Safari/604.1"
)
COMBINED = '%h %l %u %t "%r" %>s %b "%{Referer}i" "%{User-Agent}i"'


@pytest.mark.parametrize(
    ("agent", "expected"),
    [
        (USER_AGENT, ("desktop", "Chrome", "Linux")),
        (IPHONE, ("mobile", "Safari", "iOS")),
        (IPHONE.replace(" ", "+"), ("mobile", "Safari", "iOS")),
        (IPHONE + " [FBAN/FBIOS;FBAV/440]", ("mobile", "Facebook", "iOS")),
        (f"Mozilla/5.0 (iPad; CPU OS 17_0) {WEBKIT} CriOS/120 Mobile/15E148", ("tablet", "Chrome", "iOS")),
        (
            f"Mozilla/5.0 (Linux; Android 10; K) {WEBKIT} Chrome/131 Safari/537",
            ("tablet", "Chrome", "Android"),
        ),
        (
            "Mozilla/5.0 (Android 14; Mobile; rv:133.0) Gecko/133 Firefox/133",
            ("mobile", "Firefox", "Android"),
        ),
        (
            f"Mozilla/5.0 (Windows NT 10.0) {WEBKIT} Chrome/131 Safari/537 Edg/131",
            ("desktop", "Edge", "Windows"),
        ),
        ("Lynx/2.9", (None, None, None)),
    ],
)
def test_agents_are_parsed(agent, expected):
    parsers = (parse_devices, parse_browsers, parse_systems)
    assert tuple(parse(pl.Series([agent])).item() for parse in parsers) == expected


@pytest.mark.parametrize(
    ("query", "referrer", "expected"),
    [
        ("", "-", ("direct", None, None, None)),
        ("", "/p1", ("internal", None, None, None)),
        ("?utm_source=chatgpt.com", "-", ("ai", "ChatGPT", None, None)),
        ("?gclid=Cj0K", "https://www.google.de/", ("paid", "Google", None, None)),
        ("?fbclid=IwAR", "https://l.instagram.com/", ("social", "Instagram", None, None)),
        ("?utm_source=fb&utm_medium=paid_social", "-", ("paid", "Facebook", "paid_social", None)),
        ("?utm_source=partner", "https://t.co/", ("referral", "partner", None, None)),
        ("?utm_campaign=%C3%89t%C3%A9+25&utm_medium=Email", "-", ("email", None, "Email", "Été 25")),
        (
            "?utm_campaign=ann%40example.org&utm_source=",
            "https://bing.com/",
            ("search", "Bing", None, ":email"),
        ),
    ],
)
def test_the_landing_url_and_referrer_give_the_source(log, query, referrer, expected):
    lines = [make_line(f"/landing{query}", referrer=referrer), make_line("/s.css", referrer="/landing")]
    visits = footpath.read(log([*make_people_log(9), *lines])).visits().filter(entry="/landing")
    assert visits["channel", "source_name", "medium", "campaign"].rows() == [expected]


def test_tags_survive_redirects_of_the_same_visitor_only(log):
    lines = [make_line("/x?utm_campaign=spring", status=301), make_line("/y", status=302), make_line("/z")]
    lines += [make_line("/x?utm_campaign=lost", client=f"192.0.9.{host}", status=301) for host in range(20)]
    visits = footpath.read(log([*lines, *make_people_log(20)]), keep_robots=True).visits()
    assert visits.drop_nulls("campaign")["entry", "campaign"].rows() == [("/z", "spring")]


def make_json_line(**fields):
    request = {"remote_addr": "192.0.2.1", "time": "2025-03-10T12:00:00Z", "uri": "/a", "status": 200}
    return json.dumps(request | {"method": "GET"} | fields)


def make_w3c_lines(column, separator):
    names = f"date time c-ip cs-method cs-uri-stem sc-status {column} time-taken"
    return [
        f"#Fields: {names}",
        separator.join(["2025-03-10", "12:00:00", "192.0.2.1", "GET", "/a", "200", "0", "2"]),
    ]


@pytest.mark.parametrize(
    ("lines", "log_format", "expected"),
    [
        ([make_line(more=" 1234567")], COMBINED + " %D", 1235),
        ([make_line(more=" 2")], COMBINED + " %T", 2000),
        ([make_line(more=" 2 2345")], COMBINED + " %T %{ms}T", 2345),
        ([make_line(more=" rt=0.250 uct=0.001")], None, 250),
        ([make_line(more=' 7 "router" "http://10.0.0.1" 12ms')], None, 12),
        ([make_line(more=" 1234")], None, None),  # The unit is unknown.
        (make_w3c_lines("sc-substatus", " "), None, 2),
        (make_w3c_lines("x-edge-location", "\t"), None, 2000),
        ([make_json_line(request_time="0.031")], None, 31),
        ([make_json_line(Duration=31_000_000, DownstreamStatus=200)], None, 31),
        ([make_json_line(duration=0.031, resp_headers={})], None, 31),
        ([make_json_line(duration=31)], None, None),
        (
            [
                '192.0.2.1:9 [10/Mar/2025:12:00:00.1] in b/s 1/0/3/9/+19 200 5 - - ---- 1/1 0/0 "GET /a HTTP/1.1"'
            ],
            None,
            19,
        ),
        (
            [
                '2025-03-10T12:00:00Z lb 192.0.2.1:9 10.0.0.1:80 0.001 0.048 0.002 200 200 0 9 "GET /a HTTP/1.1"'
            ],
            None,
            48,
        ),
    ],
)
def test_response_times_are_in_milliseconds(log, lines, log_format, expected):
    views = footpath.read(log(lines), format=log_format, keep_robots=True).views(method="time")
    assert views["response_ms"].to_list() == [expected]


@pytest.fixture
def geoip(tmp_path):
    writer = MMDBWriter(ip_version=4)
    writer.insert_network(netaddr.IPSet(["192.0.2.0/24"]), {"country": {"iso_code": "NZ"}})
    writer.insert_network(netaddr.IPSet(["198.51.100.0/24"]), {"country_code": "PE", "country": "Peru"})
    writer.to_db_file(str(tmp_path / "countries.mmdb"))
    return tmp_path / "countries.mmdb"


def test_the_country_is_the_cdns_or_else_the_databases(log, geoip):
    clients = [
        ("192.0.2.1", "de"),
        ("192.0.2.2", "XX"),
        ("198.51.100.1", "-"),
        ("2001:db8::1", "-"),
        ("a.example", "-"),
    ]
    path = log(
        [make_line(at=at, client=client, more=f" {code}") for at, (client, code) in enumerate(clients)]
    )
    traffic = footpath.read(path, format=COMBINED + " %{CF-IPCountry}i", geoip=geoip, keep_robots=True)
    assert traffic.visits()["country"].to_list() == ["DE", "NZ", "PE", None, None]


def test_a_bad_database_is_explained(log, cli, tmp_path):
    path = log(make_people_log(2))
    assert "MaxMind DB format" in cli("visits", path, "--geoip", path).err
    assert "cannot be read" in cli("visits", path, "--geoip", tmp_path / "missing.mmdb").err


def test_a_store_keeps_the_columns_but_no_agent_or_address(log, geoip, tmp_path):
    lines = [line + " 0.020" for line in make_people_log(9)]
    lines += [
        make_line("/a?utm_source=fb&utm_campaign=spring", 4000, agent=IPHONE, more=" 0.100"),
        make_line("/s.css", 4000, agent=IPHONE, referrer="/a", more=" 0.001"),
        make_line("/search?q=shoes", 4030, agent=IPHONE, referrer="/a", more=" 0.700"),
    ]
    paths = [log(lines[:-3], "1.log"), log(lines[-3:], "2.log")]
    for path in paths:
        footpath.save(path, tmp_path / "store", geoip=geoip)
    stored, direct = footpath.read(tmp_path / "store"), footpath.read(paths, geoip=geoip)
    assert_frame_equal(stored.views(), direct.views())
    assert_frame_equal(stored.visits(), direct.visits())
    assert stored.visits()["campaign", "device", "country"].row(-1) == ("spring", "mobile", "NZ")
    assert stored.views()["referrer", "response_ms", "search_term"].row(-1) == ("/a", 700, "shoes")
    text = "".join(pl.read_parquet(path).write_csv() for path in (tmp_path / "store").glob("*.parquet"))
    assert "Mozilla" not in text
    assert "192.0.2" not in text


def test_a_recovered_view_does_not_take_a_subresources_response_time(log):
    lines = [*make_people_log(9), make_line("/a"), make_line("/s.css", 60, referrer="/cached")]
    views = footpath.read(log([line + " 0.020" for line in lines]), keep_robots=True).views()
    assert views.filter("is_recovered")["page", "response_ms"].rows() == [("/cached", None)]


def test_a_table_brings_its_own_columns():
    table = make_view_table((2, 0, "/b?utm_campaign=spring"), (1, 1, "/b"), (1, 0, "/a")).with_columns(
        utm_source=pl.Series(["google", None, "news"]),
        utm_medium=pl.Series(["cpc", None, "email"]),
        device=pl.Series(["mobile", "TV", "TV"]),
        response_ms=pl.Series([1.6, None, 30]),
    )
    traffic = footpath.read(table)
    assert traffic.visits()["channel", "source_name", "campaign", "device"].rows() == [
        ("email", "news", None, "TV"),
        ("paid", "Google", "spring", "mobile"),
    ]
    assert traffic.filter(device="tv").views()["response_ms"].to_list() == [30, None]


def test_tracked_visits_have_the_device_of_their_page_requests(log):
    lines = []
    for index, agent in enumerate([USER_AGENT, IPHONE], 1):
        tracker_target = f"/px.gif?_vID={index}&_ssID={index}&_url=/p{index}"
        lines.append(make_line(f"/p{index}", index, agent=agent))
        lines.append(make_line(tracker_target, index, agent=agent, referrer=f"/p{index}"))
    views = footpath.read(log(lines), tracked=True).filter(device="mobile").views()
    assert views["page", "returns_to"].rows() == [("/p2", None)]
    assert views.columns.index("returns_to") < views.columns.index("referrer")
