"""The features that a comparison tests. A visit has a feature or not: a page, a click, a goal and so on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from footpath.analysis.goals import NOT_CONVERTED, find_conversion_rows
from footpath.analysis.steps import Step
from footpath.model.link_graph import LinkGraph, build_link_graph, find_links
from footpath.paths.method import Parents
from footpath.paths.parts import select_parent_rows
from footpath.paths.reconstruction import Part, Reconstruction
from footpath.runtime.arrays import Int32Array, RecordArray, compute_offsets, pack_pairs, unpack_pairs

MAX_PATH_LENGTH = 4
MIN_OCCURRENCES = 5  # In both selections together, so that this does not depend on their difference.
MAX_FEATURES_PER_GROUP = 20_000
SAMPLE_VIEW_COUNT = 250_000  # Features are chosen from about this many views of each selection.
NO_SOURCE = "(direct or unknown)"
_ALL_VISITS = 0  # The ID of the feature that every visit has.


class PartFeatures(NamedTuple):
    """The feature IDs of one part of one selection, with -1 for none."""

    visitor_ids: RecordArray  # Ascending.
    first_visits: RecordArray  # For each visitor, and then the visit count.
    visit_offsets: RecordArray
    by_visit: Int32Array  # One row for each group of features, and one column for each visit.
    by_view: Int32Array  # One row for each path length, and one column for each view.


class _Sample(NamedTuple):
    page: Int32Array
    parent: Int32Array
    entry: Int32Array
    source: Int32Array


class FeatureIndex:
    """Numbers the frequent features of some `selections` of one reconstruction.

    `table` has a row for each feature ID: kind, pages, denominator and last_click. A feature's rate is its
    share of the visits that have the feature `denominator`. `last_click` is a path's last two pages.
    """

    def __init__(self, selections: Sequence[Reconstruction], goals: Sequence[Step]) -> None:
        self._goals = goals
        self._sources = selections[0].attributes.get_values("source_name")
        pages = selections[0].clickstream.pages
        sample = _concat_samples([part for selection in selections for part in self._sample(selection)])
        self.table = pl.DataFrame(
            [("visit", [], _ALL_VISITS, None)],
            {"kind": pl.String, "pages": pl.List(pl.String), "denominator": pl.Int32, "last_click": pl.Int32},
            orient="row",
        )
        self._first_goal_id = self._append("goal", pl.Series([goal.name for goal in goals], dtype=pl.String))
        self._entry_ids = self._index_codes("entry", sample.entry, pages)
        source_names = self._sources.dictionary.fill_null(NO_SOURCE)
        self._source_ids = self._index_codes("source", sample.source, source_names)
        self._page_ids = self._index_codes("page", sample.page, pages)
        # For each length from 2: the links from a path's feature ID to a next page, and the first link's ID.
        self._extensions: list[tuple[LinkGraph, int]] = []
        self._index_paths(sample, pages)

    def encode_part(self, part: Part, parents: Parents) -> PartFeatures:
        """Return the features of the visits in `part`."""
        page, offsets = part.views.page, part.visits.offsets
        by_visit = [
            np.full(len(offsets) - 1, _ALL_VISITS),
            self._entry_ids.take(page.take(offsets[:-1])),
            self._source_ids.take(self._sources.get_codes(part)),
        ]
        for goal_id, goal in enumerate(self._goals, self._first_goal_id):
            by_visit.append(np.where(find_conversion_rows(part, [goal]) == NOT_CONVERTED, -1, goal_id))
        by_view = [self._page_ids.take(page)]
        for extension in self._extensions:
            by_view.append(_extend_paths(by_view[-1], parents.parent, page, *extension))
        visitor_offsets = part.views.visitor_offsets
        return PartFeatures(
            part.get_visitor_ids(np.arange(len(visitor_offsets) - 1)),
            offsets.searchsorted(visitor_offsets),
            np.array(offsets),  # A spilled array is read-only, for which the kernel would be compiled again.
            np.array(by_visit, np.int32),
            np.array(by_view, np.int32),
        )

    def _sample(self, selection: Reconstruction) -> list[_Sample]:
        stride = selection.view_count // SAMPLE_VIEW_COUNT + 1

        def sample_part(part: Part, parents: Parents) -> _Sample:
            page, offsets = part.views.page, part.visits.offsets
            # The position in the selection is used, because its visit IDs could all miss the stride.
            is_sampled = (first_visits[part.index] + np.arange(len(offsets) - 1)) % stride == 0
            view_mask = np.repeat(is_sampled, np.diff(offsets))
            return _Sample(
                page[view_mask],
                select_parent_rows(parents.parent, view_mask),
                page[offsets[:-1][is_sampled]],
                self._sources.get_codes(part)[is_sampled],
            )

        first_visits = compute_offsets(np.array([len(part.visits.offsets) - 1 for part in selection.parts]))
        return selection.map_parents(sample_part)

    def _append(self, kind: str, names: pl.Series, **columns: pl.Series) -> int:
        """Add a feature for each of `names`, which are strings or lists. Return the first new ID."""
        first_id = len(self.table)
        rows = names.to_frame("pages").with_columns(
            pl.concat_list("pages"), kind=pl.lit(kind), denominator=pl.lit(_ALL_VISITS, pl.Int32)
        )
        self.table = pl.concat([self.table, rows.with_columns(**columns)], how="diagonal")
        return first_id

    def _index_codes(self, kind: str, codes: Int32Array, names: pl.Series) -> Int32Array:
        """Add a feature for each frequent value of `codes`, and return the feature ID of each of `names`."""
        frequent_codes = _select_frequent(codes)
        feature_ids = np.full(len(names), -1, np.int32)
        first_id = self._append(kind, names.gather(frequent_codes))
        feature_ids[frequent_codes] = first_id + np.arange(len(frequent_codes))
        return feature_ids

    def _index_paths(self, sample: _Sample, pages: pl.Series) -> None:
        """Add the frequent clicks, and then the frequent extensions of each path by one click."""
        path_ids = self._page_ids.take(sample.page)
        last_pages = np.full(len(self.table), -1, np.int32)  # By feature ID.
        last_pages[path_ids[path_ids >= 0]] = sample.page[path_ids >= 0]
        for length in range(2, MAX_PATH_LENGTH + 1):
            keys = pack_pairs(_get_parent_values(path_ids, sample.parent), sample.page)
            prefix_ids, next_pages = unpack_pairs(_select_frequent(keys[keys >= 0]))
            links = build_link_graph(prefix_ids, next_pages, len(self.table))
            columns = {"denominator": pl.Series(prefix_ids)}
            if length > 2:
                click_links, first_click_id = self._extensions[0]
                clicks = find_links(click_links, self._page_ids[last_pages[prefix_ids]], next_pages)
                columns["last_click"] = pl.Series(clicks).replace(-1, None) + first_click_id
            names = self.table["pages"].gather(prefix_ids).list.concat(pages.gather(next_pages))
            self._extensions.append(
                (links, self._append("click" if length == 2 else "path", names, **columns))
            )
            last_pages = np.append(last_pages, next_pages)
            path_ids = _extend_paths(path_ids, sample.parent, sample.page, *self._extensions[-1])


def _concat_samples(samples: Sequence[_Sample]) -> _Sample:
    first_rows = compute_offsets(np.array([len(sample.page) for sample in samples])).tolist()
    shifted = (
        sample._replace(parent=np.where(sample.parent < 0, -1, sample.parent + first_row))
        for sample, first_row in zip(samples, first_rows, strict=False)
    )
    return _Sample._make(map(np.concatenate, zip(*shifted, strict=True)))


def _select_frequent(keys: RecordArray) -> RecordArray:
    """Return the frequent `keys` in ascending order. Keys that tie at the limit are all omitted."""
    distinct_keys, counts = np.unique(keys, return_counts=True)
    first_omitted_count = int(np.sort(counts)[:-MAX_FEATURES_PER_GROUP].max(initial=0))
    return distinct_keys[counts >= max(MIN_OCCURRENCES, first_omitted_count + 1)]


def _get_parent_values(values: Int32Array, parent: Int32Array) -> Int32Array:
    """Return the value of each view's parent, or -1."""
    return np.append(values, np.int32(-1)).take(parent)


def _extend_paths(
    path_ids: Int32Array, parent: Int32Array, page: Int32Array, links: LinkGraph, first_id: int
) -> Int32Array:
    """Given the ID of the path of some length that ends at each view, return that of the next length."""
    link_indices = find_links(links, _get_parent_values(path_ids, parent), page)
    return np.where(link_indices < 0, -1, link_indices + first_id)
