"""Divides the `--memory` budget between threads, the target cache and arrays held in memory."""

import re
from contextlib import suppress
from pathlib import Path

lazy import polars as pl
lazy import psutil

from footpath.runtime.errors import UsageError
lazy from footpath.runtime.execution import ExecutionContext
lazy from footpath.runtime.spill import SpillStore

MEGABYTE = 10**6
_UNIT_EXPONENTS = {"k": 1, "m": 2, "g": 3, "t": 4}
_BASELINE_BYTES = 350 * MEGABYTE  # Python, Numba and Polars, with an allowance for page names.
_BYTES_PER_THREAD = 200 * MEGABYTE
_BYTES_PER_CACHED_TARGET = 256
_MIN_CACHED_TARGETS = 1 << 21
_CGROUP_LIMIT_FILES = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
# The operating system caches spill files, so holding more than this in memory gains little.
_DEFAULT_MAX_RESIDENT_BYTES = 1500 * MEGABYTE


def create_execution_context(memory: str | int | None) -> ExecutionContext:
    """Return a context for a budget such as `2GB`. The default is half of the available memory."""
    budget = _get_available_bytes() / 2 if memory is None else parse_size(memory)
    thread_count = int(min(max((budget - _BASELINE_BYTES) // _BYTES_PER_THREAD, 1), pl.thread_pool_size()))
    spare_bytes = max(budget - _BASELINE_BYTES - thread_count * _BYTES_PER_THREAD, 0)
    resident_bytes = spare_bytes / 2 if memory else min(spare_bytes / 2, _DEFAULT_MAX_RESIDENT_BYTES)
    max_cached_targets = int(_MIN_CACHED_TARGETS + spare_bytes / _BYTES_PER_CACHED_TARGET)
    return ExecutionContext(thread_count, SpillStore(resident_bytes), max_cached_targets)


def parse_size(size: str | int) -> float:
    """Return the bytes in a size such as `800MB` or `2GiB`."""
    if isinstance(size, int):
        return size
    match = re.fullmatch(r"(\d+\.?\d*) ?([kmgt])(i?)b?", size.strip().lower())
    if not match:
        raise UsageError(f"--memory takes a number and a unit, such as 800MB or 2GB, not {size!r}")
    base = 1024.0 if match[3] else 1000.0
    return float(match[1]) * base ** _UNIT_EXPONENTS[match[2]]


def _get_available_bytes() -> int:
    limits = [psutil.virtual_memory().total]
    for path in _CGROUP_LIMIT_FILES:
        with suppress(OSError, ValueError):  # The file is absent, or contains "max".
            limits.append(int(Path(path).read_text()))
    return min(limits)
