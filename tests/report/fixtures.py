"""Seeded traffic with Back clicks, direct entries and repeat visits, for comparing counts."""

import random

import footpath
from footpath.report.contents import build_report_data
from tests.tables import make_view_table

PAGES = ["/", "/about", *(f"/{section}/{name}" for section in ("docs", "shop", "blog") for name in "abcd")]


def make_random_views(visitor_count=150, seed=1):
    """Return a table of views with referrers."""
    rng = random.Random(seed)
    rows = []
    for visitor in range(visitor_count):
        minute, history = rng.randrange(7 * 24 * 60), []
        for _ in range(rng.choice([1, 1, 2, 3, 5, 12])):
            page = rng.choices(PAGES, [1 / rank for rank in range(1, len(PAGES) + 1)])[0]
            referrer = (
                rng.choice([history[-1], history[-1], history[-1], rng.choice(history), None])
                if history
                else None
            )
            rows.append((visitor, minute, page, referrer))
            history.append(page)
            minute += rng.choice([0.25, 0.5, 1, 1, 2, 2, 3, 5, 9, 90])
    return make_view_table(*rows)


def make_empty_traffic():
    """Return a `Traffic` with no view."""
    return footpath.read(make_view_table((1, 0, "/")).clear())


def build_data(traffic, **options):
    """Return the data that the report's script receives."""
    return build_report_data(traffic._reconstruct(options), ())
