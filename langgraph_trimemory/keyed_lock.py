"""A lock for each name, which exists only while someone holds it or waits for it."""

import threading
from _thread import LockType
from weakref import WeakValueDictionary


class KeyedLock:
    def __init__(self) -> None:
        self._locks: WeakValueDictionary[str, LockType] = WeakValueDictionary()
        self._guard = threading.Lock()

    def of(self, name: str) -> LockType:
        """Use it in a `with` statement."""
        with self._guard:
            return self._locks.setdefault(name, threading.Lock())
