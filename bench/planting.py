"""Simulated traffic with a planted detour: a known detour that some extra visitors take."""

from datetime import timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

import footpath

MEAN_STAY_SECONDS = 132  # The simulator's default.
MEAN_SOURCE_STAY_SECONDS = 40


class PlantedDetour(NamedTuple):
    views: pl.DataFrame
    links: pl.DataFrame
    source: str  # The page on which visitors expect a link to `target`.
    hub: str  # The page that has that link.
    target: str


def simulate_detour(visitor_count, detour_count, seed):
    """Add `detour_count` visitors who open `source`, go Back, and reach `target` through `hub`.

    Every second one then follows one more link.
    """
    simulation = footpath.simulate(visitors=visitor_count, seed=seed)
    rng = np.random.default_rng(seed)
    outlinks = dict(simulation.links.group_by("source").agg(pl.col("target").sort()).iter_rows())
    while True:
        source, hub = rng.choice(outlinks["/"], 2, replace=False).tolist()
        target = rng.choice(outlinks[hub]).item()
        if target not in ["/", source, *outlinks[source]]:
            break
    rows = []
    for index in range(detour_count):
        time = simulation.views["time"][int(rng.integers(len(simulation.views)))]
        next_page = rng.choice(outlinks[target]).item()
        steps = [("/", None), (source, "/"), (hub, "/"), (target, hub)]
        if index % 2:
            steps.append((next_page, target))
        for page, referrer in steps:
            rows.append((visitor_count + index, time, page, referrer))
            mean_stay = MEAN_SOURCE_STAY_SECONDS if page == source else MEAN_STAY_SECONDS
            time += timedelta(seconds=1 + int(rng.exponential(mean_stay)))
    views = pl.concat([simulation.views, pl.DataFrame(rows, simulation.views.schema, orient="row")])
    return PlantedDetour(views, simulation.links, source, hub, target)
