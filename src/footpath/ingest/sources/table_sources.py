"""Loads the sources that are tables. A table of requests becomes a log in memory, which the scanner reads."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

from footpath.ingest.files import FileReader, InputFile
from footpath.ingest.sources.inspection import Source, inspect_file
from footpath.ingest.tables.exports import convert_exports
from footpath.ingest.tables.loading import load_file
from footpath.ingest.tables.raw import RawTable
from footpath.ingest.tables.reader import HEADER_COLUMNS
from footpath.ingest.tables.requests import is_request_table, write_log_lines
from footpath.options.reading import ReadOptions, parse_column_names
from footpath.runtime.errors import InputError


def load_table(source: Source, options: ReadOptions, is_sample: bool = False) -> RawTable:
    """Return the table in `source`, or with `is_sample` at least its first rows."""
    reader, head = source.pipe or (FileReader(source.file), b"")
    with closing(reader):
        return load_file(reader, head, HEADER_COLUMNS, parse_column_names(options.columns), is_sample)


def is_request_source(source: Source, options: ReadOptions) -> bool:
    """Return whether the table in `source`, which is not a pipe, is a log. One that cannot be loaded is not."""
    try:
        return is_request_table(convert_exports([load_table(source, options, is_sample=True)])[0], options)
    except InputError:
        return False


def build_table_sources(tables: Sequence[RawTable], options: ReadOptions) -> list[Source]:
    """Return a log for each of `tables` that holds requests, and a source with `table` for each other one."""
    sources = []
    for table in convert_exports(tables):
        if is_request_table(table, options):
            content, keys = write_log_lines(table, options)
            file = InputFile(table.label, len(content), content=content)
            log_options = replace(options, columns={key: key for key in keys}, format=None)
            sources.append(inspect_file(file, log_options, is_log=True))
        else:
            sources.append(Source(InputFile(table.label, 0), False, is_table=True, table=table))
    return sources
