"""Periods, patterns, groups and rewrites, from options or footpath.toml; and asking why."""

from datetime import date

import polars as pl
import pytest

import footpath
from footpath.urls.url_patterns import match_pages
from tests.logs import make_line, make_people_log

HOURS = [make_line(f"/h{hour}", hour * 3600, f"192.0.2.{hour + 20}") for hour in (-13, -12, 0, 11, 12)]


@pytest.mark.parametrize(
    ("options", "hours"),
    [
        ({"since": "2025-03-10"}, [-12, 0, 11, 12]),
        ({"since": date(2025, 3, 10), "until": "2025-03-10"}, [-12, 0, 11]),
        ({"until": "2025-03-10 12:00"}, [-13, -12]),
        ({"since": "2025-03-10T13:00+01:00"}, [0, 11, 12]),
        ({"since": "2025-03-10", "until": "2025-03-10", "timezone": "Europe/Berlin"}, [-13, -12, 0]),
        ({"since": "7d"}, []),
    ],
)
def test_periods(read, options, hours):
    result = read(HOURS, **options)
    assert result.pages == [f"/h{hour}" for hour in hours]
    assert result.views["visitor"].to_list() == list(range(len(hours)))


def test_the_period_applies_after_cleaning(read):
    assert read([make_line("/robots.txt"), make_line("/a", 7200)], since="2025-03-10 13:00").pages == []


@pytest.mark.parametrize(
    ("pattern", "pages"),
    [
        ("/blog/*", ["/blog/a", "/blog/a?p=1", "x.example/blog/a"]),
        ("/blog/**", ["/blog", "/blog/a", "/blog/a?p=1", "/blog/a/b.pdf", "x.example/blog/a"]),
        ("*.pdf", ["/blog/a/b.pdf"]),
        ("x.example/**", ["x.example/blog/a"]),
        ("/blog/a?p=*", ["/blog/a?p=1"]),
    ],
)
def test_patterns(pattern, pages):
    all_pages = pl.Series(["/blog", "/blogs", "/blog/a", "/blog/a?p=1", "/blog/a/b.pdf", "x.example/blog/a"])
    assert all_pages.filter(match_pages(all_pages, [pattern])).to_list() == pages


SHOP = [
    make_line("/shop/123/cart"),
    make_line("/shop/321/cart", 9, referrer="/shop/123/cart"),
    make_line("/x", 20),
]


def test_groups_keep_their_clicks(read):
    result = read(SHOP, group="/shop/*/cart", include="/shop/**")
    assert result.views["page", "parent"].rows() == [("/shop/*/cart", None), ("/shop/*/cart", 0)]
    assert result.dropped == {"excluded page": 1}


def test_a_rewrite_makes_a_view_of_a_pages_data(read):
    assert read([make_line("/jobs/a/__data.json?x=1")], rewrite=r"/__data\.json$ =>").pages == ["/jobs/a"]
    assert read([make_line("/u/77/posts")], rewrite=r"^/u/\d+/(.*) => /u/ID/$1").pages == ["/u/ID/posts"]


@pytest.mark.parametrize(
    "arguments",
    [
        ("--since", "10/03/2025"),
        ("--since", "2025-03-11", "--until", "2025-03-09"),
        ("--timezone", "Mars/Olympus"),
        ("--rewrite", "( => x"),
        ("--visitor", "soul"),
        ("--memory", "lots"),
    ],
)
def test_bad_usage(cli, log, arguments):
    assert cli("views", log(SHOP), *arguments).status == 2


def test_the_config_file_and_what_overrides_it(cli, log, monkeypatch):
    path = log(SHOP)
    config = log(
        ['group = ["/shop/*/cart"]', 'exclude = "/x"', "since = 2025-03-01", 'split = "stay:5s"'],
        "footpath.toml",
    )
    monkeypatch.chdir(path.parent)
    assert [row.split(",")[5] for row in cli("visits", ".").out.splitlines()[1:]] == ["/shop/*/cart"] * 2
    assert len(cli("visits", path, "--split", "stay:1m").out.splitlines()) == 2
    assert len(footpath.read(path, config=config).visits()) == 2
    assert len(footpath.read(path).visits()) == 1
    for text, cause in (
        ("groups = []", "is it group?"),
        ("keep-admin = 'yes'", "true or false"),
        ("=", "line 1"),
    ):
        config.write_text(text)
        completed = cli("visits", path)
        assert (completed.status, cause in completed.err) == (1, True)


def test_why_agrees_with_the_drop_counts_for_every_line(log, read, use_small_partitions):
    use_small_partitions(lines=20, rows=20)
    lines = [
        *make_people_log(20),
        "",
        make_line("/robots.txt"),
        make_line("/a", 1),
        make_line("/gone", status=404),
        make_line("/late", 9999, "::1"),
    ]
    options = {"until": "2025-03-10 12:45", "exclude": "/p3"}
    result, explained = (
        read(lines, **options),
        footpath.why(log(lines), line=range(1, len(lines) + 1), **options),
    )
    assert dict(explained["reason"].value_counts().rows()) == result.dropped | {"view": len(result.views)}
    assert explained["reason"][-3:-1].to_list() == ["robot: read robots.txt", "error"]
    assert explained["line"].to_list() == list(range(1, len(lines) + 1))


def test_why_shows_samples(cli, log):
    first, second = (
        log(make_people_log(9), "a.log"),
        log([make_line("/gone?key=1", 5000, status=404)], "b.log"),
    )
    rows = footpath.why([first, second], samples=2)
    assert rows["reason", "lines", "line"].rows() == [
        ("view", 27, 1),
        ("view", 27, 4),
        ("asset", 18, 2),
        ("asset", 18, 3),
        ("error", 1, 1),
    ]
    assert rows["text"][-1].startswith(':address - * [10/Mar/2025:13:23:20 +0000] "GET /gone?key=* HTTP')
    assert (
        cli("why", first, second, "--line", "b.log:1").out == cli("why", first, second, "--reason", "err").out
    )
    assert "say which file" in cli("why", first, second, "--line", "1").err
    assert "there is no line 2" in cli("why", second, "--line", "2").err


def test_a_config_path_may_be_in_the_home_directory(log, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    log(["source,target", "/a,/b"], "links.csv")
    config = log(['links = "~/links.csv"'], "site/footpath.toml")
    traffic = footpath.read(log([make_line("/a"), make_line("/b", 9)]), config=config, site=None)
    assert traffic.paths(method="smart-sra")["pages"].to_list() == [["/a", "/b"]]
