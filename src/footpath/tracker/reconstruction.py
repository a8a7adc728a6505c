"""Reconstructions that use the tracker: of its own views, and of the log's views with `auto` trained on them.

A return is a view that Back or Forward displayed again. It is in `views` and `visits`, but it is not a
click, so paths and click counts omit it.
"""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import NamedTuple, override

import numpy as np
import polars as pl

from footpath.model.clickstream import NO_REFERRER, Clickstream, Views
from footpath.model.labeled_views import LabeledViews
from footpath.options.paths import PathOptions
from footpath.paths.auto import Auto
from footpath.paths.inputs import MethodInputs
from footpath.paths.method import Method, Parents
from footpath.paths.parts import select_parent_rows
from footpath.paths.reconstruction import Part, Reconstruction
from footpath.paths.referrer import Referrer
from footpath.runtime.arrays import BoolArray, Int32Array, Int64Array, compute_offsets, expand_offsets
from footpath.runtime.jit import kernel
from footpath.runtime.progress import logger
from footpath.tracker.reader import TrackedViews
from footpath.visits.split import Visits

MAX_LABELED_VIEWS = 2_000_000  # With more, `build_labeled_views` samples every nth visitor.
_RECORDED_PARENT_METHODS = ("auto", "referrer")


class _ViewLinks(NamedTuple):
    """For each view, rows of the same visit that are not returns, or -1."""

    parent: Int32Array
    returns_to: Int32Array


class TrackedReconstruction(Reconstruction):
    """`auto` and `referrer` give the recorded parents. Other methods treat returns as ordinary views."""

    def __init__(
        self, tracked: TrackedViews, options: PathOptions, inputs: MethodInputs | None = None
    ) -> None:
        self._recorded_parts = tracked.recorded_parts
        self._uses_recorded_parents = options.method in _RECORDED_PARENT_METHODS
        if self._uses_recorded_parents:
            options = replace(options, split=options.split or tracked.default_split)
        super().__init__(tracked.clickstream, options, inputs)
        self._get_view_links = cache(self._resolve_view_links)

    @override
    def create_method(self) -> Method:
        return Referrer(self.method_context) if self._uses_recorded_parents else super().create_method()

    @override
    def cut_visits(self, part_index: int, views: Views) -> Visits:
        """Split each recorded visit separately, as if it were a visitor."""
        recorded_visits = views._replace(visitor_offsets=self._recorded_parts[part_index].visit_offsets)
        return Visits(views, super().cut_visits(part_index, recorded_visits).offsets)

    @override
    def find_parents(self, part: Part) -> Parents:
        if not self._uses_recorded_parents:
            return super().find_parents(part)
        confidence = np.where(self._recorded_parts[part.index].is_inferred, np.float32("nan"), np.float32(1))
        return Parents(self._get_view_links(part.index).parent, confidence)

    @override
    def get_click_mask(self, part: Part) -> BoolArray | None:
        return self._get_view_links(part.index).returns_to < 0 if self._uses_recorded_parents else None

    def add_returns_column(self, batch: pl.DataFrame) -> pl.DataFrame:
        """Add `returns_to`, a view ID or null, to a `batch` of the `views` table that lies within one part."""
        first_views = [part.first_view for part in self.parts]
        part_index = bisect_right(first_views, batch["view"][0]) - 1 if len(batch) else 0
        first_view = first_views[part_index]
        rows = self._get_view_links(part_index).returns_to[batch["view"].to_numpy() - first_view]
        returns_to = pl.Series("returns_to", rows, pl.Int64).replace(-1, None) + first_view
        return batch.insert_column(batch.get_column_index("referrer"), returns_to)

    def build_labeled_views(self, include_returns: bool) -> LabeledViews:
        """Return the views of the visitors who also made page requests, under their visitor IDs in the log."""
        stride = self.clickstream.view_count // MAX_LABELED_VIEWS + 1
        part_columns, first_row = [], 0
        for part in self.clickstream.context.spill_store.iter_releasing(self.parts):
            views, links = part.views, self._get_view_links(part.index)
            log_ids = self._recorded_parts[part.index].log_visitor_ids
            visitor_mask = (log_ids >= 0) & (part.get_visitor_ids(np.arange(len(log_ids))) % stride == 0)
            view_mask = visitor_mask[expand_offsets(views.visitor_offsets)]
            if not include_returns:
                view_mask &= links.returns_to < 0
            parent = select_parent_rows(links.parent, view_mask)
            columns = {
                "visitor_id": log_ids[visitor_mask],
                "view_count": np.diff(compute_offsets(view_mask)[views.visitor_offsets])[visitor_mask],
                "visit": part.get_visit_ids(expand_offsets(part.visits.offsets)[view_mask]),
                "parent": np.where(parent < 0, parent, parent + first_row),
                "time": views.time[view_mask],
                "page": views.page[view_mask],
                "referrer": np.maximum(views.referrer[view_mask], NO_REFERRER),
            }
            part_columns.append(columns)
            first_row += len(parent)
        merged = {
            name: np.concatenate([columns[name] for columns in part_columns]) for name in part_columns[0]
        }
        return LabeledViews(
            name="the tracker",
            views=Views(
                compute_offsets(merged["view_count"]), merged["time"], merged["page"], merged["referrer"]
            ),
            pages=self.clickstream.pages,
            visitor_names=pl.Series("visitor", merged["visitor_id"]),
            parent=merged["parent"],
            visit=merged["visit"],
        )

    def _resolve_view_links(self, part_index: int) -> _ViewLinks:
        recorded = self._recorded_parts[part_index]
        links = _ViewLinks(recorded.parent.copy(), recorded.returns_to.copy())
        _redirect_to_original_views(self.parts[part_index].visits.offsets, links)
        return _ViewLinks._make(map(self.clickstream.context.spill_store.put_array, links))


class TrackerTrainedReconstruction(Reconstruction):
    """The log's page requests. Without `--train`, `auto` is trained on the result of `load_training_views`."""

    def __init__(
        self,
        clickstream: Clickstream,
        options: PathOptions,
        load_training_views: Callable[[], LabeledViews | None],
        inputs: MethodInputs | None = None,
    ) -> None:
        super().__init__(clickstream, options, inputs)
        self._load_training_views = load_training_views

    @override
    def create_method(self) -> Method:
        context = self.method_context
        if context.options.method != "auto" or context.train is not None:
            return super().create_method()
        if self.clickstream.has_referrers and (untrained := Auto(context)).model is None:
            return untrained  # Referrers give every parent, so there is nothing to infer.
        if training_views := self._load_training_views():
            view_count = len(training_views.views.time)
            logger.info("auto learns from %s views that the tracker recorded.", f"{view_count:,}")
        return Auto(replace(context, train=training_views))


@kernel
def _redirect_to_original_views(visit_offsets: Int64Array, links: _ViewLinks) -> None:
    """Clear each link to an earlier visit, and redirect each link to a return to the view that it repeats."""
    for visit in range(len(visit_offsets) - 1):
        for view in range(visit_offsets[visit], visit_offsets[visit + 1]):
            for link in (links.parent, links.returns_to):
                if link[view] < visit_offsets[visit]:
                    link[view] = -1
                elif links.returns_to[link[view]] >= 0:
                    link[view] = links.returns_to[link[view]]
