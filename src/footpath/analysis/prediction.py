"""`next --hit-rate`: how well models trained on earlier visits predict the clicks of later visits."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from footpath.analysis.counting import count_keys, sample_every_nth_visit
from footpath.paths.method import Parents
from footpath.paths.reconstruction import Part, Reconstruction
from footpath.paths.referrer import find_referrer_parents
from footpath.runtime.arrays import (
    BoolArray,
    Int32Array,
    Int64Array,
    compute_offsets,
    pack_pairs,
    unpack_pairs,
)
from footpath.runtime.progress import logger

PREDICTIONS_PER_PAGE = 3
MAX_SAMPLED_VISITS = 100_000  # The end of the training period is estimated from this many visits.
_TRAINING_SHARE = 0.8
_MAX_INT32 = np.iinfo(np.int32).max
# The `model` and `given` columns: what each model is trained on, and what it predicts from.
_MODELS = [
    ("paths", "the page clicked on"),
    ("time order", "the page clicked on"),
    ("time order", "the previous view"),
]
_SCHEMA = {
    "model": str,
    "given": str,
    "clicks": int,
    "hits": int,
    "hit_rate": float,
    "left": int,  # The test visits, each of which ends with a view that no prediction can match.
    "hit_rate_with_left": float,
    "inferred_clicks": int,  # The clicks of the test visits that no referrer confirms.
}


def compute_hit_rates(reconstruction: Reconstruction) -> pl.DataFrame:
    """Return a row for each model, with the columns of `_SCHEMA`.

    Models are trained on the earliest 80% of visits. A hit is a later click on one of three predicted pages.
    Only clicks that a referrer confirms are scored, because a method infers the clicks that it would predict.
    """
    training_end = _find_training_end(reconstruction)

    def count_transitions(part: Part, parents: Parents) -> tuple[pl.DataFrame, pl.DataFrame]:
        page, parent = part.views.page, parents.parent
        is_training = ~_mark_test_views(part, training_end)
        is_training[part.visits.offsets[:-1]] = False  # The first view of a visit has no predecessor.
        views, clicks = np.flatnonzero(is_training), np.flatnonzero(is_training & (parent >= 0))
        path_transitions = pack_pairs(page[parent[clicks]], page[clicks])
        time_transitions = pack_pairs(page[views - 1], page[views])
        return count_keys(path_transitions), count_keys(time_transitions)

    path_counts, time_counts = zip(*reconstruction.map_parents(count_transitions), strict=True)
    path_model = _build_predictions(path_counts, reconstruction.clickstream.pages)
    time_model = _build_predictions(time_counts, reconstruction.clickstream.pages)

    def count_clicks_and_hits(part: Part, parents: Parents) -> list[int]:
        page, is_test = part.views.page, _mark_test_views(part, training_end)
        is_confirmed = find_referrer_parents(part.visits, len(reconstruction.clickstream.pages)) >= 0
        clicks = np.flatnonzero(is_test & is_confirmed)
        sources = part.views.referrer[clicks]
        predictions = path_model[sources], time_model[sources], time_model[page[clicks - 1]]
        return [
            len(clicks),
            int(is_test[part.visits.offsets[:-1]].sum()),
            int((is_test & ~is_confirmed & (parents.parent >= 0)).sum()),
            *(int((pages == page[clicks, None]).sum()) for pages in predictions),
        ]

    totals = np.sum(reconstruction.map_parents(count_clicks_and_hits), axis=0).tolist()
    click_count, left_count, inferred_count, *hit_counts = totals
    if inferred_count and not click_count:
        logger.warning("There is no hit rate: no referrer confirms a click of the latest visits.")
    rows = []
    for labels, hits in zip(_MODELS, hit_counts, strict=True):
        rate, rate_with_left = (
            hits / count if click_count else None for count in (click_count, click_count + left_count)
        )
        rows.append((*labels, click_count, hits, rate, left_count, rate_with_left, inferred_count))
    return pl.DataFrame(rows, _SCHEMA, orient="row")


def _find_training_end(reconstruction: Reconstruction) -> int:
    """Return the start time of the last training visit."""
    visit_count = sum(reconstruction.map_visits(lambda part: len(part.visits.offsets) - 1))
    stride = visit_count // MAX_SAMPLED_VISITS + 1

    def sample_start_times(part: Part) -> Int64Array:
        return part.views.time[part.visits.offsets[:-1][sample_every_nth_visit(part, stride)]]

    start_times = np.concatenate(reconstruction.map_visits(sample_start_times))
    return int(np.quantile(start_times, _TRAINING_SHARE, method="lower")) if len(start_times) else 0


def _mark_test_views(part: Part, training_end: int) -> BoolArray:
    """Return whether the visit of each view in `part` starts after `training_end`."""
    offsets = part.visits.offsets
    return np.repeat(part.views.time[offsets[:-1]] > training_end, np.diff(offsets))


def _build_predictions(part_counts: Sequence[pl.DataFrame], page_names: pl.Series) -> Int32Array:
    """Return a row for each page ID with its most frequent successors, padded with -1. Ties go by name."""
    keys, counts = _merge_sorted_counts(part_counts)
    sources, targets = unpack_pairs(keys)
    order = np.argsort(pack_pairs(sources, _MAX_INT32 - counts))  # By source, then by descending count.
    sources, targets, counts = sources[order], targets[order], counts[order]
    successor_counts = np.bincount(sources, minlength=len(page_names))
    offsets = compute_offsets(successor_counts)

    # Sorting names is slow, so only the successors that tie across the cutoff are sorted.
    cutoff_rows = offsets[:-1][successor_counts > PREDICTIONS_PER_PAGE] + PREDICTIONS_PER_PAGE - 1
    cutoff_rows = cutoff_rows[counts[cutoff_rows] == counts[cutoff_rows + 1]]
    tied_count = np.zeros(len(page_names), np.int64)
    tied_count[sources[cutoff_rows]] = counts[cutoff_rows]
    tied_rows = np.flatnonzero(counts == tied_count[sources])
    tied_pages = targets[tied_rows]
    ties = pl.DataFrame(
        {"source": sources[tied_rows], "name": page_names.gather(tied_pages), "page": tied_pages}
    )
    targets[tied_rows] = ties.sort("source", "name")["page"].to_numpy()

    ranks = np.arange(len(sources)) - offsets[sources]
    is_predicted = ranks < PREDICTIONS_PER_PAGE
    predictions = np.full((len(page_names), PREDICTIONS_PER_PAGE), -1, np.int32)
    predictions[sources[is_predicted], ranks[is_predicted]] = targets[is_predicted]
    return predictions


def _merge_sorted_counts(part_counts: Sequence[pl.DataFrame]) -> tuple[Int64Array, Int64Array]:
    """Return the distinct keys of `part_counts`, which are from `count_keys`, and their total counts."""
    keys, counts = (column.to_numpy() for column in pl.concat(part_counts))
    order = np.argsort(keys, kind="stable")  # The stable sort merges sorted runs.
    starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    return keys[order[starts]], np.add.reduceat(counts[order], starts, dtype=np.int64)
