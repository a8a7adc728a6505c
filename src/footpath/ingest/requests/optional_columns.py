"""Gives each request record the IDs of its values for the optional columns of `model.columns`."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np
import polars as pl

from footpath.ingest.requests import records
from footpath.ingest.requests.records import ClientRequests
from footpath.model.columns import COLUMN_GROUPS, TAGGED_TARGET, ColumnGroup
from footpath.runtime.arrays import Int32Array
from footpath.runtime.durations import SECOND
from footpath.runtime.hashing import StringPool
from footpath.urls.parameters import TAGGED_URL

_MAX_REDIRECT_DELAY = 5 * SECOND
_MAX_REDIRECT_COUNT = 5


def select_groups(origins: Collection[str]) -> tuple[ColumnGroup, ...]:
    """Return the groups that any of `origins` can fill."""
    return tuple(group for group in COLUMN_GROUPS if any(origin in origins for origin in group.origins))


def encode_strings(
    origin: str, strings: pl.Series, groups: Sequence[ColumnGroup], pool: StringPool
) -> Int32Array:
    """Return IDs in `pool`, with a row for each of `strings` from `origin` and a column for each of `groups`."""
    value_ids = np.zeros((len(strings), len(groups)), np.int32)
    has_value = strings.str.contains(TAGGED_URL) if origin == TAGGED_TARGET else strings != ""
    if len(rows := has_value.arg_true().to_numpy()):
        for index, group in enumerate(groups):
            if origin in group.origins:
                value_ids[rows, index] = pool.intern(group.parse(origin, strings.gather(rows)))
    return value_ids


def gather_value_ids(
    groups: Sequence[ColumnGroup], lines: Int32Array, origins: Iterable[tuple[str, Int32Array, Int32Array]]
) -> Int32Array:
    """Return the `optional_ids` of `lines`.

    Each of `origins` is a name, the result of `encode_strings` by string ID, and the string ID of each line.
    """
    tables = {origin: (value_ids, string_ids) for origin, value_ids, string_ids in origins}
    optional_ids = np.zeros((len(lines), len(groups)), np.int32)
    for index, group in enumerate(groups):
        for value_ids, string_ids in (
            tables[origin] for origin in reversed(group.origins) if origin in tables
        ):
            if (column := value_ids[:, index]).any():
                line_ids = np.ascontiguousarray(column).take(string_ids.take(lines))
                np.copyto(optional_ids[:, index], line_ids, where=line_ids != 0)
    return optional_ids


def correct_value_ids(
    partition: ClientRequests, groups: Sequence[ColumnGroup], recovered_rows: Int32Array
) -> None:
    """Make `partition.optional_ids` describe the views that its requests give.

    `recovered_rows` are the requests whose lines recovered views take, which may be those of subresources.
    """
    subresource_rows = recovered_rows[records.IS_SUBRESOURCE[partition.requests["role"][recovered_rows]]]
    for index, group in enumerate(groups):
        if not group.columns[0].describes_client:
            partition.optional_ids[subresource_rows, index] = 0
        if TAGGED_TARGET in group.origins:
            _carry_over_redirects(partition, partition.optional_ids[:, index])


def _carry_over_redirects(partition: ClientRequests, tag_ids: Int32Array) -> None:
    """A redirect often drops the query, so its destination inherits its campaign tags."""
    requests, rows = partition.requests, np.flatnonzero(tag_ids)
    for _ in range(_MAX_REDIRECT_COUNT):
        if not len(rows := rows[requests["role"][rows] == records.REDIRECT]):
            return
        rows = rows[~np.isin(rows + 1, records.compute_request_offsets(partition.clients))]
        is_prompt = requests["time"][rows + 1] - requests["time"][rows] <= _MAX_REDIRECT_DELAY
        rows = rows[is_prompt & (tag_ids[rows + 1] == 0)] + 1
        tag_ids[rows] = tag_ids[rows - 1]
