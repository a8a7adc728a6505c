"""`RawTable`: a table as it was loaded, before its columns are matched."""

from collections.abc import Mapping
from typing import NamedTuple

import polars as pl

from footpath.runtime.errors import InputError
from footpath.runtime.table_writers import FORMULA_START

_NULL_VALUES = [
    "NA",
    "N/A",
    "NaN",
    "nan",
    "NULL",
    "null",
    "None",
    "\\N",
    "(not set)",
]  # Of R, pandas, SQL, GA4.
WITHHELD_REFERRER = "(internal)"  # Marks a click from an unknown page of the site.
MAX_EXACT_FLOAT = 2**53


class RawTable(NamedTuple):
    """The cells of a table, with the names and the line numbers that its file gives them."""

    label: str  # Its name in messages.
    names: list[str]  # They may repeat.
    columns: list[pl.Series]
    line_numbers: pl.Series  # By row. They are row numbers unless `is_text`.
    is_text: bool = False  # Whether the cells come from delimited text or a worksheet.
    is_event_export: bool = False  # Whether an analytics product wrote it.

    @classmethod
    def from_frame(cls, label: str, frame: pl.DataFrame) -> RawTable:
        return cls(label, frame.columns, frame.get_columns(), pl.int_range(1, len(frame) + 1, eager=True))

    def get_cells(self, index: int) -> pl.Series:
        """Return column `index` as numbers, times or strings, with null for each empty string."""
        column = self.columns[index]
        if column.dtype.is_float():
            column = column.fill_nan(None)
            is_integer = (column % 1 == 0) & (column.abs() < MAX_EXACT_FLOAT)
            return (
                column.cast(pl.Int64) if is_integer.all() else column
            )  # As pandas stores nullable integers.
        if column.dtype.is_numeric() or column.dtype.is_temporal():
            return column
        if isinstance(column.dtype, pl.BaseExtension):
            column = column.ext.storage()
        if column.dtype.is_nested() or column.dtype == pl.Object:
            column = pl.Series([None if value is None else str(value) for value in column], dtype=pl.String)
        try:
            strings = column.cast(pl.String)
        except pl.exceptions.PolarsError:  # Binary IDs.
            strings = column.bin.encode("hex")
        if self.is_text:
            strings = strings.str.strip_chars()
            if strings.str.contains("^['\"]").any():  # Remove formula escapes and leftover quotes.
                strings = strings.str.replace(f"^'({FORMULA_START})", "$1").str.replace('^"(.*)"$', "$1")
        return strings.replace("", None)

    def get_strings(self, index: int | None) -> pl.Series:
        """Return column `index` as strings, with null for a missing value. No `index` gives only nulls."""
        if index is None:
            return pl.repeat(None, len(self.line_numbers), dtype=pl.String, eager=True)
        return replace_null_values(self.get_cells(index).cast(pl.String))

    def prepend_columns(self, columns: Mapping[str, pl.Series]) -> RawTable:
        """Return a table in which `columns` take precedence over any others with their names."""
        return self._replace(names=[*columns, *self.names], columns=[*columns.values(), *self.columns])

    def take_rows(self, rows: pl.Series) -> RawTable:
        """Return a table of the `rows` with these indices."""
        columns = [column.gather(rows) for column in self.columns]
        return self._replace(columns=columns, line_numbers=self.line_numbers.gather(rows))

    def build_error(self, cause: str, line_number: int) -> InputError:
        """Return an error at one of `line_numbers`."""
        if self.is_text:
            return InputError(self.label, cause, line_number)
        return InputError(f"{self.label}, row {line_number}", cause)


def replace_null_values(values: pl.Series) -> pl.Series:
    """Return `values` with null for each string by which another program writes a missing value."""
    return values.replace(_NULL_VALUES, [None]) if values.dtype == pl.String else values
