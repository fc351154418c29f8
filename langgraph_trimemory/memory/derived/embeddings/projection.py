"""The embeddings as a projection. A turn only sets it going, on a background thread of its own.

What waits is whatever has no record of the present model. So a change of model, a sentence that was deleted and a
service that was down all need no more than that. Vectors are removed even by a memory that has no embeddings.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any, NamedTuple

import numpy as np
from langgraph.checkpoint.serde.base import SerializerProtocol

from langgraph_trimemory.caches import erasable
from langgraph_trimemory.db import Transaction
from langgraph_trimemory.db.database import batches
from langgraph_trimemory.keyed_lock import KeyedLock
from langgraph_trimemory.lru import Lru
from langgraph_trimemory.memory import values
from langgraph_trimemory.memory.derived.embeddings import tables
from langgraph_trimemory.memory.derived.embeddings.embedder import BATCH, Embedder, EmbeddingsError, Model, patience
from langgraph_trimemory.memory.derived.embeddings.tables import Embedded
from langgraph_trimemory.memory.derived.embeddings.texts import pieces_to_embed, sendable
from langgraph_trimemory.memory.derived.embeddings.vectors import Vectors, quantised
from langgraph_trimemory.memory.derived.index.describing import hash_of
from langgraph_trimemory.memory.derived.index.index_store import archive_name
from langgraph_trimemory.memory.derived.notes.note import Noted, note_number
from langgraph_trimemory.memory.derived.notes.store import NoteStore
from langgraph_trimemory.memory.derived.projection import Loss, Projection, Restoration
from langgraph_trimemory.memory.derived.reading import Pace, Reading, Sources, Whose, only_grew
from langgraph_trimemory.memory.derived.worker import embedding_worker
from langgraph_trimemory.memory.log.incognito import RECORD
from langgraph_trimemory.memory.log.messages import LogEntry
from langgraph_trimemory.memory.log.passages import logged_passage
from langgraph_trimemory.memory.owners import Head
from langgraph_trimemory.memory.retrievers import Engine
from langgraph_trimemory.text.credentials import find_credentials

EMBEDDINGS = "embeddings"  # their key in a receipt

_CACHE_BYTES = 512 << 20
_UNDER_REVIEW = timedelta(minutes=1)  # in which middleware may yet redact the reply that ends a thread


class _Waiting(NamedTuple):
    """A message or a note that has no vectors yet."""

    item: int
    thread_id: str | None
    texts: dict[int, str]  # by the place of each piece


class _Done(NamedTuple):
    """How far this process knows an owner's threads to be embedded. It holds while they do nothing but grow."""

    heads: dict[str, Head]
    rows: dict[str, int]


