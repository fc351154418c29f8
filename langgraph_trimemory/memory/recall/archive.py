"""What one call can search: an index, and the text and tokens behind it, which are fetched only when wanted."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from langgraph_trimemory.memory.derived.embeddings.projection import EmbeddingProjection
from langgraph_trimemory.memory.derived.episodes.projection import RunProjection
from langgraph_trimemory.memory.derived.index.describing import hash_of
from langgraph_trimemory.memory.derived.index.encoding import Allowance, are_of, encode_texts
from langgraph_trimemory.memory.derived.index.fetched import Fetched
from langgraph_trimemory.memory.derived.index.indexes import IndexCache
from langgraph_trimemory.memory.derived.languages import LanguageWatch
from langgraph_trimemory.memory.derived.notes.index import NoteIndex
from langgraph_trimemory.memory.derived.notes.store import NoteStore
from langgraph_trimemory.memory.derived.projections import Projections
from langgraph_trimemory.memory.derived.reading import Pace, Question, Reading, Sources, Whose
from langgraph_trimemory.memory.identity import Space
from langgraph_trimemory.memory.log.documents import attached_to
from langgraph_trimemory.memory.log.passages import Passage, logged_passage
from langgraph_trimemory.memory.recall.conversation import UNLOGGED, Conversation
from langgraph_trimemory.memory.recall.given_index import GivenIndex, index_given
from langgraph_trimemory.memory.recall.views import JoinedViews, View
from langgraph_trimemory.memory.retrievers import Engine
from langgraph_trimemory.search.chunks import Chunk
from langgraph_trimemory.search.index import ChunkIndex
from langgraph_trimemory.search.retriever import Retriever
from langgraph_trimemory.search.segments import Segment
from langgraph_trimemory.search.vectors import Ints, Mask

_WATCHED = 10  # of the newest messages of a call that has no memory

unlogged_languages = LanguageWatch()


class Stores(NamedTuple):
    """What a database holds for recall."""

    sources: Sources
    projections: Projections
    indexes: IndexCache
    notes: NoteStore
    runs: RunProjection
    embeddings: EmbeddingProjection
    joined: JoinedViews


class Archive:
    def __init__(
        self,
        retriever: Retriever,
        index: ChunkIndex,
        notes: NoteIndex,
        given: GivenIndex,
        reading: Reading | None,
        fetched: Fetched,
    ) -> None:
        self.retriever, self.index, self.notes = retriever, index, notes
        self._reading, self._fetched = reading, fetched
        self._passages, self._encoded = dict(given.passages), dict(given.encoded)  # what is at hand, by key

    def passages(self, keys: Collection[int]) -> dict[int, Passage]:
        """Those that are still live. The log has the last word, whatever the index holds."""
        self._passages |= self._fetched.passages.get_many(key for key in keys if key not in self._passages)
        missing = [key for key in keys if key not in self._passages]
        if self._reading and missing:
            entries = self._reading.entries(missing)
            read = {entry.id: logged_passage(entry) for entry in entries if entry.live and not entry.deleted}
            self._fetched.add_passages(read)
            self._passages |= read
        return {key: self._passages[key] for key in keys if key in self._passages}

    def attachments(self, keys: Collection[int]) -> Mask:
        """Mark the chunks of the documents that were attached to these messages."""
        threads = self._reading.heads if self._reading else ()
        theirs = [hash_of(thread_id) for thread_id in threads if attached_to(thread_id) in keys]
        return np.isin(self.index.columns.thread, theirs) if theirs else np.zeros(len(self.index), bool)

    def chunks(self, positions: Ints) -> list[Chunk]:
        """The tokens of the chunks at these positions of the index."""
        columns = self.index.columns
        keys, parts = columns.message[positions].tolist(), columns.part[positions].tolist()
        self._load(set(columns.message[positions[columns.known[positions] > 0]].tolist()))
        chunks = []
        for key, part in zip(keys, parts, strict=True):
            theirs = self._encoded.get(key, ())
            chunks.append(theirs[part] if part < len(theirs) else Chunk())  # it may just have been deleted
        return chunks

    def query_chunks(self, conversation: Conversation, parts: Mapping[int, list[int]]) -> dict[int, list[Chunk]]:
        """These parts of the conversation's messages, by the index of each. Only what is not stored is encoded."""
        keys = {number: conversation.key(number) for number in parts}
        if self._reading:
            logged = {key: conversation.passages[number] for number, key in keys.items() if key < UNLOGGED}
            for key, theirs in self._fetched.chunks.get_many(logged).items():
                if are_of(theirs, logged[key], self.retriever.encoder):
                    self._encoded[key] = theirs
                    del logged[key]
            stored = self._reading.encodings(logged)
            self._fetched.add_chunks(stored)
            self._encoded |= stored
        new = [number for number in parts if keys[number] not in self._encoded]
        texts = {number: list(map(conversation.passages[number].piece, parts[number])) for number in new}
        fresh = encode_texts(self.retriever.encoder, [text for theirs in texts.values() for text in theirs])
        chunks = {number: [fresh[text] for text in theirs] for number, theirs in texts.items()}
        for number in parts.keys() - chunks.keys():
            chunks[number] = [self._encoded[keys[number]][part] for part in parts[number]]
        return chunks

    def _load(self, keys: set[int]) -> None:
        self._encoded |= self._fetched.chunks.get_many(keys.difference(self._encoded))
        missing = sorted(keys.difference(self._encoded))
        if not self._reading or not missing:
            return
        read = self._reading.sources.chunks.load(self.retriever.encoder, missing)
        if dropped := [key for key in missing if key not in read]:  # the table is only a cache
            passages = self.passages(dropped)
            read |= self._reading.encodings(passages)
            read |= self._reading.encode({key: passage for key, passage in passages.items() if key not in read})
            self._reading.save()
        self._encoded |= read
        self._fetched.add_chunks(read)


