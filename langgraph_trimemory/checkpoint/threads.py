"""Opening a thread: its row, its lock, and what this process has cached of it."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import ormsgpack
from langgraph.checkpoint.base import ChannelVersions
from langgraph.checkpoint.serde.base import SerializerProtocol

from langgraph_trimemory.checkpoint import blobs
from langgraph_trimemory.checkpoint.items import Items
from langgraph_trimemory.checkpoint.shapes import Shape
from langgraph_trimemory.db import Transaction
from langgraph_trimemory.lru import Lru

_CACHE_BYTES = 128 << 20
_STAMPS = 1 << 62


class Layout(NamedTuple):
    """What can be known of a checkpoint without its serializer, which is all that pruning needs."""

    shapes: dict[str, Shape]  # by channel
    deltas: list[str]  # the DeltaChannels whose value lies in its ancestors

    def pack(self) -> bytes:
        return ormsgpack.packb([self.shapes, self.deltas])

    @classmethod
    def unpack(cls, data: bytes) -> "Layout":
        return cls(*ormsgpack.unpackb(data))


class Head(NamedTuple):
    """The checkpoint that was last read or written, which is most often the parent of the next."""

    key: tuple[str, str]  # its namespace and id
    versions: ChannelVersions
    shapes: dict[str, Shape]


@dataclass
class Thread:
    items: Items
    head: Head | None = None


class Threads:
    """One cache for a saver and its clones. Each serializer has entries of its own."""

    def __init__(self) -> None:
        self.cache: Lru[Thread] = Lru(_CACHE_BYTES)

    @contextmanager
    def reading(self, tx: Transaction, row: tuple[Any, ...], serde: SerializerProtocol) -> Iterator[Thread]:
        """`row` holds the thread's number, stamp and secret, as this transaction sees them."""
        number, stamp, secret = row
        key = (number, secret, id(serde))  # the entry keeps its serializer alive, so the id is not reused
        thread = self.cache.get(key) or Thread(Items(number, secret, serde))
        with thread.items.lock:
            if not thread.items.check(tx, stamp):
                thread.head = None
            try:
                yield thread
            finally:
                self.cache.put(key, thread, thread.items.weight)

    @contextmanager
    def writing(self, tx: Transaction, thread_id: str, serde: SerializerProtocol) -> Iterator[Thread]:
        """Lock the thread, making it if it is new."""
        while not (locked := lock(tx, thread_id)):
            tx.execute(
                "INSERT INTO trimemory_threads (thread_id, stamp, secret) VALUES (?, 0, ?) ON CONFLICT DO NOTHING",
                (thread_id, blobs.pack(serde.dumps_typed(secrets.token_hex(16)))),
            )
        with self.reading(tx, (locked.number, locked.stamp_before, locked.secret), serde) as thread:
            thread.items.stamp = locked.stamp  # never seen again, unless this transaction commits
            yield thread


class Locked(NamedTuple):
    number: int
    stamp: int
    secret: bytes
    stamp_before: int


def lock(tx: Transaction, thread_id: str) -> Locked | None:
    """Give the thread a new stamp, which keeps its other writers waiting. None if there is no such thread."""
    step = 1 + secrets.randbelow(_STAMPS - 1)  # adding it lets one statement tell the old stamp too
    row = tx.one(
        f"UPDATE trimemory_threads SET stamp = (stamp + ?) % {_STAMPS} WHERE thread_id = ? "
        "RETURNING thread, stamp, secret",
        (step, thread_id),
    )
    return Locked(row[0], row[1], row[2], (row[1] - step) % _STAMPS) if row else None
