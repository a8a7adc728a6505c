"""Writes tables as CSV, JSON Lines or Parquet, a batch at a time."""

import os
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import IO

lazy import polars as pl
lazy from polars.exceptions import ComputeError
lazy from polars.io.plugins import register_io_source

from footpath.runtime.atomic import open_atomic
from footpath.runtime.errors import ChoiceError

# A spreadsheet evaluates a cell that starts like this, unless it is a plain number.
FORMULA_START = r"[=+\-@\t\r]"
_PLAIN_NUMBER = r"^-?[0-9.]*$"
_TIME_FORMAT = "%Y-%m-%dT%H:%M:%S%.fZ"
_ROW_GROUP_SIZE = 1 << 16

type TableBatches = pl.DataFrame | Iterator[pl.DataFrame]  # An iterator yields at least one batch.
type TableWriter = Callable[[TableBatches, IO[bytes]], None]


def iter_batches(table: TableBatches) -> Iterator[pl.DataFrame]:
    """Return the batches of `table`. A data frame is one batch."""
    return table if isinstance(table, Iterator) else iter([table])


def join_list_columns(frame: pl.DataFrame, separator: str = " > ") -> pl.DataFrame:
    """Return `frame` with each list of strings joined by `separator`."""
    return frame.with_columns(pl.col(pl.List(pl.String)).list.join(separator))


def write_csv(table: TableBatches, file: IO[bytes]) -> None:
    """Write CSV, with `'` before each cell that a spreadsheet would evaluate."""
    text = pl.col(pl.String)
    is_formula = text.str.contains(f"^{FORMULA_START}") & ~text.str.contains(_PLAIN_NUMBER)
    escaped_text = pl.when(is_formula).then("'" + text).otherwise(text).name.keep()
    for index, batch in enumerate(iter_batches(table)):
        batch = join_list_columns(batch).with_columns(escaped_text)
        batch.write_csv(file, include_header=index == 0, datetime_format=_TIME_FORMAT)


def write_jsonl(table: TableBatches, file: IO[bytes]) -> None:
    """Write JSON Lines."""
    for batch in iter_batches(table):
        batch.with_columns(pl.col(pl.Datetime(time_zone="UTC")).dt.strftime(_TIME_FORMAT)).write_ndjson(file)


def write_parquet(table: TableBatches, file: IO[bytes]) -> None:
    """Write Parquet whose bytes do not depend on the batch sizes."""
    batches = iter_batches(table)
    first_batch = next(batches)
    source = register_io_source(lambda *_: chain([first_batch], batches), schema=first_batch.schema)
    try:
        source.sink_parquet(file, compression="snappy", row_group_size=_ROW_GROUP_SIZE)
    except ComputeError as error:  # How Polars reports a full disk.
        raise OSError(str(error).rpartition(": ")[2]) from error


_WRITERS: dict[str, TableWriter] = {".csv": write_csv, ".jsonl": write_jsonl, ".parquet": write_parquet}


def get_table_writer(path: str | os.PathLike[str]) -> TableWriter:
    """Return the writer for the extension of `path`."""
    extension = Path(path).suffix.lower()
    if extension not in _WRITERS:
        raise ChoiceError("output extension", extension or str(path), _WRITERS)
    return _WRITERS[extension]


def write_table(table: TableBatches, path: str | os.PathLike[str]) -> None:
    """Write `table` atomically, in the format that the extension of `path` names."""
    write = get_table_writer(path)
    with open_atomic(path) as file:
        write(table, file)
