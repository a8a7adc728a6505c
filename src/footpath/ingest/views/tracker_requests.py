"""Extracts the tracker's requests from a partition, for the `tracker` package to interpret."""

import numpy as np

from footpath.ingest.requests import records
from footpath.ingest.requests.records import ClientRequests
from footpath.runtime.arrays import RecordArray

TRACKER_REQUEST = np.dtype(
    [
        ("line_position", np.int64),
        ("time", np.int64),
        ("identity", np.int64),
        ("query", np.int32),  # An ID in `StringPools.tracker_queries`.
        ("status", np.int32),
        ("ip_address", np.int32),
        ("has_robot_agent", np.bool_),
    ],
    align=True,
)


def extract_tracker_requests(partition: ClientRequests) -> RecordArray:
    """Return the `TRACKER_REQUEST` records of `partition`, robots' included."""
    rows = np.flatnonzero(partition.requests["role"] == records.TRACKER)
    result = np.empty(len(rows), TRACKER_REQUEST)
    if len(rows):
        requests, offsets = partition.requests.take(rows), records.compute_request_offsets(partition.clients)
        clients = partition.clients.take(np.searchsorted(offsets, rows, "right") - 1)
        for name in ("line_position", "time", "status"):
            result[name] = requests[name]
        result["query"] = requests["target"]
        result["identity"], result["ip_address"] = clients["identity"], clients["ip_address"]
        flags = clients["flags"]
        is_program = flags & (records.HAS_UNKNOWN_AGENT | records.LOADED_CODE) == records.HAS_UNKNOWN_AGENT
        result["has_robot_agent"] = is_program | (flags & records.HAS_ROBOT_AGENT != 0)
    return result
