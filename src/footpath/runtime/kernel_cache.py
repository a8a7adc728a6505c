"""The disk cache of compiled kernels.

Numba invalidates a cached kernel only when the kernel's own file changes, although it compiles in the
functions and constants that the file imports. `SourceTreeLocator`, installed through Numba's documented
`CACHE_LOCATOR_CLASSES` setting, stamps a kernel with every footpath module that it imports.
"""

import re
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from numba import config
from numba.core.caching import InTreeCacheLocator, UserProvidedCacheLocator, UserWideCacheLocator

_SOURCE_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(r"^from (footpath[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


class SourceTreeLocator:
    """Uses the first cache directory that Numba can write to, with a stamp that covers imported modules."""

    def __init__(self, locator: Any, module_name: str) -> None:
        self._locator, self._module_name = locator, module_name

    @classmethod
    def from_function(cls, function: Callable[..., Any], path: str) -> SourceTreeLocator | None:
        for locator_class in (UserProvidedCacheLocator, InTreeCacheLocator, UserWideCacheLocator):
            if locator := locator_class.from_function(function, path):
                return cls(locator, function.__module__)
        return None

    def get_source_stamp(self) -> object:
        return self._locator.get_source_stamp(), _compute_checksums(self._module_name)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._locator, name)


def enable_disk_cache(dispatcher: Any) -> None:
    """Cache a Numba `dispatcher`'s machine code, unless no cache directory is writable."""
    default_locators = config.CACHE_LOCATOR_CLASSES
    config.CACHE_LOCATOR_CLASSES = f"{__name__}.{SourceTreeLocator.__name__}"
    try:
        dispatcher.enable_caching()
    except RuntimeError as error:
        if "no locator available" not in str(error):
            raise
        return
    finally:
        config.CACHE_LOCATOR_CLASSES = default_locators  # Other packages' kernels keep their own.
    # The public loader first imports the whole compiler and SciPy, which takes a third of a short run. These
    # private names affect speed only; pyproject.toml bounds Numba's version, and a missing one raises here.
    dispatcher._cache.load_overload = dispatcher._cache._load_overload


@cache
def _compute_checksums(module_name: str) -> frozenset[tuple[str, int]]:
    """Return the name and CRC of a module, and of each footpath module that it imports, transitively."""
    path = _SOURCE_ROOT.joinpath(*module_name.split("."))
    path = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    if not path.exists():  # An imported name that is not a module.
        return frozenset()
    source = path.read_bytes()
    imported = {
        name
        for parent, members in _IMPORT.findall(source.decode())
        for name in (parent, *(f"{parent}.{member}" for member in re.findall(r"\b[a-z]\w*", members)))
    }
    own_checksum = frozenset({(module_name, zlib.crc32(source))})
    return own_checksum.union(*map(_compute_checksums, imported - {module_name}))
