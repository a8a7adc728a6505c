"""The speed of the path methods, the split rules and the simulator: `python -m bench.methods`."""

import logging
from contextlib import suppress
from functools import partial

import numpy as np
import polars as pl

import footpath
from bench.publish import format_relative_time, format_table, publish_section, publish_table
from bench.timing import FOOTPATH, compare_commands, create_temporary_directory, time_call
from footpath.options.paths import METHOD_NAMES
from footpath.options.split import parse_rules

VISITOR_COUNT = 113_000  # About a million views.
METHODS = [name for name in METHOD_NAMES if name != "auto"]
SPLITS = ("stay:30m", "duration:1sd+stay:2sd", "closest+duration:30m", "frequent+closest+duration:30m")
LONG_VISIT_SIZES = (10_000, 100_000)


def time_table(source, table, **options):
    """Return the seconds of the faster of two calls of the method `table`. A `LimitError` ends a call.

    Each call has a new `Traffic`, because a `Traffic` caches its reconstructions. Reading is not timed.
    """

    def build_table(traffic):
        with suppress(footpath.LimitError):
            getattr(traffic, table)(**options)

    return min(time_call(partial(build_table, footpath.read(source))) for _ in range(2))


def benchmark_methods(directory):
    log, links, output = directory / "access.log", directory / "links.csv", directory / "out.parquet"
    commands = {"visits": [*FOOTPATH, "visits", log, "--method", "referrer", "-o", output]}
    for method in METHODS:
        link_flags = [] if method in ("referrer", "time") else ["--links", links]
        commands[method] = [*FOOTPATH, "paths", log, "--method", method, *link_flags, "-o", output]
    command_seconds = {name: run.seconds for name, run in compare_commands(commands, rounds=2).items()}
    library_seconds = {method: time_table(log, "paths", method=method, links=links) for method in METHODS}
    traffic = footpath.read(log)
    rows = [
        [
            f"`{method}`",
            f"{traffic.paths(method=method, links=links)['pages'].list.len().sum():,}",
            format_relative_time(command_seconds[method], command_seconds["referrer"]),
            format_relative_time(library_seconds[method], library_seconds["referrer"]),
        ]
        for method in METHODS
    ]
    header = ["method", "pages in paths", "`footpath paths`", "`Traffic.paths` alone"]
    ratio = command_seconds["referrer"] / command_seconds["visits"]
    note = f"With `referrer`, `footpath paths` takes {ratio:.2f} times as long as `footpath visits`."
    publish_section("methods.md", "speed", f"{format_table(header, rows)}\n\n{note}")


def benchmark_splits(directory):
    labeled_views = footpath.simulate(seed=1, visitors=15_000).truth
    rows = []
    for split in SPLITS:
        train = labeled_views if parse_rules(split).needs_training else None
        seconds = time_table(directory / "access.log", "visits", split=split, train=train)
        rows.append([f"`{split}`", f"{seconds:.2f} s"])
    publish_table("splits.md", "speed", ["split", "`Traffic.visits`"], rows)


def build_long_visits(view_count):
    """Return the views and links of one visit of each shape. Views are 1 ms apart, within any time limit."""
    view, rng = np.arange(view_count), np.random.default_rng(0)
    shapes = {  # The viewed pages, the links' sources and the links' targets.
        "a chain of pages": (view, view[:-1], view[1:]),
        "all from the first page": (view, 0 * view[1:], view[1:]),
        "a hub every other view": (view * (view % 2), 0 * view[1:], view[1:]),
        "300 pages at random": (rng.integers(300, size=view_count), *rng.integers(300, size=(2, 4500))),
    }
    time = pl.Series(view * 1000).cast(pl.Datetime("us", "UTC"))
    return {
        shape: (
            pl.DataFrame({"visitor": 0, "time": time, "page": page}).cast({"page": pl.String}),
            pl.DataFrame({"source": source, "target": target}).cast(pl.String),
        )
        for shape, (page, source, target) in shapes.items()
    }


def benchmark_long_visits():
    header, rows = ["visit"], {}
    for view_count in LONG_VISIT_SIZES:
        for table in ("views", "paths"):
            header.append(f"`{table}`, {view_count:,}")
            for shape, (views, links) in build_long_visits(view_count).items():
                seconds = max(time_table(views, table, method=method, links=links) for method in METHODS)
                rows.setdefault(shape, [shape]).append(f"{seconds:.2f} s")
    publish_table("methods.md", "long visits", header, rows.values())


def benchmark_simulator(directory):
    footpath.simulate(directory / "assets", visitors=VISITOR_COUNT, assets=4)
    large_log = directory / "assets" / "access.log"
    baseline = f"`footpath visits` on a log of {large_log.stat().st_size / 1e9:.2f} GB"
    truth_flags = ["--truth", directory / "truth.csv", "--links", directory / "links.csv", "--hide-referrers"]
    simulate = [*FOOTPATH, "simulate", "--visitors", VISITOR_COUNT, "-o", directory / "again"]
    evaluate = [*FOOTPATH, "evaluate", directory / "access.log", *truth_flags]
    commands = {
        baseline: [*FOOTPATH, "visits", large_log, "-o", directory / "out.parquet"],
        "`footpath simulate`, a million views": simulate,
        "`footpath evaluate` of eight methods on those views": evaluate,
    }
    runs = compare_commands(commands, rounds=2)
    rows = [[name, format_relative_time(run.seconds, runs[baseline].seconds)] for name, run in runs.items()]
    publish_table("simulating.md", "speed", ["command", "time"], rows)


def main():
    logging.disable()
    with create_temporary_directory() as directory:
        footpath.simulate(directory, visitors=VISITOR_COUNT)
        benchmark_methods(directory)
        benchmark_splits(directory)
        benchmark_long_visits()
        benchmark_simulator(directory)


if __name__ == "__main__":
    main()
