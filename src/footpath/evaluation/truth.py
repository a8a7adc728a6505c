"""The ground truth for some of a log's visitors, from labeled views or from the log's own referrers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from footpath.evaluation.alignment import align_views
from footpath.mining.sequences import index_slices
from footpath.model.clickstream import Clickstream, Views
from footpath.model.labeled_views import LabeledViews
from footpath.model.link_graph import lookup_page_ids
from footpath.options.split import DEFAULT_SPLIT, parse_rules
from footpath.paths.referrer import find_referrer_parents
from footpath.paths.trees import list_root_to_leaf_paths
from footpath.runtime.arrays import (
    BoolArray,
    Int32Array,
    Int64Array,
    compute_offsets,
    expand_offsets,
    pack_pairs,
)
from footpath.runtime.durations import MINUTE
from footpath.runtime.errors import InputError
from footpath.runtime.progress import logger
from footpath.visits.labeled import find_roots, group_labeled_visits, label_visits
from footpath.visits.split import learn_split

# Scores on this many views are accurate to three decimals, and more views would only take memory.
MAX_SCORED_VIEWS = 2_000_000
_MAX_REPEAT_GAP = 30 * MINUTE


class PagePaths(NamedTuple):
    """Path p has the pages `page[offsets[p] : offsets[p + 1]]`, and belongs to the scored `visitor[p]`."""

    offsets: Int64Array
    page: Int32Array
    visitor: Int32Array


@dataclass(frozen=True)
class GroundTruth:
    """The true paths, and arrays with an item for each of `views`."""

    views: Views  # Every logged view of the scored visitors.
    is_labeled: BoolArray
    visit: Int64Array
    parent: Int32Array | None  # None if only the visits are labeled.
    has_substitute_parent: BoolArray  # Whether `parent` replaces a true parent that is not in the log.
    paths: PagePaths


def build_truth_from_referrers(clickstream: Clickstream, odd_only: bool, whole_visits: bool) -> GroundTruth:
    """Return a truth in which each referrer tree within a default visit is a true visit.

    With `odd_only`, only visitors with odd IDs are scored. A large log is sampled by visitor.
    With `whole_visits`, each true visit is one path.
    """
    base_stride = 2 if odd_only else 1
    stride = base_stride * (clickstream.view_count // base_stride // MAX_SCORED_VIEWS + 1)
    views, _ = _select_visitors(clickstream, lambda visitor: visitor % stride == stride - 1)
    visits = learn_split(parse_rules(DEFAULT_SPLIT), clickstream, None).cut_visits(views)
    parent = find_referrer_parents(visits, len(clickstream.pages))
    labels = LabeledViews("the log", views, clickstream.pages, pl.Series([]), parent, None)
    return _build_truth(views, labels, np.arange(len(parent)), clickstream.pages, whole_visits)


def build_truth_from_labels(
    clickstream: Clickstream, labels: LabeledViews, odd_only: bool, whole_visits: bool
) -> GroundTruth:
    """Return the truth for the visitors who match `labels`. The flags are as in `build_truth_from_referrers`."""
    logged_view = align_views(clickstream, labels)
    _check_match_count(clickstream, labels, int(np.count_nonzero(logged_view >= 0)))
    view_counts = np.concatenate([np.diff(part.visitor_offsets) for part in clickstream.parts])
    logged_visitor = np.searchsorted(compute_offsets(view_counts), logged_view, "right") - 1
    if odd_only:
        logged_view = np.where(logged_visitor % 2 == 1, logged_view, -1)
    is_scored = np.zeros(len(view_counts), np.bool_)
    is_scored[logged_visitor[logged_view >= 0]] = True
    views, view_ids = _select_visitors(clickstream, lambda visitor: is_scored[visitor])
    rows = np.where(logged_view >= 0, np.searchsorted(view_ids, logged_view), -1)
    return _build_truth(views, labels, rows, clickstream.pages, whole_visits)


def _select_visitors(
    clickstream: Clickstream, predicate: Callable[[Int64Array], BoolArray]
) -> tuple[Views, Int64Array]:
    """Return the views of the visitors whose IDs satisfy `predicate`, and those views' IDs in the log."""
    selections = []
    first_visitor = first_view = 0
    for part in clickstream.iter_parts():
        view_counts = np.diff(part.visitor_offsets)
        is_selected = predicate(np.arange(len(view_counts)) + first_visitor)
        rows = np.flatnonzero(np.repeat(is_selected, view_counts))
        selections.append(
            (
                view_counts[is_selected],
                rows + first_view,
                part.time[rows],
                part.page[rows],
                part.referrer[rows],
            )
        )
        first_visitor += len(view_counts)
        first_view += len(part.time)
    view_counts, view_ids, time, page, referrer = map(np.concatenate, zip(*selections, strict=True))
    return Views(compute_offsets(view_counts), time, page, referrer), view_ids


