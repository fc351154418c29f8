"""The items of one thread: values that are stored once, under a number, and what this process knows of them.

An item is found by a keyed digest of its serialized form. The thread's stamp changes with every write. While it
is the stamp last seen, all that is known here holds. Otherwise someone else has written, or a transaction was
rolled back, and what is known is checked against the stored digests.
"""

import threading
from collections.abc import Sequence
from hashlib import blake2b
from typing import Any, cast

from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer

from langgraph_trimemory.checkpoint import blobs, tables
from langgraph_trimemory.checkpoint.snapshots import images, restore, snapshot
from langgraph_trimemory.db import Transaction
from langgraph_trimemory.db.database import batches

Page = tuple[int, ...]

_PAGE_TYPE = "page"
_OVERHEAD = 400  # bytes of Python objects around each known item
_UNREAD = object()


class _Serialized:
    """Stands in for the inner serializer, so that the bytes encrypted are the very bytes digested."""

    def dumps_typed(self, obj: blobs.Typed) -> blobs.Typed:
        return obj

    def loads_typed(self, data: blobs.Typed) -> blobs.Typed:
        return data


class Items:
    """Hold `lock` and call `check` before any other use."""

    def __init__(self, thread: int, secret: bytes, serde: SerializerProtocol) -> None:
        self.thread, self.secret, self.serde = thread, secret, serde
        self.lock = threading.Lock()
        self.stamp: int | None = None
        self.weight = _OVERHEAD
        self._key = bytes.fromhex(cast(str, blobs.load(serde, blobs.unpack(secret))))
        self._inner, self._cipher = serde, cast(SerializerProtocol, _Serialized())
        if type(serde) is EncryptedSerializer:
            self._inner, self._cipher = serde.serde, EncryptedSerializer(serde.cipher, self._cipher)
        self._next: int | None = None
        self._held: dict[int, bytes | Page | blobs.Typed] = {}  # a snapshot, a page, or else serialized
        self._by_digest: dict[bytes, int] = {}
        self._by_content: dict[bytes | Page | None, int] = {}  # snapshots and pages

    def check(self, tx: Transaction, stamp: int) -> bool:
        """Drop what is no longer stored. Returns whether the thread is as it was last seen."""
        if stamp == self.stamp:
            return True
        if self._held:
            for digest, number in self._by_digest.items() - tables.digests(tx, self.thread, min(self._held)):
                del self._by_digest[digest]
                held = self._held.pop(number)
                self._by_content.pop(held, None)  # type: ignore[arg-type]
                self.weight -= _weight(held)
        self.stamp, self._next = stamp, None
        return False

    def read(self, tx: Transaction, numbers: Sequence[int]) -> list[Any]:
        """A fresh value for each number. A page comes back as its tuple of numbers."""
        loaded = {}
        for number, digest, data in tables.items(tx, self.thread, set(numbers).difference(self._held)):
            typed = blobs.unpack(data)
            loaded[number] = value = page_of(typed) or blobs.load(self.serde, typed)
            self._learn(number, digest, typed, value)
        return [loaded.pop(number) if number in loaded else self._fresh(self._held[number]) for number in numbers]

    def write(self, tx: Transaction, values: Sequence[Any]) -> list[int]:
        """The number of each value, storing those that are new."""
        taken = images(values)
        numbers = [self._by_content.get(image, 0) for image in taken]
        if all(numbers):
            return numbers
        digests, new = {}, {}
        for index in [index for index, number in enumerate(numbers) if not number]:
            typed = self._inner.dumps_typed(values[index])
            digests[index] = digest = self._digest(typed)
            if digest not in self._by_digest and digest not in new:
                # A snapshot must be of what a cold read gives. Other values are not read back at all.
                echo = blobs.load(self._inner, typed) if taken[index] else _UNREAD
                new[digest] = (self._cipher.dumps_typed(typed), echo)
        self._insert(tx, new)
        for index, digest in digests.items():
            numbers[index] = self._by_digest[digest]
        return numbers

    def write_pages(self, tx: Transaction, pages: Sequence[Page]) -> list[int]:
        new = {}
        for page in pages:
            if page not in self._by_content:
                typed = (_PAGE_TYPE, ",".join(map(str, page)).encode())
                new[self._digest(typed)] = (typed, page)
        self._insert(tx, new)
        return [self._by_content[page] for page in pages]

    def _digest(self, typed: blobs.Typed) -> bytes:
        digest = blake2b(typed[0].encode() + b"\x00", key=self._key, digest_size=16)
        digest.update(typed[1])
        return digest.digest()

    def _insert(self, tx: Transaction, new: dict[bytes, tuple[blobs.Typed, Any]]) -> None:
        for batch in batches(list(new), 200):
            if self._next is None:
                self._next = tables.highest_item(tx, self.thread) + 1
            rows = [(self._next + offset, digest, blobs.pack(new[digest][0])) for offset, digest in enumerate(batch)]
            self._next += len(batch)
            numbers = tables.put_items(tx, self.thread, rows)
            for digest, number in numbers.items():
                self._learn(number, digest, *new[digest])

    def _learn(self, number: int, digest: bytes, typed: blobs.Typed, value: Any) -> None:
        content = value if typed[0] == _PAGE_TYPE else snapshot(value)
        if content:
            self._by_content[content] = number
        self._held[number], self._by_digest[digest] = content or typed, number
        self.weight += _weight(content or typed)

    def _fresh(self, held: Any) -> Any:
        if type(held) is bytes:
            return restore(held)
        return held if type(held[0]) is int else blobs.load(self.serde, held)


def _weight(held: Any) -> int:
    return _OVERHEAD + len(held[1] if type(held[0]) is str else held)


def page_of(typed: blobs.Typed) -> Page | None:
    return tuple(map(int, typed[1].split(b","))) if typed[0] == _PAGE_TYPE else None
