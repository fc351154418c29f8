"""Opening a thread: its row, its lock, and what this process has cached of it."""

import secrets
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple, TypeVar, cast
from weakref import WeakValueDictionary

import ormsgpack
from langgraph.checkpoint.base import ChannelVersions
from langgraph.checkpoint.serde.base import SerializerProtocol

from langgraph_trimemory.checkpoint import blobs, tables
from langgraph_trimemory.checkpoint.items import Items
from langgraph_trimemory.checkpoint.plans import Plan, Queue, UnplannableError, Waiting
from langgraph_trimemory.checkpoint.shapes import Shape
from langgraph_trimemory.db import Database, Transaction
from langgraph_trimemory.db.driver import Row
from langgraph_trimemory.lru import Lru

T = TypeVar("T")

_CACHE_BYTES = 128 << 20
_COMMIT_DELAY = 0.002  # seconds that a task's writes wait for a checkpoint with which to share a commit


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


_CacheKey = tuple[str, int]  # the thread's id, and the identity of the serializer


class Threads:
    """One cache for a saver and its clones. Each serializer has entries of its own."""

    def __init__(self, db: Database) -> None:
        self.cache: Lru[Thread] = Lru(_CACHE_BYTES)
        self._db = db
        self._queues: WeakValueDictionary[Hashable, Queue] = WeakValueDictionary()
        self._queues_lock = threading.Lock()

    @contextmanager
    def reading(self, tx: Transaction, thread_id: str, row: Row, serde: SerializerProtocol) -> Iterator[Thread]:
        """`row` holds the thread's number, stamp and secret, as this transaction sees them."""
        number, stamp, secret = row
        key = (thread_id, id(serde))  # the entry keeps its serializer alive, so the id is not reused
        thread = self.cache.get(key)
        if thread is None or (thread.items.thread, thread.items.secret) != (number, secret):
            thread = Thread(Items(number, secret, serde))
            thread.items.stamp = stamp
            if stamp:  # a new thread has 0, and no items
                thread.items.learn_first_digests(tx)
        with thread.items.lock:
            if not thread.items.check(tx, stamp):
                thread.head = None
            try:
                yield thread
            finally:
                self.cache.put(key, thread, thread.items.weight, owner=thread_id)

    def is_cached(self, thread_id: str, serde: SerializerProtocol) -> bool:
        return self.cache.get((thread_id, id(serde))) is not None

    def read_from_cache(
        self, thread_id: str, row: Row, serde: SerializerProtocol, read: Callable[[Transaction, Thread], T]
    ) -> T | None:
        """What `read` gives, if the thread is as it was last seen and all that it needs is cached."""
        thread = self.cache.get((thread_id, id(serde)))
        if thread is None:
            return None
        items = thread.items
        with items.lock:
            if (items.thread, items.stamp, items.secret) != row:
                return None
            try:
                return read(cast(Transaction, Plan()), thread)
            except UnplannableError:
                return None

    @contextmanager
    def writing(self, tx: Transaction, thread_id: str, serde: SerializerProtocol) -> Iterator[Thread]:
        """Lock the thread, making it if it is new."""
        made = None
        while not (locked := tables.lock(tx, thread_id)):
            made = tables.add_thread(tx, thread_id, 0, blobs.pack(serde.dumps_typed(secrets.token_hex(16))))
        with self.reading(tx, thread_id, (locked.number, locked.stamp_before, locked.secret), serde) as thread:
            thread.items.stamp = locked.stamp  # never seen again, unless this transaction commits
            if made:
                thread.items.continue_after(0)
            yield thread

    def write(self, thread_id: str, serde: SerializerProtocol, call: Waiting) -> bool:
        """Make a change that can safely be made twice: from the cache if that is current, or else in a transaction.

        Return whether it was made. One with a condition is only tried from the cache, and the rest is its caller's.
        """
        if self._db.in_transaction:
            return self._write_alone(thread_id, serde, call)
        key = (thread_id, id(serde))
        with self._queues_lock:
            queue = self._queues.get(key) or self._queues.setdefault(key, Queue())
        queue.waiting.append(call)
        if call.expects_checkpoint:
            call.saved.wait(_COMMIT_DELAY)
        if call.saved.is_set():
            queue.waiting.remove(call)
            return True
        with queue.lock:
            queue.waiting.remove(call)
            if not call.saved.is_set():
                self._write_together(key, queue.along_with(call))
            return call.saved.is_set() or self._write_alone(thread_id, serde, call)

    def _write_alone(self, thread_id: str, serde: SerializerProtocol, call: Waiting) -> bool:
        if call.only_if:
            return False
        with self._db.write() as tx, self.writing(tx, thread_id, serde) as thread:
            call.change(tx, thread)
        return True

    def _write_together(self, key: _CacheKey, calls: Sequence[Waiting]) -> None:
        if (thread := self.cache.get(key)) is None:
            return
        try:
            saved = self._write_from_cache(key, thread, calls)
        except Exception:
            if len(calls) == 1:
                raise
            return  # each now goes by itself, so that the error reaches the call that caused it
        if saved:
            for call in calls:
                call.saved.set()

    def _write_from_cache(self, key: _CacheKey, thread: Thread, calls: Sequence[Waiting]) -> bool:
        """One statement, which takes effect only if the thread is as it was last seen and the new items are new."""
        items, plan, stamp = thread.items, Plan(), tables.new_stamp()
        with items.lock:
            before, items.stamp, weight = items.stamp, stamp, items.weight
            try:
                for call in calls:
                    call.context.run(call.change, plan, thread)
            except UnplannableError:
                items.stamp = stamp if plan.inserts else before
                return False
            if items.weight != weight:
                self.cache.put(key, thread, items.weight, owner=key[0])
        inserts = list(plan.inserts.values())
        return tables.insert_if_unchanged(self._db, items.thread, before, stamp, inserts, calls[0].only_if)
