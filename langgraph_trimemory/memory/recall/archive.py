"""What one call can search: an index, and the text and tokens behind it, which are fetched only when wanted."""

from collections.abc import Collection
from dataclasses import replace

from langgraph_trimemory.memory.recall.conversation import UNLOGGED, Conversation
from langgraph_trimemory.memory.recall.encoding import Allowance, Encodings, encode_texts
from langgraph_trimemory.memory.recall.given_index import index_given
from langgraph_trimemory.memory.recall.indexes import IndexCache
from langgraph_trimemory.memory.recall.passages import Passage, logged_passage
from langgraph_trimemory.search.chunks import Chunk
from langgraph_trimemory.search.index import ChunkIndex
from langgraph_trimemory.search.retriever import Retriever
from langgraph_trimemory.search.segments import Segment
from langgraph_trimemory.search.vectors import Ints


class Archive:
    def __init__(
        self,
        retriever: Retriever,
        index: ChunkIndex,
        indexes: IndexCache | None,
        passages: dict[int, Passage],
        encoded: Encodings,
    ) -> None:
        self.retriever, self.index = retriever, index
        self._sources = indexes.sources if indexes else None
        self._passages, self._encoded = passages, encoded  # what is at hand, by key

    def passages(self, keys: Collection[int]) -> dict[int, Passage]:
        """Those that are still live. The log has the last word, whatever the index holds."""
        missing = [key for key in keys if key not in self._passages]
        if self._sources and missing:
            entries = self._sources.log.by_id(missing)
            self._passages |= {entry.id: logged_passage(entry) for entry in entries if entry.live}
        return {key: self._passages[key] for key in keys if key in self._passages}

    def chunks(self, positions: Ints) -> list[Chunk]:
        """The tokens of the chunks at these positions of the index."""
        columns = self.index.columns
        keys, parts = columns.message[positions].tolist(), columns.part[positions].tolist()
        self._load(set(columns.message[positions[columns.known[positions] > 0]].tolist()))
        return [
            self._encoded[key][part] if key in self._encoded else Chunk() for key, part in zip(keys, parts, strict=True)
        ]

    def query_chunks(self, conversation: Conversation, number: int, parts: list[int]) -> list[Chunk]:
        """Those parts of one of the conversation's messages. A logged message that they cover whole is stored."""
        passage, key = conversation.passages[number], conversation.key(number)
        if self._sources and key < UNLOGGED and parts and key not in self._encoded:
            self._encoded |= self._sources.chunks.load(self.retriever.encoder, [key])
            if key not in self._encoded and len(parts) == len(passage.spans):
                logged = replace(passage, thread_id=conversation.thread_id)
                self._encoded |= self._sources.chunks.encode(self.retriever.encoder, {key: logged})
        if len(self._encoded.get(key, ())) == len(passage.spans):
            return [self._encoded[key][part] for part in parts]
        texts = list(map(passage.piece, parts))
        chunks = encode_texts(self.retriever.encoder, texts)
        return [chunks[text] for text in texts]

    def _load(self, keys: set[int]) -> None:
        missing = sorted(keys.difference(self._encoded))
        if not self._sources or not missing:
            return
        store, encoder = self._sources.chunks, self.retriever.encoder
        self._encoded |= store.load(encoder, missing)
        if dropped := [key for key in missing if key not in self._encoded]:  # the table is only a cache
            self._encoded |= store.encode(encoder, self.passages(dropped))


def open_archive(indexes: IndexCache | None, retriever: Retriever, conversation: Conversation, terms: Ints) -> Archive:
    """The log as the conversation's user may see it, and the conversation's own messages that are not in the log."""
    allowance, unlogged = Allowance(logged=indexes is not None), conversation.unlogged()
    given = index_given(retriever, unlogged, conversation.thread_id, terms, allowance)
    index = given.index
    if indexes and (conversation.user_id or conversation.thread_id):
        whose = conversation.user_id, conversation.thread_id
        index = indexes.current(retriever, *whose, conversation.last_rows(), terms, allowance)
        if len(given.index):
            index = index.extended(Segment.joined(given.index.segments))
    return Archive(retriever, index, indexes, unlogged, dict(given.encoded))
