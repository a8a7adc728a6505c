"""Recognition of table files, and reading of tables of links or labeled views."""

import json
import re
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

import polars as pl

from footpath.ingest.files import FileReader, list_files
from footpath.ingest.formats.layouts import Layout
from footpath.ingest.formats.samples import parse_sample, select_sample
from footpath.ingest.parsing import fields
from footpath.ingest.tables.columns import extract_columns
from footpath.ingest.tables.exports import SIGNATURE_COLUMNS, has_export_keys
from footpath.ingest.tables.headers import find_header, match_columns
from footpath.ingest.tables.loading import (
    FRAME_LABEL,
    decode_text,
    is_binary_table,
    is_frame,
    is_json,
    load_file,
    load_frame,
)
from footpath.options import Table
from footpath.options.reading import ReadOptions, parse_column_names

REQUIRED_VIEW_COLUMNS = ("visitor", "time", "page")
# The columns by which the header of a table of views or requests is found.
HEADER_COLUMNS = (*REQUIRED_VIEW_COLUMNS, "status", "method", "agent")
_LINK_COLUMNS = ("source", "target")
_ACCESS_LOG_KEY = re.compile(r"(?i)status|method|request|agent")


def describe_table(table: Table) -> str:
    """Return the name of `table` in messages."""
    return FRAME_LABEL if is_frame(table) else str(table)


def is_table(head: bytes, options: ReadOptions, layout: Layout | None) -> bool:
    """Return whether a file that starts with `head` is a table, even one that lacks a required column.

    `layout` is one by which the log scanner finds a request in it. JSON that the scanner can read is a log.
    """
    if options.format:
        return False
    if is_binary_table(head):
        return True
    text, custom_names = decode_text(head, "replace"), parse_column_names(options.columns)
    if not is_json(text):
        header = find_header(text, (*HEADER_COLUMNS, *_LINK_COLUMNS, *SIGNATURE_COLUMNS), custom_names)
        return len(header.column_indices) > 1
    if has_export_keys(text):
        return True
    try:
        keys = list(json.JSONDecoder().raw_decode(text, text.index("{"))[0])
    except ValueError, RecursionError:
        return False
    is_log = layout and (layout.is_request_log or _ACCESS_LOG_KEY.search(" ".join(keys)))
    if layout and is_log and any(parse_sample(layout, select_sample(head)).get_values(fields.CLIENT)):
        return False
    return len(match_columns(keys, REQUIRED_VIEW_COLUMNS, custom_names)) == len(REQUIRED_VIEW_COLUMNS)


def read_auxiliary_table(
    table: Table, required: Sequence[str], optional: Sequence[str], options: ReadOptions | None
) -> pl.DataFrame:
    """Read a table of links or labeled views with the log's `options`, ignoring `--columns` for other tables.

    `time` is in UTC microseconds, and the other columns are strings or numbers.
    """
    options = options or ReadOptions()
    custom_names = {
        column: name
        for column, name in parse_column_names(options.columns).items()
        if column in (*required, *optional)
    }
    options = replace(options, columns=custom_names)
    if is_frame(table):
        return extract_columns(load_frame(table), required, optional, options)
    frames = []
    for file in list_files([str(table)]):
        with closing(FileReader(file)) as reader:
            raw_table = load_file(reader, b"", required, custom_names)
        frames.append(extract_columns(raw_table, required, optional, options))
    return pl.concat(frames, how="diagonal_relaxed")


def read_links(table: Table, options: ReadOptions | None = None) -> pl.DataFrame:
    """Return the `source` and `target` columns of `table`. Pairs may repeat."""
    return read_auxiliary_table(table, _LINK_COLUMNS, (), options)
