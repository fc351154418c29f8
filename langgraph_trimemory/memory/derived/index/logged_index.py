"""A user's index, kept in step with the log.

It is the stored segments, and a short tail of the messages that were logged after them. Each process builds the tail
for itself, and whichever finds it long enough stores it as one more segment. So a cold turn reads a few blobs and at
most a tail's worth of messages.

Its cursor is stored with the segments, since each encoder and each scope has its own.

An edit changes no segment. The log says which rows are abandoned, and the index leaves those out.

Each scope has an index of its own, with its messages and the unscoped, so that not even a score owes anything to
another scope. It starts as a copy of the unscoped one.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from langgraph_trimemory.db import Transaction
from langgraph_trimemory.db.database import batches
from langgraph_trimemory.memory.derived.index.describing import segment_of
from langgraph_trimemory.memory.derived.index.encoding import Allowance
from langgraph_trimemory.memory.derived.index.fetched import Fetched
from langgraph_trimemory.memory.derived.index.index_store import (
    FORMAT,
    IndexKey,
    IndexStore,
    StoredIndex,
    archive_name,
    named,
)
from langgraph_trimemory.memory.derived.reading import Pace, Reading, Whose, only_grew
from langgraph_trimemory.memory.log import messages
from langgraph_trimemory.memory.log.passages import Passage, logged_passage
from langgraph_trimemory.memory.owners import Head
from langgraph_trimemory.search.index import ChunkIndex, within_capacity
from langgraph_trimemory.search.retriever import Retriever
from langgraph_trimemory.search.segments import Segment

_TAIL = 64  # chunks
_LARGEST_SEGMENT = 8192  # chunks; a change to one chunk writes its whole segment again
_PAGE = 500  # messages whose text is held at a time
_BULKY_CHARACTERS = 2_000_000  # indexed in one turn; more waits for the next


class LoggedIndex:
    """Use it from one thread at a time."""

    def __init__(self, store: IndexStore, retriever: Retriever, whose: Whose) -> None:
        self._store, self._retriever = store, retriever
        self._user_id, self._thread_id, self._scope = whose
        self._unscoped = IndexKey(archive_name(whose.user_id, whose.thread_id), f"{retriever.index_name}/{FORMAT}")
        self._key = self._unscoped
        if whose.scope is not None:
            self._key = self._unscoped._replace(name=f"{self._unscoped.name}/{whose.scope}")
        self._empty = segment_of({}, retriever.encoder.width)
        self._heads: Mapping[str, Head] = {}
        self._abandoned: set[int] = set()
        self._is_outdated = True  # until it has read what is stored
        self.fetched = Fetched()
        self._start_from(StoredIndex())

    @property
    def nbytes(self) -> int:
        bookkeeping = 300 * len(self._heads) + 100 * (len(self._abandoned) + len(self._skipped))
        return 4000 + bookkeeping + self.fetched.nbytes + (self._index.nbytes if self._index else 0)

    @property
    def chunk_count(self) -> int:
        return len(self._tail) + sum(map(len, self._segments))

    def updated(self, reading: Reading) -> ChunkIndex:
        """Return the index with the newest of the rows that wait, as many as the reading's allowance covers."""
        due, allowance = self._due_rows(reading), reading.allowance
        self._add(reading, due[len(due) - allowance.take_rows(len(due)) :], allowance)
        allowance.is_behind |= bool(self._skipped - self._abandoned)
        if waiting := allowance.take_unread(self._current(), reading.question.terms):
            self._encode(reading, waiting)
        return self._current()

    def add_keywords(self, reading: Reading, most: int | None = None) -> bool:
        """Index the newest of the rows that wait, and encode none. Return whether there were any."""
        due = self._due_rows(reading)
        self._add(reading, due[-most:] if most else due, Allowance.nothing())
        return bool(due)

    def unencoded_rows(self, reading: Reading) -> list[int]:
        """Return the rows that are in the index by their keywords alone, oldest first."""
        self.add_keywords(reading)
        columns = self._current().columns
        rows: list[int] = np.unique(columns.message[columns.unread]).tolist()
        return rows

    def add_encodings(self, reading: Reading, rows: Sequence[int]) -> None:
        """Put the encodings of these rows into the index."""
        self.add_keywords(reading)
        self._encode(reading, rows)

    def _start_from(self, stored: StoredIndex) -> None:
        self._stored = stored
        self._segments = list(stored.segments.values())
        self._tail = self._empty
        self._covered = dict(stored.covered)
        self._skipped = set(stored.skipped)
        self._index: ChunkIndex | None = None

    def _current(self) -> ChunkIndex:
        if self._index is None:
            self._index = ChunkIndex.of([*self._segments, self._tail], self._abandoned)
        return self._index

    def _is_in_step(self, reading: Reading) -> bool:
        """Return whether nothing waits, and only the turn's own thread has grown. What is stored has no news then."""
        if reading.pace is not Pace.TURN or self._is_outdated or not only_grew(self._heads, reading.heads):
            return False
        grown = {name for name, head in reading.heads.items() if self._heads.get(name) != head}
        if not grown <= self._heads.keys() & {reading.whose.thread_id}:
            return False
        return self._skipped <= self._abandoned and not self._current().columns.unread.any()

    def _compare_with_stored(self, tx: Transaction, now: Mapping[str, Head]) -> None:
        """Go back to what is stored, if another process has changed it or a thread has done anything but grow."""
        before, self._heads = self._heads, now
        is_outdated = self._is_outdated or self._store.revision(tx, self._key) != self._stored.revision
        if not only_grew(before, self._heads):  # a row may have been abandoned or deleted
            self.fetched = Fetched()
        if is_outdated or not only_grew(before, self._heads):
            self._start_from(self._load(tx))
            self._is_outdated = False
            self._abandoned = messages.abandoned(tx, list(self._heads))
        else:
            self._abandoned |= messages.abandoned(tx, list(self._heads.keys() - before.keys()))

    def _load(self, tx: Transaction) -> StoredIndex:
        stored = self._store.load(tx, self._key, self._stored.segments)
        if stored.revision is not None or self._scope is None or self._user_id is None:
            return stored
        unscoped = self._store.load(tx, self._unscoped, self._stored.segments)
        in_scope = messages.in_scope(tx, self._user_id, self._scope)
        passed_over = [row for row, thread_id in in_scope if row <= unscoped.covered.get(thread_id, 0)]
        return replace(unscoped, revision=None, skipped=unscoped.skipped.union(passed_over))

    def _due_rows(self, reading: Reading) -> list[int]:
        """Return the live rows that the index lacks. From here on they count as covered, and skipped until added."""
        if self._is_in_step(reading):
            self._heads = reading.heads
        else:
            reading.save()
            with reading.sources.db.read() as tx:
                reading.refresh()
                self._compare_with_stored(tx, reading.heads)
        ends = reading.ends()
        for thread_id, rows in reading.rows_past(self._covered).items():
            self._skipped.update(rows)
            self._covered[thread_id] = ends[thread_id]
        return sorted(self._skipped - self._abandoned)

    def _add(self, reading: Reading, rows: Sequence[int], allowance: Allowance) -> None:
        encoder, bulk_left = self._retriever.encoder, _BULKY_CHARACTERS
        for page in batches(rows, _PAGE):
            self._skipped.difference_update(page)
            passages = {}
            for row, passage in self._passages(reading, page).items():
                if passage.is_bulky and bulk_left <= 0:
                    self._skipped.add(row)
                elif passage.spans:
                    passages[row] = passage
                    bulk_left -= len(passage.text) * passage.is_bulky
            encoded = reading.encodings(passages)
            new = {row: passage for row, passage in passages.items() if row not in encoded}
            if len(rows) <= _PAGE and allowance.take_all(new.values()):
                encoded |= reading.encode(new)
            if reading.pace is Pace.TURN:  # the next few turns search with these
                self.fetched.add_chunks(encoded)
            self._append(segment_of(passages, encoder.width).with_chunks(encoded, self._retriever))
        if len(self._tail) >= _TAIL or len(rows) > _PAGE or self._segments != list(self._stored.segments.values()):
            self._save(reading)

    def _append(self, new: Segment) -> None:
        if not len(new):
            return
        in_order = self._index and self._index.columns.message[-1] < new.columns.message[0]
        self._index = self._index.extended(new) if self._index and in_order and len(new) < _PAGE // 2 else None
        self._tail = Segment.joined([self._tail, new])
        if len(self._tail) >= _LARGEST_SEGMENT // 2 or self.chunk_count > self._retriever.capacity:
            self._close_tail()

    def _encode(self, reading: Reading, rows: Sequence[int]) -> None:
        """Encode these rows, which are in the index by their keywords alone."""
        passages = self._passages(reading, rows)
        encoded = reading.encodings(passages)
        encoded |= reading.encode({row: passage for row, passage in passages.items() if row not in encoded})
        self._segments = [segment.with_chunks(encoded, self._retriever) for segment in self._segments]
        self._tail = self._tail.with_chunks(encoded, self._retriever)
        self._save(reading)

    def _close_tail(self) -> None:
        """Make the tail a segment. Segments of like size merge, so each chunk is written again only a few times."""
        segments = [*self._segments, self._tail]
        while len(segments) > 1:
            earlier, later = map(len, segments[-2:])
            if earlier > 2 * later or earlier + later > _LARGEST_SEGMENT:
                break
            segments[-2:] = [Segment.joined(segments[-2:])]
        kept = within_capacity(segments, self._retriever.capacity, self._abandoned)
        self._segments = _packed(kept)
        self._tail, self._index = self._empty, None

    def _save(self, reading: Reading) -> None:
        """Nothing is written if another process came first, or if what was read may since have been erased."""
        self._close_tail()
        segments = named(self._segments, self._stored.segments)
        index = StoredIndex(None, segments, dict(self._covered), frozenset(self._skipped))
        with reading.writing(self._heads) as (tx, _, intact):
            self._is_outdated = self._store.revision(tx, self._key) != self._stored.revision
            if not self._is_outdated and intact.issuperset(self._heads):
                self._stored = self._store.save(tx, self._key, index)

    def _passages(self, reading: Reading, rows: Sequence[int]) -> dict[int, Passage]:
        entries = reading.entries(rows)
        return {entry.id: logged_passage(entry) for entry in entries if entry.scope in (None, self._scope)}


def _packed(segments: Sequence[Segment]) -> list[Segment]:
    """Without the empty segments. Two neighbours that a full archive has left short become one."""
    packed: list[Segment] = []
    for number, segment in enumerate(filter(len, segments)):
        is_old = number < len(segments) - 8  # the last few are short because they are new
        if packed and is_old and len(packed[-1]) + len(segment) <= _LARGEST_SEGMENT // 2:
            packed[-1] = Segment.joined([packed[-1], segment])
        else:
            packed.append(segment)
    return packed
