"""Parsing the tracker's query strings into integer columns. Every query is distinct, so none is interned."""

from typing import NamedTuple

import numpy as np
import polars as pl

from footpath.runtime.arrays import BoolArray, Int32Array, Int64Array, UInt8Array
from footpath.runtime.execution import ExecutionContext
from footpath.runtime.hashing import HashIndex, hash_bytes, hash_strings
from footpath.runtime.intrinsics import find_byte, load_byte, load_word, pack_word, pad_buffer, truncate_word
from footpath.runtime.jit import kernel

# The query parameter from which each column is read.
PARAMETERS = {
    "navigation_type": "_k",
    "sequence_number": "_n",
    "visitor": "_vID",
    "visit": "_ssID",
    "url": "_url",
    "referrer": "_rf",
    "parent_token": "_p",  # The `view_token` of the parent.
    "history_entry": "_h",
    "view_token": "_rnd",  # A random ID of the view.
}
PARAMETER_INDICES = {column: index for index, column in enumerate(PARAMETERS)}
_NAVIGATION_TYPE = PARAMETER_INDICES["navigation_type"]
_SEQUENCE_NUMBER = PARAMETER_INDICES["sequence_number"]
_PACKED_NAMES = np.array([pack_word(name.encode()) for name in PARAMETERS.values()])
_AMPERSAND, _EQUALS, _ZERO = b"&=0"
_BATCH_SIZE = 1 << 14
_ASCII_ESCAPES = {template % byte: chr(byte) for byte in range(128) for template in ("%%%02X", "%%%02x")}


class _ParsedQueries(NamedTuple):
    values: Int64Array  # By parameter and row.
    lengths: Int32Array  # By parameter and row.
    last_parameter: Int32Array
    has_duplicate: BoolArray


def parse_queries(queries: pl.Series, context: ExecutionContext) -> pl.DataFrame:
    """Return a row for each of `queries`, with these columns:

    - For each key of `PARAMETERS`, a hash of the value, or 0 if it is empty or absent. Instead of a hash,
      `navigation_type` has the value's first byte, and `sequence_number` its decimal value.
    - `KEY_length`: the length of that value, or -1 if it is absent.
    - `last_parameter`: the index in `PARAMETERS` of the query's last parameter, or -1 if it is another.
    - `has_duplicate`: whether one of `PARAMETERS` occurs twice.
    """
    shape = (len(PARAMETERS), len(queries))
    parsed = _ParsedQueries(
        values=np.zeros(shape, np.int64),
        lengths=np.full(shape, -1, np.int32),
        last_parameter=np.empty(len(queries), np.int32),
        has_duplicate=np.zeros(len(queries), np.bool_),
    )

    def parse_batch(first_row: int) -> None:
        batch = queries.slice(first_row, _BATCH_SIZE)
        text = batch.str.join("\n").cast(pl.Binary).item()
        query_ends = np.cumsum(batch.str.len_bytes().to_numpy() + 1, dtype=np.int64) - 1
        _scan_queries(pad_buffer(text), query_ends, first_row, parsed)

    context.map_parallel(parse_batch, range(0, len(queries), _BATCH_SIZE), "Reading the tracker's requests")
    columns = {
        **{column: parsed.values[index] for column, index in PARAMETER_INDICES.items()},
        **{f"{column}_length": parsed.lengths[index] for column, index in PARAMETER_INDICES.items()},
        "last_parameter": parsed.last_parameter,
        "has_duplicate": parsed.has_duplicate,
    }
    return pl.DataFrame(columns)


def extract_parameter(queries: pl.Series, name: str) -> pl.Series:
    """Return the decoded values of parameter `name`. Non-ASCII bytes stay escaped, as in a request target."""
    encoded = pl.first().str.extract(rf"(?:^|&){name}=([^&]*)").fill_null("")
    values = queries.to_frame().lazy().select(encoded.str.replace_many(_ASCII_ESCAPES))
    return values.collect(engine="streaming").to_series()  # The streaming engine uses every core.


def intern_hashes(hashes: Int64Array, index: HashIndex) -> tuple[Int32Array, Int32Array]:
    """Return `index.intern(hashes)`, computed in batches so that `index` grows only with distinct hashes."""
    id_batches, new_row_batches = [], []
    for start in range(0, max(len(hashes), 1), _BATCH_SIZE):
        ids, new_rows = index.intern(hashes[start : start + _BATCH_SIZE])
        id_batches.append(ids)
        new_row_batches.append(new_rows + start)
    return np.concatenate(id_batches), np.concatenate(new_row_batches)


def factorize_strings(strings: pl.Series) -> tuple[pl.Series, Int32Array]:
    """Return the distinct `strings`, and the index of each string among them."""
    ids, new_rows = HashIndex().intern(hash_strings(strings))
    return strings.gather(new_rows), ids


@kernel
def _scan_queries(text: UInt8Array, query_ends: Int64Array, first_row: int, parsed: _ParsedQueries) -> None:
    """Fill `parsed`, from `first_row` on, with the newline-separated queries in `text`."""
    values, lengths, last_parameter, has_duplicate = parsed
    position = 0
    for query in range(len(query_ends)):
        row = first_row + query
        while position <= query_ends[query]:
            value_end = find_byte(text, position, query_ends[query], _AMPERSAND)
            value_start = find_byte(text, position, value_end, _EQUALS) + 1
            packed_name = truncate_word(load_word(text, position), value_start - 1 - position)
            last_parameter[row] = -1
            for parameter in range(len(_PACKED_NAMES)):
                if packed_name == _PACKED_NAMES[parameter] and value_start <= value_end:
                    last_parameter[row] = parameter
                    has_duplicate[row] |= lengths[parameter, row] >= 0
                    lengths[parameter, row] = value_end - value_start
                    if parameter == _NAVIGATION_TYPE:
                        values[parameter, row] = load_byte(text, value_start)
                    elif parameter == _SEQUENCE_NUMBER:
                        for index in range(value_start, value_end):
                            digit = load_byte(text, index) - _ZERO
                            values[parameter, row] = 10 * values[parameter, row] + digit
                    elif value_start < value_end:
                        values[parameter, row] = hash_bytes(text, value_start, value_end, 0)
            position = value_end + 1
