"""The library's functions that take logs: `read`, `save`, `serve` and `why`.

The command line imports this module for `--help`, so heavy imports are lazy.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import Annotated, Any, Unpack

from footpath.options.config import read_config
from footpath.options.declaration import (
    FilePath,
    Logs,
    Option,
    build_options,
    select_options,
    validate_arguments,
)
from footpath.options.goals import GoalOptions, Goals
from footpath.options.paths import PathOptions
from footpath.options.reading import ReadKeywords, ReadOptions
from footpath.options.server import ServerKeywords, ServerOptions
from footpath.options.validation import Range
from footpath.runtime.errors import ChoiceError, UsageError
from footpath.runtime.progress import logger
from footpath.runtime.remote import is_url
from footpath.traffic import DataFrame, Traffic
lazy from footpath.analysis.why import explain_lines
lazy from footpath.ingest.following import LogFollower
lazy from footpath.ingest.inputs import inspect_sources, read_views
lazy from footpath.ingest.overwrite import InputPaths, check_key_path
lazy from footpath.ingest.result import IngestResult
lazy from footpath.model.clickstream import Clickstream
lazy from footpath.paths.reconstruction import Reconstruction
lazy from footpath.runtime.timezones import resolve_timezone
lazy from footpath.server.loader import Loader, LogReader
lazy from footpath.server.runner import run_server
lazy from footpath.store.append import append_logs
lazy from footpath.store.load import load_store
lazy from footpath.store.manifest import is_store
lazy from footpath.tracker.recording import Recording


@validate_arguments
def read(logs: Logs = (), **options: Unpack[ReadKeywords]) -> Traffic:
    """Read and clean `logs`: a file, directory or glob, a list of them, a store, or a data frame of views."""
    config = read_config(options.get("config"))
    read_options = _build_read_options(config, options)
    if store := find_store(logs):
        clickstream, ingest_result = load_store(store, read_options), None
    else:
        clickstream, ingest_result = read_views(logs, read_options)
    input_paths = InputPaths.from_logs(logs, store).add_options(options)
    return _build_traffic(clickstream, ingest_result, read_options, config, input_paths)


def _build_traffic(
    clickstream: Clickstream,
    ingest_result: IngestResult | None,
    read_options: ReadOptions,
    config: Mapping[str, Any],
    input_paths: InputPaths | None = None,
) -> Traffic:
    recording = None
    if read_options.tracked or (ingest_result and ingest_result.has_tracker_requests):
        recording = Recording(ingest_result, read_options)
        clickstream = recording.clickstream
    for notice in clickstream.notices:
        logger.warning(notice)
    goals = GoalOptions(**select_options(GoalOptions, config)).goal
    return Traffic(clickstream, select_options(PathOptions, config), recording, input_paths, goals)


@validate_arguments
def save(
    logs: Logs,
    store: FilePath,
    key: Annotated[
        FilePath | None, Option("The file of the store's key. Default: STORE.key.", "FILE")
    ] = None,
    **options: Unpack[ReadKeywords],
) -> dict[str, int]:
    """Clean `logs` and add their views to `store`, creating it if needed. Return the new `lines` and `views`."""
    read_options = _build_read_options(read_config(options.get("config")), options)
    if source_store := find_store(logs):
        raise UsageError(f"{source_store} is a store, which cannot be added to another")
    if key:
        check_key_path(key, store)
    return append_logs(logs, _expand_user(store), os.fspath(key) if key else None, read_options)


@validate_arguments
def serve(logs: Logs = (), *, goal: Goals = None, **options: Unpack[ServerKeywords]) -> None:
    """Serve the explorer for `logs`, and print its URL. This blocks until it is interrupted.

    `options` are `port`, `host` and `allow_host`, and those of `read` and of `Traffic.paths`.
    """
    names = [field.name for group in (ServerOptions, ReadOptions, PathOptions) for field in fields(group)]
    if unknown_names := sorted(options.keys() - names):
        raise ChoiceError("option", unknown_names[0], names)
    loader = Loader(lambda: open_log_reader(logs, goal, **options))
    with run_server(loader, ServerOptions(**select_options(ServerOptions, options))) as url:
        print(url, flush=True)
        loader.load()
        logger.info("The explorer is ready. Press Ctrl+C to stop it.")
        loader.follow()


@validate_arguments
def why(
    logs: Logs = (),
    line: Annotated[Sequence[str | int] | str | int, Option("Explain this line.", "[FILE:]NUMBER")] = (),
    reason: Annotated[str | None, Option("Show only reasons with this in their name.", "TEXT")] = None,
    samples: Annotated[int, Option("The number of lines to show for each reason.", "N", Range(1))] = 3,
    **options: Unpack[ReadKeywords],
) -> DataFrame:
    """Return the outcome of each `line` (`12` or `"access.log:12"`), or else `samples` lines for each reason.

    The columns are reason, lines (with that reason), file, line and text.
    """
    read_options = _build_read_options(read_config(options.get("config")), options)
    if store := find_store(logs):
        raise UsageError(f"{store} is a store, which cannot say why, since it keeps no lines")
    lines = [line] if isinstance(line, int | str) else line
    return explain_lines(inspect_sources(logs, read_options), read_options, lines, reason, samples)


def open_log_reader(logs: Logs, goal: Goals = None, **options: Any) -> LogReader:
    """Read `logs` for the explorer. Local log files are followed, and other inputs are read once."""
    read_keywords, path_keywords = select_options(ReadOptions, options), select_options(PathOptions, options)
    config = read_config(options.get("config"))
    read_options = _build_read_options(config, read_keywords)
    goals = GoalOptions(**(select_options(GoalOptions, config) if goal is None else {"goal": goal})).goal
    filters = PathOptions(**select_options(PathOptions, config) | path_keywords).filter
    if find_store(logs) or (follower := LogFollower.create(logs, read_options)) is None:
        return LogReader(read(logs, **read_keywords)._reconstruct(path_keywords), goals, filters, None)

    def reconstruct(result: IngestResult) -> Reconstruction:
        return _build_traffic(result.clickstream, result, read_options, config)._reconstruct(path_keywords)

    def read_changes() -> Reconstruction | None:
        return None if (result := follower.read_changes()) is None else reconstruct(result)

    return LogReader(reconstruct(follower.read_all()), goals, filters, read_changes)


def find_store(logs: Logs) -> str | None:
    """Return the store that `logs` names, if any. Raise `UsageError` if it is named with other inputs."""
    names: Sequence[Any] = logs if isinstance(logs, list | tuple) else [logs]
    # Testing each of several URLs would cost a request for every log.
    stores = [name for name in names if (len(names) == 1 or not is_url(str(name))) and is_store(name)]
    if stores and len(names) > 1:
        raise UsageError(f"{stores[0]} is a store, which is read alone; `footpath store` adds logs to it")
    return _expand_user(stores[0]) if stores else None


def _build_read_options(config: Mapping[str, Any], keywords: Mapping[str, Any]) -> ReadOptions:
    options = build_options(ReadOptions, {**select_options(ReadOptions, config), **keywords})
    return replace(options, timezone=resolve_timezone(options.timezone))


def _expand_user(path: FilePath) -> str:
    return os.path.expanduser(path)  # noqa: PTH111 - `Path` would collapse the `//` of a URL.
