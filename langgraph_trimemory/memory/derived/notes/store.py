"""The notes of each user, kept in step with the log: what has not been read for notes is read when they are wanted."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

from langgraph_trimemory.caches import erasable
from langgraph_trimemory.db.database import batches
from langgraph_trimemory.lru import Lru
from langgraph_trimemory.memory.derived.index.encoding import Allowance
from langgraph_trimemory.memory.derived.index.logged_index import Sources, Whose
from langgraph_trimemory.memory.derived.notes.finding import find_notes, read_again
from langgraph_trimemory.memory.derived.notes.index import NoteIndex
from langgraph_trimemory.memory.derived.notes.note import Noted
from langgraph_trimemory.memory.derived.notes.tables import NoteTables
from langgraph_trimemory.memory.log import messages
from langgraph_trimemory.memory.log.passages import USER, logged_passage
from langgraph_trimemory.memory.owners import heads
from langgraph_trimemory.search.retriever import Retriever

logger = logging.getLogger(__name__)

_CACHE_BYTES = 256 << 20
_NOTE_BYTES = 3200  # in memory, with its part of the index
_SAME = attrgetter("text", "kind", "scope", "author")
_PAGE = 500  # messages whose text is held at a time


@dataclass
class _Loaded:
    signature: object
    stamps: Mapping[int, int]
    notes: Mapping[int, Noted]
    index: NoteIndex | None = None  # of those that the last call could see


class NoteStore:
    """Each method takes a user, or with no user, the one thread whose notes are meant."""

    def __init__(self, sources: Sources, tables: NoteTables) -> None:
        self._sources = sources
        self.tables = tables
        self._cache: Lru[_Loaded] = erasable(Lru(_CACHE_BYTES))

    def current(
        self, retriever: Retriever, whose: Whose, last_rows: Mapping[str, int], allowance: Allowance
    ) -> NoteIndex:
        """The notes that this scope sees, of live messages and of the application, each with this encoder's vector."""
        user_id, thread_id, scope = whose
        self.scan(retriever, user_id, thread_id, last_rows, allowance)
        loaded = self._load(user_id, thread_id)
        notes = dict(loaded.notes)
        if stale := [note for note in notes.values() if note.encoder != retriever.encoder.fingerprint]:
            read = read_again(retriever, stale)
            with self._sources.owners.locked_archive(user_id, thread_id) as (tx, _):
                for note in read:
                    self.tables.replace(tx, note, loaded.stamps[note.number])
                    notes[note.number] = note
        visible = self._live([note for note in notes.values() if note.scope in (None, scope)])
        index, width = loaded.index, retriever.encoder.width
        if index is None or index.unsorted != visible or index.width != width:
            index = loaded.index = NoteIndex(visible, width)
        return index

    def stored(self, user_id: str) -> list[Noted]:
        """Those that have been found or added so far. This needs no encoder."""
        return self._live(list(self._load(user_id, None).notes.values()))

    def with_abandoned(self, user_id: str) -> list[Noted]:
        return list(self._load(user_id, None).notes.values())

    def has_written(self, user_id: str) -> bool:
        """Whether the application has added or corrected any."""
        return any(note.message is None or not note.is_verbatim for note in self._load(user_id, None).notes.values())

    def is_behind(self, user_id: str) -> bool:
        return bool(self.unread_rows(user_id, None, {}))

    def scan(
        self,
        retriever: Retriever,
        user_id: str | None,
        thread_id: str | None,
        last_rows: Mapping[str, int],
        allowance: Allowance,
    ) -> None:
        """Find and store the notes of new messages. A thread is read as far as its user's words can be encoded."""
        rows = self.unread_rows(user_id, thread_id, last_rows)
        most = allowance.take_rows(len(rows))
        if most < len(rows):  # what the user says now must not wait behind other threads
            own = self.unread_rows(None, thread_id, last_rows) if thread_id else []
            rows = own[:most]
        self.read_rows(retriever, user_id, thread_id, rows, allowance)

    def read_rows(
        self,
        retriever: Retriever,
        user_id: str | None,
        thread_id: str | None,
        rows: Sequence[int],
        allowance: Allowance,
    ) -> None:
        """Do as `scan` for these rows, which are in order, and of each thread the first that are unread."""
        if retriever.gate.notes is None:
            return
        stalled: set[str] = set()
        for page in batches(rows, _PAGE):
            entries = [entry for entry in self._sources.log.by_id(page) if entry.session_id not in stalled]
            passages = {entry.id: logged_passage(entry) for entry in entries if entry.message.type != "ai"}
            spoken = {row: passage for row, passage in passages.items() if passage.role == USER and passage.spans}
            encoded = self._sources.chunks.load(retriever.encoder, list(spoken))

            reached, wanted = {}, {}
            for entry in entries:
                is_new = entry.id in spoken and entry.id not in encoded
                if entry.session_id in stalled or (is_new and not allowance.take_all([spoken[entry.id]])):
                    stalled.add(entry.session_id)
                    continue
                reached[entry.session_id] = entry.id
                if entry.id in spoken:
                    wanted[entry.id] = spoken[entry.id]
            new = {row: passage for row, passage in wanted.items() if row not in encoded}
            encoded |= self._sources.chunks.encode(retriever.encoder, new)
            self._save(user_id, thread_id, find_notes(retriever, wanted, encoded, allowance), reached)

    def add(self, user_id: str, note: Noted) -> Noted:
        """Store a note that has no message. If its author has added the same before, that one is returned."""
        with self._sources.owners.writing(user_id) as tx:
            for known in self.stored(user_id):
                if known.message is None and _SAME(known) == _SAME(note):
                    return known
            return replace(note, number=self.tables.insert(tx, user_id, note))

    def confirm(self, user_id: str, notes: Sequence[Noted]) -> None:
        """Store what an extractor found. It has the last word on a sentence that the head was unsure of."""
        with self._sources.owners.writing(user_id) as tx:
            for note in notes:
                [known] = self.tables.read(tx, [self.tables.insert(tx, user_id, note)])
                if not known.is_sure:
                    self.tables.replace(tx, replace(note, number=known.number))

    def _live(self, notes: list[Noted]) -> list[Noted]:
        if not notes:
            return notes
        threads = list({note.thread_id for note in notes if note.thread_id})
        abandoned = messages.abandoned(self._sources.db.lookups, threads)
        return [note for note in notes if note.message not in abandoned]

    def unread_rows(self, user_id: str | None, thread_id: str | None, last_rows: Mapping[str, int]) -> list[int]:
        """Return the rows that have not been read for notes. The threads in `last_rows` end at those rows."""
        rows = []
        with self._sources.db.read() as tx:
            progress = self.tables.progress(tx, user_id, thread_id)
            for name, head in heads(tx, user_id, thread_id).items():
                read, last = progress.get(name, 0), min(head.tip, last_rows.get(name, head.tip))
                if last > read:
                    rows += messages.ids_between(tx, name, read, last)
        return sorted(rows)

    def _save(self, user_id: str | None, thread_id: str | None, notes: list[Noted], reached: dict[str, int]) -> None:
        """Nothing is written for a message that was deleted or cleared meanwhile."""
        if not reached:
            return
        with self._sources.owners.locked_archive(user_id, thread_id) as (tx, owner):
            entries = self._sources.log.by_id(list({note.message or 0 for note in notes}))
            texts = {entry.id: logged_passage(entry).text for entry in entries}
            for note in notes:
                if texts.get(note.message or 0, "")[slice(*note.span)] == note.text:
                    self.tables.insert(tx, owner, note)
            kept = messages.existing(tx, list(reached.values()))
            self.tables.advance(tx, owner, {name: row for name, row in reached.items() if row in kept})

    def _load(self, user_id: str | None, thread_id: str | None) -> _Loaded:
        """Only the notes that have changed are read."""
        key = (user_id, None if user_id else thread_id)
        loaded = self._cache.get(key) or _Loaded(None, {}, {})
        if self.tables.signature(self._sources.db.lookups, user_id, thread_id) == loaded.signature:
            return loaded
        with self._sources.db.read() as tx:
            signature = self.tables.signature(tx, user_id, thread_id)
            stamps = self.tables.stamps(tx, user_id, thread_id)
            changed = [number for number, stamp in stamps.items() if loaded.stamps.get(number) != stamp]
            notes = {**loaded.notes, **{note.number: note for note in self.tables.read(tx, changed)}}
        loaded = _Loaded(signature, stamps, {number: notes[number] for number in sorted(stamps)})
        weight = _NOTE_BYTES * (len(stamps) + 1)
        if weight > self._cache.capacity:
            logger.warning(
                "One user's %d notes are too many to keep in memory, so each turn reads them again. "
                "Expire or delete some of their messages.",
                len(stamps),
            )
        self._cache.put(key, loaded, weight, owner=user_id or thread_id)
        return loaded
