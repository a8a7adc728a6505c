"""Numba decorators. Python validates and allocates; a kernel only fills the arrays that it is given.

Three casts in kernels steer Numba's type inference:

- `value + 0` widens a narrow array element or record field to int64. Without it, a variable that is later
  assigned an int64 makes Numba compile each inlined callee twice, once for each type.
- `np.uint64(index)` removes the test for a negative index from an array access.
- `np.int64(value)` gives both branches of a conditional the same type, or widens a value before a shift.
"""

from collections.abc import Callable
from typing import Any, cast

import numba
from numba.core import event

from footpath.runtime.kernel_cache import enable_disk_cache
from footpath.runtime.progress import logger

# Without Numba's runtime (`_nrt`) a kernel cannot allocate, and passing an array costs no reference counting.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a loop that Python calls. It releases the GIL, and is cached on disk."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    enable_disk_cache(dispatcher)
    return cast(Function, dispatcher)


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only kernels call."""
    return cast(Function, numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Explains the delay when the first kernel of a process is compiled."""

    is_logged = False

    def on_start(self, compile_event: Any) -> None:
        dispatcher = compile_event.data["dispatcher"]
        if self.is_logged or not dispatcher.py_func.__module__.startswith("footpath."):
            return
        self.is_logged = True
        if dispatcher.stats.cache_path:
            logger.warning("Compiling for this machine. This happens once, and takes up to a minute.")
        else:
            logger.warning(
                "Compiling for this machine, which takes up to a minute on every run because no cache "
                "directory is writable. Set NUMBA_CACHE_DIR to one that is."
            )

    def on_end(self, compile_event: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
