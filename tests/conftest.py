import os
from pathlib import Path
from typing import NamedTuple

import pytest

# Kernels index memory unchecked, so tests compile them with checks, into a cache of their own.
ROOT = Path(__file__).parent.parent
os.environ["NUMBA_BOUNDSCHECK"] = "1"
os.environ["NUMBA_CACHE_DIR"] = str(ROOT / ".numba_cache")


class CommandResult(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capfd):
    """Run a footpath command in this process."""
    from footpath.cli.main import run

    def run_command(*arguments):
        capfd.readouterr()
        status = run([str(argument) for argument in arguments])
        return CommandResult(status, *capfd.readouterr())

    return run_command


@pytest.fixture(scope="session")
def data():
    """The directory of real logs and truth tables, which is not part of the project."""
    directory = ROOT.parent / "shared" / "data"
    if not directory.is_dir():
        pytest.skip("the real data is not here")
    return directory


@pytest.fixture
def log(tmp_path):
    """Write lines, as text or bytes, to a file, and return its path."""

    def write_log(lines, name="access.log"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(lines, bytes):
            lines = "".join(f"{line}\n" for line in lines).encode()
        path.write_bytes(lines)
        return path

    return write_log


class ReadResult(NamedTuple):
    views: object
    pages: list
    dropped: dict
    clickstream: object


@pytest.fixture
def read(log):
    """Read lines or files, checking that every line is accounted for."""
    import footpath

    def read_log(lines, **options):
        paths = lines if isinstance(lines, Path) or (lines and isinstance(lines[0], Path)) else log(lines)
        traffic = footpath.read(paths, **options)
        views, drop_counts = traffic.views(method="referrer"), traffic._clickstream.drop_counts
        assert drop_counts.lines == len(views) + sum(drop_counts.dropped.values())
        return ReadResult(views, views["page"].to_list(), drop_counts.dropped, traffic._clickstream)

    return read_log


@pytest.fixture
def use_small_partitions(monkeypatch):
    """Return a function after which a small log has as many blocks, chunks and parts as a large one."""
    from footpath.ingest.executors import threads
    from footpath.ingest.requests import partitions, string_attributes
    from footpath.ingest.sources import blocks, scanner
    from footpath.ingest.views import partition_views
    from footpath.model import clickstream
    from footpath.store import load, segments

    def set_sizes(lines=200, rows=300):
        monkeypatch.setattr(blocks, "BLOCK_SIZE", 40 * lines)
        monkeypatch.setattr(scanner, "CHUNK_LINES", lines)
        monkeypatch.setattr(threads, "MIN_PARALLEL_BYTES", 0)
        monkeypatch.setattr(string_attributes, "MAX_DICTIONARY_SIZE", 8)
        monkeypatch.setattr(partitions, "RECORDS_PER_PARTITION", rows)
        monkeypatch.setattr(partition_views, "GATHER_BATCH_SIZE", rows // 3)
        monkeypatch.setattr(clickstream, "VIEWS_PER_PART", rows)
        monkeypatch.setattr(segments, "ROWS_PER_BATCH", rows // 3)
        monkeypatch.setattr(load, "MAX_RESIDENT_REQUESTS", rows)

    return set_sizes
