"""The package logger and progress bars, which both write to standard error."""

import logging
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

lazy from rich.console import Console
lazy from rich.progress import Progress

logger = logging.getLogger("footpath")
# Receives the label of the work that this context starts, and its completed share if the total is known.
progress_listener: ContextVar[Callable[[str, float | None], None]] = ContextVar(
    "progress_listener", default=lambda label, share: None
)

_MAX_LISTED_NAMES = 5
_BAR_DELAY_SECONDS = 1.0
_terminal_lock = threading.Lock()  # Held while a bar is shown, so that nested work shows no second bar.


@contextmanager
def track_progress(label: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Yield a function that advances a progress bar. The bar appears on a terminal after one second."""
    show_time = time.monotonic() + _BAR_DELAY_SECONDS if sys.stderr.isatty() else float("inf")
    lock, notify_listener = threading.Lock(), progress_listener.get()
    completed = 0.0
    update_bar: Callable[[float], None] | None = None

    def advance(amount: float) -> None:
        nonlocal completed, update_bar
        with lock:
            completed += amount
            notify_listener(label, min(completed / total, 1) if total else None)
            if not update_bar and time.monotonic() >= show_time and _terminal_lock.acquire(blocking=False):
                stack.callback(_terminal_lock.release)
                update_bar = stack.enter_context(_open_bar(label, total))
            if update_bar:
                update_bar(completed)

    with ExitStack() as stack:
        yield advance


def format_list(names: Sequence[str]) -> str:
    """Return `names` as a phrase such as `a, b and c`, with a count in place of a long tail."""
    if len(names) > _MAX_LISTED_NAMES + 1:
        names = [*names[:_MAX_LISTED_NAMES], f"{len(names) - _MAX_LISTED_NAMES:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


@contextmanager
def _open_bar(label: str, total: float | None) -> Iterator[Callable[[float], None]]:
    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=total)
        yield lambda completed: bar.update(task, completed=completed)
