"""Opening a thread: its row, its lock, and what this process has cached of it."""

import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import NamedTuple, NoReturn, cast

import ormsgpack
from langgraph.checkpoint.base import ChannelVersions
from langgraph.checkpoint.serde.base import SerializerProtocol

from langgraph_trimemory.checkpoint import blobs, tables
from langgraph_trimemory.checkpoint.items import Items
from langgraph_trimemory.checkpoint.shapes import Shape
from langgraph_trimemory.db import Database, Transaction
from langgraph_trimemory.db.driver import Insert, Row
from langgraph_trimemory.keyed_lock import KeyedLock
from langgraph_trimemory.lru import Lru

_CACHE_BYTES = 128 << 20
_PLANNED_ROWS = 64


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

    key: tables.Key
    versions: ChannelVersions
    shapes: dict[str, Shape]


@dataclass
class Thread:
    items: Items
    head: Head | None = None


class _UnplannableError(Exception):
    """The write needs to read, or is too large for one statement."""


class _Plan:
    """Stands in for a transaction, and collects the inserts of a write that needs nothing from the database."""

    def __init__(self) -> None:
        self.inserts: list[Insert] = []

    def insert(self, table: str, rows: Sequence[Row], conflict: str) -> int:
        self.inserts.append(Insert(table, rows, conflict))
        if sum(len(insert.rows) for insert in self.inserts) > _PLANNED_ROWS:
            raise _UnplannableError
        return len(rows)

    def all(self, *query: object) -> NoReturn:
        raise _UnplannableError

    one = all


class Threads:
    """One cache for a saver and its clones. Each serializer has entries of its own."""

    def __init__(self, db: Database) -> None:
        self.cache: Lru[Thread] = Lru(_CACHE_BYTES)
        self._db = db
        self._locks = KeyedLock()

    @contextmanager
    def reading(self, tx: Transaction, thread_id: str, row: Row, serde: SerializerProtocol) -> Iterator[Thread]:
        """`row` holds the thread's number, stamp and secret, as this transaction sees them."""
        number, stamp, secret = row
        key = (thread_id, id(serde))  # the entry keeps its serializer alive, so the id is not reused
        thread = self.cache.get(key)
        if thread is None or (thread.items.thread, thread.items.secret) != (number, secret):
            thread = Thread(Items(number, secret, serde))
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
        while not (locked := tables.lock(tx, thread_id)):
            tables.add_thread(tx, thread_id, 0, blobs.pack(serde.dumps_typed(secrets.token_hex(16))))
        with self.reading(tx, thread_id, (locked.number, locked.stamp_before, locked.secret), serde) as thread:
            thread.items.stamp = locked.stamp  # never seen again, unless this transaction commits
            yield thread

    def write(self, thread_id: str, serde: SerializerProtocol, change: Callable[[Transaction, Thread], None]) -> None:
        """Make a change that can safely be made twice: from the cache if that is current, or else in a transaction."""
        alone = not self._db.in_transaction
        with self._locks.of(thread_id) if alone else nullcontext():
            if not (alone and self._write_from_cache((thread_id, id(serde)), change)):
                with self._db.write() as tx, self.writing(tx, thread_id, serde) as thread:
                    change(tx, thread)

    def _write_from_cache(self, key: object, change: Callable[[Transaction, Thread], None]) -> bool:
        """One statement, which takes effect only if the thread is as it was last seen and the new items are new."""
        if (thread := self.cache.get(key)) is None:
            return False
        items, plan, stamp = thread.items, _Plan(), secrets.randbelow(tables.STAMPS)
        with items.lock:
            before, items.stamp = items.stamp, stamp
            try:
                change(cast(Transaction, plan), thread)
            except _UnplannableError:
                items.stamp = stamp if plan.inserts else before
                return False
            self.cache.put(key, thread, items.weight)
        return tables.insert_if_unchanged(self._db, items.thread, before, stamp, plan.inserts)
