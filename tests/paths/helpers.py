"""Inputs and outputs for the tests of paths and visits."""

import polars as pl

from footpath.ingest.tables.views import build_table_clickstream
from footpath.paths.tables import iter_path_batches, iter_view_batches, iter_visit_batches


def make_link_table(pairs):
    return pl.DataFrame(list(pairs), ["source", "target"], orient="row")


def make_clickstream(view_table):
    return build_table_clickstream(view_table.with_columns(pl.col("time").dt.epoch("us")))


def collect_tables(reconstruction):
    """Return the `views`, `visits` and `paths` tables."""
    return [
        pl.concat(iter_batches(reconstruction))
        for iter_batches in (iter_view_batches, iter_visit_batches, iter_path_batches)
    ]
