"""The `views`, `visits` and `paths` tables, each as one or more batches of rows."""

from collections.abc import Collection, Iterator
from itertools import chain, pairwise

import numpy as np
import polars as pl

from footpath.model.clickstream import FIRST_SOURCE, Clickstream
from footpath.model.columns import VIEW_COLUMNS
from footpath.paths.method import Parents, Paths
from footpath.paths.parts import Part
from footpath.paths.reconstruction import Reconstruction
from footpath.runtime.arrays import Int32Array, Int64Array, expand_offsets
from footpath.visits.attributes import ATTRIBUTES, COLUMN_KEYS

# One visitor may have millions of views, so a part's rows are built in batches of these sizes.
VIEWS_PER_BATCH = 1 << 19
PATH_PAGES_PER_BATCH = 1 << 20

_CONFIDENCE_DECIMALS = 4
_FIRST_VISIT_COLUMNS = ("visit", "visitor", "start", "end", "views", "entry", "exit", "source", "address")


def iter_view_batches(reconstruction: Reconstruction) -> Iterator[pl.DataFrame]:
    """Return a row for each view. The clickstream's optional columns come last."""
    clickstream = reconstruction.clickstream
    # By referrer code, from the lowest: the external hosts, null for the other codes, and the pages.
    min_referrer = FIRST_SOURCE + 1 - len(clickstream.sources)
    hosts = clickstream.sources.cast(pl.String).reverse()
    referrer_names = pl.concat([hosts, hosts.clear(-FIRST_SOURCE - 1), clickstream.pages], rechunk=True)

    def build_batch(part: Part, parents: Parents, first_row: int) -> pl.DataFrame:
        end_row = min(first_row + VIEWS_PER_BATCH, len(parents.parent))
        batch, rows = slice(first_row, end_row), np.arange(first_row, end_row)
        parent = parents.parent[batch]
        recovery_percent = np.zeros(len(rows), np.uint8)
        if clickstream.recovery_percent is not None:
            recovery_percent = clickstream.recovery_percent[part.index][part.get_original_rows(rows)]
        # A recovered view's parent is right only if the view took place.
        view_probability = np.where(recovery_percent > 0, recovery_percent / 100, 1)
        confidence = (parents.confidence[batch] * view_probability).round(_CONFIDENCE_DECIMALS)
        columns = {
            "view": part.get_view_ids(rows),
            "visitor": part.get_visitor_ids(_expand_range(part.views.visitor_offsets, first_row, end_row)),
            "visit": part.get_visit_ids(_expand_range(part.visits.offsets, first_row, end_row)),
            "time": to_utc_series(part.views.time[batch]),
            "page": clickstream.pages.gather(part.views.page[batch]),
            "parent": part.get_view_ids(parent),  # Meaningless for entries, which become null below.
            "confidence": pl.Series(confidence, nan_to_null=True),
        }
        frame = pl.DataFrame(columns).with_columns(pl.when(pl.Series(parent >= 0)).then("parent"))
        optional_columns = {
            column.name: clickstream.columns[column.name].take(part.index, part.get_original_rows(rows))
            if column.name in clickstream.columns
            else pl.lit(None, column.dtype)
            for column in VIEW_COLUMNS
            if column.is_shown
        }
        return _add_visitor_columns(frame, clickstream).with_columns(
            referrer=referrer_names.gather(part.views.referrer[batch] - min_referrer),
            **optional_columns,
            is_recovered=recovery_percent > 0,
        )

    def iter_part_batches(part: Part, parents: Parents) -> Iterator[pl.DataFrame]:
        """Build the first batch on the worker thread, and the others on demand."""
        later_rows = range(VIEWS_PER_BATCH, len(parents.parent), VIEWS_PER_BATCH)
        return chain([build_batch(part, parents, 0)], (build_batch(part, parents, row) for row in later_rows))

    return chain.from_iterable(reconstruction.iter_views(iter_part_batches))


def iter_visit_batches(
    reconstruction: Reconstruction, attribute_keys: Collection[str] = COLUMN_KEYS
) -> Iterator[pl.DataFrame]:
    """Return a row for each visit. Of the attributes, only those in `attribute_keys` are computed."""
    clickstream = reconstruction.clickstream
    attributes = {key: reconstruction.attributes.get_values(key) for key in attribute_keys}
    names = [*_FIRST_VISIT_COLUMNS, *ATTRIBUTES]

    def build_batch(part: Part) -> pl.DataFrame:
        views, offsets = part.visits
        first_rows, last_rows = offsets[:-1], offsets[1:] - 1
        columns = {
            "visit": part.get_visit_ids(np.arange(len(first_rows))),
            "visitor": part.get_visitor_ids(expand_offsets(views.visitor_offsets)[first_rows]),
            "start": to_utc_series(views.time[first_rows]),
            "end": to_utc_series(views.time[last_rows]),
            **{key: values.decode(part) for key, values in attributes.items()},
        }
        frame = _add_visitor_columns(pl.DataFrame(columns), clickstream)
        return frame.select(sorted(frame.columns, key=names.index))

    return reconstruction.iter_visits(build_batch)


