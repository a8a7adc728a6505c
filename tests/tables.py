"""Small tables of views for tests."""

from datetime import UTC, datetime, timedelta

import polars as pl

NOON = datetime(2025, 3, 10, 12, tzinfo=UTC)


def make_view_table(*rows):
    """Return views from rows of (visitor, minutes after noon, page) and perhaps a referrer."""
    names = ["visitor", "time", "page", "referrer"][: max(map(len, rows))]
    padded_rows = [
        (visitor, NOON + timedelta(minutes=minutes), *rest, None)[: len(names)]
        for visitor, minutes, *rest in rows
    ]
    return pl.DataFrame(padded_rows, schema=names, orient="row", infer_schema_length=None)
