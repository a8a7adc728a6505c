"""The entry point of ingest: takes the logs or tables that the user named, and returns a clickstream."""

import os
from collections.abc import Sequence
from importlib.resources import files
from typing import Any, cast

from footpath.ingest.files import RotatedError, list_files
from footpath.ingest.pipeline import ingest_logs
from footpath.ingest.result import IngestResult
from footpath.ingest.sources.inspection import Source, inspect_file, inspect_members, rank_sources
from footpath.ingest.sources.table_sources import build_table_sources, is_request_source, load_table
from footpath.ingest.tables.loading import is_frame, load_frame
from footpath.ingest.tables.views import read_view_tables
from footpath.model.clickstream import Clickstream
from footpath.options.declaration import Logs
from footpath.options.reading import ReadOptions
from footpath.runtime.errors import InputError, UsageError
from footpath.runtime.execution import ExecutionContext
from footpath.runtime.memory import create_execution_context
from footpath.runtime.progress import format_list, logger
from footpath.runtime.remote import is_url


def read_views(logs: Logs, options: ReadOptions) -> tuple[Clickstream, IngestResult | None]:
    """Return the views in `logs`, and unless they are tables, also the rest of the ingest result."""
    try:
        return _read_files(logs, options)
    except RotatedError as error:
        if any(file.size is None for file in list_files(_list_input_names(logs, options))):
            raise  # A pipe cannot be read again.
        logger.warning(f"{error}; starting again.")
        return _read_files(logs, options)


def inspect_sources(logs: Logs, options: ReadOptions) -> list[Source]:
    """Return what to read: ranked logs with the other files of their directories, or else tables of views."""
    if is_frame(logs):
        return _select_sources([], build_table_sources([load_frame(logs)], options))
    names = _list_input_names(logs, options)
    input_files = list_files(names)
    if any(is_url(file.name) for file in input_files):
        sources = ExecutionContext().map_parallel(
            lambda file: inspect_file(file, options), input_files, "Opening"
        )
    else:  # For local files, threads would only contend for the GIL.
        sources = [inspect_file(file, options) for file in input_files]
    sources = [member for source in sources for member in inspect_members(source, options)]
    has_logs = any(source.first_request for source in sources)
    if not has_logs and not any(source.is_table for source in sources):
        for source in sources:
            if description := source.non_log_description:
                cause = f"no file is an access log; {source.file.name} looks like {description}"
                raise InputError(format_list(list(map(str, names))), cause)
        if all(source.is_empty for source in sources):
            raise InputError(
                format_list([file.label for file in input_files]), "it is empty, or has only header lines"
            )
    # Beside logs, a table of views in a directory is likely an earlier output, and is skipped.
    optional_tables = [source for source in sources if source.is_table and source.file.in_directory]
    skipped_ids = set()
    if has_logs or len(optional_tables) > 1:
        skipped_ids = {id(source) for source in optional_tables if not is_request_source(source, options)}
        if not has_logs and len(skipped_ids) == len(optional_tables):
            skipped_ids = set()
    others = [source for source in sources if not source.is_table or id(source) in skipped_ids]
    tables = [
        load_table(source, options) for source in sources if source.is_table and id(source) not in skipped_ids
    ]
    return _select_sources(others, build_table_sources(tables, options) if tables else [])


def _select_sources(file_sources: list[Source], table_sources: list[Source]) -> list[Source]:
    """Return the tables of views among `table_sources`, or if there are none, all sources in rank order."""
    view_tables = [source for source in table_sources if source.table]
    if view_tables and any(source.first_request for source in (*file_sources, *table_sources)):
        raise InputError(view_tables[0].file.label, "a table of views cannot be read together with logs")
    if skipped := [
        f"{source.file.name} ({source.non_log_description.partition(';')[0]})"
        for source in file_sources
        if source.non_log_description
    ]:
        logger.warning(f"Skipped {format_list(skipped)}: not an access log.")
    return view_tables or rank_sources([*file_sources, *table_sources])


def _list_input_names(logs: Logs, options: ReadOptions) -> list[str | os.PathLike[str]]:
    names: list[Any] = [logs] if isinstance(logs, str | os.PathLike) else list(cast(Sequence[Any], logs))
    if options.sample:
        if names:
            raise UsageError("--sample reads the example log, so name no other")
        return [str(files("footpath") / "sample.log.gz")]
    if not names or not all(isinstance(name, str | os.PathLike) for name in names):
        raise UsageError(
            "name some log files, directories or tables, or - for standard input; --sample reads an example"
        )
    return names


def _read_files(logs: Logs, options: ReadOptions) -> tuple[Clickstream, IngestResult | None]:
    sources = inspect_sources(logs, options)
    if tables := [source.table for source in sources if source.table]:
        return read_view_tables(tables, options), None
    result = ingest_logs(sources, options, create_execution_context(options.memory))
    return result.clickstream, result
