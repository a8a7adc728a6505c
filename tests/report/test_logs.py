"""The summary and the report on access logs, as opposed to tables."""

import gzip
import json
import re
from collections import Counter

import pytest

import footpath
from tests.report.fixtures import build_data
from tests.tracker.log_lines import make_log_line, make_script_target

AGENT = "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"


def write_log(tmp_path, *requests):
    """Write a log from (client, time, target, referrer)."""
    lines = [
        f'{client} - ann [{time} +0000] "GET {target} HTTP/1.1" 200 512 "{referrer}" "{AGENT}"\n'
        for client, time, target, referrer in requests
    ]
    (tmp_path / "access.log").write_text("".join(lines))
    return tmp_path / "access.log"


def test_the_summary_explains_every_line(cli):
    summary, text = json.loads(cli("summary", "--sample", "--json").out), cli("summary", "--sample").out
    assert summary["lines"] == summary["views"] + sum(summary["dropped"].values()) > summary["views"]
    for reason, lines in summary["dropped"].items():
        assert re.search(rf"{lines:,} +\S+% +{reason} +{re.escape(summary['reasons'][reason])}\n", text)
    assert "told apart by address and agent" in text
    assert "estimate" not in text


def test_visitors_behind_a_proxy_are_estimates(cli, tmp_path):
    requests = [(f"162.158.0.{n}", f"10/Mar/2025:12:{n:02}:00", f"/{n % 7}", "-") for n in range(60)]
    text = cli("summary", write_log(tmp_path, *requests)).out
    assert re.findall(r"(\w+) +\d+ +an estimate", text) == ["Visitors", "Visits"]


def test_a_log_without_views_has_a_summary_and_a_report(cli, tmp_path):
    path = write_log(tmp_path, ("192.0.2.1", "10/Mar/2025:12:00:00", "/style.css", "-"))
    text = cli("summary", path).out
    assert text.startswith("No page views")
    assert "Left out: 1 of 1 line" in text
    assert build_data(footpath.read(path))["summary"]["dropped"] == {"asset": 1}


def test_days_are_local_even_where_midnight_is_skipped(cli, tmp_path):
    # In Chile, 8 September 2024 began at 01:00, which was 04:00 UTC.
    times = ["07/Sep/2024:03:59:00", "08/Sep/2024:03:59:00", "08/Sep/2024:04:01:00", "09/Sep/2024:03:01:00"]
    path = write_log(tmp_path, *((f"192.0.2.{n}", time, "/", "-") for n, time in enumerate(times)))
    report_data = build_data(footpath.read(path, timezone="America/Santiago"))
    assert report_data["status"]["days"] == ["2024-09-06", "2024-09-09"]
    assert report_data["timeline"]["views"] == [1, 1, 1, 1]
    assert "2024-09-06 23:59 to" in cli("summary", path, "--timezone", "America/Santiago").out


def test_a_report_shows_only_the_parameters_in_keep_query(tmp_path):
    requests = [
        (
            "198.51.100.7",
            "10/Mar/2025:12:34:56",
            "/reset?token=hunter2&lang=fr",
            "http://203.0.113.9/?k=sesame",
        ),
        ("198.51.100.7", "10/Mar/2025:12:35:07", "/unsubscribe/bob@example.com", "-"),
    ]
    traffic = footpath.read(write_log(tmp_path, *requests), keep_addresses=True, keep_query="lang")
    traffic.report(tmp_path / "report.html")
    text = (tmp_path / "report.html").read_text()
    secrets = ["198.51", "203.0", "hunter2", "sesame", "bob@", '"ann"', "Gecko/", "12:34", str(tmp_path)]
    assert [secret for secret in secrets if secret in text] == []
    assert '"/reset?lang=fr"' in text


