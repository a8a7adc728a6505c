"""Times every command and library call, on a small log and on large worst-case logs."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import footpath
from bench.logs import GB, LOG_GENERATORS, write_small_log
from bench.publish import publish_table
from bench.speed.runs import (
    build_command,
    build_duckdb_command,
    build_goaccess_command,
    format_ratio,
    format_seconds,
    get_log_flags,
    use_temporary_log,
)
from bench.timing import FOOTPATH, SCRATCH_DIRECTORY, CommandError, measure_fastest_run

LOG_BYTES = int(float(os.environ.get("FOOTPATH_GIGABYTES", 10)) * GB)
LOG_KINDS = ("wide", "long URLs", "IPv6", "mostly robots", "one visit")
SIMPLE_COMMANDS = (
    "summary",
    "views",
    "visits",
    "paths",
    "patterns",
    "links",
    "detours",
    "rules",
    "segments",
    "why",
)
SCRIPT_DIRECTORY = Path(__file__).parent
STORE_PATH = SCRATCH_DIRECTORY / "store"


def find_top_pages(log, keep_robots=False):
    """Return the two most viewed pages in the first 10 MB of `log`."""
    head_path = SCRATCH_DIRECTORY / "head.log"
    with log.open("rb") as file:
        head_path.write_bytes(b"".join(file.readlines(10**7)))
    counts = footpath.read(head_path, keep_robots=keep_robots).views()["page"].value_counts()
    return counts.sort("count", "page", descending=True)["page"].head(2).to_list()


def build_commands(log, pages):
    return {name: build_command(name, log) for name in SIMPLE_COMMANDS} | {
        "next": build_command("next", log, "--page", pages[0]),
        "funnel": build_command("funnel", log, *(f"--step={page}" for page in pages)),
        "prefetch": [*FOOTPATH, "prefetch", log],
        "evaluate": build_command("evaluate", log, "--method", "time"),
        "report": [*FOOTPATH, "report", log, "-o", SCRATCH_DIRECTORY / "report.html"],
        "store": [*FOOTPATH, "store", log, "-o", STORE_PATH],
    }


def measure_cell(command, rounds=1):
    """Return the seconds and gigabytes of `command`, or "refused" if footpath reports an error."""
    try:
        run = measure_fastest_run(command, rounds)
    except CommandError as error:
        if "\nfootpath: " not in str(error):
            raise
        print(error, flush=True)
        return "refused"
    return f"{run.seconds:.1f} ({run.peak_megabytes / 1000:.1f})"


def measure_log(log, rounds=1, flags=()):
    """Return the table cells of the commands and those of the library calls, each by row name."""
    pages = find_top_pages(log, "--keep-robots" in flags)
    shutil.rmtree(STORE_PATH, ignore_errors=True)
    measure_cell(build_command("views", log, *flags), rounds=2)  # Warm-up: a newly written log is slower.
    command_cells = {}
    for name, command in build_commands(log, pages).items():
        command_cells[f"`{name}`"] = measure_cell([*command, *flags], 1 if name == "store" else rounds)
        print(log.name, name, command_cells[f"`{name}`"], flush=True)
    command_cells["`visits` from that store"] = measure_cell(build_command("visits", STORE_PATH), rounds)
    command_cells["DuckDB's visits"] = measure_cell(build_duckdb_command(log), rounds)
    output = subprocess.check_output([sys.executable, SCRIPT_DIRECTORY / "calls.py", log, *pages, *flags])
    print(log.name, command_cells, output, flush=True)
    library_cells = {
        f"`{name}`": "refused" if seconds is None else f"{seconds:.2f}"
        for name, seconds in json.loads(output).items()
    }
    return command_cells, library_cells


def main():
    goaccess_row = "GoAccess, on only 0.2 GB of each large log"
    command_columns, library_columns = {}, {}
    small_log, title = write_small_log(), "10,000 lines"
    command_columns[title], library_columns[title] = measure_log(small_log, rounds=3)
    command_columns[title][goaccess_row] = measure_cell(build_goaccess_command(small_log))
    for kind in LOG_KINDS:
        with use_temporary_log(LOG_GENERATORS[kind](LOG_BYTES)) as log:
            command_columns[kind], library_columns[kind] = measure_log(log, flags=get_log_flags(kind))
        with use_temporary_log(LOG_GENERATORS[kind](GB // 5)) as log:
            command_columns[kind][goaccess_row] = measure_cell(build_goaccess_command(log))
    for section, columns in (("commands", command_columns), ("library", library_columns)):
        rows = [(name, *(cells[name] for cells in columns.values())) for name in columns[title]]
        publish_table("speed.md", section, ["", *columns], rows)


def compare_with_retentioneering():
    """Retentioneering cannot read logs, so both programs are given the same table of views."""
    views_path, rows = SCRATCH_DIRECTORY / "views.parquet", []
    # Its dependency gensim has no build for a later Python.
    python = ["uv", "run", "--isolated", "--no-project", "-p3.13", "--with=retentioneering,pyarrow", "python"]
    for log in (write_small_log(), LOG_GENERATORS["wordpress"](10 * GB)):
        views = footpath.read(log).views().select("visitor", "time", "page")
        views.write_parquet(views_path)
        pages = find_top_pages(log)
        for name in ("visits", "next", "funnel"):
            run = measure_fastest_run(build_commands(views_path, pages)[name], rounds=2)
            peer_command = [*python, SCRIPT_DIRECTORY / "retentioneering_steps.py", name, views_path, *pages]
            peer = measure_fastest_run(peer_command, rounds=2)
            times = format_seconds(run), format_seconds(peer), format_ratio(peer, run)
            rows.append((f"{len(views):,}", f"`{name}`", *times))
    header = ["views", "step", "footpath", "Retentioneering", "speed-up"]
    publish_table("speed.md", "retentioneering", header, rows)
