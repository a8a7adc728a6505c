"""The tracker's requests in a log, and how they change what `Traffic` computes."""

from collections.abc import Iterator
from functools import cached_property
from typing import NoReturn

import polars as pl

from footpath.ingest.result import IngestResult
from footpath.model.clickstream import Clickstream
from footpath.model.labeled_views import LabeledViews
from footpath.options.paths import PathOptions
from footpath.options.reading import ReadOptions
from footpath.paths.inputs import MethodInputs
from footpath.paths.reconstruction import Reconstruction
from footpath.paths.tables import iter_view_batches
from footpath.runtime.errors import InputError, UsageError
from footpath.tracker.reader import TrackedViews, read_tracked_views
from footpath.tracker.reconstruction import TrackedReconstruction, TrackerTrainedReconstruction


class Recording:
    """With `options.tracked`, the tracker's views replace the log's. Otherwise they train `auto`.

    In both cases they are the default truth of `evaluate`.
    """

    def __init__(self, ingest_result: IngestResult | None, options: ReadOptions) -> None:
        """Raise `InputError` if there are no tracker requests. `ingest_result` is None for a table."""
        if ingest_result is None or not ingest_result.has_tracker_requests:
            raise InputError(
                "the input",
                "it has no request for px.gif with a _vID. `footpath tracker` sets the tracker up;"
                " the log must keep its requests, with their queries.",
            )
        self._ingest_result, self._options = ingest_result, options
        self.log_clickstream = ingest_result.clickstream

    def __reduce__(self) -> NoReturn:
        raise UsageError("a Traffic with tracker requests cannot be pickled; pickle its tables instead")

    @property
    def clickstream(self) -> Clickstream:
        """The views to analyse."""
        return self._tracked_views.clickstream if self._options.tracked else self.log_clickstream

    def create_reconstruction(
        self, clickstream: Clickstream, options: PathOptions, inputs: MethodInputs
    ) -> Reconstruction:
        """Return a reconstruction of `clickstream`, which must be `self.clickstream`."""
        if self._options.tracked:
            return TrackedReconstruction(self._tracked_views, options, inputs)
        return TrackerTrainedReconstruction(clickstream, options, self.build_labeled_views, inputs)

    def iter_view_batches(self, reconstruction: Reconstruction) -> Iterator[pl.DataFrame]:
        """Return the batches of the `views` table, with `returns_to` if they are the tracker's views."""
        batches = iter_view_batches(reconstruction)
        if isinstance(unfiltered := reconstruction.unfiltered, TrackedReconstruction):
            return map(unfiltered.add_returns_column, batches)
        return batches

    def build_labeled_views(self, include_returns: bool = False) -> LabeledViews | None:
        """Return the tracked views of the visitors that the log has too, or None if there are none."""
        labeled = TrackedReconstruction(self._tracked_views, PathOptions()).build_labeled_views(
            include_returns
        )
        return labeled if len(labeled.views.time) else None

    @cached_property
    def _tracked_views(self) -> TrackedViews:
        return read_tracked_views(self._ingest_result, self._options)
