"""The results of the ingest pipeline."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from footpath.ingest.profile.log_statistics import LogStatistics
from footpath.ingest.requests.drop_counter import DropCounter
from footpath.ingest.requests.string_attributes import StringPools
from footpath.ingest.sources.scanner import ScanStatistics
from footpath.ingest.views.partition_views import PartitionViews
from footpath.model.clickstream import Clickstream
from footpath.model.events import RobotRequests
from footpath.model.site_profile import SiteProfile
from footpath.runtime.arrays import Int64Array, RecordArray, concat_records


@dataclass(frozen=True)
class PipelineResult:
    """The views of people, not yet merged. Each list has an item for each partition."""

    partition_views: list[PartitionViews]
    tracker_requests: list[RecordArray]
    visitor_evidence: list[RecordArray]
    events: list[RecordArray]
    robots: RobotRequests
    pools: StringPools
    site_profile: SiteProfile
    log_statistics: LogStatistics
    drop_counter: DropCounter
    scan_statistics: ScanStatistics
    visit_counts: Int64Array  # The result of `count_limited_visits`, for all partitions.


@dataclass(frozen=True)
class IngestResult:
    """The clickstream of some logs, and the tracker's requests in them."""

    clickstream: Clickstream
    drop_counter: DropCounter
    pools: StringPools
    visitors: list[RecordArray]  # `VISITOR` records for each part of the clickstream.
    tracker_records: list[RecordArray]  # `TRACKER_REQUEST` records for each partition.

    @property
    def has_tracker_requests(self) -> bool:
        return any(map(len, self.tracker_records))

    @cached_property
    def tracker_requests(self) -> pl.DataFrame:
        """The tracker's requests in line order.

        The columns are `query`, `line_position`, `time`, `status`, `client` (a visitor of the clickstream, or
        null), `robot`, and with `keep_addresses` also `address`.
        """
        requests = concat_records(self.tracker_records)
        requests = requests.take(np.argsort(requests["line_position"]))
        identities = np.concatenate([visitors["identity"] for visitors in self.visitors])
        visitor_ids = pl.int_range(len(identities), eager=True)
        columns = {
            "query": self.pools.tracker_queries.to_series().gather(requests["query"]),
            "line_position": requests["line_position"],
            "time": requests["time"],
            "status": requests["status"],
            "client": pl.Series(requests["identity"]).replace_strict(
                identities, visitor_ids, default=None, return_dtype=pl.Int64
            ),
            "robot": np.ascontiguousarray(requests["has_robot_agent"]),
        }
        if self.clickstream.ip_addresses is not None:
            columns["address"] = self.pools.ip_addresses.to_series().gather(requests["ip_address"])
        return pl.DataFrame(columns)
