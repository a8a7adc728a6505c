"""Logs that a parser could misread without a sign: each is read correctly, or the problem is reported."""

import gzip
import io
import json
from datetime import timedelta

import pytest

import footpath
from tests.ingest.formats import hosting_examples
from tests.ingest.formats.examples import (
    JSON_BUILDERS,
    NCSA_SUFFIX,
    TEXT_TEMPLATES,
    assert_example_views,
    iter_requests,
    render_json_lines,
    render_lines,
)
from tests.logs import USER_AGENT, make_line
from tests.tables import NOON


@pytest.mark.parametrize("prefix", ["", "www.example.com "])
@pytest.mark.parametrize("referrer", ['"/a"', "/a"])
def test_relative_referrer(read, prefix, referrer):
    second_line = make_line("/c", 60).replace('"-"', referrer)
    result = read([prefix + line for line in (make_line("/a"), make_line("/b", 30), second_line)])
    assert result.views["parent"].to_list() == [None, None, 0]


def test_referrer_without_quotes_after_the_sample(read):
    lines = [make_line("/a", index, f"192.0.{index}.1") for index in range(250)]
    lines += [make_line("/a", 300), make_line("/b", 330).replace('"-"', "https://www.example.com/a")]
    views = read(lines, keep_robots=True).views
    assert views.filter(page="/b")["parent"].is_not_null().to_list() == [True]


def test_change_from_common_to_combined_after_the_sample(read):
    lines = [make_line("/a", index, f"192.0.{index % 250}.1").partition(' "-"')[0] for index in range(600)]
    result = read([*lines, make_line("/b", 700, agent="Googlebot/2.1")])
    assert result.dropped["declared robot"] == 1


@pytest.mark.parametrize(
    "timestamp",
    [
        "1/Mar/2025:12:00:00 +0000",
        " 1/Mar/2025:12:00:00 +0000",
        "01/March/2025:13:00:00  +0100",
        "01/Mar/2025:7:0:0 -0500",
        "01/Mar/2025:01:00:00 PM +0100",
        "01/Mar/2025:13:00:00 GMT+0100",
        "Sat, 01 Mar 2025 12:00:00 GMT",
        "2025-3-1 12:00:00",
    ],
)
def test_timestamp_notations(read, timestamp):
    line = make_line().replace("10/Mar/2025:12:00:00 +0000", timestamp)
    assert read([line]).views["time"].to_list() == [NOON - timedelta(days=9)]


@pytest.mark.parametrize(
    "names",
    [
        "Jan Feb Mär Apr Mai Jun Jul Aug Sep Okt Nov Dez",
        "janv. févr. mars avril mai juin juil. août sept. oct. nov. déc.",
        "ene feb mar abr may jun jul ago sep oct nov dic",
    ],
)
def test_month_names_of_other_languages(read, names):
    lines = [
        make_line(client=f"192.0.{month}.1").replace("/Mar/", f"/{name}/")
        for month, name in enumerate(names.split(), 1)
    ]
    assert read(lines).views["time"].to_list() == [NOON.replace(month=month) for month in range(1, 13)]


def test_ambiguous_numeric_date_is_refused(read):
    with pytest.raises(footpath.InputError):
        read([make_line().replace("10/Mar/2025", "10/03/2025")])


@pytest.mark.parametrize("nul_count", [1, 40_000, 3_000_000])
@pytest.mark.parametrize("index", [0, 1])
def test_nul_bytes_before_a_line(read, log, index, nul_count):
    lines = [make_line("/a"), make_line("/b", 30), make_line("/c", 60)]
    lines[index] = "\0" * nul_count + lines[index]
    path = log(lines)
    for source in (path, log(gzip.compress(path.read_bytes()), "access.log.gz")):
        result = read(source)
        assert (result.pages, result.dropped) == (["/a", "/b", "/c"], {})


@pytest.mark.parametrize(
    "forwarded",
    [
        "{client_and_port}",
        "{client_and_port}, 10.0.0.9:443",
        "100.64.3.4, {client}",
        "169.254.1.1,0.0.0.0, unknown, {client}, 203.0.113.9",
        "fe80::1, 198.18.0.1, {client}",
    ],
)
def test_first_public_forwarded_address_is_the_client(read, forwarded):
    lines = render_lines(f'10.0.0.5 - - {NCSA_SUFFIX} "{forwarded}"')
    assert_example_views(read(lines, keep_addresses=True))


