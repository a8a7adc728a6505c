"""The threads and spill store that one `Traffic` works with."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import dataclass, field

import polars as pl

from footpath.runtime.progress import track_progress
from footpath.runtime.spill import SpillStore

# Called before each item of the parallel work that this context starts. It cancels the work by raising.
cancellation_check: ContextVar[Callable[[], None]] = ContextVar("cancellation_check", default=lambda: None)


@dataclass(frozen=True)
class ExecutionContext:
    """Resource limits, from `--memory`. The default context uses every core and never spills."""

    # Polars' thread count respects CPU affinity, cgroups and POLARS_MAX_THREADS.
    thread_count: int = field(default_factory=pl.thread_pool_size)
    spill_store: SpillStore = field(default_factory=SpillStore)
    max_cached_targets: int = 1 << 21

    def map_parallel[Item, Result](
        self, function: Callable[[Item], Result], items: Sequence[Item], label: str = "Working"
    ) -> list[Result]:
        """Return `function` of each item, in order. The first item that fails determines the exception."""
        return list(self._run(function, items, label, buffer_size=None))

    def iter_parallel[Item, Result](
        self, function: Callable[[Item], Result], items: Sequence[Item], label: str = "Working"
    ) -> Iterator[Result]:
        """Yield `function` of each item, in order, with at most one pending result for each thread."""
        return self._run(function, items, label, buffer_size=self.thread_count)

    def _run[Item, Result](
        self, function: Callable[[Item], Result], items: Sequence[Item], label: str, buffer_size: int | None
    ) -> Iterator[Result]:
        check_cancellation = cancellation_check.get()

        def run_item(item: Item) -> Result:
            check_cancellation()
            result = function(item)
            self.spill_store.release_pages()
            return result

        if len(items) == 1:
            yield run_item(items[0])
            return
        pool = ThreadPoolExecutor(self.thread_count)
        try:
            with track_progress(label, len(items)) as advance:
                for result in pool.map(run_item, items, buffersize=buffer_size):
                    advance(1)
                    yield result
        finally:
            pool.shutdown(cancel_futures=True)
