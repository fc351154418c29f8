"""cachetools' LRU cache, made safe to share between threads, with a weight and an owner for each value."""

import threading
from collections.abc import Hashable, Iterable, Set
from operator import attrgetter
from typing import Generic, NamedTuple, TypeVar

from cachetools import LRUCache

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class _Entry(NamedTuple, Generic[V]):
    value: V
    weight: int
    owner: str | None


class Lru(Generic[V]):
    """A cache that is bounded by the weight of its values. A value that alone outweighs the capacity is not kept."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self._entries: LRUCache[Hashable, _Entry[V]] = LRUCache(capacity, attrgetter("weight"))
        self._lock = threading.RLock()

    @property
    def weight(self) -> int:
        """The weight of all the values together."""
        return int(self._entries.currsize)

    def get(self, key: Hashable) -> V | None:
        """Return the key's value, or None if the cache does not hold it."""
        with self._lock:
            return self._entries[key].value if key in self._entries else None

    def get_many(self, keys: Iterable[K]) -> dict[K, V]:
        """Return the values of those keys that the cache holds."""
        with self._lock:
            return {key: self._entries[key].value for key in keys if key in self._entries}

    def put(self, key: Hashable, value: V, weight: int = 1, owner: str | None = None) -> None:
        """Keep the value. Its `owner` is the id of the one user or thread whose words it may hold."""
        with self._lock:
            if weight <= self.capacity:
                self._entries[key] = _Entry(value, weight, owner)
            else:
                self.pop(key)

    def pop(self, key: Hashable) -> V | None:
        """Take the key's value out of the cache and return it, or None if there is none."""
        with self._lock:
            return self._entries.pop(key).value if key in self._entries else None

    def erase(self, owners: Set[str]) -> None:
        """Drop the values of these owners, and those that have no owner."""
        with self._lock:
            for key, entry in list(self._entries.items()):
                if entry.owner is None or entry.owner in owners:
                    del self._entries[key]

    def clear(self) -> None:
        """Drop every value."""
        with self._lock:
            self._entries.clear()
