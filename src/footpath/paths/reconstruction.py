"""The visits, parents and paths of a clickstream under one split and method, computed on demand."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import override

import numpy as np
import polars as pl

from footpath.model import drop_reasons
from footpath.model.clickstream import Clickstream, DropCounts, Views
from footpath.options.paths import PathOptions
from footpath.paths.counting import prepare_path_listing
from footpath.paths.inputs import MethodInputs
from footpath.paths.method import LazyPaths, Method, MethodContext, Parents, Paths
from footpath.paths.parts import Part, select_part_parents, select_part_views
from footpath.paths.registry import METHODS, create_path_method
from footpath.runtime.arrays import BoolArray, Int64Array
from footpath.visits.attributes import VisitAttributes
from footpath.visits.events import select_events
from footpath.visits.split import Visits

__all__ = ["Part", "Reconstruction"]


class Reconstruction:
    """The only way in which analyses read visits, so that `select_visits` applies to all of them.

    Each `map_*` method calls a function on every part in parallel, and returns the results in part order.
    The `iter_*` methods hold only a few results at a time. Visits and parents are computed once.

    A subclass may override `create_method`, `cut_visits`, `find_parents` and `get_click_mask`. The last
    three run on worker threads.
    """

    def __init__(
        self,
        clickstream: Clickstream,
        options: PathOptions,
        inputs: MethodInputs | None = None,
        view_parts: list[Views] | None = None,
    ) -> None:
        """Learn the split. Several reconstructions of one `clickstream` can share `inputs`.

        With `view_parts`, the split and method are learned from `clickstream`, but applied to those views.
        """
        inputs = inputs or MethodInputs.read(clickstream, options.links, options.train)
        self.clickstream = clickstream
        self.split_rules = options.split or METHODS[options.method].default_split
        self.method_context = MethodContext(
            clickstream, inputs.get_split(self.split_rules), inputs.links, inputs.train, options
        )
        self._view_parts = view_parts or clickstream.parts
        self._parents_by_part_index: dict[int, Parents] = {}

    def create_method(self) -> Method:
        """Return the path method, which learns from the whole log."""
        return create_path_method(self.method_context)

    def cut_visits(self, part_index: int, views: Views) -> Visits:
        """Return the visits in the `views` of one part."""
        return self.method_context.split.cut_visits(views)

    def find_parents(self, part: Part) -> Parents:
        """Return the parent of every view of a whole `part`."""
        return self.method.find_parents(part.visits)

    def get_click_mask(self, part: Part) -> BoolArray | None:
        """Return which views of a whole `part` are entries or clicks, or None if all are.

        The others, such as pages that Back showed again, are omitted from `map_parents` and from paths.
        They must be neither parents nor the first view of a visit.
        """
        return None

    @cached_property
    def method(self) -> Method:
        return self.create_method()

    @cached_property
    def parts(self) -> list[Part]:
        """The selected visits, with one part, which may be empty, for each part of the clickstream."""
        context = self.clickstream.context

        def cut_part(index: int) -> Visits:
            views, offsets = self.cut_visits(index, self._view_parts[index])
            return Visits(views, context.spill_store.put_array(offsets))

        parts = []
        first_visitor = first_visit = first_view = 0
        part_indices = range(len(self._view_parts))
        for index, visits in enumerate(context.map_parallel(cut_part, part_indices, "Cutting visits")):
            parts.append(Part(index, visits, first_visitor, first_visit, first_view))
            first_visitor += len(visits.views.visitor_offsets) - 1
            first_visit += len(visits.offsets) - 1
            first_view += len(visits.views.time)
        return parts

    @property
    def unfiltered(self) -> Reconstruction:
        """The reconstruction before any `select_visits`, for facts about the site rather than about visits."""
        return self

    @cached_property
    def attributes(self) -> VisitAttributes:
        """The attributes of visits, which every selection shares."""
        return VisitAttributes(self.clickstream, self.parts, self.method_context.split.stay)

    def get_events(self, part: Part) -> pl.DataFrame:
        """Return the errors and form submissions in the visits of `part`: the fields of `EVENT`, and `visit`.

        `visitor`, `visit` and `next_row` are indices within `part`. It may be called on worker threads.
        """
        return select_events(self.attributes.get_events(part.index), part)

    @property
    def drop_counts(self) -> DropCounts:
        """The accounting of the input, in which the views of unselected visits are dropped."""
        counts = self.clickstream.drop_counts
        if filtered_count := self.unfiltered.view_count - self.view_count:
            dropped = counts.dropped | {drop_reasons.NAMES[drop_reasons.FILTERED]: filtered_count}
            return DropCounts(counts.lines, drop_reasons.sort_by_count(dropped))
        return counts

    @property
    def view_count(self) -> int:
        """The number of views in the selected visits."""
        return sum(len(views.time) for views in self._view_parts)

    @cached_property
    def views_per_page(self) -> Int64Array:
        """The number of views of each page in the selected visits. Callers must not modify it."""
        if self._view_parts is self.clickstream.parts:
            return self.clickstream.views_per_page
        return replace(self.clickstream, parts=self._view_parts).views_per_page

    def select_visits(self, masks: Sequence[BoolArray]) -> Reconstruction:
        """Return a reconstruction of some whole visits, which keep their IDs, sources and parents.

        `masks` has one flag for each visit of each part, as a function given to `map_visits` would see them.
        The result shares the split, the method and the parents, which are learned from the whole log.
        """
        return _Selection(self, masks)

    def map_visits[Result](self, function: Callable[[Part], Result]) -> list[Result]:
        """Call `function` with each part. This does not create the method."""
        return self.clickstream.context.map_parallel(function, self.parts)

    def map_parents[Result](self, function: Callable[[Part, Parents], Result]) -> list[Result]:
        """Call `function` with each part's entries and clicks, and their parents. No limit applies."""
        return self.clickstream.context.map_parallel(
            self._bind_parents(function), self._click_parts, "Finding parents"
        )

    def map_paths[Result](self, function: Callable[[Part, Paths], Result]) -> list[Result]:
        """Call `function` with each part and its paths. Raise `LimitError` if they exceed `max_listed`."""
        return list(self.iter_paths(function))

    def iter_visits[Result](self, function: Callable[[Part], Result]) -> Iterator[Result]:
        """The streaming form of `map_visits`."""
        return self.clickstream.context.iter_parallel(function, self.parts, "Listing visits")

    def iter_views[Result](self, function: Callable[[Part, Parents], Result]) -> Iterator[Result]:
        """The streaming form of `map_parents`, which also includes the views that are not clicks."""
        return self.clickstream.context.iter_parallel(
            self._bind_parents(function), self.parts, "Listing views"
        )

    def iter_paths[Result](self, function: Callable[[Part, Paths], Result]) -> Iterator[Result]:
        """The streaming form of `map_paths`."""
        lazy_paths = self._lazy_paths
        return self.clickstream.context.iter_parallel(
            lambda part: function(part, lazy_paths[part.index]()), self._click_parts, "Listing paths"
        )

    @cached_property
    def _click_parts(self) -> list[Part]:
        """`parts`, reduced to entries and clicks."""

        def select_clicks(part: Part) -> Part:
            if (click_mask := self.get_click_mask(part)) is None:
                return part
            return select_part_views(part, click_mask, self.clickstream.context.spill_store)

        return self.map_visits(select_clicks)

    @cached_property
    def _lazy_paths(self) -> list[LazyPaths]:
        return prepare_path_listing(self.method, self._click_parts, self._get_parents)

    def _bind_parents[Result](self, function: Callable[[Part, Parents], Result]) -> Callable[[Part], Result]:
        """Return `function` with its second argument supplied."""
        _ = self.method  # Created here, and not by several worker threads at once.
        return lambda part: function(part, self._get_parents(part))

    def _get_parents(self, part: Part) -> Parents:
        """Return the parents of `part`, which may be a selection."""
        return select_part_parents(part, self._get_whole_part_parents(part.index))

    def _get_whole_part_parents(self, part_index: int) -> Parents:
        if part_index not in self._parents_by_part_index:
            parent, confidence = self.find_parents(self.parts[part_index])
            put_array = self.clickstream.context.spill_store.put_array
            self._parents_by_part_index[part_index] = Parents(put_array(parent), put_array(confidence))
        return self._parents_by_part_index[part_index]


