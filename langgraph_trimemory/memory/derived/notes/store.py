"""The stored notes of each user, and this process's copy of them."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

from langgraph_trimemory.caches import erasable
from langgraph_trimemory.lru import Lru
from langgraph_trimemory.memory import values
from langgraph_trimemory.memory.derived.index.encoding import Allowance
from langgraph_trimemory.memory.derived.notes.finding import read_again
from langgraph_trimemory.memory.derived.notes.index import NoteIndex, oldest_first
from langgraph_trimemory.memory.derived.notes.note import Note, Noted, Status, public
from langgraph_trimemory.memory.derived.notes.tables import NoteTables
from langgraph_trimemory.memory.derived.reading import Reading, Sources, only_grew
from langgraph_trimemory.memory.log import messages
from langgraph_trimemory.memory.owners import Head
from langgraph_trimemory.search.gate import shipped_pairs
from langgraph_trimemory.search.pair_head import PairHead
from langgraph_trimemory.search.retriever import Retriever

logger = logging.getLogger(__name__)

_CACHE_BYTES = 256 << 20
_NOTE_BYTES = 4800  # in memory, with its part of the index
_SAME = attrgetter("text", "kind", "scope", "author", "until", "member")


@dataclass
class _Loaded:
    signature: object
    stamps: Mapping[int, int]
    notes: Mapping[int, Noted]
    index: NoteIndex | None = None  # of those that the last call could see
    abandoned: tuple[Mapping[str, Head], set[int]] | None = None  # the rows that were abandoned as of these heads


class NoteStore:
    """Each method takes a user, or with no user, the one thread whose notes are meant."""

    def __init__(self, sources: Sources, tables: NoteTables) -> None:
        self._sources = sources
        self.tables = tables
        self._cache: Lru[_Loaded] = erasable(Lru(_CACHE_BYTES))
        self._pair_heads: dict[str, PairHead | None] = {}  # those in use, by the fingerprint that their notes have

    def current(self, reading: Reading) -> NoteIndex:
        """Return the notes that the reading's scope sees, but for the abandoned, each with its encoder's vector."""
        (user_id, thread_id, scope), retriever = reading.whose, reading.engine.retriever
        loaded = self._load(user_id, thread_id)
        notes = self._read_stale(loaded, user_id, thread_id, retriever, reading.allowance)
        known = loaded.abandoned
        if known is None or not known[0].keys() >= _threads(notes.values()) or not only_grew(known[0], reading.heads):
            known = loaded.abandoned = reading.heads, self._abandoned(notes.values())
        visible = [note for note in notes.values() if note.scope in (None, scope) and note.message not in known[1]]
        index, width, pairs = loaded.index, retriever.encoder.width, retriever.gate.pairs
        if index is None or index.unsorted != visible or index.width != width or index.pairs is not pairs:
            index = loaded.index = NoteIndex(visible, width, pairs)
        return index

    def refresh(self, user_id: str, retriever: Retriever) -> None:
        """Have the retriever's heads read the user's notes that they have not."""
        self._read_stale(self._load(user_id, None), user_id, None, retriever, Allowance(logged=False))

    def listed(self, user_id: str) -> dict[Noted, Note]:
        """Return the sure notes, oldest first, each as applications see it.

        This needs no encoder. The notes are compared by the head that read the newest of them.
        """
        notes, now = oldest_first(note for note in self.stored(user_id) if note.is_sure), values.now()
        heads = next((note.heads for note in reversed(notes) if note.traits), "")
        read = [note for note in notes if note.heads == heads and note.traits]
        pairs = (self._pair_heads.get(heads) or shipped_pairs(heads)) if read else None
        index = NoteIndex(read, len(read[0].vector) if read else 0, pairs)
        statuses: dict[int, Status] = {note.number: "superseded" for note in read if index.is_superseded(note)}
        for note in notes:
            statuses.update(dict.fromkeys(note.replaces, "superseded"))
            statuses.update(dict.fromkeys(note.ends, "ended"))
        return {note: public(note, now, status=statuses.get(note.number, "current")) for note in notes}

    def stored(self, user_id: str) -> list[Noted]:
        """Those that have been found or added so far. This needs no encoder."""
        notes = self.with_abandoned(user_id)
        abandoned = self._abandoned(notes)
        return [note for note in notes if note.message not in abandoned]

    def with_abandoned(self, user_id: str | None, thread_id: str | None = None) -> list[Noted]:
        return list(self._load(user_id, thread_id).notes.values())

    def has_written(self, user_id: str) -> bool:
        """Whether the application has added or corrected any."""
        return any(note.message is None or not note.is_verbatim for note in self._load(user_id, None).notes.values())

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

    def _read_stale(
        self, loaded: _Loaded, user_id: str | None, thread_id: str | None, retriever: Retriever, allowance: Allowance
    ) -> Mapping[int, Noted]:
        """Return the notes after reading the stale ones again. One whose vector is still good may wait for a turn."""
        self._pair_heads[retriever.gate.heads] = retriever.gate.pairs
        stale = []
        for note in reversed(list(loaded.notes.values())):
            has_vector = note.encoder == retriever.encoder.fingerprint
            if not has_vector or (note.heads != retriever.gate.heads and allowance.take_sentence(note.text)):
                stale.append(note)
        if not stale:
            return loaded.notes
        read = read_again(retriever, stale)
        with self._sources.owners.locked_archive(user_id, thread_id) as (tx, _):
            for note in read:
                self.tables.replace(tx, note, loaded.stamps[note.number])
        return {**loaded.notes, **{note.number: note for note in read}}

    def _abandoned(self, notes: Iterable[Noted]) -> set[int]:
        return messages.abandoned(self._sources.db.lookups, list(_threads(notes)))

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


def _threads(notes: Iterable[Noted]) -> set[str]:
    return {note.thread_id for note in notes if note.thread_id}
