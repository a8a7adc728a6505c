"""Outputs a table: to the file of `-o`, to a pipe, or on a terminal."""

import re
import sys
from collections.abc import Callable
from datetime import datetime
from typing import Annotated, Any, TextIO

import typer
lazy import polars as pl
lazy from rich.console import Console
lazy from rich.table import Table
lazy from rich.text import Text

from footpath.runtime.atomic import check_output_directory
from footpath.runtime.table_writers import (
    TableBatches,
    get_table_writer,
    iter_batches,
    join_list_columns,
    write_csv,
    write_table,
)

TERMINAL_ROW_COUNT = 20
# The percent codes of one non-ASCII UTF-8 character. ASCII codes such as %2F are part of a URL's structure.
_ENCODED_CHARACTER = re.compile(r"%[C-F][0-9A-F](?:%[89AB][0-9A-F]){1,3}", re.IGNORECASE)
_ORTHOGRAPHIC_CHARACTERS = "\u200c\u200d\u3000"  # Not printable, but part of Persian, Indic and CJK text.


def declare_output(help: str, metavar: str = "FILE", check: Callable[[str], None] | None = None) -> Any:
    """Return the `-o` flag. `check` is applied to its value before any work."""

    def check_value(path: str | None) -> str | None:
        if check and path is not None:
            check(path)
        return path

    return typer.Option("--output", "-o", metavar=metavar, help=help, callback=check_value)


def check_table_path(path: str) -> None:
    """Raise an error unless `path` has a table's extension and is in an existing directory."""
    get_table_writer(path)
    check_output_directory(path)


TableOutput = Annotated[
    str | None, declare_output("Write a .csv, .jsonl or .parquet file.", check=check_table_path)
]


def is_terminal(output: str | None) -> bool:
    """Whether a result goes to a terminal, given the value of `-o`."""
    return output is None and sys.stdout.isatty()


def emit_table(table: TableBatches, output: str | None, list_separator: str = " > ") -> None:
    """Write all rows to `output` or to a pipe. On a terminal, print the first, with `list_separator` in lists."""
    if output is not None:
        write_table(table, output)
    elif is_terminal(output):
        _print_first_rows(table, list_separator)
    else:
        write_csv(table, sys.stdout.buffer)


def escape_control_characters(text: str) -> str:
    """Return `text` with each unprintable character but newline escaped, so that it cannot control a terminal."""
    return "".join(char if char.isprintable() or char == "\n" else repr(char)[1:-1] for char in text)


def decode_for_terminal(text: str, stream: TextIO) -> str:
    """Return `text` with its percent-encoded non-ASCII characters decoded, if `stream` is a terminal.

    Control and bidirectional formatting characters, and those that `stream` cannot encode, stay encoded.
    """

    def decode_character(match: re.Match[str]) -> str:
        try:
            character = bytes.fromhex(match[0].replace("%", "")).decode()
            character.encode(stream.encoding)
        except UnicodeError:
            return match[0]
        return character if character.isprintable() or character in _ORTHOGRAPHIC_CHARACTERS else match[0]

    return _ENCODED_CHARACTER.sub(decode_character, text) if stream.isatty() else text


def _print_first_rows(table: TableBatches, list_separator: str) -> None:
    first_batches, row_count = [], 0
    for batch in iter_batches(table):
        if row_count < TERMINAL_ROW_COUNT:
            first_batches.append(batch.head(TERMINAL_ROW_COUNT))
        row_count += len(batch)
    first_rows = join_list_columns(pl.concat(first_batches).head(TERMINAL_ROW_COUNT), list_separator)
    first_rows = _format_rates(first_rows)
    if "value" in first_rows.columns[:1]:
        first_rows = first_rows.with_columns(pl.col("value").cast(pl.String).fill_null("(none)"))

    grid = Table(box=None, pad_edge=False)
    for name, dtype in first_rows.schema.items():
        is_number = dtype.is_numeric() or name.endswith(("_rate", "conversion"))
        grid.add_column(name, justify="right" if is_number else "left", overflow="fold", no_wrap=is_number)
    for row in first_rows.iter_rows():
        grid.add_row(*(Text(_format_cell(value)) for value in row))
    console = Console()
    console.print(grid)
    if row_count > len(first_rows):
        console.print(
            Text(f"{len(first_rows)} of {row_count:,} rows. For all, use -o FILE or a pipe.", "dim")
        )


def _format_rates(rows: pl.DataFrame) -> pl.DataFrame:
    """Merge each pair `NAME_low` and `NAME_high` into the column `NAME_rate` or `NAME`, as percentages."""
    for name in [column.removesuffix("_low") for column in rows.columns if column.endswith("_low")]:
        rate_column, bounds = (
            f"{name}_rate" if f"{name}_rate" in rows else name,
            (f"{name}_low", f"{name}_high"),
        )
        cells = [
            None if rate is None else f"{rate:.1%} ({100 * low:.1f}-{100 * high:.1f})"
            for rate, low, high in rows.select(rate_column, *bounds).rows()
        ]
        rows = rows.with_columns(pl.Series(rate_column, cells, pl.String)).drop(bounds)
    return rows


def _format_cell(value: object) -> str:
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M:%S}"
    if isinstance(value, float):
        return f"{value:.4g}" if abs(value) < 1000 else f"{value:.0f}"
    return "" if value is None else decode_for_terminal(escape_control_characters(str(value)), sys.stdout)
