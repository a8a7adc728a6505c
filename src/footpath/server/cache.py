"""A thread-safe cache of the most recently used values."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field


@dataclass
class _Entry[Value]:
    lock: threading.Lock = field(default_factory=threading.Lock)
    value: Value | None = None


class LruCache[Value]:
    """Unlike with `functools.lru_cache`, concurrent callers of one key compute its value only once."""

    def __init__(self, max_size: int) -> None:
        self._max_size = max_size
        self._entries = OrderedDict[Hashable, _Entry[Value]]()
        self._lock = threading.Lock()

    def get_or_create(self, key: Hashable, create: Callable[[], Value]) -> Value:
        """Return the value of `key`. If `create` raises, the next caller calls its own."""
        with self._lock:
            entry = self._entries.setdefault(key, _Entry())
            self._entries.move_to_end(key)
            if len(self._entries) > self._max_size:
                self._entries.popitem(last=False)
        with entry.lock:
            if entry.value is None:
                entry.value = create()
            return entry.value
