"""Measures the explorer: its latency in Chromium relative to `report`, concurrent clients, memory and following.

`python -m bench.explorer` rewrites the table in docs/explorer.md. `python -m bench.explorer VISITORS` only prints
the row for a log of that size.
"""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import batched, product

import httpx
import psutil

import footpath
from bench.publish import publish_table
from bench.report import NAVIGATE_SCRIPT, open_chromium_page
from bench.timing import FOOTPATH, create_temporary_directory, measure_fastest_run

VISITOR_COUNTS = (80_000, 800_000)  # About 1 and 10 million views.
CLIENT_COUNT = 20
REQUEST_COUNT = 1000
APPEND_COUNT = 20
PERIOD_HOURS = 30 * 24
# No route repeats, so that none is answered from the cache.
ROUTES = {
    "filter": [
        "overview?filter=is_returning=true",
        "overview?filter=views>3",
        "overview?filter=is_returning=false",
    ],
    "dates": ["overview?period=1d", "overview?period=7d", "overview?period=28d"],
    "flow": ["flow", "flow?direction=back", "flow?by=section&steps=6"],
}


@contextmanager
def run_explorer(log):
    """Yield an HTTP client of a server that has read `log`, and the server's process."""
    with subprocess.Popen(
        [*FOOTPATH, "serve", log, "--port", "0"], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            with httpx.Client(
                base_url=process.stdout.readline().strip(), timeout=600, trust_env=False
            ) as client:
                while fetch_json(client, "status")["state"] != "ready":
                    time.sleep(0.1)
                yield client, psutil.Process(process.pid)
        finally:
            process.terminate()


def fetch_json(client, resource, **parameters):
    return client.get(f"api/{resource}", params=parameters).raise_for_status().json()


def measure_navigation(url):
    """Return the seconds until the slowest route of each kind is painted."""
    with open_chromium_page(1400, 900) as page:
        page.goto(url)
        page.wait_for_selector("main:not([aria-busy]) .figure", timeout=600_000)
        return [
            max(page.evaluate(NAVIGATE_SCRIPT, route) for route in routes) / 1000
            for routes in ROUTES.values()
        ]


def measure_requests(client, process, visits):
    """Return the megabytes in use after a fifth and after all of the requests. Check each against `visits`."""
    days = visits["start"].dt.date()
    queries = list(product(days.unique().sort(), range(REQUEST_COUNT // days.n_unique() + 1)))[:REQUEST_COUNT]

    def check_query(query):
        day, view_count = query
        actual = fetch_json(client, "totals", since=str(day), until=str(day), filter=f"views>{view_count}")[
            "visits"
        ]
        if actual != (expected := ((days == day) & (visits["views"] > view_count)).sum()):
            raise AssertionError(f"{query} has {actual} visits, not {expected}")

    megabytes = []
    with ThreadPoolExecutor(CLIENT_COUNT) as executor:
        for batch in batched(queries, REQUEST_COUNT // 5, strict=False):
            list(executor.map(check_query, batch))
            megabytes.append(process.memory_info().rss / 1e6)
    return megabytes[0], megabytes[-1]


def measure_following(client, process, log, lines):
    """Append `lines` in batches. Return the median delay, and the megabytes after a fifth and after all."""
    delays, megabytes = [], []
    for batch in batched(lines, max(len(lines) // APPEND_COUNT, 1), strict=False):
        version, start_time = fetch_json(client, "status")["version"], time.perf_counter()
        with log.open("ab") as file:
            file.writelines(batch)
        while fetch_json(client, "status")["version"] == version:
            time.sleep(0.1)
        delays.append(time.perf_counter() - start_time)
        megabytes.append(process.memory_info().rss / 1e6)
    return sorted(delays)[len(delays) // 2], megabytes[len(megabytes) // 5], megabytes[-1]


def remove_last_hour(log):
    """Truncate `log` by a mean hour's lines, and return them."""
    with log.open("r+b") as file:
        file.seek(-(log.stat().st_size // PERIOD_HOURS), 2)
        file.readline()
        size, lines = file.tell(), file.readlines()
        file.truncate(size)
    return lines


def measure_explorer(visitor_count):
    with create_temporary_directory() as directory:
        footpath.simulate(
            directory,
            visitors=visitor_count,
            pages=5000,
            links_per_page=8,
            returning=0.3,
            period=f"{PERIOD_HOURS}h",
        )
        (directory / "truth.csv").unlink()
        log = directory / "access.log"
        new_lines = remove_last_hour(log)
        report_seconds = measure_fastest_run(
            [*FOOTPATH, "report", log, "-o", directory / "report.html"], 2
        ).seconds
        visits = footpath.read(log).visits().select("start", "views")
        with run_explorer(log) as (client, process):
            latencies = measure_navigation(str(client.base_url))
            request_megabytes = measure_requests(client, process, visits)
            delay, *following_megabytes = measure_following(client, process, log, new_lines)
    row = [
        f"{visits['views'].sum():,}",
        f"{report_seconds:.1f} s",
        *(f"{seconds:.2f} s, {seconds / report_seconds:.2f}×" for seconds in latencies),
        *(f"{first:.0f} → {last:.0f} MB" for first, last in (request_megabytes, following_megabytes)),
        f"{delay:.1f} s",
    ]
    print(*row, sep=" | ", flush=True)
    return row


def main():
    if sys.argv[1:]:
        return measure_explorer(int(sys.argv[1]))
    header = [
        "views",
        "`report`",
        *ROUTES,
        "memory over requests",
        "memory over appends",
        "new lines show after",
    ]
    return publish_table("explorer.md", "speed", header, list(map(measure_explorer, VISITOR_COUNTS)))


if __name__ == "__main__":
    main()
