"""Following a log gives the result of one run over the same lines, whatever rotation does to its files."""

import gzip
import random
import shutil
from importlib.resources import files
from itertools import pairwise

import pytest
from polars.testing import assert_frame_equal

import footpath
from footpath.ingest import following
from footpath.ingest.following import LogFollower
from footpath.ingest.sources.scanner import RequestScanner
from footpath.options.reading import ReadOptions

LINES = gzip.decompress((files("footpath") / "sample.log.gz").read_bytes()).splitlines(keepends=True)[:3000]
TEXT = b"".join(LINES)


def append_bytes(path, data):
    with path.open("ab") as file:
        file.write(data)


def start_follower(logs, **options):
    follower = LogFollower.create(logs, ReadOptions(**options))
    follower.read_all()
    return follower


@pytest.fixture
def assert_equals_one_run(tmp_path_factory):
    def assert_equal(result, text, **options):
        path = tmp_path_factory.mktemp("whole") / "access.log"
        path.write_bytes(text)
        expected = footpath.read(path, **options)
        assert result.clickstream.drop_counts == expected._clickstream.drop_counts
        actual = footpath.Traffic(result.clickstream)
        assert_frame_equal(actual.views(method="referrer"), expected.views(method="referrer"))
        assert_frame_equal(actual.visits(), expected.visits())

    return assert_equal


def test_appends_that_split_lines_are_scanned_once(log, assert_equals_one_run, monkeypatch):
    cuts = [*sorted(random.Random(1).sample(range(1000, len(TEXT)), 6)), len(TEXT)]
    path, scanned_sizes, scan_lines = log(TEXT[: cuts[0]]), [], RequestScanner._scan_lines

    def count_bytes(scanner, text, block, line_count, byte_count, first_row):
        scanned_sizes.append(byte_count)
        scan_lines(scanner, text, block, line_count, byte_count, first_row)

    with monkeypatch.context() as patch:
        patch.setattr(RequestScanner, "_scan_lines", count_bytes)
        follower = start_follower(path)
        for start, end in pairwise(cuts):
            assert follower.read_changes() is None
            append_bytes(path, TEXT[start:end])
            result = follower.read_changes()
            assert result.clickstream.drop_counts.lines == TEXT.count(b"\n", 0, end)
    assert (sum(scanned_sizes), len(follower._state.chunks)) == (len(TEXT), 1)
    assert_equals_one_run(result, TEXT)


def rename_log(path):
    path.rename(path.with_name("access.log.1"))


def copy_and_truncate_log(path):
    shutil.copy(path, path.with_name("access.log.1"))
    path.write_bytes(b"")


def compress_log(path):
    path.with_name("access.log.1.gz").write_bytes(gzip.compress(path.read_bytes()))
    path.unlink()


@pytest.mark.parametrize(
    ("rotate", "pattern"),
    [
        (rename_log, "access.log"),
        (rename_log, "."),
        (copy_and_truncate_log, "access.log*"),
        (compress_log, "."),
    ],
)
def test_rotation_loses_and_repeats_no_line(log, assert_equals_one_run, rotate, pattern):
    path = log(b"".join(LINES[:1000]))
    follower = start_follower(path.parent / pattern)
    append_bytes(path, b"".join(LINES[1000:1200]))  # Written just before the rotation.
    rotate(path)
    assert follower.read_changes().clickstream.drop_counts.lines == 1200
    append_bytes(path, b"".join(LINES[1200:2000]))
    assert follower.read_changes().clickstream.drop_counts.lines == 2000
    for rotated in path.parent.glob("access.log.1"):
        rotated.with_suffix(".2.gz").write_bytes(gzip.compress(rotated.read_bytes()))
        assert follower.read_changes() is None
        rotated.unlink()
    append_bytes(path, b"".join(LINES[2000:]))
    assert_equals_one_run(follower.read_changes(), TEXT)


def test_an_older_log_that_appears_is_read_in_order(log, assert_equals_one_run):
    follower = start_follower(log(b"".join(LINES[1000:])).parent)
    log(b"".join(LINES[:1000]), "old.log")
    assert_equals_one_run(follower.read_changes(), TEXT)


def test_a_last_line_without_a_newline_counts_once_its_file_is_old(log, assert_equals_one_run, monkeypatch):
    follower = start_follower(log(TEXT[:-1]))
    monkeypatch.setattr(following, "MAX_LINE_WRITE_SECONDS", -1)
    assert_equals_one_run(follower.read_changes(), TEXT)


def test_a_fields_header_applies_to_later_appends(log, assert_equals_one_run):
    parts = [
        b"#Fields: date time c-ip cs-method cs-uri-stem sc-status\n2025-03-10 12:00:00 192.0.2.1 GET /a 200\n",
        b"#Fields: date time cs-uri-stem cs-method c-ip sc-status\n",
        b"2025-03-10 12:01:00 /b GET 192.0.2.1 200\n",
    ]
    follower = start_follower(path := log(parts[0]))
    for part in parts[1:]:
        append_bytes(path, part)
        result = follower.read_changes()
    assert result.clickstream.view_count == 2
    assert_equals_one_run(result, b"".join(parts))


def test_tables_are_not_followed(log):
    assert (
        LogFollower.create(log(["visitor,time,page", "1,2025-03-10 12:00,/"], "views.csv"), ReadOptions())
        is None
    )
