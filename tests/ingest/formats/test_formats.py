"""The options, headers and quirks of particular formats."""

import json
from datetime import timedelta

import pytest

import footpath
from tests.ingest.formats.examples import (
    EXPECTED_PAGES,
    FORMATS_WITHOUT_REFERRERS,
    HOST,
    JSON_BUILDERS,
    TEXT_TEMPLATES,
    W3C_TEMPLATES,
    WRAPPERS,
    assert_example_views,
    iter_requests,
    render_json_lines,
    render_lines,
    render_log,
)
from tests.tables import NOON


@pytest.mark.parametrize("name", JSON_BUILDERS)
def test_other_json_messages_are_counted(read, name):
    result = read(
        ['{"level":"info","ts":1741608000.5,"msg":"serving"}', *render_json_lines(name)], keep_addresses=True
    )
    assert_example_views(result, name not in FORMATS_WITHOUT_REFERRERS)
    assert result.dropped["other message"] == 1


@pytest.mark.parametrize("name", ["envoy", "istio", "heroku", "bunny"])
def test_hosting_format_by_name(read, name):
    result = read(render_lines(TEXT_TEMPLATES[name]), format=name, keep_addresses=True)
    assert_example_views(result, name not in FORMATS_WITHOUT_REFERRERS)


@pytest.mark.parametrize("has_small_blocks", [False, True])
def test_each_fields_header_changes_the_layout(read, use_small_partitions, has_small_blocks):
    if has_small_blocks:
        use_small_partitions(lines=5)
    rows = zip(*(render_lines(template) for _, template in W3C_TEMPLATES.values()), strict=True)
    headers = [f"#Fields: {header}" for header, _ in W3C_TEMPLATES.values()]
    result = read(
        [line for index, row in enumerate(rows) for line in (headers[index % 2], row[index % 2])],
        visitor="address",
    )
    assert result.pages == EXPECTED_PAGES


def test_cloudfront_json(read):
    header, template = W3C_TEMPLATES["cloudfront"]
    rows = [dict(zip(header.split(), row.split("\t"), strict=True)) for row in render_lines(template)]
    result = read(list(map(json.dumps, rows)), keep_addresses=True)
    assert_example_views(result)
    assert result.clickstream.sites == [HOST]


def test_format_name_accepts_each_layout_of_the_server(read):
    for lines in (
        render_lines(TEXT_TEMPLATES["traefik"]),
        [json.dumps(JSON_BUILDERS["traefik"](r)) for r in iter_requests()],
    ):
        assert_example_views(read(lines, format="traefik", keep_addresses=True))
    rows = render_lines("{date} {time_of_day} {client} GET {path} {query} {status}")
    header = "#Fields: date time c-ip cs-method cs-uri-stem cs-uri-query sc-status"
    assert_example_views(read([header, *rows], format="iis", keep_addresses=True), has_referrers=False)


@pytest.mark.parametrize(
    ("directive", "timestamp"),
    [
        ("%{%Y-%m-%d %H:%M:%S}t", "2025-03-10 13:00:00"),
        ("%{%F}t %{%T}t", "2025-03-10 13:00:00"),
        ("%{%FT%T%z}t", "2025-03-10T14:00:00+0200"),
        ("%{%FT%TZ}t", "2025-03-10T12:00:00Z"),
        ("%{sec}t", "1741608000"),
    ],
)
def test_timezone_applies_only_to_times_without_offset(read, directive, timestamp):
    lines, log_format = [f'192.0.2.1 {timestamp} "GET /a HTTP/1.1" 200'], f'%h {directive} "%r" %>s'
    assert read(lines, format=log_format, timezone="Europe/Berlin").views["time"].to_list() == [NOON]


def test_row_without_client_is_dropped(read):
    header, template = W3C_TEMPLATES["iis"]
    result = read([f"#Fields: {header}", *render_lines(template.replace("{client}", "-"))])
    assert (result.pages, result.dropped["no client"]) == ([], 6)


def test_format_is_detected_for_each_file(read, log):
    rows = zip(
        render_lines(TEXT_TEMPLATES["proxy manager"]),
        (json.dumps(JSON_BUILDERS["caddy"](r)) for r in iter_requests()),
        strict=True,
    )
    assert_example_views(
        read([log([row[index % 2]], f"{index}.log") for index, row in enumerate(rows)], keep_addresses=True)
    )