class EmbeddingProjection(Projection):
    """It comes last among the projections, since it follows the documents and the notes."""

    def __init__(
        self,
        sources: Sources,
        serde: SerializerProtocol,
        notes: NoteStore,
        documents: Projection,
        embedder: Embedder | None,
        *,
        masks_secrets: bool,
    ) -> None:
        self.embedder, self.masks_secrets = embedder, masks_secrets
        self._sources, self._serde, self._notes, self._documents = sources, serde, notes, documents
        self._vectors: Lru[Vectors] = erasable(Lru(_CACHE_BYTES))
        self._done: Lru[_Done] = erasable(Lru(_CACHE_BYTES // 16))
        self._locks = KeyedLock()

    def vectors(self, whose: Whose, model: Model) -> Vectors:
        """Return all that the model has given the owner's texts. Only what this process lacks is read."""
        db, key = self._sources.db, (_archive(whose), model.number)
        known = self._vectors.get(key) or Vectors()
        if tables.signature(db.lookups, whose, model.number) == (len(known.records), known.newest):
            return known
        with db.read() as tx:
            count, _ = tables.signature(tx, whose, model.number)
            new = tables.ids_after(tx, whose, model.number, known.newest)
            if len(known.records) + len(new) != count:
                stored = set(tables.ids_after(tx, whose, model.number, 0))
                known, new = known.only(stored), sorted(stored.difference(known.records))
                self._done.pop(key)
            known = known.extended(tables.read(tx, self._serde, new, len(model.sample)))
        self._vectors.put(key, known, known.nbytes, owner=whose.user_id or whose.thread_id)
        return known

    def start(self, whose: Whose, engine: Engine) -> None:
        """Have the background embed all of the owner's that waits."""
        if self.embedder is None or self.embedder.is_closed or self._sources.db.is_borrowed:
            return
        steps = self._in_background(self.embedder, Reading(self._sources, whose, engine, Pace.BACKGROUND))
        embedding_worker.submit(self, _archive(whose), steps, replaces=True)

    def wait(self, owners: Sequence[Whose]) -> None:
        """Give the background a few seconds to finish with these owners."""
        embedding_worker.wait(self, [_archive(whose) for whose in owners], patience())

    def stop(self) -> None:
        """Drop the work that the background has yet to do."""
        if self.embedder:
            self.embedder.close()
            embedding_worker.cancel(self)

    def catch_up(self, reading: Reading) -> Iterator[None]:
        """Do all for a caller who asks for that. A connection that was lent has no background, so do a batch there."""
        if self.embedder is None:
            return
        if reading.pace is Pace.ALL:
            yield from self._steps(self.embedder, reading)
        elif self._sources.db.is_borrowed:
            next(self._steps(self.embedder, reading), None)
        else:
            self.start(reading.whose, reading.engine)

    def export(self, user_id: str) -> dict[str, Any]:
        return {}

    def restore(self, restoration: Restoration) -> None:
        """Do nothing, since the restored texts are embedded like any others."""

    def remove(self, loss: Loss) -> None:
        notes = [-number for number in map(note_number, loss.ids) if number]
        if count := tables.erase_items(loss.tx, [*loss.cuts, *notes]):
            loss.counts[EMBEDDINGS] += count

    def erase(self, tx: Transaction, user_id: str, thread_ids: Sequence[str]) -> dict[str, int]:
        count = tables.erase(tx, user_id)
        return {EMBEDDINGS: count} if count else {}

    def adopt(self, tx: Transaction, thread_id: str, user_id: str) -> None:
        tables.adopt(tx, thread_id, user_id)

    def _in_background(self, embedder: Embedder, reading: Reading) -> Iterator[None]:
        """Read the attachments first, which a turn that needed no search has not."""
        reading.refresh()
        for _ in self._documents.catch_up(reading):
            pass
        yield from self._steps(embedder, reading)

    def _steps(self, embedder: Embedder, reading: Reading) -> Iterator[None]:
        """Embed a batch in each step, newest first. A failure ends them, and the embedder has reported it."""
        with suppress(EmbeddingsError):
            model = embedder.model(is_urgent=reading.pace is Pace.SEARCH)
            vectors, key = self.vectors(reading.whose, model), (_archive(reading.whose), model.number)
            done = self._done.get(key)
            reached = done.rows if done and only_grew(done.heads, reading.heads) else {}
            rows = {row for theirs in reading.rows_past(reached).values() for row in theirs}
            waiting = deque(sorted(rows.difference(vectors.records.values()), reverse=True))
            done = _Done(dict(reading.heads), reading.ends())
            while self._embed_batch(embedder, model, reading, waiting, done):
                yield
                if reading.was_overtaken:
                    break
            if reading.was_overtaken:
                self.start(reading.whose, reading.engine)
            else:
                self._done.put(key, done, 1000 + 400 * len(done.rows), reading.whose.user_id or reading.whose.thread_id)

    def _embed_batch(self, embedder: Embedder, model: Model, reading: Reading, rows: deque[int], done: _Done) -> bool:
        """Embed and store the notes that wait, and the first of the rows. Return False if nothing was left."""
        with self._locks.of(_archive(reading.whose)):
            vectors = self.vectors(reading.whose, model)
            batch = self._waiting_notes(reading.whose, vectors)
            batch += self._waiting_messages(reading, rows, vectors, done, BATCH - len(batch))
            if not batch:
                return False
            embedded = _embedded(embedder, model, batch, vectors, is_urgent=reading.pace is Pace.SEARCH)
            self._store(reading, model, embedded)
        return True

    def _waiting_notes(self, whose: Whose, vectors: Vectors) -> list[_Waiting]:
        """Return up to half a batch of the notes whose text has no vector, not even as a message."""
        notes = self._notes_of(whose)
        known = vectors.positions([digest_of(note) for note in notes])
        waiting = []
        for note in reversed(notes):
            if digest_of(note) not in known and not (self.masks_secrets and find_credentials(note.text)):
                waiting.append(_Waiting(-note.number, None, {0: sendable(note.text)}))
            if len(waiting) == BATCH // 2:
                break
        return waiting

    def _waiting_messages(
        self, reading: Reading, rows: deque[int], vectors: Vectors, done: _Done, room: int
    ) -> list[_Waiting]:
        """Take rows off the queue until they have so many pieces. Another thread may have embedded some meanwhile."""
        waiting, embedded = [], set(vectors.records.values())
        while rows and room > 0:
            row = rows.popleft()
            for entry in reading.entries([] if row in embedded else [row]):
                if _is_under_review(reading, entry):
                    done.rows[entry.session_id] = row - 1
                elif entry.live and (texts := pieces_to_embed(logged_passage(entry), masks_secrets=self.masks_secrets)):
                    waiting.append(_Waiting(row, entry.session_id, texts))
                    room -= len(texts)
        return waiting

    def _store(self, reading: Reading, model: Model, embedded: Sequence[Embedded]) -> None:
        """Store the vectors of all that has not been changed or removed while the service was at work."""
        with reading.writing({each.thread_id for each in embedded if each.thread_id}) as (tx, owner, intact):
            notes = {-note.number: digest_of(note) for note in self._notes_of(reading.whose)}
            unchanged = [each for each in embedded if each.thread_id in intact or notes.get(each.item) in each.digests]
            tables.save(tx, self._serde, owner, model.number, unchanged)

    def _notes_of(self, whose: Whose) -> list[Noted]:
        return self._notes.stored(whose.user_id) if whose.user_id else []


def digest_of(note: Noted) -> int:
    """Return the hash under which the note's vector is found."""
    return hash_of(sendable(note.text))


def _embedded(
    embedder: Embedder, model: Model, batch: Sequence[_Waiting], known: Vectors, *, is_urgent: bool
) -> list[Embedded]:
    """Return a record for each item. Only the texts that the owner has no vector for are sent."""
    digests = {text: hash_of(text) for each in batch for text in each.texts.values()}
    vectors = {digest: known.at(position) for digest, position in known.positions(list(digests.values())).items()}
    for texts in batches([text for text, digest in digests.items() if digest not in vectors], BATCH):
        answer = quantised(embedder.documents(model, texts, is_urgent=is_urgent))
        vectors.update(zip([digests[text] for text in texts], answer, strict=True))
    records = []
    for item, thread_id, pieces in batch:
        theirs = [digests[text] for text in pieces.values()]
        records.append(Embedded(item, thread_id, list(pieces), theirs, np.stack([vectors[each] for each in theirs])))
    return records


def _is_under_review(reading: Reading, entry: LogEntry) -> bool:
    """Return whether this is a reply that a model has only just given, of which middleware may yet mask a part."""
    is_last_reply = entry.id == reading.heads[entry.session_id].tip and RECORD in entry.message.response_metadata
    return is_last_reply and reading.pace is not Pace.ALL and values.now() - entry.created_at < _UNDER_REVIEW


def _archive(whose: Whose) -> str:
    return archive_name(whose.user_id, whose.thread_id)