def test_upstream_address_is_not_the_client(read):
    lines = [make_line(client="10.0.0.5", more=f' "203.0.113.{index}:8080"') for index in range(3)]
    assert read(lines, keep_addresses=True).views["address"].to_list() == ["10.0.0.5"]


@pytest.mark.parametrize("is_reversed", [False, True])
@pytest.mark.parametrize(
    ("directive", "columns"),
    [
        ('%t "%r" "%{Referer}i" %>s', {"%a": "{client}", "%{c}a": "203.0.113.9"}),
        ('%t "%r" "%{Referer}i" %>s', {"%a": "{client}", "%h": "proxy.example.net"}),
        ('%t "%r" "%{Referer}i" %a', {"%>s": "{status}", "%s": "401"}),
        ('%t "%r" "%{Referer}i" %>s %{c}a', {"%{X-Real-IP}i": "{client}", "%{X-Forwarded-For}i": "-"}),
        (
            "$msec $remote_addr $status $http_referer",
            {"$request_uri": "{target}", "$uri?$args": "/i.php?q=1"},
        ),
    ],
)
def test_better_directive_is_used_in_any_position(read, directive, columns, is_reversed):
    start = {
        "%t": "[{common_time} +0000]",
        '"%r"': '"GET {target} HTTP/1.1"',
        '"%{Referer}i"': '"{referrer}"',
        "%{c}a": "10.0.0.5",
        **dict.fromkeys(("%>s", "$status"), "{status}"),
        **dict.fromkeys(("%a", "$remote_addr"), "{client}"),
        "$msec": "{epoch}.000",
        "$http_referer": "{referrer}",
    }
    names = [*directive.split(), *(reversed(columns) if is_reversed else columns)]
    lines = render_lines(" ".join((start | columns)[name] for name in names))
    assert_example_views(read(lines, format=" ".join(names), keep_addresses=True))


@pytest.mark.parametrize(
    ("directive", "template"),
    [
        (
            r'LogFormat "{ \"t\":\"%t\", \"a\":\"%a\", \"u\":\"%U\", \"q\":\"%q\", '
            r'\"s\":%>s, \"r\":\"%{Referer}i\" }" j',
            '{{ "t":"[{common_time} +0000]", "a":"{client}", "u":"{path}", "q":"?{query}", "s":{status}, '
            '"r":"{referrer}" }}',
        ),
        (
            '{"t":"%{%Y-%m-%d}tT%{%T}t.%{msec_frac}tZ","a":"%a","u":"%U%q","s":"%>s","r":"%{Referer}i"}',
            '{{"t":"{iso}.000Z","a":"{client}","u":"{target}","s":"{status}","r":"{referrer}"}}',
        ),
        (
            """log_format j '{"i":"$uri","u":"$request_uri","t":$msec,"a":"$remote_addr","s":$status,'
                '"r":"$http_referer"}';""",
            '{{"i":"/i.php","u":"{target}","t":{epoch},"a":"{client}","s":{status},"r":"{referrer}"}}',
        ),
        (
            "# Who's there\nlog_format own '$remote_addr #$msec ' # who's there; and when\n"
            "  '$sent_http_content_type $status $request_uri $http_referer'; # the end\naccess_log a.log own;",
            "{client} #{epoch} text/html; charset=utf-8 {status} {target} {referrer}",
        ),
    ],
)
def test_directive_notations(read, directive, template):
    lines = [line.replace('"?-"', '""') for line in render_lines(template)]
    assert_example_views(read(lines, format=directive, keep_addresses=True, timezone="Europe/Berlin"))


@pytest.mark.parametrize(
    "pairs",
    [
        '"statusCode":{status}',
        '"http_code":"{status}"',
        '"response":{{"status":{status}}}',
        '"upstream_status":200,"resp_status":{status}',
        '"status":"info","http":{{"status_code":{status}}}',
        '"bytes_out":200,"answer":{status}',
    ],
)
def test_json_status_with_another_name(read, pairs):
    template = '{{"ip":"{client}","time":"{iso}Z","url":"{target}","referer":"{referrer}","ua":"{agent}",'
    assert_example_views(read(render_lines(template + pairs + "}}"), keep_addresses=True))


