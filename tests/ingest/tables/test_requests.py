"""Tables of HTTP requests, which are cleaned and masked as logs are."""

import re
from datetime import datetime

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import footpath
from tests.logs import make_line, make_mixed_log

LINES = [*make_mixed_log(60, 1), make_line("/reset/x7Kq9ZpL2mN8vB4tR6x7Kq9ZpL2?password=hunter2", 9000)]


def make_request_table(lines):
    pattern = re.compile(r'(\S+) - - \[(.*?)\] "(\S+) (\S+) \S+" (\d+) (\d+) "(.*?)" "(.*)"')
    rows = [pattern.fullmatch(line).groups() for line in lines]
    names = ["ip", "time", "method", "url", "status", "bytes", "referer", "user_agent"]
    table = pl.DataFrame(rows, names, orient="row").cast({"status": pl.Int64})
    times = [datetime.strptime(time, "%d/%b/%Y:%H:%M:%S %z").replace(tzinfo=None) for time in table["time"]]
    return table.with_columns(time=pl.Series(times))


TABLE = make_request_table(LINES)
WRITERS = {
    "csv": pl.DataFrame.write_csv,
    "parquet": pl.DataFrame.write_parquet,
    "xlsx": pl.DataFrame.write_excel,
    "jsonl": lambda table, path: table.rename({"url": "page", "ip": "visitor"}).write_ndjson(path),
}


@pytest.mark.parametrize("kind", [*WRITERS, "polars", "pandas"])
def test_request_table_equals_its_log(read, tmp_path, kind):
    table = TABLE.to_pandas() if kind == "pandas" else TABLE
    if kind in WRITERS:
        WRITERS[kind](TABLE, table := tmp_path / f"requests.{kind}")
    traffic, expected = footpath.read(table), read(LINES)
    assert_frame_equal(traffic.views(method="referrer"), expected.views)
    header_count = {"header line": 1} if kind in ("csv", "xlsx") else {}
    assert traffic._clickstream.drop_counts.dropped == expected.dropped | header_count


@pytest.mark.parametrize(
    "header",
    [
        "Client IP,Timestamp,HTTP Method,Request URI,Status Code,Bytes,Referrer,User-Agent",
        "c-ip,time,cs-method,cs-uri-stem,sc-status,sc-bytes,cs(Referer),cs(User-Agent)",
        "ClientIP,EdgeStartTimestamp,ClientRequestMethod,ClientRequestURI,EdgeResponseStatus,EdgeResponseBytes,"
        "ClientRequestReferer,ClientRequestUserAgent",
    ],
)
def test_request_columns_have_aliases(read, header):
    lines = [header, *TABLE.write_csv(include_header=False).splitlines()]
    assert_frame_equal(read(lines).views, read(LINES).views)


@pytest.mark.parametrize(
    ("column", "kept", "dropped", "reason"),
    [
        ("status", "200", "404", "error"),
        ("method", "get", "HEAD", "HEAD or other method"),
        ("user_agent", "Mozilla/5.0 (X11) Firefox/130.0", "Googlebot/2.1", "declared robot"),
    ],
)
def test_one_request_column_makes_a_log(read, column, kept, dropped, reason):
    rows = [f"ann,2025-03-10 12:00,/a,{kept}", f"ann,2025-03-10 12:00,/a.css,{kept}"]
    result = read([f"visitor,time,page,{column}", *rows, f"bob,2025-03-10 12:01,/b,{dropped}"])
    assert (result.pages, result.dropped) == (["/a"], {"header line": 1, "asset": 1, reason: 1})


def test_status_that_is_not_http_does_not_make_a_log(read):
    lines = ["visitor,time,page,status,method,agent", "ann,2025-03-10 12:00,/a.css,paid,card,Bo"]
    assert read(lines).pages == ["/a.css"]


def test_why_gives_the_line_numbers_of_the_table(log):
    header, *rows = TABLE.head(20).write_csv().splitlines()
    path = log(["Requests", header, rows[0], "", "192.0.2.9,soon,GET,/a,200,1,-,-", header, *rows[1:]])
    reasons = footpath.why(path, line=[2, 4, 5, 6])["reason"].to_list()
    assert reasons == ["header line", "blank line", "unreadable line", "header line"]
    assert TABLE["ip"][0] not in footpath.why(path, line=3)["text"][0]


def test_request_table_is_read_beside_logs_and_stored(cli, read, log, tmp_path):
    directory = log(LINES[:100], "logs/access.log").parent
    TABLE.slice(100).write_csv(directory / "requests.csv")
    expected = read(LINES).views
    expected.write_csv(directory / "views.csv")
    assert_frame_equal(read(directory).views, expected)
    assert [footpath.save(directory, tmp_path / "store")["views"] for _ in range(2)] == [len(expected), 0]
    assert "would overwrite" in cli("views", directory, "-o", directory / "requests.csv").err


@pytest.mark.parametrize(
    "template", ["203.0.113.{}", "2001:db8::{}", "203.0.113.{}:443", "203.0.113.{}|Firefox"]
)
def test_addresses_in_a_visitor_column_are_numbered(read, template):
    first, second = template.format(9), template.format(1)
    lines = ["visitor,time,page", f"{first},2025-03-10 12:00,/a", f"{second},2025-03-10 12:01,/b"]
    assert read(lines).views.select("visitor", "page").rows() == [(0, "/a"), (1, "/b")]
    assert set(read(lines, keep_addresses=True).views["visitor"]) == {first, second}


def test_truth_may_name_numbered_visitors_by_address(log):
    rows = ["0,203.0.113.9,2025-03-10 12:00,/a,,", "1,203.0.113.9,2025-03-10 12:01,/b,/a,0"]
    path = log(["view,visitor,time,page,referrer,parent", *rows])
    assert footpath.read(path).evaluate(path, method="referrer")["accuracy"].to_list() == [1]


def test_visitor_option_selects_the_visitor_column(read):
    rows = [f"192.0.2.{index},ann,2025-03-10 12:0{index},/{index},200" for index in (1, 2)]
    lines = ["ip,user_id,time,url,status", *rows]
    assert [read(lines, visitor=key).views["visitor"].n_unique() for key in ("address", "user")] == [2, 1]


def test_status_may_be_written_as_a_float(read):
    result = read(["ip,time,url,status", "192.0.2.1,2025-03-10,/a,2.00E+02", "192.0.2.1,2025-03-11,/b,404.0"])
    assert (result.pages, result.dropped["error"]) == (["/a"], 1)
