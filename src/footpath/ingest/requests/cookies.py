"""Gives requests that lack the visitor cookie to the visitor who sent it from the same address and agent.

The first request of a visit precedes the response that sets the cookie, and older files may lack the column.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from footpath.ingest.requests import records
from footpath.ingest.requests.records import ClientRequests, RequestChunk
from footpath.runtime.arrays import Int64Array, RecordArray, expand_offsets, isin
from footpath.runtime.durations import MINUTE

_MAX_COOKIE_DELAY = 30 * MINUTE  # From a request without the cookie to the first request with it.
_NO_TIME = np.iinfo(np.int64).max
_ADDRESS_FLAGS = np.uint16(records.IS_CDN_ADDRESS | records.IS_PRIVATE_ADDRESS)


def list_cookie_uses(data: ClientRequests) -> pl.DataFrame:
    """Return a row for each client with a cookie: its `device`, `identity`, `ip_bucket` and first `time`."""
    clients = data.clients
    times = np.full(len(clients), _NO_TIME)
    np.minimum.at(times, expand_offsets(records.compute_request_offsets(clients)), data.requests["time"])
    uses = pl.DataFrame(
        {
            "device": _compute_device_keys(clients),
            "identity": clients["identity"],
            "ip_bucket": clients["ip_bucket"],
            "time": times,
        }
    )
    return uses.filter(clients["flags"] & records.HAS_VISITOR_KEY != 0)


def merge_cookie_uses(uses: Sequence[pl.DataFrame]) -> pl.DataFrame | None:
    """Return one row for each device and cookie, in time order, or None if no request has the cookie."""
    if not any(map(len, uses)):
        return None
    merged = pl.concat(uses).group_by("device", "identity").agg(pl.col("ip_bucket", "time").min())
    return merged.with_columns(is_only_cookie=pl.len().over("device") == 1).sort("time", "identity")


def join_cookie_visitors(chunk: RequestChunk, uses: pl.DataFrame) -> RequestChunk:
    """Return `chunk` with its cookieless requests reassigned, given the result of `merge_cookie_uses`.

    A device with one cookie is one visitor. On a device with several, a request belongs to the next new one.
    """
    clients, devices = chunk.data.clients, _compute_device_keys(chunk.data.clients)
    lacks_cookie = clients["flags"] & records.HAS_VISITOR_KEY == 0
    uses = uses.filter(isin(uses["device"].to_numpy(), devices[lacks_cookie]))
    if not len(uses):
        return chunk
    clients = clients.copy()
    candidates = pl.DataFrame({"device": devices}).with_row_index("client").filter(lacks_cookie)
    whole_clients = candidates.join(uses.filter("is_only_cookie"), "device")
    _assign_cookies(clients, whole_clients["client"].to_numpy(), whole_clients)

    request_clients = expand_offsets(records.compute_request_offsets(clients))
    shared_uses = uses.filter(~pl.col("is_only_cookie"))
    rows = np.flatnonzero((lacks_cookie & isin(devices, shared_uses["device"].to_numpy()))[request_clients])
    requests = pl.DataFrame(
        {"row": rows, "device": devices[request_clients[rows]], "time": chunk.data.requests["time"][rows]}
    )
    moved = requests.sort("time").join_asof(
        shared_uses,
        on="time",
        by="device",
        strategy="forward",
        tolerance=_MAX_COOKIE_DELAY,
        check_sortedness=False,
    )
    moved = moved.drop_nulls("identity")
    rows = moved["row"].to_numpy()
    # Each moved request gets a client record of its own. The evidence of the whole client cannot be divided.
    new_clients = clients.take(request_clients[rows])
    new_clients["flags"] = new_clients["probe_score"] = 0
    _assign_cookies(new_clients, np.arange(len(rows)), moved)
    request_clients[rows] = len(clients) + np.arange(len(rows))
    return sort_by_bucket(chunk.data, np.concatenate([clients, new_clients]), request_clients)


def _compute_device_keys(clients: RecordArray) -> Int64Array:
    return np.asarray(clients["address_hash"] + clients["agent_hash"])


def _assign_cookies(clients: RecordArray, rows: RecordArray, uses: pl.DataFrame) -> None:
    for name in ("identity", "ip_bucket"):
        clients[name][rows] = uses[name].to_numpy()
    clients["flags"][rows] &= ~_ADDRESS_FLAGS


def sort_by_bucket(data: ClientRequests, clients: RecordArray, request_clients: RecordArray) -> RequestChunk:
    """Return a chunk of `clients`, where `request_clients` is the index of the client of each request."""
    clients["request_count"] = np.bincount(request_clients, minlength=len(clients))
    client_order = np.argsort(records.compute_buckets(clients["identity"]), kind="stable")
    rows = np.argsort(np.argsort(client_order)[request_clients], kind="stable")
    return RequestChunk.from_sorted(
        ClientRequests(clients.take(client_order), data.requests.take(rows), data.optional_ids[rows])
    )