@pytest.mark.parametrize("column_values", [("-", "-", "empty", "prefetch"), ("-", "prefetch", "empty", "-")])
@pytest.mark.parametrize("earlier_line_count", [0, 300])
def test_recommended_format_marks_both_kinds_of_prefetch(read, column_values, earlier_line_count):
    def make_recommended_line(target, at, values=("-", "-", "document", "-"), **options):
        return "www.example.com " + make_line(
            target, at, more="".join(f' "{value}"' for value in values), **options
        )

    lines = [
        make_recommended_line("/z", 0, client=f"198.51.{index % 250}.1")
        for index in range(earlier_line_count)
    ]
    lines += [make_recommended_line("/a", 10), make_recommended_line("/b", 20, column_values, referrer="/a")]
    result = read(lines, keep_robots=True)
    assert ("/b" in result.pages, result.dropped["prefetch"]) == (False, 1)


def test_other_categories_of_a_platform_are_other_messages(read):
    firewall_record = {
        "time": "2025-03-10T12:00:00Z",
        "category": "FrontDoorWebApplicationFirewallLog",
        "properties": {"clientIP": "192.0.2.9", "requestUri": "https://www.example.com/blocked"},
    }
    result = read([json.dumps(firewall_record), *render_json_lines("front door")], keep_addresses=True)
    assert_example_views(result)
    assert result.dropped["other message"] == 1


def test_heroku_application_lines_are_other_messages(read):
    router_lines = render_lines(TEXT_TEMPLATES["heroku"])
    application_lines = [f"2025-03-10T12:00:00+00:00 app[web.1]: {make_line(client='10.1.1.1')}"] * 6
    result = read(
        [line for pair in zip(application_lines, router_lines, strict=True) for line in pair],
        keep_addresses=True,
    )
    assert_example_views(result, has_referrers=False)
    assert result.dropped["other message"] == 6


def test_truncated_json_document_keeps_its_complete_records(read):
    content = json.dumps([JSON_BUILDERS["vercel"](request) for request in iter_requests()])
    result = read(content[:-50].encode())
    assert (len(result.pages), result.dropped["unreadable line"]) == (3, 1)


def test_cr_line_endings_are_refused_in_a_format_without_methods(read):
    with pytest.raises(footpath.InputError, match="CR alone"):
        read("\r".join(render_lines(TEXT_TEMPLATES["bunny"])).encode())


def test_json_document_in_a_store_and_in_why(cli, log, tmp_path):
    records = [JSON_BUILDERS["front door"](request) for request in iter_requests()]
    path = log(gzip.compress(json.dumps({"records": records}, indent=2).encode()), "access.json.gz")
    for _ in range(2):  # The second append adds nothing.
        assert cli("store", path, "-o", tmp_path / "store").status == 0
        assert len(footpath.read(tmp_path / "store").views()) == 4
    assert "/gone" in cli("why", path).out


def test_json_document_from_standard_input(cli, monkeypatch):
    records = [JSON_BUILDERS["vercel"](request) for request in iter_requests()]
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(json.dumps(records, indent=999).encode())))
    assert len(cli("views", "-").out.splitlines()) == 1 + 4


def test_requests_without_a_time_are_refused(read):
    lines = [line.partition(": ")[2] for line in render_lines(hosting_examples.TEXT_TEMPLATES["heroku"])]
    with pytest.raises(footpath.InputError, match="have no time"):
        read(lines)


def test_unread_agent_is_reported(read, caplog):
    read([make_line()], format='%h %l %u %t "%r" %>s %b')
    assert "1 lines have a browser's agent in a column that is not read" in caplog.text


@pytest.mark.parametrize(
    ("prefix", "description"), [("www.example.com", "the site's host name"), ("{number}", "a line number")]
)
def test_implausible_client_is_reported(read, caplog, prefix, description):
    lines = [f"{prefix.format(number=number)} {make_line(at=number, referrer='/z')}" for number in range(5)]
    read(lines, format='%h %{x}n %l %u %t "%r" %>s %b "%{Referer}i" "%{User-Agent}i"')
    assert f"the client of most lines is {description}" in caplog.text
    caplog.clear()
    assert read(lines, keep_addresses=True).views["address"].to_list() == ["192.0.2.1"]
    assert "--format" not in caplog.text


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (make_line(status=404), "error"),
        (make_line("/s.css"), "asset"),
        (f'[2025-03-10T12:00:00Z] "GET / HTTP/2" 200 - 0 5 3 2 "-" "{USER_AGENT}" "i" "h" "u"', "no client"),
    ],
)
def test_run_without_views_says_why(read, line, reason):
    notices = read([line]).clickstream.notices
    assert f'1 of 1 lines were dropped as "{reason}"' in notices[0]
