"""Masked page names in a store. A keyed hash of the real name tells apart the pages that share a masked one."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from footpath.ingest.result import PipelineResult
from footpath.ingest.views.masked_pages import find_private_pages
from footpath.runtime.arrays import Int32Array, Int64Array, UInt8Array, compute_offsets
from footpath.runtime.execution import ExecutionContext
from footpath.runtime.hashing import encrypt_hashes, hash_bytes
from footpath.runtime.jit import kernel
from footpath.urls.masking import PLACEHOLDER

_SEPARATOR = "\t"  # Page names have it only percent-encoded.
_PADDING = 16  # `hash_bytes` reads whole words.


def mask_stored_pages(
    result: PipelineResult, exempt_patterns: Sequence[str], key: bytes, context: ExecutionContext
) -> tuple[pl.Series, pl.Series]:
    """Return, by page ID, the name to store and the page's key, which is null unless masking could apply."""
    names = result.pools.urls.to_series()
    candidates, is_public = find_private_pages(result.partition_views, names, exempt_patterns, context)
    real_names, hashes = names.gather(candidates.rows), np.empty(len(candidates.rows), np.int64)
    page_keys = pl.repeat(None, len(names), dtype=pl.Int64, eager=True)
    if len(hashes):  # Polars's own hash may change between releases.
        text = np.frombuffer("".join(real_names).encode() + bytes(_PADDING), np.uint8)
        _fill_hashes(text, compute_offsets(real_names.str.len_bytes().to_numpy()), hashes)
        page_keys = page_keys.scatter(candidates.rows, encrypt_hashes(hashes, key))
    return candidates.apply(names, is_public), page_keys


def append_page_keys(batch: pl.DataFrame, column: str) -> pl.Series:
    """Return the names in `column` of a stored `batch`, each with its key if it has one."""
    page_keys: pl.Series = batch.get_column(f"{column}_key", default=pl.Series())
    if not page_keys.count():
        return batch[column]
    return batch[column] + (_SEPARATOR + page_keys.cast(pl.String)).fill_null("")


def split_page_keys(keyed_names: pl.Series) -> tuple[pl.Series, Int32Array]:
    """Return each name without its key, and the index of the name that stands for its page.

    A page that one append found to be public has its real name in all.
    """
    indices = np.arange(len(keyed_names), dtype=np.int32)
    rows = keyed_names.str.contains(_SEPARATOR, literal=True).arg_true()
    if not len(rows):
        return keyed_names, indices
    name, key = keyed_names.gather(rows).str.splitn(_SEPARATOR, 2).struct.unnest()
    pages = pl.DataFrame({"row": rows, "name": name, "key": key})
    placeholder_count = pl.col("name").str.count_matches(PLACEHOLDER)
    indices[rows] = pages.select(pl.col("row").sort_by(placeholder_count, "name").first().over("key"))["row"]
    return keyed_names.clone().scatter(rows, name), indices


@kernel
def _fill_hashes(text: UInt8Array, offsets: Int64Array, hashes: Int64Array) -> None:
    for row in range(len(hashes)):
        hashes[row] = hash_bytes(text, offsets[row], offsets[row + 1], 0)
