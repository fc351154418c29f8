"""Each passage is encoded once. Its chunks are kept in this process, and beside its row in the session log."""

from collections import defaultdict
from collections.abc import Sequence
from hashlib import blake2b

from langgraph_trimemory.chat.passages import Passage
from langgraph_trimemory.db.database import batches, marks
from langgraph_trimemory.db.escaping import escape
from langgraph_trimemory.engine.chunks import Chunk
from langgraph_trimemory.engine.encoder import Encoder
from langgraph_trimemory.lru import Lru
from langgraph_trimemory.memory import TriMemory

Chunks = dict[Passage, list[Chunk]]

_ENDS = 24  # pieces encoded at each end of a passage. Those between are found by their keywords
_AT_ONCE = 512  # texts whose full-precision states are held at a time
_FORMAT = 1  # of the stored chunks, and of how passages are cut

_by_text: Lru[Chunk] = Lru(64 << 20)


def encode(encoder: Encoder, passages: Sequence[Passage], memory: TriMemory | None) -> Chunks:
    name = f"{encoder.fingerprint}/{_FORMAT}"  # not its path, which may differ from one worker to the next
    logged = [passage for passage in dict.fromkeys(passages) if passage.row is not None]
    chunks = _load(memory, name, logged) if memory else {}
    new = {
        passage: [
            passage.piece(i) if min(i, len(passage.spans) - 1 - i) < _ENDS else "" for i in range(len(passage.spans))
        ]
        for passage in passages
        if passage not in chunks
    }
    encoded = _encode(encoder, {text for texts in new.values() for text in texts})
    chunks |= {passage: [encoded[text] for text in texts] for passage, texts in new.items()}
    if memory:
        _save(memory, name, {passage: chunks[passage] for passage in logged if passage in new})
    return chunks


def _encode(encoder: Encoder, texts: set[str]) -> dict[str, Chunk]:
    keys = {
        text: (encoder.fingerprint, blake2b(text.encode(errors="replace"), digest_size=16).digest()) for text in texts
    }
    found = {"": Chunk()} | {text: chunk for text, key in keys.items() if (chunk := _by_text.get(key))}
    for batch in batches(sorted(texts - found.keys(), key=lambda text: (len(text), text)), _AT_ONCE):
        for text, encoded in zip(batch, encoder.encode(batch), strict=True):
            found[text] = chunk = Chunk.pack(encoded)
            _by_text.put(keys[text], chunk, len(chunk.signs) + 400)
    return found


def _by_thread(passages: Sequence[Passage]) -> dict[str, list[Passage]]:
    threads = defaultdict(list)
    for passage in passages:
        threads[str(passage.thread_id)].append(passage)
    return threads


def _load(memory: TriMemory, name: str, passages: list[Passage]) -> Chunks:
    chunks: Chunks = {}
    if passages:
        with memory._db.read() as tx:
            for thread_id, theirs in _by_thread(passages).items():
                for batch in batches(theirs):
                    rows = {passage.row: passage for passage in batch}
                    for row, kind, data in tx.all(
                        "SELECT entry_id, type, data FROM trimemory_chunks "
                        f"WHERE session_id = ? AND encoder = ? AND entry_id IN ({marks(batch)})",
                        (escape(thread_id), name, *rows),
                    ):
                        chunks[rows[row]] = [Chunk(*fields) for fields in memory._serde.loads_typed((kind, data))]
    return chunks


def _save(memory: TriMemory, name: str, chunks: Chunks) -> None:
    for thread_id, theirs in _by_thread(list(chunks)).items():
        rows = [
            (name, *memory._serde.dumps_typed([list(chunk) for chunk in chunks[each]]), each.row) for each in theirs
        ]
        # Selecting from the log, under its lock, writes nothing for a message that was erased meanwhile.
        with memory._owners.locked(thread_id) as session:
            session.tx.executemany(
                "INSERT INTO trimemory_chunks SELECT session_id, ?, id, ?, ? FROM agent_memory_messages "
                "WHERE id = ? ON CONFLICT DO NOTHING",
                rows,
            )
