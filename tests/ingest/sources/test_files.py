"""Reading of files, directories, pipes and archives, and errors for invalid input."""

import bz2
import gzip
import io
import lzma
import os
import random
import subprocess
import sys
import threading

import pytest
from polars.testing import assert_frame_equal
from xopen import xopen

import footpath
from footpath.ingest import inputs
from tests.logs import make_line, make_mixed_log, make_people_log

LINES = make_people_log(40)
TEXT = "".join(f"{text}\n" for text in LINES).encode()
ERROR_LOG = ["[Mon Mar 10 12:00:00.1 2025] [core:error] [pid 7] [client 198.51.100.7:80] oops"]


def compress_zstd(text):
    with xopen(compressed := io.BytesIO(), "wb", format="zst", threads=0) as file:
        file.write(text)
    return compressed.getvalue()


COMPRESSORS = [gzip.compress, bz2.compress, lzma.compress, compress_zstd]


@pytest.mark.parametrize("compress", [*COMPRESSORS, bytes])
@pytest.mark.parametrize("name", ["access.log", "access.log.gz"])
def test_compression_is_detected_from_content(read, log, compress, name):
    concatenated = compress(TEXT[:5000]) + compress(TEXT[5000:])
    assert_frame_equal(read(log(concatenated, "compressed/" + name)).views, read(LINES).views)


@pytest.mark.slow
@pytest.mark.parametrize("compress", COMPRESSORS)
def test_truncated_archive_requires_allow_truncated(read, log, compress):
    lines = make_mixed_log(2500, 1)
    compressed = compress("".join(f"{text}\n" for text in lines).encode())
    path = log(compressed[: len(compressed) * 9 // 10], "truncated.gz")
    with pytest.raises(footpath.InputError, match=r"truncated\.gz: the archive is truncated"):
        read(path)
    result = read(path, allow_truncated=True)
    assert len(lines) // 3 < result.clickstream.drop_counts.lines < len(lines)
    assert_frame_equal(result.views, read(lines[: result.clickstream.drop_counts.lines]).views)


def test_damaged_archive_is_reported(cli, log):
    compressed = gzip.compress(TEXT)
    result = cli("views", log(compressed[:300] + bytes(50) + compressed[350:], "bad.gz"))
    assert result.status == 1
    assert "bad.gz: the archive is damaged" in result.err


def test_result_is_independent_of_file_and_line_order(read, log):
    shuffled = random.Random(1).sample(LINES, len(LINES))
    paths = [log(shuffled[index::3], f"logs/{index}.log") for index in range(3)]
    expected = read(LINES).views
    for argument in (paths, paths[::-1], paths[0].parent, paths[0].with_name("*.log"), [*paths, paths[0]]):
        assert_frame_equal(read(argument).views, expected)


def test_equal_timestamps_are_ordered_by_file_then_line(read, log):
    paths = [
        log([make_line("/c", 5), make_line("/b", 9), make_line("/a", 9)], "y"),
        log([make_line("/e", 6), make_line("/d", 9)], "x"),
    ]
    assert read(paths).pages == read(paths[::-1]).pages == ["/c", "/e", "/b", "/a", "/d"]


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_standard_input_equals_file(cli, log, monkeypatch, compress):
    text = "".join(f"{text}\n" for text in make_people_log(400)).encode()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(compress(text)))))
    assert cli("visits", "-").out == cli("visits", log(text)).out != ""


def test_named_pipe_is_read(read, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[TEXT], daemon=True).start()
    assert len(read(pipe).views) == 120


