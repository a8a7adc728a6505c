"""The time of `visits` with its attributes relative to an earlier release, and of the commands that use them.

`python -m bench.attributes EARLIER_FOOTPATH [BYTES]` rewrites the table in docs/filters.md.
"""

import sys

import polars as pl

from bench.logs import GB, format_lines, generate_requests, write_cached_log, write_small_log
from bench.publish import format_relative_time, publish_table
from bench.timing import FOOTPATH, compare_commands, create_temporary_directory

AGENT_COUNT = 50_000
COMMANDS = ["visits --filter device=desktop", "errors", "searches", "robots"]


def generate_varied_requests():
    """Yield requests from `AGENT_COUNT` agents, with 10% of entries tagged, and 1% each of searches and errors."""
    visitor, line, target = pl.col("address").hash(), pl.int_range(pl.len()).hash(), pl.col("target")
    is_entry, is_page = pl.col("referrer").str.contains("google"), ~target.str.starts_with("/static/")
    model = pl.format("Linux x86_64; M{}", visitor % AGENT_COUNT)
    for requests in generate_requests(seed=6, page_count=50_000):
        yield requests.with_columns(
            agent=pl.when(pl.col("agent").str.contains("Linux"))
            .then(pl.format("Mozilla/5.0 (X11; {}) AppleWebKit/537.36 Chrome/131.0.0.0 Safari/537.36", model))
            .otherwise("agent"),
            target=pl.when(is_entry & (line % 10 == 0))
            .then(pl.format("{}?utm_source=google&utm_campaign=c{}&gclid={}", target, line % 97, line))
            .when(is_page & (line % 100 == 1))
            .then(pl.format("/search?q=term+{}", line % 4999))
            .otherwise(target),
            status=pl.when(is_page & (line % 100 == 3)).then(404).otherwise("status"),
        )


def time_commands(earlier_footpath, log):
    """Return a table cell for the earlier `visits`, for today's, and for each of `COMMANDS`."""
    with create_temporary_directory() as directory:
        arguments = [log, "-o", directory / "result.parquet"]
        commands = {command: [*FOOTPATH, *command.split(), *arguments] for command in ["visits", *COMMANDS]}
        # With PYTHONPATH, the earlier program could import today's source.
        earlier_command = ["env", "-u", "PYTHONPATH", earlier_footpath, "visits", *arguments]
        runs = compare_commands({"earlier": earlier_command, **commands})
    seconds = [run.seconds for run in runs.values()]
    baselines = [seconds[0], seconds[0], *[seconds[1]] * len(COMMANDS)]
    return list(map(format_relative_time, seconds, baselines, strict=True))


def main(earlier_footpath, size=GB):
    large_log = write_cached_log("agents", int(float(size)), format_lines(generate_varied_requests()))
    logs = {"10,000 lines": write_small_log(), f"{float(size) / GB:g} GB, {AGENT_COUNT:,} agents": large_log}
    names = ["`visits`, earlier release", "`visits`, relative to that"]
    names += [f"`{command}`, relative to `visits`" for command in COMMANDS]
    rows = zip(names, *(time_commands(earlier_footpath, log) for log in logs.values()), strict=True)
    publish_table("filters.md", "speed", ["command", *logs], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
