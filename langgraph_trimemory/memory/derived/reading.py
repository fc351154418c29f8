"""One pass over an owner's log, which all the projections share: its heads, its new rows and their encodings.

Encodings, and cursors that have passed nothing of note, can be worked out again from the log. So a turn leaves them
pending, and they are stored together every few turns. They are dropped if their thread has done anything but grow.
"""

import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple, TypeVar

import numpy as np

from langgraph_trimemory.caches import erasable
from langgraph_trimemory.db import Database, Transaction
from langgraph_trimemory.lru import Lru
from langgraph_trimemory.memory.derived import cursors
from langgraph_trimemory.memory.derived.cursors import Cursor
from langgraph_trimemory.memory.derived.index.chunk_store import ChunkStore, Encoded
from langgraph_trimemory.memory.derived.index.encoding import Allowance, Encodings, are_of, encode_passages
from langgraph_trimemory.memory.log import messages
from langgraph_trimemory.memory.log.codec import Codec
from langgraph_trimemory.memory.log.messages import LogEntry
from langgraph_trimemory.memory.log.passages import Passage
from langgraph_trimemory.memory.owners import Head, Owners, epochs, heads
from langgraph_trimemory.memory.retrievers import Engine
from langgraph_trimemory.search.vectors import Ints

K = TypeVar("K")
V = TypeVar("V")

_FEW = 8  # new rows of a turn's thread, which one statement both finds and reads
_PENDING_ROWS, _PENDING_TOKENS = 16, 1000  # the most that a new process may have to read and encode again
_CACHE_BYTES = 256 << 20


class Whose(NamedTuple):
    """What a call may recall from: a user's threads, or with no user, one thread."""

    user_id: str | None
    thread_id: str | None
    scope: str | None = None


class Pace(Enum):
    """Who waits for a reading, and so how much it does."""

    TURN = auto()  # what the allowance covers, with as few statements as can be
    SEARCH = auto()  # what the allowance covers
    ALL = auto()
    BACKGROUND = auto()  # all, in short steps


@dataclass
class _Pending:
    """What this process knows of an owner beyond the database. It holds while these threads do nothing but grow."""

    heads: Mapping[str, Head]
    cursors: dict[str, Cursor] = field(default_factory=dict)  # by projection, stored or not
    reached: dict[tuple[str, str], int] = field(default_factory=dict)  # the unstored, by thread and projection
    encodings: dict[tuple[str, int], Encoded] = field(default_factory=dict)  # by encoder and row
    rows: set[int] = field(default_factory=set)  # all that the unstored cursors have passed

    @property
    def is_large(self) -> bool:
        tokens = sum(chunk.length for encoded in list(self.encodings.values()) for chunk in encoded.chunks)
        return max(len(self.rows), len(self.encodings)) >= _PENDING_ROWS or tokens >= _PENDING_TOKENS

    def threads(self) -> set[str]:
        """Return the threads of which anything is unstored."""
        encoded = {each.thread_id for each in list(self.encodings.values())}
        return encoded.union(thread_id for thread_id, _ in list(self.reached))


class Sources:
    """What the projections of one database are made from."""

    def __init__(self, db: Database, owners: Owners, codec: Codec, chunks: ChunkStore) -> None:
        self.db, self.owners, self.codec, self.chunks = db, owners, codec, chunks
        self._pending: Lru[_Pending] = erasable(Lru(_CACHE_BYTES))
        self._lock = threading.Lock()

    def entries(self, rows: Sequence[int]) -> list[LogEntry]:
        """Return those of the rows that still exist, oldest first."""
        return messages.by_id(self.db.lookups, self.codec, rows)

    def _pending_of(self, whose: Whose, now: Mapping[str, Head]) -> _Pending:
        key = (whose.user_id, None if whose.user_id else whose.thread_id)
        with self._lock:
            pending = self._pending.get(key)
            if pending is None or not only_grew(pending.heads, now):
                pending = _Pending(now)
            pending.heads = now
            self._pending.put(key, pending, 50_000 + 500 * len(now), owner=whose.user_id or whose.thread_id)
        return pending


