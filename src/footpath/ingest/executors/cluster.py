"""Runs the stages as Dask tasks. Each task can be recomputed from its inputs if a worker is lost."""

import operator
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import fields, replace
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from footpath.ingest import stages
from footpath.ingest.learning.relabeling import SiteModel
from footpath.ingest.profile.log_statistics import LogStatistics
from footpath.ingest.profile.partition_statistics import PartitionStatistics, ScanSummary
from footpath.ingest.requests import records
from footpath.ingest.requests.cookies import join_cookie_visitors
from footpath.ingest.requests.partitions import BucketRange
from footpath.ingest.requests.records import ClientRequests, RequestChunk
from footpath.ingest.requests.string_attributes import StringPools
from footpath.ingest.requests.target_cache import TargetCache
from footpath.ingest.sources.blocks import BlockQueue, ByteRange
from footpath.ingest.sources.inspection import Source
from footpath.ingest.stages import FilteredPartition, ProfiledPartition, ScanResult, StageConfig
from footpath.runtime.arrays import Int32Array, Int64Array, RecordArray, concat_records
from footpath.runtime.errors import FootpathError, InputError, UsageError
from footpath.runtime.progress import track_progress
from footpath.runtime.remote import is_url
from footpath.runtime.spill import SpillStore

try:
    import distributed
except ImportError:
    raise UsageError("--cluster needs Dask, which footpath's `cluster` extra installs") from None

MAX_TASK_BYTES = 1 << 30  # Each task classifies its strings again, so fewer and larger tasks are faster.
_MIN_TASK_BYTES = 1 << 22
_COMPRESSION_RATIO = 10  # Typical of access logs.
_PARTITIONS_PER_TASK = 32
_CONNECT_TIMEOUT_SECONDS, _WORKER_TIMEOUT_SECONDS = 10, 30
_POOL_NAMES = [field.name for field in fields(StringPools)]

type _Future = Any


