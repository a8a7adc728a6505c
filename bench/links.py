"""Times `footpath links` on directories of 10,000 HTML files, relative to the HTML parser alone."""

import random
from functools import partial

from selectolax.lexbor import LexborHTMLParser

import footpath
from bench.publish import format_relative_time, publish_table
from bench.timing import FOOTPATH, SCRATCH_DIRECTORY, measure_fastest_run, time_call

FILE_COUNT = 10_000
ROUNDS = 3
SITES = {
    "bare": {"menu_link_count": 0, "body_link_count": 10, "phrases_per_link": 1},
    "light": {"menu_link_count": 30, "body_link_count": 20, "phrases_per_link": 5},
    "usual": {"menu_link_count": 100, "body_link_count": 50, "phrases_per_link": 15},
}
PHRASE = 'lorem <em class="note">ipsum</em> dolor sit amet &amp; '


def generate_site(name, menu_link_count, body_link_count, phrases_per_link):
    """Return a directory of HTML files, which is cached under `name`."""
    directory = SCRATCH_DIRECTORY / f"html-{name}"
    if directory.exists():
        return directory
    rng = random.Random(1)
    partial_directory = directory.with_suffix(".part")
    pages = [f"s{index % 50}/t{index % 400}/page-{index}.html" for index in range(FILE_COUNT)]
    menu = "".join(f'<li><a class="menu" href="/{page}">Menu</a></li>' for page in pages[:menu_link_count])
    for page in pages:
        references = (rng.choice(["/", "../../"]) + target for target in rng.sample(pages, body_link_count))
        body = "".join(f'<p>{PHRASE * phrases_per_link}<a href="{url}">more</a></p>' for url in references)
        path = partial_directory / page
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"<!doctype html><meta charset=utf-8><title>{page}</title><ul>{menu}</ul>{body}")
    return partial_directory.rename(directory)


def parse_files(directory):
    for path in directory.rglob("*.html"):
        LexborHTMLParser(path.read_bytes())


def measure_site(directory):
    """Return the table row for `directory`."""
    mean_bytes = sum(path.stat().st_size for path in directory.rglob("*.html")) / FILE_COUNT
    link_count = len(footpath.site_links(directory))
    calls = partial(parse_files, directory), partial(footpath.site_links, directory)
    rounds = [[time_call(call) for call in calls] for _ in range(ROUNDS)]
    parser_seconds, library_seconds = map(min, zip(*rounds, strict=True))
    command = [*FOOTPATH, "links", directory, "-o", SCRATCH_DIRECTORY / "links.parquet"]
    command_seconds = measure_fastest_run(command, ROUNDS).seconds
    times = (format_relative_time(seconds, parser_seconds) for seconds in (library_seconds, command_seconds))
    return f"{mean_bytes / 1000:.0f} KB", f"{link_count:,}", f"{parser_seconds:.2f} s", *times


def main():
    header = ["page size", "links", "parser alone", "`site_links`", "`footpath links`"]
    rows = [measure_site(generate_site(name, **options)) for name, options in SITES.items()]
    publish_table("links.md", "speed", header, rows)


if __name__ == "__main__":
    main()
