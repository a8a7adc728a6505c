"""Creating, appending to and reading a store."""

import gzip
import json
import re
import shutil
from pathlib import Path

import polars as pl
import pytest
from filelock import FileLock
from polars.testing import assert_frame_equal

import footpath
from tests.logs import USER_AGENT, make_line, make_mixed_log, make_people_log

LINES = make_mixed_log(600, 3)
FORMAT_1_STORE = Path(__file__).parent / "format-1"


@pytest.fixture
def store(tmp_path):
    return tmp_path / "site"


def assert_same_result(actual, expected):
    assert_frame_equal(actual.views, expected.views)
    assert actual.clickstream.drop_counts == expected.clickstream.drop_counts


@pytest.mark.slow
@pytest.mark.parametrize("command", ["views", "visits", "paths", "patterns", "links", "summary", "detours"])
@pytest.mark.parametrize(
    "filter_arguments", [(), ("--since", "2025-03-10 12:30", "--exclude", "/p1", "--group", "/p1*")]
)
def test_command_output_from_store_equals_output_from_log(cli, log, store, command, filter_arguments):
    path = log(LINES)
    expected = cli(command, path, *filter_arguments)
    assert cli("store", path, "-o", store).status == 0
    path.unlink()
    actual = cli(command, store, *filter_arguments)
    assert actual.out == re.sub(r"(?s)\n(Errors|Robots), by .*?\n(?=\n)", "", expected.out) != ""
    assert ("A store has no failed requests" in actual.err) == (command == "summary")