@pytest.mark.parametrize("name", ["wordpress-2016", "wordpress-2025", "blog-2015", "nasa-1995"])
@pytest.mark.slow
def test_report_of_a_real_log_contains_no_client_address(data, tmp_path, name):
    path = data / "logs" / f"{name}.log.gz"
    footpath.read(path).report(tmp_path / "report.html")
    clients = {line.split(b" ", 1)[0].decode() for line in gzip.decompress(path.read_bytes()).splitlines()}
    assert clients
    assert not clients & set(re.findall(r"[\w.-]+", (tmp_path / "report.html").read_text()))


def test_a_tracked_back_ends_the_time_on_a_page_and_is_no_click(tmp_path):
    targets = [
        make_script_target(1, "/a"),
        make_script_target(2, "/b", 1),
        make_script_target(3, "/a", "", "b", entry=1),
        make_script_target(4, "/c", 3),
    ]
    (tmp_path / "access.log").write_text(
        "".join(make_log_line(target, minute) for minute, target in enumerate(targets))
    )
    report_data = build_data(footpath.read(tmp_path / "access.log", tracked=True))
    assert report_data["summary"]["views"] == sum(report_data["timeline"]["views"]) == 4
    assert report_data["names"][:3] == ["/a", "/b", "/c"]
    assert (report_data["pages"]["mean_seconds"], report_data["pages"]["chains"]["clicks"][:3]) == (
        [60, 60, None],
        [2, 0, 0],
    )


def test_cards_count_arrivals_by_source():
    traffic = footpath.read(sample=True)
    report_data, visits = build_data(traffic), traffic.visits().drop_nulls("source")
    sources = report_data["pages"]["sources"]
    rows = zip(sources["page"], sources["host"], sources["count"], strict=True)
    actual = {(report_data["names"][page], sources["hosts"][host]): count for page, host, count in rows}
    entry_counts = Counter(visits.select("entry", "source").rows())
    assert actual
    assert actual.keys() == entry_counts.keys()
    # A later view of a visit can come from another site too.
    later_arrival_count = (
        report_data["summary"]["views"] - report_data["summary"]["clicks"] - report_data["summary"]["visits"]
    )
    assert all(actual[pair] >= entry_counts[pair] for pair in actual)
    assert sum(actual.values()) - len(visits) <= later_arrival_count


def test_a_funnel_step_has_the_name_of_the_group_that_was_counted():
    traffic = footpath.read(sample=True, group="/shop/*/*")
    assert traffic.funnel(["/shop/vegetables/tomato", "/basket"])["page"].to_list() == [
        "/shop/*/*",
        "/basket",
    ]


def test_a_report_omits_terms_and_tags_of_fewer_than_three_visitors(tmp_path):
    words = ["commonword"] * 3 + ["rareword"] * 2
    requests = [
        request
        for client, word in enumerate(words)
        for day in (10, 11, 12)  # Several visits by one visitor count once.
        for request in [
            (
                f"192.0.2.{client}",
                f"{day}/Mar/2025:12:00:00",
                f"/?utm_campaign=c{word}&utm_source=s{word}&utm_medium=m{word}",
                "-",
            ),
            (f"192.0.2.{client}", f"{day}/Mar/2025:12:01:00", f"/search?q=t{word}", "https://example.com/"),
        ]
    ]
    traffic = footpath.read(write_log(tmp_path, *requests))
    traffic.report(tmp_path / "report.html", goal="/search*")
    text = (tmp_path / "report.html").read_text() + traffic._repr_html_()
    assert "trareword" in traffic.searches()["term"]
    assert [prefix for prefix in "csmt" if f"{prefix}commonword" in text] == list("csmt")
    assert "rareword" not in text


def test_a_report_names_its_filters_but_no_visitor(tmp_path):
    requests = [("198.51.100.7", "10/Mar/2025:12:00:00", "/?utm_campaign=rareword", "-")]
    traffic = footpath.read(write_log(tmp_path, *requests), keep_addresses=True)
    traffic.filter(address="198.51.100.7", campaign="rareword").report(
        tmp_path / "report.html", filter="device=desktop"
    )
    assert '"filters":["address=…","campaign=…","device=desktop"]' in (tmp_path / "report.html").read_text()
