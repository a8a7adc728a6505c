"""Times `footpath paths` on a million views without referrers, relative to the same views with them."""

import polars as pl

import footpath
from bench.publish import format_table, publish_section
from bench.timing import FOOTPATH, SCRATCH_DIRECTORY, compare_commands

LONG_VISITS = {"go_on": 0.95, "stp_nip": 0.5, "max_duration": "1d"}
SITES = {
    "300 pages": {"visitors": 115_000},
    "100,000 pages": {"visitors": 115_000, "pages": 100_000},
    "3,000 pages, visits of 60 views": {"visitors": 17_000, "pages": 3000, **LONG_VISITS},
}


def measure_site(directory, options):
    """Return the table cells for one simulation. Its two logs differ only in their referrers."""
    view_count = len(footpath.simulate(directory, **options).views)
    lines = pl.read_lines(directory / "access.log").to_series()
    stripped_lines = lines.str.replace(r'"[^"]*"( "[^"]*")$', '"-"$1')
    stripped_lines.to_frame().write_csv(directory / "blank.log", include_header=False, quote_style="never")
    paths_command = [*FOOTPATH, "paths", "-o", directory / "paths.parquet"]
    commands = {
        "referrers": [*paths_command, directory / "access.log"],
        "links": [*paths_command, directory / "blank.log", "--links", directory / "links.csv"],
        "neither": [*paths_command, directory / "blank.log"],
    }
    baseline, *other_seconds = (run.seconds for run in compare_commands(commands).values())
    return [
        f"{view_count:,}",
        f"{baseline:.1f} s",
        *(f"{seconds / baseline:.1f}×" for seconds in other_seconds),
    ]


def main():
    rows = [[name, *measure_site(SCRATCH_DIRECTORY / "auto", options)] for name, options in SITES.items()]
    header = ["site", "views", "with referrers", "links only", "neither"]
    note = f"Whole process, best of three runs, on {pl.thread_pool_size()} cores."
    publish_section("auto.md", "speed", f"{format_table(header, rows)}\n\n{note}")


if __name__ == "__main__":
    main()