@contextmanager
def connect_cluster(cluster: Any, config: StageConfig, spill_store: SpillStore) -> Iterator[ClusterExecutor]:
    """Yield an executor for `cluster`, which is a Dask client or a scheduler's address."""
    name = cluster if isinstance(cluster, str) else "the cluster"
    try:
        connection = nullcontext(cluster)
        if not isinstance(cluster, distributed.Client):
            connection = distributed.Client(cluster, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
        with connection as client:
            client.wait_for_workers(1, _WORKER_TIMEOUT_SECONDS)
            yield ClusterExecutor(client, config, spill_store)
    except FootpathError:
        raise
    except Exception as error:  # Lost workers, refused connections and missing packages share no base class.
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise InputError(
            name, f"{cause}. Each worker needs this version of footpath, and to reach the logs."
        ) from error


class ClusterExecutor:
    """A `StageExecutor` whose records stay on the workers. Only strings, counts and views reach the client."""

    def __init__(self, client: Any, config: StageConfig, spill_store: SpillStore) -> None:
        self._client, self._spill_store = client, spill_store
        self._thread_count = sum(client.nthreads().values())
        self._config = self._share(config)
        self._chunks: list[_Future] = []
        self._profiled: list[_Future] = []

    def scan(self, sources: Sequence[Source]) -> tuple[StringPools, ScanResult]:
        scans = [
            self._submit(_scan_ranges, ranges, self._config)
            for ranges in _plan_scan_tasks(sources, self._thread_count)
        ]
        self._chunks, pools, total = [], StringPools(), ScanResult()
        for scan, (strings, result) in zip(scans, self._iter_summaries(scans, "Reading"), strict=True):
            global_ids = {name: getattr(pools, name).intern(strings[name]) for name in _POOL_NAMES}
            self._chunks.append(self._submit(_remap_string_ids, scan, global_ids))
            result.robot_counts = [
                self._spill_store.put_array(_remap_robot_counts(counts, global_ids))
                for counts in result.robot_counts
            ]
            total.merge(result)
        return pools, total

    def join_cookies(self, cookie_uses: pl.DataFrame) -> None:
        shared_uses = self._share(cookie_uses)
        self._chunks = [self._submit(_join_cookies, chunks, shared_uses) for chunks in self._chunks]

    def slice_buckets(self, buckets: BucketRange) -> list[ClientRequests]:
        futures = [self._submit(_slice_chunks, chunks, [buckets]) for chunks in self._chunks]
        return [
            _make_writable(chunk_slice)
            for [slices] in _iter_results(futures, "Sampling")
            for chunk_slice in slices
        ]

    def count_url_groups(self, url_groups: Int32Array, group_count: int) -> Int64Array:
        shared_groups = self._share(url_groups)
        futures = [
            self._submit(stages.count_url_groups, chunks, shared_groups, group_count)
            for chunks in self._chunks
        ]
        return sum(_iter_results(futures, "Counting"), np.zeros(group_count, np.int64))

    def profile(
        self,
        partitions: Sequence[BucketRange],
        extra_chunks: Sequence[RequestChunk],
        model: SiteModel,
        scan: ScanSummary,
    ) -> list[PartitionStatistics]:
        shared_model, shared_scan = self._share(model), self._share(scan)
        task_count = min(
            len(partitions), max(2 * self._thread_count, len(partitions) // _PARTITIONS_PER_TASK)
        )
        self._profiled = []
        for first, end in pairwise(np.linspace(0, len(partitions), task_count + 1, dtype=int)):
            slices = [self._submit(_slice_chunks, chunks, partitions[first:end]) for chunks in self._chunks]
            slices.append(self._share(_slice_chunks(extra_chunks, partitions[first:end])))
            self._profiled.append(
                self._submit(_profile_partitions, shared_model, shared_scan, self._config, *slices)
            )
        self._chunks = []
        return [
            statistics
            for summary in self._iter_summaries(self._profiled, "Sorting")
            for statistics in summary
        ]

    def filter(self, model: SiteModel, statistics: LogStatistics) -> list[FilteredPartition]:
        shared_model, shared_statistics = self._share(model), self._share(statistics)
        futures = [
            self._submit(_filter_partitions, profiled, shared_model, shared_statistics, self._config)
            for profiled in self._profiled
        ]
        self._profiled = []
        return [
            filtered.spill(self._spill_store)
            for result in _iter_results(futures, "Cleaning")
            for filtered in result
        ]

    def _submit(self, function: Callable[..., Any], *arguments: Any) -> _Future:
        return self._client.submit(function, *arguments, pure=False)

    def _share(self, value: Any) -> _Future:
        """Send `value` once for many tasks. Unlike scattered data, it survives the loss of its worker."""
        return self._submit(_Constant(value))

    def _iter_summaries(self, futures: Sequence[_Future], label: str) -> Iterator[Any]:
        """Each future is a pair of records and their summary. Only the summary is transferred."""
        return _iter_results([self._submit(operator.getitem, future, 1) for future in futures], label)


class _Constant:
    """A task that returns a value. It hides the value from Dask, which would search it for nested tasks."""

    def __init__(self, value: Any) -> None:
        self._value = value

    def __call__(self) -> Any:
        return self._value


def _iter_results(futures: list[_Future], label: str) -> Iterator[Any]:
    """Yield each result in order. A future is removed from `futures`, so that its worker can free it."""
    with track_progress(label, len(futures)) as advance:
        while futures:
            yield futures.pop(0).result()
            advance(1)


def _plan_scan_tasks(sources: Sequence[Source], thread_count: int) -> Iterator[list[ByteRange]]:
    """Yield byte ranges of about equal work. A compressed file, or a log with headers, cannot be split."""
    if pipes := [source.file.label for source in sources if source.file.size is None]:
        raise UsageError(
            f"a cluster cannot read {pipes[0]}; give it files or URLs that its workers can reach"
        )
    sizes = [
        (source.file.size or 0) * (_COMPRESSION_RATIO if source.is_compressed else 1) for source in sources
    ]
    task_size = min(max(sum(sizes) // thread_count + 1, _MIN_TASK_BYTES), MAX_TASK_BYTES)
    ranges: list[ByteRange] = []
    free_bytes = task_size
    for source, size in zip(sources, sizes, strict=True):
        if not is_url(source.file.name):
            source = replace(source, file=source.file._replace(name=os.path.abspath(source.file.name)))  # noqa: PTH100
        is_splittable = not source.is_compressed and not (source.layout and source.layout.follows_headers)
        start = 0
        while is_splittable and size - start > free_bytes:
            yield [*ranges, ByteRange(source, start, start + free_bytes)]
            ranges, start, free_bytes = [], start + free_bytes, task_size
        ranges.append(ByteRange(source, start))
        free_bytes -= size - start
        if free_bytes <= 0:
            yield ranges
            ranges, free_bytes = [], task_size
    if ranges:
        yield ranges


def _scan_ranges(
    ranges: Sequence[ByteRange], config: StageConfig
) -> tuple[list[RequestChunk], tuple[dict[str, pl.Series], ScanResult]]:
    """One thread interns the strings in a fixed order, so a recomputed task assigns the same IDs."""
    pools, blocks = StringPools(), BlockQueue(ranges, config.read_options.allow_truncated, lambda _: None)
    chunks, result = stages.scan_blocks(
        blocks, config, pools, TargetCache(config.max_cached_targets), SpillStore()
    )
    return chunks, ({name: getattr(pools, name).to_series() for name in _POOL_NAMES}, result)


def _remap_string_ids(
    scan: tuple[list[RequestChunk], Any], global_ids: dict[str, Int32Array]
) -> list[RequestChunk]:
    """Return copies of one task's chunks that refer to the client's pools instead of the task's own."""
    chunks = []
    for chunk in scan[0]:
        clients, requests = concat_records([chunk.data.clients]), concat_records([chunk.data.requests])
        clients["ip_address"] = global_ids["ip_addresses"][clients["ip_address"]]
        for field in ("host", "referrer_host", "self_host"):
            requests[field] = global_ids["hosts"][requests[field]]
        is_tracker = requests["role"] == records.TRACKER
        for field, pool_name, is_in_pool in (
            ("target", "tracker_queries", is_tracker),
            ("target", "urls", ~is_tracker),
            ("url", "urls", True),
            ("referrer", "urls", True),
        ):
            local_ids = requests[field].copy()
            remapped_ids = global_ids[pool_name].take(local_ids, mode="clip")
            requests[field] = np.where(is_in_pool & (local_ids >= 0), remapped_ids, local_ids)
        optional_ids = global_ids["optional_values"][chunk.data.optional_ids]
        chunks.append(chunk._replace(data=ClientRequests(clients, requests, optional_ids)))
    return chunks


def _remap_robot_counts(local_counts: RecordArray, global_ids: dict[str, Int32Array]) -> RecordArray:
    counts = local_counts.copy()
    counts["agent"] = global_ids["robot_agents"][counts["agent"]]
    counts["url"] = np.where(counts["url"] < 0, counts["url"], global_ids["urls"][counts["url"]])
    return counts


def _join_cookies(chunks: Sequence[RequestChunk], cookie_uses: pl.DataFrame) -> list[RequestChunk]:
    return [join_cookie_visitors(chunk, cookie_uses) for chunk in chunks]


def _slice_chunks(
    chunks: Sequence[RequestChunk], partitions: Sequence[BucketRange]
) -> list[list[ClientRequests]]:
    return [[chunk.slice_buckets(*buckets) for chunk in chunks] for buckets in partitions]


def _profile_partitions(
    model: SiteModel, scan: ScanSummary, config: StageConfig, *task_slices: list[list[ClientRequests]]
) -> tuple[list[ProfiledPartition], list[PartitionStatistics]]:
    """`task_slices` has, for each scan task, the slices of each of these partitions."""
    results = []
    for slices_by_task in zip(*task_slices, strict=True):
        slices = [_make_writable(chunk_slice) for slices in slices_by_task for chunk_slice in slices]
        results.append(
            stages.profile_partition(
                slices, _make_writable(model), _make_writable(scan), config, SpillStore()
            )
        )
    return [profiled for profiled, _ in results], [statistics for _, statistics in results]


def _filter_partitions(
    profiled: tuple[list[ProfiledPartition], Any],
    model: SiteModel,
    statistics: LogStatistics,
    config: StageConfig,
) -> list[FilteredPartition]:
    model, statistics = _make_writable(model), _make_writable(statistics)
    return [
        stages.filter_partition(_make_writable(partition), model, statistics, config, SpillStore())
        for partition in profiled[0]
    ]


def _make_writable(value: Any) -> Any:
    """Deserialised arrays may be read-only or unaligned, for which Numba would compile each kernel again."""
    if isinstance(value, np.ndarray):
        return np.require(value, requirements=["C", "A", "W"])
    if isinstance(value, tuple):
        return getattr(type(value), "_make", tuple)(map(_make_writable, value))
    return value
