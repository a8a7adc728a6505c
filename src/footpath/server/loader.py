"""Reads the log, and publishes a new snapshot whenever it has changed."""

import ctypes
import gc
import logging
import sys
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import polars as pl

from footpath.paths.reconstruction import Reconstruction
from footpath.report.contents import build_status_data
from footpath.report.rankings import format_filters
from footpath.runtime.errors import FootpathError
from footpath.runtime.progress import logger, progress_listener
from footpath.server.queries import MAX_FLOW_STEPS
from footpath.server.snapshot import Snapshot

POLL_SECONDS = 1.0
_IDLE_POLL_SECONDS = 300.0  # Without clients, polling only has to keep up with rotation.


class LogReader(NamedTuple):
    reconstruction: Reconstruction
    goals: Sequence[str]  # Those that the page starts with.
    filters: Sequence[str]  # Those that `reconstruction` has applied.
    # Returns the reconstruction of all lines so far, or None if none is new. None if the input cannot grow.
    read_changes: Callable[[], Reconstruction | None] | None


class Loader:
    """`snapshot` is None until `load` has returned."""

    def __init__(self, open_log: Callable[[], LogReader]) -> None:
        self.snapshot: Snapshot | None = None
        self.filters: Sequence[str] = ()
        self._open_log = open_log
        self._goals: Sequence[str] = ()
        self._read_changes: Callable[[], Reconstruction | None] | None = None
        self._status: dict[str, Any] = {}
        self._has_client = threading.Event()
        self._set_progress("Starting", None)

    def get_status(self) -> dict[str, Any]:
        """Return the `status` resource."""
        return self._status

    def notify_client(self) -> None:
        """Record that a client is watching, so that the log is polled often."""
        self._has_client.set()

    def load(self) -> None:
        """Read the log and publish its first snapshot."""
        with progress_listener.set(self._set_progress):
            reconstruction, self._goals, self.filters, self._read_changes = self._open_log()
            self._publish(reconstruction)

    def refresh(self) -> None:
        """Publish a snapshot if the log has grown. After an error, the last snapshot stays in service."""
        if self._read_changes is None:
            return
        thread_id = threading.get_ident()

        def is_from_other_thread(record: logging.LogRecord) -> bool:
            return record.thread != thread_id

        logger.addFilter(is_from_other_thread)  # The notices of the first read would be repeated.
        try:
            if (reconstruction := self._read_changes()) is not None:
                self._publish(reconstruction)
                _release_memory()
        except (FootpathError, OSError) as error:
            # Later lines of the message can quote the log.
            self._status = self._status | {"error": str(error).partition("\n")[0]}
        finally:
            logger.removeFilter(is_from_other_thread)

    def follow(self) -> None:
        """Call `refresh` until interrupted, leaving at least half of the time to the requests."""
        while True:
            self._has_client.wait(_IDLE_POLL_SECONDS)
            self._has_client.clear()
            start_time = time.monotonic()
            self.refresh()
            time.sleep(max(POLL_SECONDS, time.monotonic() - start_time))

    def _set_progress(self, label: str, share: float | None) -> None:
        self._status = {"state": "loading", "progress": {"label": label, "share": share}}

    def _publish(self, reconstruction: Reconstruction) -> None:
        snapshot = Snapshot(reconstruction, self.snapshot.version + 1 if self.snapshot else 1)
        status = build_status_data(reconstruction, snapshot.all_visits.summary, ["compare", "goals"])
        self.snapshot = snapshot
        self._status = status | {
            "version": snapshot.version,
            "goals": snapshot.create_name_table().format_names(pl.Series(self._goals, dtype=pl.String)),
            "filters": format_filters(reconstruction, self.filters),
            "max_steps": MAX_FLOW_STEPS,
            "is_following": self._read_changes is not None,
            "error": None,
        }


def _release_memory() -> None:
    """Free the previous snapshot, which has reference cycles, and return its pages to the system."""
    gc.collect()
    # glibc keeps the freed memory of each worker thread, which would double the process over some refreshes.
    if sys.platform == "linux" and (trim_heap := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim_heap(0)
