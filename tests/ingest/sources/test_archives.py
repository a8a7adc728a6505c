"""Zip and tar archives, which are read as directories, and their limits."""

import gzip
import io
import os
import subprocess
import sys
import tarfile
import zipfile
from compression import zstd

import pytest
from polars.testing import assert_frame_equal

import footpath
from footpath.ingest import archives
from tests.logs import make_people_log

LINES = make_people_log(120)
ERROR_LINE = b"[Mon Mar 10 12:00:00.1 2025] [core:error] [pid 7] oops\n"


def encode_lines(lines):
    return "".join(f"{line}\n" for line in lines).encode()


MEMBERS = {
    "logs/access.log": encode_lines(LINES[400:]),
    "logs/old/access.log.1.gz": gzip.compress(encode_lines(LINES[:410])),
    "logs/error.log": ERROR_LINE,
    "logs/empty.log": b"",
    "logs/.hidden.log": encode_lines(make_people_log(3, seed=1)),
}


def make_archive(kind, members=MEMBERS):
    content = io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.mkdir("logs")
            for name, data in members.items():
                archive.writestr(name, data)
    else:
        with tarfile.open(fileobj=content, mode=f"w:{kind.removeprefix('tar').lstrip('.')}") as archive:
            for name, data in members.items():
                entry = tarfile.TarInfo(f"./{name}")
                entry.size = len(data)
                archive.addfile(entry, io.BytesIO(data))
    return content.getvalue()


@pytest.mark.parametrize("kind", ["zip", "tar", "tar.gz", "tar.bz2", "tar.xz", "tar.zst"])
def test_archive_equals_its_directory(read, log, tmp_path, kind):
    for name, data in MEMBERS.items():
        log(data, name)
    expected, result = read(tmp_path / "logs"), read(log(make_archive(kind), "download"))
    assert len(result.views) == 360
    assert_frame_equal(result.views, expected.views)
    assert result.dropped == expected.dropped


def test_archive_in_directory_is_read(read, log):
    log(make_archive("zip", {"a.log": encode_lines(LINES[:300])}), "logs/old.zip")
    assert len(read(log(LINES[300:], "logs/access.log").parent).views) == 360


def test_tar_is_read_from_standard_input(cli, log, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(make_archive("tar.gz")))))
    assert cli("visits", "-").out == cli("visits", log(LINES)).out != ""


def test_archive_of_tables_is_read(read, log):
    members = {
        f"{name}.csv": f"visitor,time,page\n{name},2025-03-10 12:00,/{name}\n".encode() for name in "ab"
    }
    assert read(log(make_archive("zip", members), "views.zip")).pages == ["/a", "/b"]


def test_nested_archive_is_skipped_with_a_notice(read, log, caplog):
    read(log(make_archive("zip", MEMBERS | {"inner.tar": make_archive("tar")}), "outer.zip"))
    assert "inner.tar (an archive in an archive)" in caplog.text


@pytest.mark.parametrize("kind", ["zip", "tar.gz"])
def test_why_and_store_accept_archives(log, tmp_path, kind):
    path = log(make_archive(kind), f"logs.{kind}")
    row = footpath.why(path, line="logs/access.log:12").row(0, named=True)
    assert (row["reason"], row["file"], row["line"]) == ("asset", f"{path}/logs/access.log", 12)
    assert [footpath.save(path, tmp_path / "store")["views"] for _ in range(2)] == [360, 0]


def test_output_cannot_replace_an_archive_in_a_directory(cli, log):
    path = log(make_archive("zip"), "logs/a.csv")
    assert "would overwrite" in cli("views", path.parent, "-o", path).err


@pytest.mark.parametrize("kind", ["tar", "tar.gz"])
def test_truncated_tar_requires_allow_truncated(read, log, kind):
    content = make_archive(kind, {"a.log": encode_lines(make_people_log(2000))})
    path = log(content[: len(content) * 3 // 4], "logs.tar")
    with pytest.raises(footpath.InputError, match="truncated"):
        read(path)
    result = read(path, allow_truncated=True)
    assert 6000 < result.clickstream.drop_counts.lines < 10_000
    assert "unreadable line" not in result.dropped


def test_damaged_archives_are_refused(read, log):
    content = make_archive("tar")
    second_header = content.index(b"./logs/old")
    for damaged in (
        content[:second_header],
        content[:second_header] + b"x" * 512 + content[second_header + 512 :],
        make_archive("zip")[:-200],
    ):
        with pytest.raises(footpath.InputError, match=r"the archive is (truncated|damaged)"):
            read(log(damaged))


@pytest.mark.parametrize(
    ("limit", "value", "cause"), [("MAX_MEMBERS", 3, "members"), ("MAX_RESIDENT_BYTES", 999, "of memory")]
)
@pytest.mark.parametrize("kind", ["zip", "tar.gz"])
def test_archive_over_a_limit_is_refused(read, log, monkeypatch, kind, limit, value, cause):
    monkeypatch.setattr(archives, limit, value)
    with pytest.raises(footpath.LimitError, match=cause):
        read(log(make_archive(kind)))


def make_expanding_archive(kind):
    """Return a small archive that expands to 8 GB, from concatenated zstd frames."""
    zeros = zstd.compress(bytes(1 << 23)) * 1024
    if kind == "compressed member":
        return make_archive("zip", {"a.log.zst": zeros})
    entry = tarfile.TarInfo("a.log")
    entry.size, entry.type = (1 << 33) - 512, tarfile.REGTYPE if kind == "member" else tarfile.XHDTYPE
    return zstd.compress(entry.tobuf(tarfile.USTAR_FORMAT)) + zeros


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["member", "compressed member", "header"])
def test_expansion_is_refused_within_memory_and_time_caps(log, tmp_path, kind):
    caps = {"DATA": 1 << 30, "CPU": 15, "FSIZE": 0}
    limits = "".join(
        f"resource.setrlimit(resource.RLIMIT_{name}, ({cap}, {cap}));" for name, cap in caps.items()
    )
    script = f"import resource; {limits} from footpath.cli.main import main; main()"
    process = subprocess.run(
        [sys.executable, "-B", "-c", script, "views", log(make_expanding_archive(kind))],
        env=os.environ | {"POLARS_MAX_THREADS": "2"},
        capture_output=True,
        text=True,
    )
    assert process.returncode == 1
    assert "Unpack the archive" in process.stderr
