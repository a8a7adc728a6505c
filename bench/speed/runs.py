"""Builds the commands that are timed, prepares their logs, and formats their measurements."""

import os
import sys
from contextlib import contextmanager

from bench.timing import FOOTPATH, SCRATCH_DIRECTORY, SHARED_DIRECTORY

OUTPUT_PATH = SCRATCH_DIRECTORY / "out.parquet"


def build_command(subcommand, log, *options):
    output_flags = ["--json"] if subcommand == "summary" else ["-o", OUTPUT_PATH]
    return [*FOOTPATH, subcommand, log, *options, *output_flags]


def get_log_flags(log_kind):
    """The visitor of the "one visit" log clicks so fast that it would be dropped as a robot."""
    return ["--keep-robots"] if log_kind == "one visit" else []


def build_duckdb_command(log):
    return [sys.executable, SHARED_DIRECTORY / "duckdb_baseline.py", log, OUTPUT_PATH]


def build_goaccess_command(log):
    return [
        "goaccess",
        log,
        "--log-format=COMBINED",
        "--no-progress",
        "-o",
        SCRATCH_DIRECTORY / "goaccess.json",
    ]


def warm_page_cache(log):
    """Flush pending writes, and read `log` into the page cache."""
    os.sync()
    with log.open("rb", buffering=0) as file:
        buffer = bytearray(1 << 24)
        while file.readinto(buffer):
            pass


@contextmanager
def use_temporary_log(log):
    """Yield `log` once it is in the page cache, and delete it afterwards, because it is too large to keep."""
    try:
        warm_page_cache(log)
        yield log
    finally:
        log.unlink()


def format_seconds(run):
    return f"{run.seconds:.1f} s"


def format_measurement(run):
    return f"{format_seconds(run)}, {run.peak_megabytes / 1000:.1f} GB"


def format_ratio(run, baseline):
    return f"{run.seconds / baseline.seconds:.2f}×"