def test_non_log_files_in_directory_are_skipped(read, log, caplog):
    directory = log(LINES, "logs/access.log").parent
    log(ERROR_LOG * 3, "logs/error.log")
    log(b"", "logs/old/empty.log")
    log(b"\0\1\2", "logs/.DS_Store")
    result = read(directory)
    assert (len(result.views), result.dropped["not an access log"]) == (120, 3)
    assert "error.log (an error log)" in caplog.text


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"\n \n", "empty"),
        (random.Random(1).randbytes(5000), "binary"),
        (bytes(3_000_000), "empty"),
        (TEXT.decode().encode("utf-16"), "UTF-16"),
        (b"<!DOCTYPE html><p>Hello", "web page"),
        (ERROR_LOG, "line 1: this is not an access log; it looks like an error log"),
        (["", "198.51.100.7 asked: GET /a?key=secret"], "line 2: no known format fits"),
        (['{"hello": "world"}'], "line 1: this is not an access log"),
        ([*LINES[:3], *["198.51.100.7 GET /a?key=secret"] * 4], "line 4: 4 of 7 lines fit no known format"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_input_error_names_file_and_cause(cli, log, content, cause):
    result = cli("summary", log(content, "given.log"))
    assert (result.status, result.out) == (1, "")
    assert "given.log" in result.err
    assert cause in result.err
    assert "198.51.100.7" not in result.err
    assert "secret" not in result.err


def test_missing_file_is_reported(cli, tmp_path):
    assert "missing.log: there is no such file" in cli("views", tmp_path / "missing.log").err
    assert cli("views").status == 2


def test_few_unreadable_lines_are_counted(read):
    result = read(["invalid", *LINES, "", LINES[0][:60]])
    assert (len(result.views), result.dropped["unreadable line"], result.dropped["blank line"]) == (120, 2, 1)


@pytest.mark.parametrize(
    "ranges",
    [
        [(0, 200), (0, 200)],
        [(0, 120), (0, 200), (0, 50)],
        [(0, 120), (100, 200)],
        [(0, 200), (50, 60), (199, 200)],
        [(0, 100), (50, 150), (60, 200)],
        [(0, 100), (0, 150), (90, 200)],
    ],
)
@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_lines_shared_by_files_are_counted_once(read, log, ranges, compress):
    texts = ["\n".join(LINES[start:end]).encode() for start, end in ranges]
    result = read(
        [log(compress(text + b"\n" * (index % 2)), f"{index}.log") for index, text in enumerate(texts)]
    )
    expected = read(LINES)
    assert_frame_equal(result.views, expected.views)
    duplicate_count = sum(end - start for start, end in ranges) - 200
    assert result.dropped == expected.dropped | {"repeated in another file": duplicate_count}


def test_reload_across_two_files_is_not_an_overlap(read, log):
    page_load = [make_line("/a"), make_line("/s.css", referrer="/a")]
    files = [
        log([make_line("/", -9), *page_load, make_line("/b", client="192.0.2.2")], "1.log"),
        log([*page_load, make_line("/c", 9)], "2.log"),
    ]
    assert read(files).dropped == {"asset": 2, "reload": 1}


def test_overlap_with_truncated_last_line_is_detected(read, log):
    truncated = "\n".join(LINES[:106]).encode()[:-150]
    assert read([log(truncated, "1.log"), log(LINES[100:], "2.log")]).dropped["repeated in another file"] == 5


def test_one_common_line_is_not_an_overlap(read, log):
    assert read([make_line(), make_line()]).dropped == {"reload": 1}
    paths = [
        log([make_line("/z"), make_line("/a", 5)], "1"),
        log([make_line("/a", 5), make_line("/b", 9)], "2"),
    ]
    assert read(paths).dropped == {"reload": 1}


@pytest.fixture
def after_inspection(monkeypatch):
    """Return a function that schedules a callback to run once, between inspection and scanning."""

    def schedule_callback(callback):
        rank_sources, pending = inputs.rank_sources, [callback]

        def run_callback_and_rank(sources):
            if pending:
                pending.pop()()
            return rank_sources(sources)

        monkeypatch.setattr(inputs, "rank_sources", run_callback_and_rank)

    return schedule_callback


def test_growing_log_is_read_to_its_listed_size(read, log, after_inspection):
    path = log(TEXT[:-20])
    after_inspection(lambda: path.write_bytes(TEXT + TEXT[:999]))
    assert read(path).clickstream.drop_counts.lines == len(LINES)


def test_renamed_log_is_found_by_inode(read, log, after_inspection):
    path = log(LINES)
    after_inspection(lambda: (path.rename(path.with_suffix(".1")), log([make_line()])))
    assert len(read(path).views) == 120


def test_copytruncate_rotation_restarts_the_read(read, log, after_inspection):
    path = log(LINES)
    after_inspection(lambda: (log(LINES, "access.1"), log([make_line()])))
    assert len(read(path.parent, keep_robots=True).views) == 121


def test_cr_line_endings_are_rejected(read):
    with pytest.raises(footpath.InputError, match="end in CR alone"):
        read("\r".join(make_people_log(5)).encode())


def test_pzstd_file_is_read(read, log):
    frames = [compress_zstd(part) for part in (TEXT[:5000], TEXT[5000:])]
    content = b"".join(
        b"\x50\x2a\x4d\x18\x04\0\0\0" + len(frame).to_bytes(4, "little") + frame for frame in frames
    )
    assert len(read(log(content)).views) == 120


@pytest.mark.parametrize("scheme", ["", "file://"])
@pytest.mark.parametrize("pattern", ["", "/*", "/**"])
def test_glob_equals_directory(log, tmp_path, caplog, scheme, pattern):
    log(LINES[:100], "logs/access.log")
    log(LINES[100:], "logs/2025/03/access.log")
    log(ERROR_LOG, "logs/error.log")
    log(make_people_log(5, seed=1), "logs/.cache/access.log")
    traffic = footpath.read(f"{scheme}{tmp_path}/logs{pattern}")
    assert traffic._clickstream.drop_counts.lines == len(LINES) + 1
    assert "error.log (an error log)" in caplog.text


@pytest.mark.slow
def test_command_runs_under_an_ascii_locale(log):
    path = log(["visitor,time,page,status", "ann,2025-03-10,/книги,200", "ann,2025-03-11,/b,200"], "é.csv")
    process = subprocess.run(
        [sys.executable, "-m", "footpath", "why", path],
        env=os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"},
        capture_output=True,
    )
    assert process.returncode == 0, process.stderr
    assert "é.csv" in process.stdout.decode()
