"""The thesis's experiment on real traffic in its own form: 11 fully linked pages, and whole visits as truth."""

from datetime import timedelta

import polars as pl

import footpath
from bench.timing import TRUTH_DIRECTORY
from footpath.options.split import THESIS_SPLIT

PAGE_COUNT = 11


def load_undergraduate_views():
    """Return the university's views of its most viewed /undergrad pages, which is the section of the thesis."""
    views = pl.read_csv(TRUTH_DIRECTORY / "university.csv.gz", try_parse_dates=True)
    page = pl.col("page")
    views = views.with_columns(referrer=pl.col("parent").replace_strict(views["view"], views["page"]))
    views = views.filter(page.str.starts_with("/undergrad"))
    pages = views.group_by("page").len().sort("len", "page", descending=[True, False])["page"][:PAGE_COUNT]
    return views.filter(page.is_in(pages.implode())).select("visitor", "time", "page", "referrer")


def simulate_views():
    return footpath.simulate(pages=PAGE_COUNT, links_per_page=PAGE_COUNT - 1).views


def build_complete_links(views):
    pages = views.select(pl.col("page").unique().sort())
    links = pages.rename({"page": "source"}).join(pages.rename({"page": "target"}), how="cross")
    return links.filter(pl.col("source") != pl.col("target"))


def build_tracked_visits(views):
    """Return the visits that a tracker would record: `views`, and the pages that Back shows before a click."""
    traffic_views = footpath.read(views).views(method="referrer", split=THESIS_SPLIT)
    rows = []
    for visit in traffic_views.partition_by("visit"):
        history = []
        for view in visit.iter_rows(named=True):
            if any(earlier["view"] == view["parent"] for earlier in history):
                while history[-1]["view"] != view["parent"]:
                    history.pop()
                    time = max(rows[-1][2], view["time"] - timedelta(seconds=1))
                    rows.append((view["visitor"], view["visit"], time, history[-1]["page"]))
            history.append(view)
            rows.append((view["visitor"], view["visit"], view["time"], view["page"]))
    return pl.DataFrame(rows, ["visitor", "visit", "time", "page"], orient="row")
