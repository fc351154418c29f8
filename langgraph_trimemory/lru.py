"""A cache that is bounded by the weight of its values, not by their number."""

import threading
from collections import OrderedDict
from collections.abc import Hashable, Iterable, Set
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class Lru(Generic[V]):
    """A cache that is safe to share between threads. A value that alone outweighs the capacity is not kept."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.weight = 0
        self._entries: OrderedDict[Hashable, tuple[V, int, str | None]] = OrderedDict()  # value, weight, owner
        self._lock = threading.RLock()

    def get(self, key: Hashable) -> V | None:
        """Return the key's value, or None if the cache does not hold it."""
        with self._lock:
            if key not in self._entries:
                return None
            self._entries.move_to_end(key)
            return self._entries[key][0]

    def get_many(self, keys: Iterable[K]) -> dict[K, V]:
        """Return the values of those keys that the cache holds."""
        found = {}
        with self._lock:
            for key in keys:
                if key in self._entries:
                    self._entries.move_to_end(key)
                    found[key] = self._entries[key][0]
        return found

    def put(self, key: Hashable, value: V, weight: int = 1, owner: str | None = None) -> None:
        """Keep the value. Its `owner` is the id of the one user or thread whose words it may hold."""
        with self._lock:
            self.pop(key)
            if weight <= self.capacity:
                self._entries[key] = (value, weight, owner)
                self.weight += weight
            while self.weight > self.capacity:
                self.pop(next(iter(self._entries)))

    def pop(self, key: Hashable) -> V | None:
        """Take the key's value out of the cache and return it, or None if there is none."""
        with self._lock:
            value, weight, _ = self._entries.pop(key, (None, 0, None))
            self.weight -= weight
            return value

    def erase(self, owners: Set[str]) -> None:
        """Drop the values of these owners, and those that have no owner."""
        with self._lock:
            for key, (_, _, owner) in list(self._entries.items()):
                if owner is None or owner in owners:
                    self.pop(key)

    def clear(self) -> None:
        """Drop every value."""
        with self._lock:
            self._entries.clear()
            self.weight = 0
