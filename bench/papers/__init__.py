"""Reproduces the experiments of both papers, and writes docs/experiments.md: `python -m bench.papers`."""

import polars as pl

from bench.publish import publish_table
from footpath.ingest.tables.views import read_labeled_views
from footpath.visits.labeled import label_visits

TRAINING_VISITS_PER_100 = 15


def publish_results(section, header, rows, decimals=3):
    """Write a table into docs/experiments.md, with floats rounded to `decimals`."""
    cells = [[f"{cell:.{decimals}f}" if isinstance(cell, float) else cell for cell in row] for row in rows]
    publish_table("experiments.md", section, header, cells)


def format_verdict(*outcomes):
    """Return the verdict on a claim, given whether each of its checks passed."""
    return "holds" if all(outcomes) else "partly" if any(outcomes) else "**fails**"


def split_training_visits(truth, offset=0):
    """Return training and test views as in Gandhi and Srivatsa: of each 100 visits, a run from `offset` trains."""
    truth = truth.sort("visitor", "time", maintain_order=True)
    truth = truth.with_columns(visit=pl.Series(label_visits(read_labeled_views(truth))).rank("dense") - 1)
    is_training = (pl.col("visit") % 100).is_between(offset, offset + TRAINING_VISITS_PER_100, closed="left")
    return truth.filter(is_training), truth.filter(~is_training)
