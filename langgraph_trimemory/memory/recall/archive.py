"""What one call can search: an index, and the text and tokens behind it, which are fetched only when wanted."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from langgraph_trimemory.memory.derived.backlog import Backlog
from langgraph_trimemory.memory.derived.index.encoding import Allowance, encode_texts
from langgraph_trimemory.memory.derived.index.fetched import Fetched
from langgraph_trimemory.memory.derived.index.indexes import IndexCache
from langgraph_trimemory.memory.derived.index.logged_index import Sources, Whose
from langgraph_trimemory.memory.derived.notes.index import NoteIndex
from langgraph_trimemory.memory.derived.notes.store import NoteStore
from langgraph_trimemory.memory.log.passages import Passage, logged_passage
from langgraph_trimemory.memory.recall.conversation import UNLOGGED, Conversation
from langgraph_trimemory.memory.recall.given_index import GivenIndex, index_given
from langgraph_trimemory.search.chunks import Chunk
from langgraph_trimemory.search.index import ChunkIndex
from langgraph_trimemory.search.retriever import Retriever
from langgraph_trimemory.search.segments import Segment
from langgraph_trimemory.search.vectors import Ints


class Stores(NamedTuple):
    """What a database holds for recall."""

    indexes: IndexCache
    notes: NoteStore
    backlog: Backlog


class Archive:
    def __init__(
        self,
        retriever: Retriever,
        index: ChunkIndex,
        notes: NoteIndex,
        given: GivenIndex,
        sources: Sources | None,
        fetched: Fetched,
    ) -> None:
        self.retriever, self.index, self.notes = retriever, index, notes
        self._sources, self._fetched = sources, fetched
        self._passages, self._encoded = dict(given.passages), dict(given.encoded)  # what is at hand, by key

    def passages(self, keys: Collection[int]) -> dict[int, Passage]:
        """Those that are still live. The log has the last word, whatever the index holds."""
        self._passages |= self._fetched.passages.get_many(key for key in keys if key not in self._passages)
        missing = [key for key in keys if key not in self._passages]
        if self._sources and missing:
            entries = self._sources.log.by_id(missing)
            read = {entry.id: logged_passage(entry) for entry in entries if entry.live and not entry.deleted}
            self._fetched.add_passages(read)
            self._passages |= read
        return {key: self._passages[key] for key in keys if key in self._passages}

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
        if self._sources:
            logged = {key: conversation.passages[number] for number, key in keys.items() if key < UNLOGGED}
            self._encoded |= self._sources.chunks.load_for(self.retriever.encoder, logged)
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
        if not self._sources or not missing:
            return
        store, encoder = self._sources.chunks, self.retriever.encoder
        read = store.load(encoder, missing)
        self._encoded |= read
        self._fetched.add_chunks(read)
        if dropped := [key for key in missing if key not in self._encoded]:  # the table is only a cache
            self._encoded |= store.encode(encoder, self.passages(dropped))


def open_archive(stores: Stores | None, retriever: Retriever, conversation: Conversation, terms: Ints) -> Archive:
    """The log as the conversation's user may see it, and the conversation's own messages that are not in the log."""
    allowance = Allowance(logged=stores is not None)
    given = index_given(retriever, conversation.unlogged(), conversation.thread_id, terms, allowance)
    index, notes, fetched = given.index, NoteIndex([], retriever.encoder.width), Fetched()
    if stores and (conversation.user_id or conversation.thread_id):
        whose = Whose(conversation.user_id, conversation.thread_id, conversation.scope)
        last_rows = conversation.last_rows()
        is_hurried = conversation.new is not None and stores.backlog.can_wait
        if is_hurried:
            new = [conversation.passages[number] for number in conversation.new or ()]
            allowance = Allowance.of_turn(new, is_helped=stores.backlog.is_under_way(retriever, whose))
        index, fetched = stores.indexes.current(retriever, whose, last_rows, terms, allowance)
        if len(given.index):
            index = index.extended(Segment.joined(given.index.segments))
        notes = stores.notes.current(retriever, whose, last_rows, allowance)
        if is_hurried and allowance.is_behind:
            stores.backlog.finish_later(retriever, whose)
    sources = stores.indexes.sources if stores else None
    return Archive(retriever, index, notes.extended(given.notes), given, sources, fetched)