def _build_truth(
    views: Views, labels: LabeledViews, rows: Int64Array, pages: pl.Series, whole_visits: bool
) -> GroundTruth:
    """Transfer `labels` to `views`. `rows` has the row in `views` of each labeled view, or -1."""
    view_count = len(views.time)
    visitor = expand_offsets(views.visitor_offsets)
    matched_labels = np.flatnonzero(rows >= 0)
    matched_rows = rows[matched_labels]
    is_labeled = np.zeros(view_count, np.bool_)
    is_labeled[matched_rows] = True
    visit = np.full(view_count, -1)
    visit[matched_rows] = label_visits(labels)[matched_labels]

    parent = None
    has_substitute_parent = np.zeros(view_count, np.bool_)
    if labels.parent is not None:
        true_parents = labels.parent[matched_labels]
        substitutes = _find_substitutes(labels.views, labels.parent, rows >= 0)[true_parents]
        parent = np.full(view_count, -1, np.int32)
        parent[matched_rows] = np.where(substitutes < 0, -1, rows[substitutes])
        has_substitute_parent[matched_rows] = substitutes != true_parents

    if whole_visits or parent is None:
        paths = _list_whole_visits(labels, np.append(visitor, -1)[rows], pages)
    else:  # The tree is traversed in the order of the labels, in which a parent precedes its children.
        tree = np.where(substitutes < 0, -1, np.searchsorted(matched_labels, substitutes)).astype(np.int32)
        offsets, nodes = list_root_to_leaf_paths(tree)
        path_rows = matched_rows[nodes]
        paths = PagePaths(offsets, views.page[path_rows], visitor[path_rows[offsets[:-1]]])
    return GroundTruth(views, is_labeled, visit, parent, has_substitute_parent, paths)


def _find_substitutes(views: Views, parent: Int32Array, is_logged: BoolArray) -> Int64Array:
    """Return the logged view that represents each of the labeled `views`, or -1, and a final -1 for index -1.

    A logged view represents itself. Any other has the substitute of the view that it repeats, as a reload
    or a cached page does, or else the substitute of its parent.
    """
    rows = np.arange(len(parent))
    if is_logged.all():
        return np.append(rows, -1)
    keys = pack_pairs(expand_offsets(views.visitor_offsets), views.page)
    order = np.argsort(keys, kind="stable")
    is_repeat = (np.diff(keys[order]) == 0) & (np.diff(views.time[order]) < _MAX_REPEAT_GAP)
    fallback = parent.astype(np.int64)
    fallback[order[1:][is_repeat]] = order[:-1][is_repeat]
    return find_roots(np.append(np.where(is_logged, rows, fallback), -1))


def _list_whole_visits(labels: LabeledViews, visitor: Int64Array, pages: pl.Series) -> PagePaths:
    """Return each labeled visit that has a logged view as one path. `visitor` is -1 for an unlogged view."""
    visit_offsets, rows = group_labeled_visits(labels)
    visitor_by_visit = np.maximum.reduceat(visitor[rows], visit_offsets[:-1])
    is_logged = visitor_by_visit >= 0
    offsets, indices = index_slices(visit_offsets[:-1][is_logged], np.diff(visit_offsets)[is_logged])
    page_ids = lookup_page_ids(labels.pages, pages)
    is_missing = page_ids < 0
    page_ids[is_missing] = len(pages) + np.arange(
        np.count_nonzero(is_missing)
    )  # New IDs, which match nothing.
    path_pages = page_ids[labels.views.page[rows[indices]]]
    return PagePaths(offsets, path_pages, visitor_by_visit[is_logged].astype(np.int32))


def _check_match_count(clickstream: Clickstream, labels: LabeledViews, match_count: int) -> None:
    """Raise `InputError` if no labeled view is in the log, and log a message if only some are."""
    label_count = len(labels.views.time)
    if not label_count:
        raise InputError(labels.name, "it has no views")
    if match_count == label_count:
        return
    if 2 * match_count >= label_count:
        logger.info(f"{label_count - match_count:,} of the {label_count:,} true views are not in the log.")
        return
    has_missing_page = lookup_page_ids(labels.pages, clickstream.pages)[labels.views.page] < 0
    if has_missing_page.mean() > 0.5:
        example = labels.pages[int(np.bincount(labels.views.page[has_missing_page]).argmax())]
        cause = f"few of its pages are in the log, which lacks {example}, for example"
    else:
        cause = "its pages are in the log, but at other times; check the dates and the time zone"
    quantity = f"only {match_count:,}" if match_count else "none"
    message = f"{quantity} of its {label_count:,} views match the log's: {cause}"
    if not match_count:
        raise InputError(labels.name, message)
    logger.warning("%s: %s.", labels.name, message)
