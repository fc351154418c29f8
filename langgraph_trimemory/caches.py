"""The caches in this process that hold users' words, or something made of them, so that erasure can empty them."""

from typing import Protocol, TypeVar
from weakref import WeakSet


class Cache(Protocol):
    def clear(self) -> None: ...


C = TypeVar("C", bound=Cache)

_caches: WeakSet[Cache] = WeakSet()


def erasable(cache: C) -> C:
    _caches.add(cache)
    return cache


def clear_all() -> None:
    for cache in list(_caches):
        cache.clear()
