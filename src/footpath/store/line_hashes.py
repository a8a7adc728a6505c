"""A store's `lines-*.bin` files: a keyed 32-bit hash of each request of each log, little-endian."""

from collections.abc import Iterable
from pathlib import Path
from typing import TypedDict

import numpy as np

from footpath.ingest.sources.scanner import LineHashArray
from footpath.runtime.atomic import open_atomic
from footpath.runtime.errors import InputError
from footpath.runtime.remote import is_url, open_url, remove_url, translate_remote_errors
from footpath.store.manifest import join_store_path

_HASH_TYPE = np.dtype("<u4")


class HashSlice(TypedDict):
    """The location of one log's hashes, as the manifest records it."""

    file: int  # The number in the file's name.
    start: int
    count: int


def read_line_hashes(store: str, location: HashSlice) -> LineHashArray:
    """Return the hashes at `location` in `store`."""
    path, size = _get_path(store, location["file"]), location["count"] * _HASH_TYPE.itemsize
    with translate_remote_errors(path), open_url(path) if is_url(path) else Path(path).open("rb") as file:
        file.seek(location["start"] * _HASH_TYPE.itemsize)
        content = file.read(size)
    if len(content) != size:
        raise InputError(path, "the store is damaged: this file is truncated")
    return np.frombuffer(content, _HASH_TYPE)


def write_line_hashes(store: str, file_number: int, arrays: Iterable[LineHashArray]) -> None:
    """Write the concatenation of `arrays` to the file `file_number` in `store`."""
    with open_atomic(_get_path(store, file_number), durable=True) as file:
        for hashes in arrays:
            file.write(hashes.astype(_HASH_TYPE, copy=False).data)


def remove_line_hashes(store: str, file_number: int) -> None:
    """Delete the file `file_number`, which the manifest must no longer reference."""
    path = _get_path(store, file_number)
    if is_url(path):
        remove_url(path)
    else:
        Path(path).unlink(missing_ok=True)


def _get_path(store: str, file_number: int) -> str:
    return join_store_path(store, f"lines-{file_number:05}.bin")
