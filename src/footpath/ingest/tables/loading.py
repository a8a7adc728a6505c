"""Loads a `RawTable` from delimited text, JSON, Parquet, a workbook or a data frame."""

import io
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any
lazy import zipfile

import polars as pl
lazy import fastexcel
lazy import msgspec

from footpath.ingest.archives import check_expansion, is_workbook
from footpath.ingest.files import FileReader
from footpath.ingest.tables.exports import JSON_KEYS, NESTED_COLUMNS, SIGNATURE_COLUMNS, has_export_keys
from footpath.ingest.tables.headers import MAX_HEADER_LINE, Header, find_header, match_columns
from footpath.ingest.tables.raw import RawTable
from footpath.runtime.errors import InputError, UsageError

FRAME_LABEL = "the data frame"
_PARQUET_MAGIC = b"PAR1"
_READ_SIZE = 1 << 24
_SAMPLE_SIZE, _SAMPLE_ROWS = 1 << 20, 1000
_OVERFLOW_COLUMN = "overflow"  # Receives any cell beyond the header's last.
_JSON_START = re.compile(r"\s*(?:\[\s*)?\{")
# An array of records, or an object that holds one, as a page of PostHog's API does.
_JSON_DOCUMENT_START = re.compile(
    r'\s*(?:\[|\{\s*(?:"(?:next|previous)":\s*(?:null|"[^"]*"),\s*)*"results":)'
)


def is_frame(value: object) -> bool:
    """Return whether `value` is a Polars frame or implements the Arrow C stream interface."""
    return isinstance(value, pl.DataFrame | pl.LazyFrame) or hasattr(value, "__arrow_c_stream__")


def is_binary_table(head: bytes) -> bool:
    """Return whether a file that starts with `head` is Parquet or a workbook."""
    return head.startswith(_PARQUET_MAGIC) or is_workbook(head)


def is_json(text: str) -> bool:
    """Return whether `text` starts with a JSON object or an array of them."""
    return bool(_JSON_START.match(text))


def decode_text(content: bytes, errors: str = "strict") -> str:
    """Decode UTF-8, or the UTF-16 that Matomo and Excel write."""
    return content.decode(json.detect_encoding(content), errors)


def load_frame(frame: Any) -> RawTable:
    """Return the table of a Polars frame, a pandas frame or any Arrow stream."""
    try:
        if hasattr(frame, "reset_index"):
            return _load_pandas_frame(frame)
        return RawTable.from_frame(
            FRAME_LABEL, frame.collect() if isinstance(frame, pl.LazyFrame) else pl.DataFrame(frame)
        )
    except (pl.exceptions.PolarsError, ImportError, TypeError, ValueError) as error:
        raise UsageError(f"{FRAME_LABEL} cannot be converted: {_summarize_error(error)}") from None


def load_file(
    reader: FileReader,
    head: bytes,
    columns: Sequence[str],
    custom_names: Mapping[str, str],
    is_sample: bool = False,
) -> RawTable:
    """Return the table in `reader`, from which `head` has been read. Its header names the most of `columns`.

    With `is_sample`, rows after the first ones may be omitted.
    """
    label, columns = reader.file.label, (*columns, *SIGNATURE_COLUMNS)
    content = head + reader.read(_SAMPLE_SIZE)
    if is_sample and len(content) >= _SAMPLE_SIZE and not is_binary_table(content):
        content = decode_text(content, "replace").rpartition("\n")[0].encode()
    else:
        content = b"".join([content, *iter(lambda: reader.read(_READ_SIZE), b"")])
    try:
        if content.startswith(_PARQUET_MAGIC):
            frame = pl.read_parquet(io.BytesIO(content), n_rows=_SAMPLE_ROWS if is_sample else None)
            return RawTable.from_frame(label, frame)
        if is_workbook(content):
            return _load_workbook(label, content, columns, custom_names)
        if not (text := decode_text(content)).strip():
            raise InputError(label, "the file is empty")
        if is_json(text):
            return RawTable.from_frame(label, _parse_json(label, text, custom_names))
        return _parse_delimited_text(label, text, find_header(text, columns, custom_names))
    except UnicodeDecodeError as error:
        line_number = content.count(b"\n", 0, error.start) + 1
        raise InputError(label, "the text is not UTF-8; save it as CSV UTF-8", line_number) from None
    except pl.exceptions.PolarsError as error:
        raise InputError(label, f"the table cannot be read: {_summarize_error(error)}") from None