class Question(NamedTuple):
    """What a turn or a search tells a reading of itself."""

    terms: Ints = np.zeros(0, np.int64)  # its keywords, which say what to encode first if there is too much
    row: int | None = None  # its thread is read no further. What follows is in the prompt, and can wait
    new_rows: Collection[int] = ()  # those that the turn has just logged, and the reply before them


class Reading:
    """An owner's log as it stood at one moment. Call `refresh` first, and use it from one thread at a time."""

    def __init__(
        self,
        sources: Sources,
        whose: Whose,
        engine: Engine,
        pace: Pace,
        allowance: Allowance | None = None,
        question: Question | None = None,
    ) -> None:
        self.sources, self.whose, self.engine, self.pace = sources, whose, engine, pace
        self.allowance, self.question = allowance or Allowance.unlimited(), question or Question()
        self.heads: Mapping[str, Head] = {}
        self.was_overtaken = False  # by an edit or a deletion, so something that it derived was not stored
        self.encoded_count = 0  # of messages
        self._pending = _Pending({})
        self._may_wait = False
        self._rows: dict[str, tuple[int, list[int]]] = {}  # by thread: a row, and those that follow it
        self._entries: dict[int, LogEntry] = {}
        self._new_encodings: Encodings = {}

    @property
    def is_thorough(self) -> bool:
        """Whether it is to leave nothing undone."""
        return self.pace in (Pace.ALL, Pace.BACKGROUND)

    def refresh(self) -> None:
        """Read where each thread now ends, and forget the rows that were read before."""
        now = heads(self.sources.db.lookups, self.whose.user_id, self.whose.thread_id)
        if now == self.heads:
            return
        self.heads, self._rows, self._entries, self._new_encodings = now, {}, {}, {}
        self._pending = self.sources._pending_of(self.whose, now)
        # A process that is new to the owner may serve just this one turn.
        self._may_wait = self.pace is Pace.TURN and bool(self._pending.cursors)

    def ends(self) -> Cursor:
        """Return the last row of each thread that is to be read."""
        ends = {thread_id: head.tip for thread_id, head in self.heads.items()}
        own = self.whose.thread_id
        if self.question.row and own in ends:
            ends[own] = min(ends[own], self.question.row)
        return ends

    def rows_past(self, cursor: Cursor) -> dict[str, list[int]]:
        """Return the rows of each thread that follow the cursor, abandoned or not."""
        past = {}
        for thread_id, end in self.ends().items():
            after = cursor.get(thread_id, 0)
            if end > after:
                if thread_id not in self._rows or self._rows[thread_id][0] > after:
                    self._rows[thread_id] = (after, self._find_rows(thread_id, after, end))
                past[thread_id] = [row for row in self._rows[thread_id][1] if after < row <= end]
        return past

    def entries(self, rows: Sequence[int]) -> list[LogEntry]:
        """Return those of the rows that still exist, oldest first."""
        if all(row in self._entries for row in rows):
            return [self._entries[row] for row in sorted(rows)]
        return self.sources.entries(rows)

    def cursor(self, projection: str) -> Cursor:
        """Return how far the projection has read. In a usual turn this process knows that without asking."""
        known = self._pending.cursors.get(projection)
        if known is None or not self._may_wait or not self._is_just_behind(known):
            known = cursors.read(self.sources.db.lookups, projection, list(self.heads))
            for (thread_id, name), row in list(self._pending.reached.items()):
                if name == projection:
                    known[thread_id] = max(known.get(thread_id, 0), row)
            self._pending.cursors[projection] = known
        return dict(known)

    def advance(self, projection: str, entries: Sequence[LogEntry]) -> None:
        """Move the projection's cursor past these entries. `save` stores it."""
        for entry in entries:
            self._pending.cursors.setdefault(projection, {})[entry.session_id] = entry.id
            self._pending.reached[entry.session_id, projection] = entry.id
            self._pending.rows.add(entry.id)

    def encodings(self, passages: Mapping[int, Passage]) -> Encodings:
        """Return the chunks of those of the passages that have been encoded as they now read."""
        encoder, found = self.engine.retriever.encoder, dict(self._new_encodings)
        unknown = []
        for row in passages.keys() - found.keys():
            if pending := self._pending.encodings.get((encoder.fingerprint, row)):
                found[row] = pending.chunks
            elif not (self._may_wait and row in self.question.new_rows):
                unknown.append(row)
        found |= self.sources.chunks.load(encoder, unknown)
        return {row: found[row] for row in passages if row in found and are_of(found[row], passages[row], encoder)}

    def encode(self, passages: Mapping[int, Passage]) -> Encodings:
        """Encode the passages of these rows. `save` stores the result."""
        encoder = self.engine.retriever.encoder
        encoded = encode_passages(encoder, passages)
        self.encoded_count += len(encoded)
        for row, chunks in encoded.items():
            self._pending.encodings[encoder.fingerprint, row] = Encoded(str(passages[row].thread_id), chunks)
            if row in self.question.new_rows:
                self._new_encodings[row] = chunks
        return encoded

    def save(self) -> None:
        """Store what is pending, unless this is a turn and there is little of it."""
        pending = self._pending
        if (pending.reached or pending.encodings) and (not self._may_wait or pending.is_large):
            with self.writing(()):
                pass

    @contextmanager
    def writing(self, thread_ids: Collection[str]) -> Iterator[tuple[Transaction, str | None, set[str]]]:
        """Yield a transaction under the owner's lock, the owner, and which of these threads have only grown since.

        Nothing may be written for any other thread. All that is pending is stored in the same transaction.
        """
        pending = self._pending
        try:
            with self.sources.owners.locked_archive(self.whose.user_id, self.whose.thread_id) as (tx, owner):
                before = pending.heads
                asked = before.keys() & {*thread_ids, *pending.threads()}
                now = epochs(tx, self.whose.user_id, list(asked))
                intact = {name for name in asked if now.get(name) == before[name].epoch}
                self.was_overtaken |= intact != asked
                yield tx, owner, intact
                reached, encodings = _taken(pending.reached), _taken(pending.encodings)
                pending.rows.clear()
                cursors.advance(tx, {key: row for key, row in reached.items() if key[0] in intact})
                self.sources.chunks.save(tx, {key: each for key, each in encodings.items() if each.thread_id in intact})
        except BaseException:  # the cursors may have passed something that was not stored
            pending.cursors.clear()
            pending.reached.clear()
            raise

    def _find_rows(self, thread_id: str, after: int, end: int) -> list[int]:
        lookups = self.sources.db.lookups
        if self.pace is Pace.TURN and thread_id == self.whose.thread_id:
            entries = messages.page(lookups, self.sources.codec, thread_id, after, _FEW)
            self._entries.update((entry.id, entry) for entry in entries)
            if len(entries) < _FEW or entries[-1].id >= end:
                return [entry.id for entry in entries]
        return sorted(messages.ids_between(lookups, thread_id, after, end))

    def _is_just_behind(self, cursor: Cursor) -> bool:
        """Return whether only the turn's new rows follow the cursor. Another worker may have read any others."""
        behind = {thread_id for thread_id, end in self.ends().items() if end > cursor.get(thread_id, 0)}
        if not behind <= {self.whose.thread_id}:
            return False
        return all(row in self.question.new_rows for rows in self.rows_past(cursor).values() for row in rows)


def only_grew(before: Mapping[str, Head], after: Mapping[str, Head]) -> bool:
    """Return whether nothing was abandoned, deleted or erased in between."""
    return all(name in after and after[name].epoch == head.epoch for name, head in before.items())


def _taken(shared: dict[K, V]) -> dict[K, V]:
    """Empty a dict to which other threads may be adding, and return what it held."""
    return dict(shared.popitem() for _ in range(len(shared)))
