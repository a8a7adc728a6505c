"""One partition's views, without its request records, and with visitors ordered by their first view."""

from collections.abc import Sequence
from http import HTTPStatus
from typing import NamedTuple

import numpy as np

from footpath.ingest.requests import records
from footpath.ingest.requests.records import ClientRequests
from footpath.ingest.requests.sorting import sort_runs
from footpath.ingest.views.deduplication import SelectedViews
from footpath.runtime.arrays import BoolArray, Int32Array, Int64Array, RecordArray, compute_offsets
from footpath.runtime.jit import kernel
from footpath.runtime.spill import SpillStore

VISITOR = np.dtype(
    [
        ("time", np.int64),  # Of the first view.
        ("line_position", np.int64),  # Of the first view.
        ("identity", np.int64),
        ("household", np.int64),  # Visitors that may be one person share it.
        ("view_count", np.int32),
        ("ip_address", np.int32),
    ]
)
GATHER_BATCH_SIZE = 1 << 20
_SORT_KEY = np.dtype([("time", np.int64), ("line_position", np.int64)])

# Arrays with a row for each view. `time`, `page`, `referrer` and `recovery_percent` are always present, as in
# `SelectedViews`, and so is `is_plain_fetch`. `line_position` and `url` are present on request, and each
# `ColumnGroup` under its name.
type ViewArrays = dict[str, RecordArray]


class PartitionViews(NamedTuple):
    visitors: RecordArray  # `VISITOR` records.
    arrays: ViewArrays  # The views of each visitor in turn.

    @property
    def view_count(self) -> int:
        return len(self.arrays["time"])

    def spill(self, spill_store: SpillStore) -> PartitionViews:
        arrays = {name: spill_store.put_array(array) for name, array in self.arrays.items()}
        return PartitionViews(spill_store.put_array(self.visitors), arrays)

    def filter(self, is_kept: BoolArray) -> PartitionViews:
        """Return the views that `is_kept` selects, and the visitors who have any of them."""
        rows = np.flatnonzero(is_kept)
        offsets = np.searchsorted(rows, compute_offsets(self.visitors["view_count"]))
        remaining = np.flatnonzero(np.diff(offsets))
        visitors = self.visitors.take(remaining)
        visitors["view_count"] = np.diff(offsets)[remaining]
        visitors["time"] = self.arrays["time"][rows[offsets[remaining]]]
        visitors, order = sort_visitors(visitors, offsets[remaining])
        return PartitionViews(visitors, take_views(self.arrays, rows[order]))


def take_views(arrays: ViewArrays, rows: slice | RecordArray) -> ViewArrays:
    return {
        name: array[rows] if isinstance(rows, slice) else array.take(rows) for name, array in arrays.items()
    }


def concat_views(parts: Sequence[ViewArrays]) -> ViewArrays:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def extract_views(
    partition: ClientRequests,
    views: SelectedViews,
    optional_names: Sequence[str],
    spill_store: SpillStore,
    *,
    has_site_keys: bool,
    keep_line_positions: bool,
    keep_urls: bool = False,
) -> PartitionViews:
    """Copy `views` out of `partition` and into `spill_store`, so that the request records can be freed."""
    clients, requests, optional_ids = partition
    with_views = np.flatnonzero(views.view_counts)
    first_views = compute_offsets(views.view_counts)[with_views]
    visitors = np.empty(len(with_views), VISITOR)
    visitors["view_count"] = views.view_counts[with_views]
    visitors["time"] = views.time[first_views]
    visitors["line_position"] = requests["line_position"][views.request_index[first_views]]
    for name in ("identity", "ip_address"):
        visitors[name] = clients[name][with_views]
    visitors["household"] = _compute_households(clients.take(with_views))
    visitors, order = sort_visitors(visitors, first_views)
    request_index = _gather(views.request_index, order, np.int32, spill_store)
    key_type = np.int64 if has_site_keys else np.int32
    sources: dict[str, tuple[RecordArray, Int32Array, type]] = {
        "page": (views.page, order, key_type),
        "referrer": (views.referrer, order, key_type),
        "time": (views.time, order, np.int64),
        "recovery_percent": (views.recovery_percent, order, np.uint8),
    }
    sources["is_plain_fetch"] = (_is_plain_fetch(requests, views, spill_store), order, np.bool_)
    if keep_line_positions:
        sources["line_position"] = (requests["line_position"], request_index, np.int64)
    if keep_urls:
        sources["url"] = (requests["url"], request_index, np.int32)
    for column, name in enumerate(optional_names):
        sources[name] = (optional_ids[:, column], request_index, np.int32)
    arrays = {name: spill_store.put_array(_gather(*source, spill_store)) for name, source in sources.items()}
    return PartitionViews(spill_store.put_array(visitors), arrays)


