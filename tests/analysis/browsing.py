"""Builds `Traffic` for tests from a compact notation for visits, and reads results back as plain Python."""

import random
from datetime import timedelta
from typing import NamedTuple

import polars as pl

import footpath
from tests.tables import NOON

_SCHEMA = {"visitor": pl.Int64, "time": pl.Datetime("us", "UTC"), "page": pl.String, "referrer": pl.String}
_DEFAULT_STAY_SECONDS = 60


class View(NamedTuple):
    page: str
    parent: int | None  # An index into the visit.
    seconds: int  # Since 1970.


def build_views(*visits):
    """Return a table of views with one visitor for each of `visits`, an hour apart.

    A visit is a list of pages, or a string of them. Each is clicked from the previous one, with a stay of a
    minute. `/c<-/a` has the referrer /a, `/c<-` has none, and `/c@5` has a stay of five seconds.
    """
    rows = []
    for visitor, visit in enumerate(visits):
        time, previous_page = NOON + timedelta(hours=visitor), None
        for token in visit.split() if isinstance(visit, str) else visit:
            click, _, seconds = token.partition("@")
            page, arrow, referrer = click.partition("<-")
            rows.append((visitor, time, page, (referrer or None) if arrow else previous_page))
            time += timedelta(seconds=int(seconds or _DEFAULT_STAY_SECONDS))
            previous_page = page
    return pl.DataFrame(rows, _SCHEMA, orient="row")


def build_traffic(*visits):
    """Return the traffic of `visits`, which are in the notation of `build_views`."""
    return read_with_referrer_method(build_views(*visits))


def read_with_referrer_method(views):
    """Return traffic whose default method is `referrer`, so that the referrers of `views` fix its paths."""
    return footpath.Traffic(footpath.read(views)._clickstream, {"method": "referrer"})


def generate_visits(seed, pages="abcde", max_visits=30):
    """Return random visits with Back clicks, typed URLs and repeated pages, and one visit of all `pages`."""
    rng = random.Random(seed)
    visits = []
    for _ in range(rng.randint(5, max_visits)):
        names = [f"/{page}" for page in rng.choices(pages, k=rng.randint(1, 9))]
        referrers = [rng.choice(["", *names[:view], *names[:view][-1:] * 4]) for view in range(len(names))]
        stays = rng.choices([0, 5, 29, 30, 60, 120, 121, 300], k=len(names))
        views = zip(names, referrers, stays, strict=True)
        visits.append([f"{name}<-{referrer}@{stay}" for name, referrer, stay in views])
    return [*visits, [f"/{page}" for page in pages]]


def list_visits(traffic):
    """Return each visit of `traffic` as a list of `View`."""
    parent = pl.col("parent") - pl.col("view").first().over("visit")
    views = traffic.views().select("visit", "page", parent, pl.col("time").dt.epoch("s"))
    return [list(map(View._make, visit.rows())) for visit in views.partition_by("visit", include_key=False)]


def get_counts_by_pages(patterns):
    """Return the `count` of each row of `patterns` by its tuple of `pages`, which must be distinct."""
    counts = {tuple(pages): count for pages, count in patterns.select("pages", "count").iter_rows()}
    assert len(counts) == len(patterns)
    return counts