def open_archive(stores: Stores | None, retriever: Retriever, conversation: Conversation, terms: Ints) -> Archive:
    """Return the log as the conversation's user may see it, with those of its own messages that are not in the log."""
    allowance = Allowance(logged=stores is not None)
    given = index_given(retriever, conversation.unlogged(), conversation.thread_id, terms, allowance)
    if stores is None or not (conversation.user_id or conversation.thread_id):
        if stores is None:
            unlogged_languages.observe(retriever.encoder, None, conversation.passages[-_WATCHED:])
        return Archive(retriever, given.index, given.notes, given, None, Fetched())
    reading = reading_of(stores, Engine(retriever), conversation)
    reading.question = reading.question._replace(terms=terms, row=conversation.rows[conversation.question])
    if reading.pace is Pace.SEARCH:
        reading.allowance = allowance
    index, notes, fetched = _view_of(stores, reading)
    if conversation.spaces:
        parts = [View(index, notes, fetched)]
        for space in conversation.spaces:
            theirs = reading_of(stores, Engine(retriever), conversation, space)
            theirs.question = Question(terms)
            parts.append(_view_of(stores, theirs))
        index, notes, fetched = stores.joined.join((conversation.user_id, conversation.scope), parts)
    if len(given.index):
        index = index.extended(Segment.joined(given.index.segments))
    return Archive(retriever, index, notes.extended(given.notes.unsorted), given, reading, fetched)


def reading_of(stores: Stores, engine: Engine, conversation: Conversation, space: Space | None = None) -> Reading:
    """Return the call's one reading of its owner's log, or of a space's. It is that of a turn or else of a search."""
    readings = conversation.shared.readings
    if space not in readings:
        if space is not None:  # to which the call has added nothing
            new = None if conversation.new is None else ()
            conversation = replace(conversation, user_id=space, thread_id=None, rows=(), new=new)
        readings[space] = _new_reading(stores, engine, conversation)
    return readings[space]


def has_other_threads(stores: Stores, engine: Engine, conversation: Conversation) -> bool:
    """Return whether the conversation's owner has messages or documents outside its thread."""
    reading = reading_of(stores, engine, conversation)
    if not reading.heads:
        reading.refresh()
    return any(thread_id != conversation.thread_id for thread_id in reading.heads)


def _view_of(stores: Stores, reading: Reading) -> View:
    """Bring the owner's index and notes up to date, as far as the reading allows, and return them."""
    stores.projections.catch_up(reading)
    index, fetched = stores.indexes.current(reading)
    return View(index, stores.notes.current(reading), fetched)


def _new_reading(stores: Stores, engine: Engine, conversation: Conversation) -> Reading:
    whose = Whose(conversation.user_id, conversation.thread_id, conversation.scope)
    # The background must not use a connection that the application lent, so there a turn can leave it nothing.
    if conversation.new is None or stores.sources.db.is_borrowed:
        return Reading(stores.sources, whose, engine, Pace.SEARCH, Allowance(logged=True))
    new = [conversation.passages[number] for number in conversation.new]
    allowance = Allowance.of_turn(new, is_helped=stores.projections.is_under_way(whose))
    first = max(min(conversation.new, default=len(conversation.rows)) - 1, 0)
    question = Question(new_rows={row for row in conversation.rows[first:] if row})
    return Reading(stores.sources, whose, engine, Pace.TURN, allowance, question)
