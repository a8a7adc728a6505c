"""The interface through which the pipeline runs its stages."""

from collections.abc import Sequence
from typing import Protocol

import polars as pl

from footpath.ingest.learning.relabeling import SiteModel
from footpath.ingest.profile.log_statistics import LogStatistics
from footpath.ingest.profile.partition_statistics import PartitionStatistics, ScanSummary
from footpath.ingest.requests.partitions import BucketRange
from footpath.ingest.requests.records import ClientRequests, RequestChunk
from footpath.ingest.requests.string_attributes import StringPools
from footpath.ingest.sources.inspection import Source
from footpath.ingest.stages import FilteredPartition, ScanResult
from footpath.runtime.arrays import Int32Array, Int64Array


class StageExecutor(Protocol):
    """Runs the functions of `ingest.stages`. It holds the request records from each call for the next."""

    def scan(self, sources: Sequence[Source]) -> tuple[StringPools, ScanResult]:
        """Run `scan_blocks` over `sources`, and discard the records of any earlier scan."""

    def join_cookies(self, cookie_uses: pl.DataFrame) -> None:
        """Reassign the scanned requests that lack the visitor cookie."""

    def slice_buckets(self, buckets: BucketRange) -> list[ClientRequests]:
        """Return the scanned records in `buckets`, which are a sample of the visitors."""

    def count_url_groups(self, url_groups: Int32Array, group_count: int) -> Int64Array:
        """Run `count_url_groups` over all scanned records."""

    def profile(
        self,
        partitions: Sequence[BucketRange],
        extra_chunks: Sequence[RequestChunk],
        model: SiteModel,
        scan: ScanSummary,
    ) -> list[PartitionStatistics]:
        """Run `profile_partition` on each of `partitions`, with `extra_chunks` added to the scanned ones."""

    def filter(self, model: SiteModel, statistics: LogStatistics) -> list[FilteredPartition]:
        """Run `filter_partition` on each profiled partition."""