def test_other_syslog_messages_are_counted(read):
    other_messages = ["Mar 10 12:00:01 web1 CRON[9]: (root) CMD (true)"] * 20
    result = read(
        other_messages + list(map(WRAPPERS["syslog"], render_lines(TEXT_TEMPLATES["combined"]))),
        keep_addresses=True,
    )
    assert_example_views(result)
    assert result.dropped["other message"] == 20


def test_haproxy_times_are_local(read):
    result = read(render_lines(TEXT_TEMPLATES["haproxy"]), timezone="europe/berlin")
    assert result.views["time"][0] == NOON - timedelta(hours=1)


@pytest.mark.parametrize(
    ("directive", "template"),
    [
        (
            r'LogFormat "%h %l %u %t \"%r\" %>s %O \"%{Referer}i\" \"%{User-Agent}i\"" combined',
            TEXT_TEMPLATES["combined"],
        ),
        (
            r"%{%Y-%m-%d %H:%M:%S}t|%a|%m|%U%q|%>s|%{Referer}i|%{User-Agent}i",
            "{date} {time_of_day}|{client}|GET|{target}|{status}|{referrer}|{agent}",
        ),
        (
            "log_format own '$msec\\t$status\\t$remote_addr\\t'\n   '$request_uri\\t$http_user_agent\\t$http_referer';",
            "{epoch}.000\t{status}\t{client}\t{target}\t{agent}\t{referrer}",
        ),
        (
            """log_format j escape=json '{"t":"$time_iso8601","c":"$remote_addr","u":"$request_uri",'
               '"s":$status,"r":"$http_referer"}';""",
            '{{"t":"{iso}+00:00","c":"{client}","u":"{target}","s":{status},"r":"{bare_referrer}"}}',
        ),
        ("combined", TEXT_TEMPLATES["combined"]),
    ],
)
def test_format_option_accepts_directives(read, directive, template):
    assert_example_views(read(render_lines(template), format=directive, keep_addresses=True))


@pytest.mark.parametrize(
    ("log_format", "cause"),
    [
        ("%h %r", "no time"),
        ("apache2", "unknown format"),
        ('{"a":"$msec $request $remote_addr"}', "none of its keys"),
    ],
)
def test_invalid_format_option_is_rejected(read, log_format, cause):
    with pytest.raises(footpath.UsageError, match=cause):
        read(render_lines(TEXT_TEMPLATES["combined"]), format=log_format)


def test_columns_option_maps_json_keys(read):
    lines = render_lines('{{"who":{{"at":"{client}"}},"when":{epoch},"what":"{target}","status":{status}}}')
    assert_example_views(
        read(lines, columns="client=who.at,time=when,page=what", keep_addresses=True), has_referrers=False
    )


def test_deeply_nested_json_is_unreadable(read):
    valid_lines = render_json_lines("nginx")
    deep_line = valid_lines[0][:-1] + ',"x":' + '{"a":' * 10_000 + "1" + "}" * 10_001
    assert read([*valid_lines, deep_line]).dropped["unreadable line"] == 1


def test_directive_with_client_port_is_not_local_time(read):
    lines = ['192.0.2.1:4711 [10/Mar/2025:13:00:00 +0100] "GET /a HTTP/1.1" 200']
    result = read(lines, format='%a:%{remote}p %t "%r" %>s', timezone="Europe/Berlin")
    assert result.views["time"].to_list() == [NOON]


@pytest.mark.parametrize(
    "name",
    [
        *("envoy", "istio", "heroku", "cloudfront plain", "app service w3c", "app service without header"),
        *("json: cloud run", "json: front door", "json: app service", "json: istio json", "json: ecs"),
    ],
)
def test_response_time_of_hosting_formats(read, name):
    assert read(render_log(name)).views["response_ms"].to_list() == [3] * 4


@pytest.mark.parametrize("name", ["bunny", "json: bunny json", "json: ecs flat"])
def test_country_of_hosting_formats(log, name):
    assert set(footpath.read(log(render_log(name))).visits()["country"]) == {"DE"}
