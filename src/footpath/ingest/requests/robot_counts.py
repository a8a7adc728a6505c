"""Counts the requests of the robots that their agents identify, which leave no request records."""

import numpy as np

from footpath.ingest.parsing.interning import AGENT_COLUMN, HOST_COLUMN, TARGET_COLUMN
from footpath.ingest.parsing.values import OTHER_METHOD, POST
from footpath.ingest.requests import kinds
from footpath.ingest.requests.string_attributes import StringAttributes
from footpath.ingest.sources.scanner import RequestBatch
from footpath.model import drop_reasons
from footpath.model.events import ROBOT_COUNT
from footpath.runtime.arrays import Int64Array, RecordArray, pack_pair, unpack_pairs
from footpath.runtime.jit import kernel


def count_robot_requests(
    batch: RequestBatch, attributes: StringAttributes, since: int, until: int
) -> RecordArray:
    """Return `ROBOT_COUNT` records for the lines of `batch` in the period. It must not be classified yet."""
    keys = np.empty(len(batch.line_position), np.int64)
    distinct_keys, key_counts = np.unique(
        keys[: _fill_robot_keys(batch, attributes, since, until, keys)], return_counts=True
    )
    counts = np.empty(len(distinct_keys), ROBOT_COUNT)
    agents, shifted_urls = unpack_pairs(distinct_keys)
    counts["agent"], counts["url"], counts["count"] = agents, shifted_urls - 1, key_counts
    return counts


@kernel
def _fill_robot_keys(
    batch: RequestBatch, attributes: StringAttributes, since: int, until: int, keys: Int64Array
) -> int:
    """Fill `keys` with the agent of each request, and 1 plus the URL that it read or 0. Return their count."""
    ids, key_count = batch.string_ids, 0
    for line in range(len(keys)):
        if batch.drop_reason[line] != drop_reasons.VIEW:
            continue
        agent = attributes.robot_agent[ids[AGENT_COLUMN, line]]
        if agent == 0 or attributes.is_other_site[ids[HOST_COLUMN, line]]:
            continue
        target, status, method = ids[TARGET_COLUMN, line], batch.status[line], batch.method[line]
        is_read = (
            (status == 200 or status == 206 or status == 304) and method != POST and method != OTHER_METHOD
        )
        url = (
            attributes.target[target]
            if is_read and kinds.IS_NAVIGABLE[attributes.target_kind[target]]
            else -1
        )
        keys[key_count] = pack_pair(agent, max(url, -1) + 1)
        key_count += since <= batch.time[line] < until
    return key_count
