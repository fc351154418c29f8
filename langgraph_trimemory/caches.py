"""The caches in this process that hold users' words, or something made of them, so that a removal can reach them.

An entry of an `Lru` may name its owner, a user or a thread, and then outlives everyone else's removals. An entry that
names none, such as the encoding of a text, may be anyone's, so every removal drops it.
"""

from collections.abc import Set
from typing import Protocol, TypeVar
from weakref import WeakSet

from langgraph_trimemory.lru import Lru


class Cache(Protocol):
    """Anything that can be emptied, and fills again by itself."""

    def clear(self) -> None: ...


C = TypeVar("C", bound=Cache)

_caches: WeakSet[Cache] = WeakSet()


def erasable(cache: C) -> C:
    """Register the cache for as long as it lives, and return it."""
    _caches.add(cache)
    return cache


def erase(owners: Set[str]) -> None:
    """Drop all that may hold words of these users and threads, which are given by their ids."""
    for cache in list(_caches):
        if isinstance(cache, Lru):
            cache.erase(owners)
        else:
            cache.clear()
