"""`simulate`: generates a site, simulates its visitors, and writes their access log."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

import numpy as np
import polars as pl

from footpath.links.referrers import build_link_table
from footpath.options import build_options
from footpath.options.declaration import validate_arguments
from footpath.options.simulation import SimulationKeywords, SimulationOptions, parse_seconds
from footpath.runtime.arrays import Int64Array, compute_offsets, expand_offsets, unpack_pairs
from footpath.runtime.atomic import open_atomic
from footpath.runtime.durations import SECOND
from footpath.runtime.errors import InputError
from footpath.simulation.access_log import write_access_log
from footpath.simulation.agents import check_request_count, simulate_visits
from footpath.simulation.changes import apply_link_changes
from footpath.simulation.extras import add_extras
from footpath.simulation.site import generate_site

_START_SECOND = 1_741_564_800  # Monday 10 March 2025, 00:00 UTC.
_TIME_FORMAT = "%Y-%m-%dT%H:%M:%SZ"
_MIN_ABSENCE_SECONDS = 1800
# Visitors who share an IP address arrive within this window, so that their views interleave.
_SHARED_ARRIVAL_SECONDS = 3600


@dataclass(frozen=True)
class Simulation:
    """The tables that `simulate` returns."""

    views: pl.DataFrame  # visitor, time, page, referrer: the humans' views, as a table that `read` accepts.
    links: pl.DataFrame  # source, target
    truth: pl.DataFrame  # view, visitor, visit, time, page, parent
    changes: (
        pl.DataFrame
    )  # source, target, time: the links that lose clicks in the visits that start from then.


@validate_arguments
def simulate(
    output: str | os.PathLike[str] | None = None, **options: Unpack[SimulationKeywords]
) -> Simulation:
    """Simulate traffic. With `output`, write access.log, links.csv and truth.csv into that directory.

    `options` are those of `SimulationOptions`.
    """
    return _run_simulation(build_options(SimulationOptions, options), output)


def _run_simulation(options: SimulationOptions, output: str | os.PathLike[str] | None) -> Simulation:
    check_request_count(options.visitors / (1 - options.returning))
    # Each stage has its own random stream, so that the logging options do not change the site or its visits.
    streams = np.random.default_rng(options.seed).spawn(7)
    site_rng, visitor_rng, visit_rng, referrer_rng, log_rng, extras_rng, change_rng = streams
    site = generate_site(options, site_rng)
    pages = pl.select(pl.format("/page/{}", pl.int_range(options.pages))).to_series().scatter(0, "/")

    ip_address_ids, arrival_seconds = _draw_arrivals(options, visitor_rng)
    visit_offsets = compute_offsets(visitor_rng.geometric(1 - options.returning, options.visitors))
    visit_views = simulate_visits(int(visit_offsets[-1]), site, options, visit_rng)
    visit_starts = _draw_visit_starts(visit_views, visit_offsets, arrival_seconds, options, visitor_rng)
    change_second = _START_SECOND + int(parse_seconds(options.period) / 2)
    changed_links = np.empty(0, np.int64)
    if options.changed_links:
        is_later_visit = visit_starts >= change_second
        visit_views, changed_links = apply_link_changes(visit_views, is_later_visit, options, change_rng)
    sources, targets = map(pages.gather, unpack_pairs(changed_links))
    change_times = pl.Series(np.full(len(sources), change_second * SECOND)).cast(pl.Datetime("us", "UTC"))
    changes = pl.DataFrame({"source": sources, "target": targets, "time": change_times})

    visit, second_in_visit, page, parent_distance = (column.to_numpy() for column in visit_views)
    visitor = expand_offsets(visit_offsets)[visit]
    second = visit_starts[visit] + second_in_visit

    view = np.arange(len(visit))
    parent = view - parent_distance
    has_referrer = (parent_distance > 0) & (referrer_rng.random(len(view)) >= options.missing_referrers)
    referrer = pl.Series(page[parent]).set(pl.Series(~has_referrer), None)
    truth = pl.DataFrame(
        {
            "view": view,
            "visitor": visitor.astype(np.int64),
            "visit": visit.astype(np.int64),
            "time": pl.Series(second * SECOND).cast(pl.Datetime("us", "UTC")),
            "page": pages.gather(page),
            "parent": pl.Series(parent).set(pl.Series(parent_distance == 0), None),
        }
    )
    views = truth.select("visitor", "time", "page", referrer=pages.gather(referrer))
    links = build_link_table(site.links, pages)

    if output is not None:
        output_directory = _create_directory(output)
        requests = pl.DataFrame({"visitor": visitor, "second": second, "page": page, "referrer": referrer})
        requests = add_extras(requests.with_columns(visit=visit), pages, options, extras_rng)
        with (
            open_atomic(output_directory / "access.log") as log_file,
            open_atomic(output_directory / "links.csv") as links_file,
            open_atomic(output_directory / "truth.csv") as truth_file,
        ):
            write_access_log(requests, ip_address_ids, pages, options, log_rng, log_file)
            links.write_csv(links_file)
            truth.write_csv(truth_file, datetime_format=_TIME_FORMAT)
            if options.changed_links:
                with open_atomic(output_directory / "changes.csv") as changes_file:
                    changes.write_csv(changes_file, datetime_format=_TIME_FORMAT)
    return Simulation(views, links, truth, changes)


def _draw_arrivals(options: SimulationOptions, rng: np.random.Generator) -> tuple[Int64Array, Int64Array]:
    """Return each visitor's IP address ID and arrival time in seconds, in order of arrival."""
    ip_address_ids = np.arange(options.visitors)
    sharing_count = round(options.shared_addresses * options.visitors)
    ip_address_ids[:sharing_count] -= ip_address_ids[:sharing_count] % options.per_address
    seconds_by_ip_address = (rng.random(options.visitors) * parse_seconds(options.period)).astype(np.int64)
    arrival_seconds = seconds_by_ip_address[ip_address_ids]
    arrival_seconds[:sharing_count] += rng.integers(_SHARED_ARRIVAL_SECONDS, size=sharing_count)
    order = np.argsort(arrival_seconds, kind="stable")
    return ip_address_ids[order], arrival_seconds[order] + _START_SECOND


def _draw_visit_starts(
    visit_views: pl.DataFrame,
    visit_offsets: Int64Array,
    arrival_seconds: Int64Array,
    options: SimulationOptions,
    rng: np.random.Generator,
) -> Int64Array:
    """Return each visit's start time in seconds. `visit_offsets` delimits each visitor's visits."""
    durations = visit_views.filter(pl.col("visit").is_last_distinct())["second"].to_numpy()
    absences = _MIN_ABSENCE_SECONDS + rng.exponential(parse_seconds(options.return_after), len(durations))
    elapsed = compute_offsets(durations + absences.astype(np.int64))
    # Shift each visitor's run of the cumulative sum so that it starts at the visitor's arrival.
    shifts = arrival_seconds - elapsed[visit_offsets[:-1]]
    return np.asarray(elapsed[:-1] + shifts[expand_offsets(visit_offsets)])


def _create_directory(path: str | os.PathLike[str]) -> Path:
    try:
        Path(path).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(str(path), f"cannot create this directory: {error.strerror}") from error
    return Path(path)
