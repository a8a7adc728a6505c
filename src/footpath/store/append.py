"""Creation of a store, and appending logs to it. Replacing the manifest commits an append."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from footpath.ingest.inputs import inspect_sources
from footpath.ingest.learning.learner import mask_decisions
from footpath.ingest.notices import build_notices, describe_visitor_key
from footpath.ingest.pipeline import run_pipeline
from footpath.ingest.result import PipelineResult
from footpath.ingest.sources.inspection import Source
from footpath.ingest.store_state import StoreState
from footpath.model import drop_reasons
from footpath.model.site_profile import Decision
from footpath.options.declaration import Logs
from footpath.options.reading import ReadOptions
from footpath.runtime.atomic import check_output_directory, open_atomic
from footpath.runtime.errors import InputError, UsageError
from footpath.runtime.execution import ExecutionContext
from footpath.runtime.memory import create_execution_context
from footpath.runtime.progress import logger
from footpath.runtime.remote import is_url
from footpath.runtime.table_writers import write_parquet
from footpath.store.fingerprints import StoredLogIndex
from footpath.store.key import compute_key_checksum, load_key
from footpath.store.manifest import Manifest, extract_settings, get_segment_path, is_store, read_manifest
from footpath.store.segments import iter_evidence_batches, iter_stored_view_batches, read_visitor_evidence
from footpath.urls.hosts import parse_site_option
from footpath.urls.view_filter import ViewFilter


def append_logs(logs: Logs, store: str, key_file: str | None, options: ReadOptions) -> dict[str, int]:
    """Append `logs` to `store`, creating it if necessary. Return the numbers of new `lines` and `views`."""
    if key_file is None and is_url(store):
        raise UsageError("a store at a URL needs --key FILE, a local file for its key")
    if options.tracked:
        raise UsageError("a store holds the views of logs; it cannot hold --tracked views")
    if ViewFilter.from_options(options).drops_views or options.group:
        logger.warning("A store keeps every view. Periods, patterns and groups apply when it is read.")
    with _lock_store(store):
        existing = read_manifest(store) if is_store(store) else None
        options = existing.apply_settings(options, store) if existing else options
        sources = inspect_sources(logs, options)
        if all(source.is_table for source in sources):
            raise UsageError(
                "a store holds the views of logs; pass a table of views directly to any other command"
            )
        key_path = Path(key_file or f"{Path(store).resolve()}.key").expanduser()
        key = load_key(key_path, existing.key_check if existing else None)
        manifest = existing or Manifest(extract_settings(options), compute_key_checksum(key))
        return _append_sources(sources, store, manifest, key, options, is_new_store=existing is None)


def _append_sources(
    sources: Sequence[Source],
    store: str,
    manifest: Manifest,
    key: bytes,
    options: ReadOptions,
    is_new_store: bool,
) -> dict[str, int]:
    log_index = StoredLogIndex(store, manifest.files, key)
    # Other files have no fingerprint, so their lines would be counted each time their directory is appended.
    logs = (source for source in sources if source.layout and not source.is_empty)
    changed_logs = (source for source in logs if not log_index.is_unchanged(source))
    sources = [replace(source, rank=rank) for rank, source in enumerate(changed_logs)]
    if not sources:
        return {"lines": 0, "views": 0}
    context = create_execution_context(options.memory)
    store_state = _load_store_state(store, manifest, key, log_index, context)
    result = run_pipeline(sources, options, context, store_state=store_state)
    if is_new_store:
        manifest.write(store)  # Otherwise the Parquet files of an interrupted append would be read as tables.
    view_count = _write_segment(store, manifest, result, options, key, context)
    manifest.files = log_index.write_entries()
    line_count = _merge_statistics(manifest, result, options)
    manifest.write(store)
    log_index.remove_unused_hashes()
    return {"lines": line_count, "views": view_count}


def _load_store_state(
    store: str, manifest: Manifest, key: bytes, log_index: StoredLogIndex, context: ExecutionContext
) -> StoreState:
    visitor_evidence = [
        chunk
        for index, row_counts in enumerate(manifest.segments)
        for chunk in read_visitor_evidence(
            get_segment_path(store, "visitors", index), row_counts["visitors"], context
        )
    ]
    return StoreState(
        key=key,
        own_sites=parse_site_option(manifest.sites).to_list(),
        asset_hosts=manifest.asset_hosts,
        decisions=[Decision(*fields) for fields in manifest.decisions],
        visitor_evidence=visitor_evidence,
        fingerprints=log_index.get_boundary_lines(),
        mark_stored_lines=log_index.mark_stored_lines,
    )


def _write_segment(
    store: str,
    manifest: Manifest,
    result: PipelineResult,
    options: ReadOptions,
    key: bytes,
    context: ExecutionContext,
) -> int:
    """Write the Parquet files of `result`, if it has rows, and add them to `manifest`. Return the view count."""
    row_counts = {
        "views": sum(views.view_count for views in result.partition_views),
        "visitors": sum(map(len, result.visitor_evidence)),
    }
    if any(row_counts.values()):
        batches_by_table = {
            "views": iter_stored_view_batches(result, len(manifest.files), options, key, context),
            "visitors": iter_evidence_batches(result.visitor_evidence, context),
        }
        for table, batches in batches_by_table.items():
            with open_atomic(get_segment_path(store, table, len(manifest.segments)), durable=True) as file:
                write_parquet(batches, file)
        manifest.segments.append(row_counts)
    return row_counts["views"]


def _merge_statistics(manifest: Manifest, result: PipelineResult, options: ReadOptions) -> int:
    """Merge the drop counts and log statistics of `result` into `manifest`. Return the number of new lines."""
    drop_counts, statistics = result.drop_counter.to_drop_counts(), result.log_statistics
    new_line_count = drop_counts.lines - drop_counts.dropped.pop(drop_reasons.NAMES[drop_reasons.STORED], 0)
    if not new_line_count:
        return 0
    line_counts = result.scan_statistics.sum_line_counts()
    manifest.lines += new_line_count
    manifest.dropped = dict((Counter(manifest.dropped) + Counter(drop_counts.dropped)).most_common())
    manifest.sites = list(dict.fromkeys([*manifest.sites, *statistics.site_names]))
    manifest.several_sites |= statistics.sites.has_several
    asset_hosts = result.pools.hosts.to_series().filter(statistics.expects_assets)
    manifest.asset_hosts = sorted({*manifest.asset_hosts, *asset_hosts})
    manifest.visitor_key = describe_visitor_key(line_counts, options)
    manifest.estimated |= statistics.proxy_buckets is not None
    manifest.notices = list(build_notices(result, None, options))
    manifest.decisions = [
        list(decision) for decision in mask_decisions(result.site_profile.decisions, options)
    ]
    if manifest.alias_mode != "case":
        manifest.alias_mode = result.site_profile.alias_mode
    for notice in manifest.notices:
        logger.warning(notice)
    return new_line_count


@contextmanager
def _lock_store(store: str) -> Iterator[None]:
    """Create and lock a local `store` directory. The operating system releases the lock if the process dies."""
    if is_url(store):
        yield
        return
    check_output_directory(store)
    directory = Path(store)
    if (
        directory.exists()
        and not is_store(store)
        and (not directory.is_dir() or any(directory.glob("[!.]*")))
    ):
        raise InputError(store, "the path exists and is not a store")
    directory.mkdir(exist_ok=True)
    try:
        with FileLock(directory / ".lock", blocking=False):
            yield
    except Timeout:
        raise InputError(store, "another process is adding to this store") from None