def iter_path_batches(reconstruction: Reconstruction) -> Iterator[pl.DataFrame]:
    """Return a row for each path."""
    clickstream = reconstruction.clickstream

    def build_batch(part: Part, paths: Paths, first_path: int, end_path: int) -> pl.DataFrame:
        offsets = paths.offsets[first_path : end_path + 1]
        first_rows = paths.rows[offsets[:-1]]
        page = part.views.page[paths.rows[offsets[0] : offsets[-1]]]
        columns = {
            "visitor": part.get_visitor_ids(_find_runs(part.views.visitor_offsets, first_rows)),
            "visit": part.get_visit_ids(_find_runs(part.visits.offsets, first_rows)),
            "start": to_utc_series(part.views.time[first_rows]),
            "pages": build_page_lists(offsets - offsets[0], page, clickstream.pages),
        }
        return _add_visitor_columns(pl.DataFrame(columns), clickstream)

    def iter_part_batches(part: Part, paths: Paths) -> Iterator[pl.DataFrame]:
        """Build the first batch on the worker thread, and the others on demand."""
        path_count = len(paths.offsets) - 1
        page_bounds = np.arange(PATH_PAGES_PER_BATCH, paths.offsets[-1], PATH_PAGES_PER_BATCH)
        cuts = np.searchsorted(paths.offsets, page_bounds)
        first_range, *later_ranges = pairwise([0, *np.unique(cuts[cuts < path_count]).tolist(), path_count])
        later_batches = (build_batch(part, paths, *path_range) for path_range in later_ranges)
        return chain([build_batch(part, paths, *first_range)], later_batches)

    return chain.from_iterable(reconstruction.iter_paths(iter_part_batches))


def to_utc_series(microseconds: Int64Array) -> pl.Series:
    """Convert `microseconds` since 1970 to a UTC datetime column."""
    return pl.Series(microseconds).cast(pl.Datetime("us", "UTC"))


def get_source_names(referrer: Int32Array, clickstream: Clickstream) -> pl.Series:
    """Return the host name of each external `referrer`, and null for the others."""
    null_and_sources = pl.concat([pl.Series([None], dtype=pl.String), clickstream.sources], rechunk=True)
    return null_and_sources.gather(np.maximum(FIRST_SOURCE + 1 - referrer, 0))


def build_page_lists(offsets: Int64Array, page: Int32Array, pages: pl.Series) -> pl.Series:
    """Return a list of names from `pages` for each run of `page` IDs. No run may be empty."""
    return build_lists(offsets, pages.gather(page))


def build_lists(offsets: Int64Array, values: pl.Series) -> pl.Series:
    """Return a list for each run of `values`. No run may be empty."""
    flat = pl.DataFrame({"run": expand_offsets(offsets), "pages": values}).set_sorted("run")
    return flat.group_by("run", maintain_order=True).agg("pages")["pages"]


def _expand_range(offsets: Int64Array, first_row: int, end_row: int) -> Int32Array:
    """Return the index of the run in `offsets` that contains each row from `first_row` to `end_row`."""
    return expand_offsets(offsets.clip(first_row, end_row))


def _find_runs(offsets: Int64Array, rows: Int32Array) -> Int32Array:
    """Return the index of the run in `offsets` that contains each of `rows`, which lie close together."""
    first_row, end_row = int(rows.min(initial=offsets[-1])), int(rows.max(initial=0)) + 1
    return _expand_range(offsets, first_row, end_row)[rows - first_row]


def _add_visitor_columns(frame: pl.DataFrame, clickstream: Clickstream) -> pl.DataFrame:
    """Add `address`, and replace visitor IDs by a table's own identifiers, if `clickstream` has them."""
    visitor_ids = frame["visitor"]
    if clickstream.ip_addresses is not None:
        frame = frame.with_columns(address=clickstream.ip_addresses.gather(visitor_ids))
    if clickstream.visitor_names is not None:
        frame = frame.with_columns(visitor=clickstream.visitor_names.gather(visitor_ids))
    return frame
