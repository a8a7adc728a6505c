"""The views to which the model is fitted: a small deterministic sample of visitors, and `--train`."""

import numpy as np
import polars as pl

from footpath.model.clickstream import NOT_A_PAGE, Views
from footpath.model.labeled_views import LabeledViews
from footpath.paths.auto.candidates import count_max_candidates
from footpath.runtime.arrays import compute_offsets, expand_offsets
from footpath.visits.limits import compute_visit_offsets
from footpath.visits.split import Split, Visits

_SAMPLE_VIEW_COUNT = 100_000
_MAX_CANDIDATES_PER_VIEW = 7  # On average. Fitting time is proportional to the number of candidates.
_MAX_VIEWS_PER_VISITOR = 2000  # Unless there are too few visitors to fill the sample.
_GOLDEN_RATIO = (5**0.5 - 1) / 2  # Its multiples modulo 1 are evenly spread, and alias with no period.


def sample_visits(parts: list[Views], split: Split, view_count: int = _SAMPLE_VIEW_COUNT) -> Visits:
    """Return about `view_count` views of visitors chosen by ID, or fewer views if their visits are long."""
    sample = _sample_visitors(parts, split, view_count)
    excess_ratio = count_max_candidates(sample.offsets) / (_MAX_CANDIDATES_PER_VIEW * view_count)
    return sample if excess_ratio <= 1 else _sample_visitors(parts, split, int(view_count / excess_ratio))


def _sample_visitors(parts: list[Views], split: Split, view_count: int) -> Visits:
    """Return the first views of some visitors, cut by the time limits of `split` alone."""
    first_visitor_ids = compute_offsets(np.array([len(part.visitor_offsets) - 1 for part in parts]))
    max_length = max(_MAX_VIEWS_PER_VISITOR, view_count // max(int(first_visitor_ids[-1]), 1))
    eligible_view_count = sum(
        int(np.minimum(np.diff(part.visitor_offsets), max_length).sum()) for part in parts
    )
    lengths, columns = [], []
    for part, first_visitor_id in zip(parts, first_visitor_ids[:-1], strict=True):
        visitor_ids = first_visitor_id + np.arange(len(part.visitor_offsets) - 1)
        visitors = np.flatnonzero(visitor_ids * _GOLDEN_RATIO % 1 * eligible_view_count < view_count)
        lengths.append(np.minimum(np.diff(part.visitor_offsets)[visitors], max_length))
        offsets = compute_offsets(lengths[-1])
        row_shifts = part.visitor_offsets[visitors] - offsets[:-1]
        rows = np.arange(offsets[-1]) + row_shifts[expand_offsets(offsets)]
        columns.append((part.time[rows], part.page[rows], part.referrer[rows]))
    views = Views(compute_offsets(np.concatenate(lengths)), *map(np.concatenate, zip(*columns, strict=True)))
    return Visits(views, compute_visit_offsets(views, split.time_limits))


def build_training_views(train: LabeledViews | None, log_pages: pl.Series) -> tuple[Views, pl.Series]:
    """Return the views of `train` with their parents' pages as referrers, and the pages that they index.

    Those pages are `log_pages`, followed by the pages that only `train` has.
    """
    if train is None or train.parent is None:
        empty = np.empty(0, np.int32)
        return Views(np.zeros(1, np.int64), np.empty(0, np.int64), empty, empty), log_pages
    pages = pl.concat([log_pages, train.pages.filter(~train.pages.is_in(log_pages.implode()))], rechunk=True)
    page_ids = pl.int_range(len(pages), dtype=pl.Int32, eager=True)
    page = train.pages.replace_strict(pages, page_ids).to_numpy()[train.views.page]
    referrer = np.where(train.parent >= 0, page[train.parent], np.int32(NOT_A_PAGE))
    return train.views._replace(page=page, referrer=referrer), pages
