"""The items of one thread: values that are stored once, under a number, and what this process knows of them.

An item is found by a keyed digest of its serialized form. The thread's stamp changes with every write. While it
is the stamp last seen, all that is known here holds. Otherwise someone else has written, or a transaction was
rolled back, and what is known is checked against the stored digests.
"""

import gc
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from hashlib import blake2b
from typing import Any, cast

from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer

from langgraph_trimemory.checkpoint import blobs, messages, tables
from langgraph_trimemory.checkpoint.snapshots import Snapshots, can_have_one
from langgraph_trimemory.db import Transaction
from langgraph_trimemory.db.database import batches

Page = tuple[int, ...]

_PAGE_TYPE = "page"
_OVERHEAD = 700  # bytes of Python objects around each known item
_FIRST_TURN_ITEMS = 32
_MANY = 200  # values, which are more objects than the garbage collector lets pass without running
_UNREAD = object()


class _Serialized:
    """Stands in for the inner serializer, so that the bytes encrypted are the very bytes digested."""

    def dumps_typed(self, obj: blobs.Typed) -> blobs.Typed:
        return obj

    def loads_typed(self, data: blobs.Typed) -> blobs.Typed:
        return data


_IN_THE_CLEAR = cast(SerializerProtocol, _Serialized())


class Items:
    """Hold `lock` and call `check` before any other use."""

    def __init__(self, thread: int, secret: bytes, serde: SerializerProtocol) -> None:
        self.thread, self.secret, self.serde = thread, secret, serde
        self.lock = threading.Lock()
        self.stamp: int | None = None
        self.weight = _OVERHEAD
        self._key = bytes.fromhex(cast(str, blobs.load(serde, blobs.unpack(secret))))
        self._inner, self._cipher = serde, _IN_THE_CLEAR
        if type(serde) is EncryptedSerializer:
            self._inner, self._cipher = serde.serde, EncryptedSerializer(serde.cipher, self._cipher)
        self._load = messages.load if messages.is_standard(self._inner) else blobs.load
        self._next: int | None = None
        self._by_digest: dict[bytes, int] = {}
        self._weights: dict[int, int] = {}  # of every item whose digest is known
        self._snapshots = Snapshots()
        self._serialized: dict[int, blobs.Typed] = {}
        self._pages: dict[int, Page] = {}
        self._by_page: dict[Page | None, int] = {}

    def check(self, tx: Transaction, stamp: int) -> bool:
        """Drop what is no longer stored. Returns whether the thread is as it was last seen."""
        if stamp == self.stamp:
            return True
        if self._weights:
            for digest, number in self._by_digest.items() - tables.digests(tx, self.thread, min(self._weights)):
                del self._by_digest[digest]
                self._snapshots.drop(number)
                self._serialized.pop(number, None)
                self._by_page.pop(self._pages.pop(number, None), None)
                self.weight -= self._weights.pop(number)
        self.stamp, self._next = stamp, None
        return False

    def learn_first_digests(self, tx: Transaction) -> None:
        """A graph writes a few constants in every turn, which its first turn stored and no checkpoint holds.

        Taking one for new would make a write from the cache fail, and be made again.
        """
        for digest, number in tables.first_digests(tx, self.thread, _FIRST_TURN_ITEMS):
            self._by_digest[digest], self._weights[number] = number, _OVERHEAD
            self.weight += _OVERHEAD

    def continue_after(self, highest: int | None) -> None:
        """Take note of the thread's highest item number, so that the next write need not ask for it."""
        self._next = (highest or 0) + 1

    def read(self, tx: Transaction, numbers: Sequence[int]) -> list[Any]:
        """A fresh value for each number."""
        with _collector_paused() if len(numbers) >= _MANY else nullcontext():
            return self._read(tx, numbers)

    def _read(self, tx: Transaction, numbers: Sequence[int]) -> list[Any]:
        others = set(numbers).difference(self._snapshots.held)
        if not others:
            return self._snapshots.restore(numbers)
        loaded = {}
        for number, digest, data in tables.items(tx, self.thread, others.difference(self._serialized)):
            typed = blobs.unpack(data)
            if self._inner is not self.serde:
                typed = blobs.load(self._cipher, typed)
            loaded[number] = value = self._load(self._inner, typed)
            self._learn(number, digest, typed, value)
        self._snapshots.expect(numbers)
        return [loaded.pop(number) if number in loaded else self._fresh(number) for number in numbers]

    def read_pages(self, tx: Transaction, numbers: Sequence[int]) -> list[Page]:
        for number, digest, data in tables.items(tx, self.thread, set(numbers).difference(self._pages)):
            typed = blobs.unpack(data)
            self._learn(number, digest, typed, page_of(typed))
        return [self._pages[number] for number in numbers]

    def write(self, tx: Transaction, values: Sequence[Any]) -> list[int]:
        """The number of each value, storing those that are new."""
        numbers = self._snapshots.find(values)
        if all(numbers):
            return numbers
        digests, new = {}, {}
        for index in [index for index, number in enumerate(numbers) if not number]:
            typed = self._inner.dumps_typed(values[index])
            digests[index] = digest = self._digest(typed)
            number = self._by_digest.get(digest)
            if digest in new or number in self._snapshots.held or number in self._serialized:
                continue
            # A snapshot must be of what a cold read gives. Other values are not read back at all.
            echo = self._load(self._inner, typed) if can_have_one(values[index]) else _UNREAD
            if number:
                self._learn(number, digest, typed, echo)
            else:
                new[digest] = (typed, echo)
        self._insert(tx, new, self._cipher)
        for index, digest in digests.items():
            numbers[index] = self._by_digest[digest]
        return numbers

    def write_pages(self, tx: Transaction, pages: Sequence[Page]) -> list[int]:
        new = {}
        for page in pages:
            if page not in self._by_page:
                typed = (_PAGE_TYPE, ",".join(map(str, page)).encode())
                new[self._digest(typed)] = (typed, page)
        self._insert(tx, new, _IN_THE_CLEAR)
        return [self._by_page[page] for page in pages]

    def _digest(self, typed: blobs.Typed) -> bytes:
        digest = blake2b(typed[0].encode() + b"\x00", key=self._key, digest_size=16)
        digest.update(typed[1])
        return digest.digest()

    def _insert(self, tx: Transaction, new: dict[bytes, tuple[blobs.Typed, Any]], cipher: SerializerProtocol) -> None:
        for batch in batches(list(new), 200):
            if self._next is None:
                self._next = tables.highest_item(tx, self.thread) + 1
            rows = [
                (number, digest, blobs.pack(cipher.dumps_typed(new[digest][0])))
                for number, digest in enumerate(batch, start=self._next)
            ]
            self._next += len(batch)
            for digest, number in tables.put_items(tx, self.thread, rows).items():
                self._learn(number, digest, *new[digest])

    def _learn(self, number: int, digest: bytes, typed: blobs.Typed, value: Any) -> None:
        if typed[0] == _PAGE_TYPE:
            self._pages[number], self._by_page[value] = value, number
        elif not self._snapshots.add(number, value):
            self._serialized[number] = (typed[0], bytes(typed[1]))  # a bytearray is still its owner's
        self._by_digest[digest] = number
        weight = _OVERHEAD + len(typed[1])
        self.weight += weight - self._weights.get(number, 0)
        self._weights[number] = weight

    def _fresh(self, number: int) -> Any:
        if number in self._serialized:
            return self._load(self._inner, self._serialized[number])
        return self._snapshots.restore([number])[0]


@contextmanager
def _collector_paused() -> Iterator[None]:
    """While a long list is built, the collector would find no garbage, and take its messages for long-lived.

    Every few turns it would then go through the whole process, which costs more than all the rest of a turn.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def page_of(typed: blobs.Typed) -> Page | None:
    return tuple(map(int, typed[1].split(b","))) if typed[0] == _PAGE_TYPE else None
