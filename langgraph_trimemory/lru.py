"""A cache that is bounded by the weight of its values, not by their number."""

import threading
from collections import OrderedDict
from collections.abc import Hashable, Iterable
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class Lru(Generic[V]):
    """Safe to share between threads. A value that alone outweighs the capacity is not kept."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.weight = 0
        self._entries: OrderedDict[Hashable, tuple[V, int]] = OrderedDict()
        self._lock = threading.RLock()

    def get(self, key: Hashable) -> V | None:
        with self._lock:
            if key not in self._entries:
                return None
            self._entries.move_to_end(key)
            return self._entries[key][0]

    def get_many(self, keys: Iterable[K]) -> dict[K, V]:
        """Those that it holds."""
        found = {}
        with self._lock:
            for key in keys:
                if key in self._entries:
                    self._entries.move_to_end(key)
                    found[key] = self._entries[key][0]
        return found

    def put(self, key: Hashable, value: V, weight: int = 1) -> None:
        with self._lock:
            self.pop(key)
            if weight <= self.capacity:
                self._entries[key] = (value, weight)
                self.weight += weight
            while self.weight > self.capacity:
                self.pop(next(iter(self._entries)))

    def pop(self, key: Hashable) -> V | None:
        with self._lock:
            value, weight = self._entries.pop(key, (None, 0))
            self.weight -= weight
            return value

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()
            self.weight = 0
