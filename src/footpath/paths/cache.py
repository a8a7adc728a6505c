"""Reuses reconstructions, so that visits and the `auto` model are computed once for each set of options."""

import hashlib
import os
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Lock

import polars as pl

from footpath.ingest.files import list_files
from footpath.model.clickstream import Clickstream
from footpath.options import Table
from footpath.options.paths import PathOptions
from footpath.paths.inputs import MethodInputs
from footpath.paths.reconstruction import Reconstruction
from footpath.runtime.remote import is_url

# Each one holds about 8 bytes a view in the spill store.
MAX_CACHED_RECONSTRUCTIONS = 4

type ReconstructionFactory = Callable[[Clickstream, PathOptions, MethodInputs], Reconstruction]
type Filter = Callable[[Reconstruction], Reconstruction]  # Hashable.


class ReconstructionCache:
    """The most recently used reconstructions of one clickstream."""

    def __init__(self, clickstream: Clickstream, create_reconstruction: ReconstructionFactory) -> None:
        self._clickstream = clickstream
        self._create_reconstruction = create_reconstruction
        self._inputs: dict[Hashable, MethodInputs] = {}
        self._reconstructions: dict[Hashable, Reconstruction] = {}
        self._selections: dict[Hashable, Reconstruction] = {}
        self._lock = Lock()

    def __reduce__(self) -> tuple[type[ReconstructionCache], tuple[Clickstream, ReconstructionFactory]]:
        """A pickled copy starts empty."""
        return ReconstructionCache, (self._clickstream, self._create_reconstruction)

    def get_reconstruction(self, options: PathOptions, filters: Sequence[Filter] = ()) -> Reconstruction:
        """Return the reconstruction for `options`, reduced by each of `filters`. `options.filter` is ignored."""
        reconstruction = self._get_unfiltered(replace(options, filter=()))
        for visit_filter in filters:
            with self._lock:
                select = partial(visit_filter, reconstruction)
                reconstruction = _get_or_create(self._selections, (reconstruction, visit_filter), select)
        return reconstruction

    def _get_unfiltered(self, options: PathOptions) -> Reconstruction:
        """The result is a new reconstruction if `links` or `train` has changed."""

        def read_inputs() -> MethodInputs:
            return MethodInputs.read(self._clickstream, options.links, options.train)

        tables_key = (_fingerprint_table(options.links), _fingerprint_table(options.train))
        if None in tables_key:
            return self._create_reconstruction(self._clickstream, options, read_inputs())
        # A data frame is not hashable, so each table is replaced by its fingerprint.
        key = replace(options, links=tables_key[0] or None, train=tables_key[1] or None)
        with self._lock:
            inputs = _get_or_create(self._inputs, tables_key, read_inputs)
            return _get_or_create(
                self._reconstructions,
                key,
                lambda: self._create_reconstruction(self._clickstream, options, inputs),
            )


def _get_or_create[Value](cache: dict[Hashable, Value], key: Hashable, create: Callable[[], Value]) -> Value:
    """Look `key` up in a least-recently-used `cache`, whose last entry is the most recent."""
    cache[key] = cache.pop(key) if key in cache else create()
    if len(cache) > MAX_CACHED_RECONSTRUCTIONS:
        del cache[next(iter(cache))]
    return cache[key]


def _fingerprint_table(table: Table | None) -> str | None:
    """Return a string that changes with the content of `table`, and is empty for no table.

    Return None where a change cannot be detected without reading: a URL, pipe, lazy frame or Arrow stream.
    """
    if table is None:
        return ""
    if isinstance(table, pl.DataFrame):
        try:
            row_hashes = table.hash_rows().to_numpy()
        except pl.exceptions.PolarsError:  # No columns, or one that cannot be hashed.
            return None
        return f"{table.schema} {hashlib.sha256(row_hashes.tobytes()).hexdigest()}"
    if not isinstance(table, str | os.PathLike) or is_url(table):
        return None
    files = list_files([table])
    if any(file.size is None for file in files):
        return None
    return repr([(file, Path(file.name).stat().st_ctime_ns) for file in files])
