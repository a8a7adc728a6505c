"""Measures the report's build time relative to `paths`, its size, and its load and click latency in Chromium.

`python -m bench.report` rewrites the table in docs/report.md. With `--screenshot`, it writes docs/report.png.
"""

import shutil
import sys
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

import footpath
from bench.publish import publish_table
from bench.timing import FOOTPATH, PROJECT_ROOT, compare_commands, create_temporary_directory

# Reading is most of the time of `paths`, so a log with no assets is the worst case for the report.
SIMULATIONS = {
    "the sample": None,
    "5,000 pages, 9 assets a view": {"visitors": 80_000, "pages": 5000, "assets": 9},
    "5,000 pages, no assets": {"visitors": 800_000, "pages": 5000},
    "1,000,000 pages, no assets": {"visitors": 800_000, "pages": 1_000_000},
}
ROUTES = ["flow", "flow?direction=back", "flow?by=section&steps=6", "pages", "paths", "next", "rules"]

# Navigates to a route, and resolves to the milliseconds until it has been painted.
NAVIGATE_SCRIPT = """async (route) => {
    const startTime = performance.now();
    location.hash = route;
    do await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    while (document.querySelector("main").ariaBusy);
    return performance.now() - startTime;
}"""


@contextmanager
def open_chromium_page(width, height, **settings):
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        yield browser.new_page(viewport={"width": width, "height": height}, **settings)


def measure_in_browser(report):
    """Return the view count that `report` shows, and the milliseconds of its load and its slowest navigation."""
    with open_chromium_page(1400, 900) as page:
        page.goto(report.as_uri())
        load_ms = page.evaluate("performance.getEntriesByType('navigation')[0].loadEventStart")
        view_count = page.locator(".figure .value").nth(2).inner_text()
        top_page_route = page.locator(".bars a").first.get_attribute("href")
        return (
            view_count,
            load_ms,
            max(page.evaluate(NAVIGATE_SCRIPT, route) for route in [*ROUTES, top_page_route]),
        )


def measure_report(name, simulation_options):
    with create_temporary_directory() as directory:
        log = "--sample"
        if simulation_options:
            footpath.simulate(directory, links_per_page=8, returning=0.3, period="30d", **simulation_options)
            (directory / "truth.csv").unlink()
            log = directory / "access.log"
        commands = {
            "paths": [*FOOTPATH, "paths", log, "-o", directory / "paths.parquet"],
            "report": [*FOOTPATH, "report", log, "-o", directory / "report.html"],
        }
        paths_seconds, report_seconds = (run.seconds for run in compare_commands(commands, rounds=2).values())
        view_count, load_ms, click_ms = measure_in_browser(directory / "report.html")
        megabytes = (directory / "report.html").stat().st_size / 1e6
    times = [f"{paths_seconds:.1f} s", f"{report_seconds:.1f} s", f"{report_seconds / paths_seconds:.2f}"]
    row = [name, view_count, *times, f"{megabytes:.1f} MB", f"{load_ms:.0f} ms", f"{click_ms:.0f} ms"]
    print(*row, sep=" | ", flush=True)
    return row


def save_screenshot():
    with (
        create_temporary_directory() as directory,
        open_chromium_page(1440, 900, device_scale_factor=1.25) as page,
    ):
        report = directory / "report.html"
        footpath.read(sample=True).report(report)
        page.goto(f"{report.as_uri()}#flow?page=/")
        page.screenshot(path=PROJECT_ROOT / "docs" / "report.png", full_page=True)


def main():
    if sys.argv[1:] == ["--screenshot"]:
        return save_screenshot()
    header = ["log", "views", "`paths`", "`report`", "ratio", "size", "to open", "slowest click"]
    return publish_table("report.md", "speed", header, [measure_report(*log) for log in SIMULATIONS.items()])


if __name__ == "__main__":
    main()