def _summarize_error(error: Exception) -> str:
    """Return the start of a library's message, without the cells that it may quote."""
    return re.split(r"[\n\"`]", str(error).strip())[0][:200].rstrip(": ")


def _load_pandas_frame(frame: Any) -> RawTable:
    """Arrow rejects a whole frame for one column of mixed or unknown objects, so those become strings."""
    if any(frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    names, columns = [], []
    for name, values in frame.items():
        if values.dtype == object and name in NESTED_COLUMNS:
            values = values.map(_encode_nested_value, na_action="ignore")
        if values.dtype.kind not in "biufM":
            values = values.astype("string")
        names.append(str(name))
        columns.append(pl.Series(values))
    return RawTable(FRAME_LABEL, names, columns, pl.int_range(1, len(frame) + 1, eager=True))


def _encode_nested_value(value: Any) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(value, default=lambda item: item.tolist() if hasattr(item, "tolist") else str(item))


def _load_workbook(
    label: str, content: bytes, columns: Sequence[str], custom_names: Mapping[str, str]
) -> RawTable:
    """Return the worksheet whose header names the most of `columns`. Any with the same header are appended."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            check_expansion(label, len(content), sum(entry.file_size for entry in archive.infolist()))
        workbook = fastexcel.read_excel(content)
        sheets = [
            workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
            for name in workbook.sheet_names
        ]
    except (zipfile.BadZipFile, fastexcel.FastExcelError) as error:
        raise InputError(label, f"the workbook cannot be read: {_summarize_error(error)}") from None
    candidates = [
        (sheet, index, [(cell or "").strip() for cell in row])
        for sheet in sheets
        for index, row in enumerate(sheet.head(MAX_HEADER_LINE).iter_rows())
    ]
    if not candidates:
        raise InputError(label, "the workbook is empty")
    *_, names = max(candidates, key=lambda candidate: len(match_columns(candidate[2], columns, custom_names)))
    bodies = {
        id(sheet): sheet.with_row_index("line", 1).slice(index + 1)
        for sheet, index, row in reversed(candidates)
        if row == names
    }
    line_numbers, *cells = pl.concat(reversed(bodies.values())).get_columns()
    return RawTable(label, names, cells, line_numbers.cast(pl.Int64), is_text=True)


def _parse_json(label: str, text: str, custom_names: Mapping[str, str]) -> pl.DataFrame:
    """Return the records of JSON Lines or of one document. An export's nested values stay JSON text."""
    content = text.encode()
    if _JSON_DOCUMENT_START.match(text):
        try:
            if text.lstrip().startswith("{"):
                content = bytes(msgspec.json.decode(content, type=dict[str, msgspec.Raw])["results"])
            records = msgspec.json.decode(content, type=list[msgspec.Raw])
            content = b"\n".join(msgspec.json.format(record, indent=-1) for record in records)
        except (msgspec.MsgspecError, RecursionError) as error:
            raise InputError(label, f"the table cannot be read: {_summarize_error(error)}") from None
    if has_export_keys(text[:_SAMPLE_SIZE]):  # Their properties have too many keys and types to infer.
        schema = dict.fromkeys((*JSON_KEYS, *custom_names.values()), pl.String)
        frame = pl.read_ndjson(io.BytesIO(content), schema=schema)
        return frame.select(column for column in frame if column.count())
    return pl.read_ndjson(io.BytesIO(content), infer_schema_length=None)


def _parse_delimited_text(label: str, text: str, header: Header) -> RawTable:
    """Return the rows after `header` as strings."""
    if "\0" in text[:4096]:
        raise InputError(label, "this is not a table in UTF-8 text; save it as CSV UTF-8")
    if not header.names:
        return RawTable(label, [], [], pl.Series(dtype=pl.Int64), is_text=True)
    names = [*map(str, range(len(header.names))), _OVERFLOW_COLUMN]  # By index, since names may repeat.
    frame = pl.read_csv(
        io.BytesIO((header.separator.join(names) + header.line_ending + text[header.body_start :]).encode()),
        separator=header.separator,
        eol_char=header.line_ending,
        infer_schema=False,
        truncate_ragged_lines=True,
    )
    line_numbers = pl.int_range(len(frame), eager=True) + header.line_number + 1
    if len(ragged_rows := (frame[_OVERFLOW_COLUMN].str.strip_chars() != "").arg_true()):
        raise InputError(label, "the row has more cells than the header", line_numbers[ragged_rows[0]])
    return RawTable(label, header.names, frame.get_columns()[:-1], line_numbers, is_text=True)
