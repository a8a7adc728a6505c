"""Holds arrays between stages: in memory up to a budget, and in memory-mapped temporary files beyond it.

A stored array is an ordinary NumPy array either way. The files are unlinked, so a killed process leaves none.
"""

import math
import mmap
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from footpath.runtime.errors import InputError

_MIN_FILE_SIZE = 1 << 26
_ALIGNMENT = 64


class SpillStore:
    """Holds any number of arrays in at most `budget` bytes of memory."""

    def __init__(self, budget: float = math.inf) -> None:
        self.budget = budget
        self.spilled_bytes = 0
        self._resident_bytes = self._write_offset = 0
        self._file: IO[bytes] | None = None
        self._map: mmap.mmap | None = None
        self._open_maps: weakref.WeakSet[mmap.mmap] = weakref.WeakSet()
        self._close_file: Callable[[], object] = lambda: None
        self._lock = threading.RLock()  # Reentrant, because a finalizer may run while it is held.

    def __reduce__(self) -> tuple[type[SpillStore], tuple[float]]:
        """Arrays are pickled by their owners, so a copy of the store starts empty."""
        return SpillStore, (self.budget,)

    def put_array[Array: NDArray[Any]](self, array: Array) -> Array:
        """Return an array equal to `array`, which the caller keeps in its place."""
        with self._lock:
            if self._resident_bytes + array.nbytes <= self.budget or array.nbytes < mmap.PAGESIZE:
                self._resident_bytes += array.nbytes
                weakref.finalize(array, self._subtract_resident_bytes, array.nbytes)
                return array
            try:
                return self._spill_array(array)
            except OSError as error:
                cause = f"cannot write a spill file: {error.strerror}. Set TMPDIR or increase --memory"
                raise InputError(tempfile.gettempdir(), cause) from error

    def release_pages(self) -> None:
        """Evict the mapped pages of spilled arrays from memory. They are read again on the next access."""
        if hasattr(mmap, "MADV_DONTNEED"):
            with self._lock:
                maps = list(self._open_maps)
            for mapped in maps:
                mapped.madvise(mmap.MADV_DONTNEED)

    def iter_releasing[Item](self, items: Iterable[Item]) -> Iterator[Item]:
        """Yield `items` that hold spilled arrays, and release the mapped pages after each."""
        for item in items:
            yield item
            self.release_pages()

    def _subtract_resident_bytes(self, size: int) -> None:
        with self._lock:
            self._resident_bytes -= size

    def _spill_array[Array: NDArray[Any]](self, array: Array) -> Array:
        if self._map is None or self._file is None or self._write_offset + array.nbytes > len(self._map):
            # A file is freed with its last array. Successive files grow, so that few are open at once.
            file_size = max(_MIN_FILE_SIZE, array.nbytes, self.spilled_bytes // 16)
            self._close_file()
            self._file = tempfile.TemporaryFile(prefix="footpath-")  # noqa: SIM115
            self._close_file = weakref.finalize(self, self._file.close)
            self._file.truncate(file_size)
            self._map, self._write_offset = mmap.mmap(self._file.fileno(), file_size), 0
            self._open_maps.add(self._map)
        start = self._write_offset
        # On a full disk, writing to the map raises SIGBUS, whereas writing to the file raises OSError.
        self._file.seek(start)
        self._file.write(np.ascontiguousarray(array).view(np.uint8).data)
        self._file.flush()
        self._write_offset += array.nbytes + -array.nbytes % _ALIGNMENT
        self.spilled_bytes += array.nbytes
        return np.frombuffer(self._map, array.dtype, array.size, start).reshape(array.shape)  # type: ignore[return-value]