class _Selection(Reconstruction):
    """Some visits of a `source` reconstruction, which does all the learning and finds all the parents."""

    def __init__(self, source: Reconstruction, masks: Sequence[BoolArray]) -> None:
        expected_shapes = [(len(part.visits.offsets) - 1,) for part in source.parts]
        if [mask.shape for mask in masks] != expected_shapes or any(mask.dtype != np.bool_ for mask in masks):
            raise ValueError(f"masks must be Boolean arrays with the shapes {expected_shapes}")
        self.clickstream = source.clickstream
        self.split_rules = source.split_rules
        self.method_context = source.method_context
        self.attributes = source.attributes
        self._source, self._visit_masks = source, masks
        self.parts = source.map_visits(self._select_part)
        self._view_parts = [part.views for part in self.parts]

    @property
    @override
    def unfiltered(self) -> Reconstruction:
        return self._source.unfiltered

    @override
    def create_method(self) -> Method:
        return self._source.method

    @cached_property
    @override
    def _click_parts(self) -> list[Part]:
        def select_clicks(part: Part) -> Part:
            has_only_clicks = part is self._source.parts[part.index]
            return self.parts[part.index] if has_only_clicks else self._select_part(part)

        return self.clickstream.context.map_parallel(select_clicks, self._source._click_parts)

    @override
    def _get_whole_part_parents(self, part_index: int) -> Parents:
        return self._source._get_whole_part_parents(part_index)

    def _select_part(self, part: Part) -> Part:
        view_mask = np.repeat(self._visit_masks[part.index], np.diff(part.visits.offsets))
        return select_part_views(part, view_mask, self.clickstream.context.spill_store)
