"""Compares `visits` with DuckDB, and `summary` with GoAccess."""

from bench.logs import GB, LOG_GENERATORS
from bench.publish import publish_table
from bench.speed.runs import (
    build_command,
    build_duckdb_command,
    build_goaccess_command,
    format_measurement,
    format_ratio,
    format_seconds,
    use_temporary_log,
)
from bench.timing import compare_commands, measure_command, measure_fastest_run

LOG_KINDS = ("wordpress", "wide")


def compare_with_duckdb(kind, gigabytes):
    with use_temporary_log(LOG_GENERATORS[kind](gigabytes * GB)) as log:
        commands = {name: build_command(name, log) for name in ("visits", "paths", "patterns")}
        visits, paths, patterns, peer = compare_commands(
            commands | {"peer": build_duckdb_command(log)}, rounds=2
        ).values()
    cells = [
        format_measurement(visits),
        format_measurement(peer),
        format_ratio(peer, visits),
        format_ratio(paths, visits),
        format_ratio(patterns, visits),
    ]
    return kind, f"{gigabytes} GB", *cells


def compare_with_goaccess(kind):
    with use_temporary_log(LOG_GENERATORS[kind](GB)) as log:
        run = measure_fastest_run(build_command("summary", log), rounds=3)
        peer = measure_command(build_goaccess_command(log))
    return kind, format_seconds(run), format_seconds(peer), format_ratio(peer, run)


def main():
    header = ["log", "size", "`visits`", "DuckDB", "speed-up", "`paths` ÷ `visits`", "`patterns` ÷ `visits`"]
    rows = [compare_with_duckdb(kind, size) for kind in LOG_KINDS for size in (2, 8)]
    publish_table("speed.md", "duckdb", header, rows)
    header = ["log", "`summary`", "GoAccess", "speed-up"]
    publish_table("speed.md", "goaccess", header, map(compare_with_goaccess, LOG_KINDS))
