"""Runs the stages on this process's threads."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed

import numpy as np
import polars as pl

from footpath.ingest import stages
from footpath.ingest.learning.relabeling import SiteModel
from footpath.ingest.profile.log_statistics import LogStatistics
from footpath.ingest.profile.partition_statistics import PartitionStatistics, ScanSummary
from footpath.ingest.requests.cookies import join_cookie_visitors
from footpath.ingest.requests.partitions import BucketRange
from footpath.ingest.requests.records import ClientRequests, RequestChunk
from footpath.ingest.requests.string_attributes import StringPools
from footpath.ingest.requests.target_cache import TargetCache
from footpath.ingest.sources.blocks import BlockQueue, ByteRange
from footpath.ingest.sources.inspection import Source
from footpath.ingest.stages import FilteredPartition, ProfiledPartition, ScanResult, StageConfig
from footpath.runtime.arrays import Int32Array, Int64Array
from footpath.runtime.execution import ExecutionContext
from footpath.runtime.progress import track_progress

# Below this many bytes, a second thread takes longer to classify the strings again than it saves.
MIN_PARALLEL_BYTES = 4 << 20
_MAX_COMPRESSION_RATIO = 16


class ThreadExecutor:
    """A `StageExecutor` that holds its records in the context's spill store."""

    def __init__(self, config: StageConfig, context: ExecutionContext) -> None:
        self._config, self._context = config, context
        self._chunks: list[RequestChunk] = []
        self._profiled: dict[BucketRange, ProfiledPartition] = {}

    def scan(self, sources: Sequence[Source]) -> tuple[StringPools, ScanResult]:
        self._chunks, pools = [], StringPools()
        self._chunks, result = self.scan_ranges([ByteRange(source) for source in sources], pools)
        return pools, result

    def scan_ranges(
        self, byte_ranges: Sequence[ByteRange], pools: StringPools, queue_type: type[BlockQueue] = BlockQueue
    ) -> tuple[list[RequestChunk], ScanResult]:
        """Return the records of `byte_ranges`, and add their strings to `pools`."""
        all_chunks, total, sources = [], ScanResult(), [byte_range.source for byte_range in byte_ranges]
        sizes = [source.file.size if end is None else end - start for source, start, end in byte_ranges]
        total_size = None if None in sizes else sum(filter(None, sizes))
        ratio = _MAX_COMPRESSION_RATIO if any(source.is_compressed for source in sources) else 1
        is_small = total_size is not None and total_size * ratio < MIN_PARALLEL_BYTES
        thread_count = 1 if is_small else self._context.thread_count
        arguments = (
            self._config,
            pools,
            TargetCache(self._config.max_cached_targets),
            self._context.spill_store,
        )
        with track_progress("Reading", total_size) as advance, ThreadPoolExecutor(thread_count) as pool:
            blocks = queue_type(byte_ranges, self._config.read_options.allow_truncated, advance)
            try:
                futures = [pool.submit(stages.scan_blocks, blocks, *arguments) for _ in range(thread_count)]
                for future in as_completed(futures):
                    chunks, result = future.result()
                    all_chunks += chunks
                    total.merge(result)
            finally:
                blocks.stop()
        return all_chunks, total

    def join_cookies(self, cookie_uses: pl.DataFrame) -> None:
        def join_chunk(index: int) -> None:
            chunk = self._chunks[index]
            if (joined := join_cookie_visitors(chunk, cookie_uses)) is not chunk:
                self._chunks[index] = joined.spill(self._context.spill_store)

        self._context.map_parallel(join_chunk, range(len(self._chunks)))

    def slice_buckets(self, buckets: BucketRange) -> list[ClientRequests]:
        return [chunk.slice_buckets(*buckets) for chunk in self._chunks]

    def count_url_groups(self, url_groups: Int32Array, group_count: int) -> Int64Array:
        counts = self._context.iter_parallel(
            lambda chunk: stages.count_url_groups([chunk], url_groups, group_count), self._chunks
        )
        return sum(counts, np.zeros(group_count, np.int64))

    def profile(
        self,
        partitions: Sequence[BucketRange],
        extra_chunks: Sequence[RequestChunk],
        model: SiteModel,
        scan: ScanSummary,
    ) -> list[PartitionStatistics]:
        def profile_buckets(buckets: BucketRange) -> PartitionStatistics:
            slices = [chunk.slice_buckets(*buckets) for chunk in (*self._chunks, *extra_chunks)]
            self._profiled[buckets], statistics = stages.profile_partition(
                slices, model, scan, self._config, self._context.spill_store
            )
            return statistics

        statistics = self._context.map_parallel(profile_buckets, partitions, "Sorting")
        self._chunks = []
        return statistics

    def filter(self, model: SiteModel, statistics: LogStatistics) -> list[FilteredPartition]:
        def filter_buckets(buckets: BucketRange) -> FilteredPartition:
            profiled = self._profiled.pop(buckets)
            return stages.filter_partition(
                profiled, model, statistics, self._config, self._context.spill_store
            )

        return self._context.map_parallel(filter_buckets, sorted(self._profiled), "Cleaning")