@pytest.mark.slow
@pytest.mark.parametrize("hosts", [[""], ["a.example ", "www.example.com "]])
def test_incremental_appends_equal_one_read(read, log, store, use_small_partitions, hosts):
    use_small_partitions()
    lines = [
        hosts[index % len(hosts)] + text
        for index, text in enumerate(LINES)
        if " 301 " not in text and " 206 " not in text
    ]
    # Robot rules and recovery need a visitor's earlier requests, which a store does not hold.
    options = {"keep_robots": True, "no_recovery": True, "keep_addresses": True}
    for day in range(4):
        footpath.save(log(lines[day * len(lines) // 4 : (day + 1) * len(lines) // 4]), store, **options)
    result, expected = read(store, keep_addresses=True), read(lines, **options)
    assert_frame_equal(result.views, expected.views)
    assert "address" not in read(store).views.columns


def test_visit_spans_two_appends(read, log, store):
    footpath.save(log([make_line("/a", 43_000), make_line("/b", 43_100, referrer="/a")]), store)
    footpath.save(
        log([make_line("/b", 43_250, referrer="/a"), make_line("/c", 43_300, referrer="/b")]), store
    )
    result = read(store)
    assert result.views["visit", "page", "parent"].rows() == [(0, "/a", None), (0, "/b", 0), (0, "/c", 1)]
    assert result.dropped == {"reload": 1}


@pytest.mark.parametrize(
    "ranges",
    [
        [(0, 200), (0, 200)],
        [(0, 1), (0, 2), (0, 120), (0, 200)],
        [(0, 200), (0, 50)],
        [(0, 120), (100, 200)],
        [(100, 200), (0, 150)],
        [(50, 100), (0, 200)],
    ],
)
def test_lines_appended_twice_are_counted_once(read, log, store, ranges):
    lines = sorted(make_people_log(40), key=lambda text: text.split("[")[1][:20])
    for index, (start, end) in enumerate(ranges):
        text = "".join(f"{text}\n" for text in lines[start:end]).encode()
        footpath.save(
            log(gzip.compress(text) if index % 2 else text),
            store,
            keep_robots=True,
            site="example.com",
            no_recovery=True,
        )
    result, expected = read(store), read(lines)
    assert_frame_equal(
        result.views.sort("time", "page")["time", "page"], expected.views.sort("time", "page")["time", "page"]
    )
    assert result.clickstream.drop_counts == expected.clickstream.drop_counts


def test_appending_directory_again_changes_nothing(cli, log, store):
    directory = log(LINES, "logs/access.log").parent
    log(["2025/03/10 12:00:00 [error] 1#1: oops"], "logs/error.log")
    assert "Added" in cli("store", directory, "-o", store).err
    before = {path: path.read_bytes() for path in store.iterdir()}
    assert "already" in cli("store", directory, "-o", store).err
    assert before == {path: path.read_bytes() for path in store.iterdir()}


def test_incomplete_line_is_read_by_next_append(read, log, store):
    text = "".join(f"{text}\n" for text in make_people_log(5)).encode()
    footpath.save(log(text[:-30]), store)
    footpath.save(log(text), store)
    assert len(read(store).views) == 15


def test_visitor_evidence_persists_across_appends(read, log, store):
    robot_client, cached_client, new_client = "203.0.113.1", "203.0.113.2", "203.0.113.3"
    footpath.save(
        log(
            [
                *make_people_log(30),
                make_line("/robots.txt", client=robot_client),
                make_line("/s.css", client=cached_client),
            ]
        ),
        store,
    )
    footpath.save(
        log(
            [
                make_line(f"/by/{index}", 90_000, client)
                for index, client in enumerate((robot_client, cached_client, new_client))
            ]
        ),
        store,
    )
    result = read(store, since="2025-03-11")
    assert result.pages == ["/by/1"]
    assert result.dropped["robot: read robots.txt"] == result.dropped["robot: loaded no assets"] == 1


def test_store_contains_no_personal_data_or_key(log, store, tmp_path):
    footpath.save(path := log(make_people_log(20)), store)
    footpath.save(path, other := tmp_path / "other")
    tables = [pl.read_parquet(file).write_csv() for file in store.glob("*.parquet")]
    assert len(tables) == 2
    text = "".join(tables) + (store / "footpath.json").read_text()
    key = tmp_path / "site.key"
    assert not [secret for secret in ("198.51", USER_AGENT[:11], key.read_text().strip()) if secret in text]
    assert key.stat().st_mode & 0o077 == 0
    visitor_ids, other_visitor_ids = (
        set(pl.read_parquet(directory / "views-00001.parquet")["visitor"]) for directory in (store, other)
    )
    assert (len(visitor_ids), visitor_ids & other_visitor_ids) == (20, set())


def test_invalid_usage_is_rejected(cli, log, store, tmp_path):
    path, second_path = log(make_people_log(9)), log([make_line()], "more.log")
    cli("store", path, "-o", store, "--keep-query", "q")
    for arguments, status, cause in (
        (("views", store, "--keep-robots"), 2, "without --keep-robots"),
        (("views", store, "--keep-addresses"), 2, "without --keep-addresses"),
        (("store", second_path, "-o", store, "--keep-query", "lang"), 2, "with --keep-query q,"),
        (("views", store, second_path), 2, "read alone"),
        (("why", store), 2, "keeps no lines"),
        (("store", second_path, "-o", store, "--key", tmp_path / "lost"), 1, "key is missing"),
        (("store", second_path, "-o", store, "--key", log(["00" * 32], "wrong")), 1, "not the store's key"),
        (("store", second_path, "-o", tmp_path), 1, "is not a store"),
    ):
        result = cli(*arguments)
        assert (result.status, cause in result.err) == (status, True), result.err
    with FileLock(store / ".lock"):
        assert "another process" in cli("store", second_path, "-o", store).err
    assert cli("views", store, "--keep-query", "q").status == 0


def test_site_option_ignores_www_prefix(cli, log, store):
    cli("store", log(make_people_log(9)), "-o", store, "--site", "www.example.com")
    assert cli("views", store, "--site", "https://example.com/").status == 0
    assert "with --site www.example.com," in cli("views", store, "--site", "other.example").err


def test_damaged_store_and_later_format_are_reported(cli, log, store):
    cli("store", log(make_people_log(9)), "-o", store)
    views, manifest = store / "views-00001.parquet", store / "footpath.json"
    views.write_bytes(views.read_bytes()[:-99])
    assert "views-00001.parquet: the store is damaged" in cli("views", store).err
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 99}))
    assert "needs a later footpath" in cli("views", store).err


def test_format_1_store_opens_and_accepts_appends(read, log, store):
    """The fixture holds `stored_lines`, as release 0.1.0 wrote them. Never regenerate it."""
    shutil.copytree(FORMAT_1_STORE, store)
    stored_lines = [*make_people_log(12), make_line("/robots.txt", client="203.0.113.1")]
    assert_same_result(read(store), read(stored_lines))
    new_lines = [
        make_line("/on", 3000, "198.51.100.1", agent=USER_AGENT + " v0"),
        make_line("/x", 3000, "203.0.113.1"),
    ]
    assert footpath.save(log([*stored_lines, *new_lines]), store, FORMAT_1_STORE.with_suffix(".key")) == {
        "lines": 2,
        "views": 1,
    }
    assert_same_result(read(store), read([*stored_lines, *new_lines]))