def _compute_households(clients: RecordArray) -> Int64Array:
    """Return each client's address hash. One person has many CDN addresses, and many share a private one."""
    households = np.where(
        clients["flags"] & records.IS_PRIVATE_ADDRESS, clients["identity"], clients["address_hash"]
    )
    return np.where(clients["flags"] & records.IS_CDN_ADDRESS, clients["agent_hash"], households)


def _is_plain_fetch(requests: RecordArray, views: SelectedViews, spill_store: SpillStore) -> BoolArray:
    """Return `Clickstream.is_plain_fetch` for `views`."""
    role, status, flags = (
        _gather(requests[name], views.request_index, np.uint16, spill_store)
        for name in ("role", "status", "flags")
    )
    is_page = (role == records.PAGE) & ((status == HTTPStatus.OK) | (status == HTTPStatus.NOT_MODIFIED))
    is_direct = flags & (records.WAS_POSTED | records.IS_RENAMED | records.IS_SCRIPTED) == 0
    return np.asarray(is_page & is_direct & (views.recovery_percent == 0))


def _gather(column: RecordArray, rows: Int32Array, dtype: type, spill_store: SpillStore) -> RecordArray:
    """Return `column[rows]`. One visitor may have millions of rows on disk, so they are read in batches."""
    gathered: RecordArray = np.empty(len(rows), dtype)
    for first in range(0, len(rows), GATHER_BATCH_SIZE):
        if len(rows) > GATHER_BATCH_SIZE:
            spill_store.release_pages()
        gathered[first : first + GATHER_BATCH_SIZE] = column[rows[first : first + GATHER_BATCH_SIZE]]
    return gathered


def sort_visitors(visitors: RecordArray, first_views: Int64Array) -> tuple[RecordArray, Int32Array]:
    """Sort `visitors` by their first view. Return them, and the rows of their views in the new order."""
    times = np.ascontiguousarray(visitors["time"])
    order = np.argsort(times)
    times = times.take(order)
    if len(ties := np.flatnonzero(times[1:] == times[:-1])):
        keys, payload = np.empty(len(order), _SORT_KEY), order.astype(np.int32).reshape(-1, 1)
        keys["time"], keys["line_position"] = times, visitors["line_position"][order]
        sort_runs(keys, np.delete(np.arange(len(order) + 1), ties + 1), payload)
        order = payload[:, 0].astype(np.int64)
    visitors = visitors.take(order)
    return visitors, list_view_rows(visitors, first_views.take(order))


def list_view_rows(visitors: RecordArray, first_views: Int64Array) -> Int32Array:
    """Return the rows of each visitor's views in turn, given the row of each visitor's first view."""
    rows = np.empty(int(visitors["view_count"].sum()), np.int32)
    _fill_view_rows(visitors, first_views, rows)
    return rows


@kernel
def _fill_view_rows(visitors: RecordArray, first_views: Int64Array, rows: Int32Array) -> None:
    index = 0
    for visitor in range(len(visitors)):
        for view in range(visitors[visitor].view_count):
            rows[index] = first_views[visitor] + view
            index += 1
