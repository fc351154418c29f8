"""The encoder's output for each logged message, in `trimemory_chunks`, so that no text is encoded twice."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from langgraph.checkpoint.serde.base import SerializerProtocol

from langgraph_trimemory.checkpoint import blobs
from langgraph_trimemory.db import Database, Transaction
from langgraph_trimemory.db.database import batches, marks
from langgraph_trimemory.memory.derived.index.encoding import Encodings, are_of, encode_passages
from langgraph_trimemory.memory.log import messages
from langgraph_trimemory.memory.log.codec import Codec
from langgraph_trimemory.memory.log.passages import Passage, logged_passage
from langgraph_trimemory.memory.owners import LockedThread, Owners
from langgraph_trimemory.search.chunks import Chunk
from langgraph_trimemory.search.encoder import Encoder

_FORMAT = 1  # of the stored chunks, and of how passages are cut


class ChunkStore:
    def __init__(self, db: Database, owners: Owners, serde: SerializerProtocol) -> None:
        self._db = db
        self._owners = owners
        self._serde = serde
        self._codec = Codec(serde)

    def load(self, encoder: Encoder, rows: Sequence[int]) -> Encodings:
        """The chunks of those of these rows that have been encoded."""
        sql = "SELECT entry_id, type, data FROM trimemory_chunks WHERE encoder = ? AND entry_id IN"
        found: Encodings = {}
        for batch in batches(rows):
            stored = self._db.lookups.all(f"{sql} ({marks(batch)})", (_name(encoder), *batch))
            for row, kind, data in stored:
                found[row] = [Chunk(*fields) for fields in blobs.load(self._serde, (kind, data))]
        return found

    def load_for(self, encoder: Encoder, passages: Mapping[int, Passage]) -> Encodings:
        """The chunks of those of the passages that have been encoded as they now read."""
        found = self.load(encoder, list(passages))
        return {row: chunks for row, chunks in found.items() if are_of(chunks, passages[row], encoder)}

    def encode(self, encoder: Encoder, passages: Mapping[int, Passage]) -> Encodings:
        """Encode the passages of these rows, and store the result."""
        encoded = encode_passages(encoder, passages)
        by_thread = defaultdict(list)
        for row, passage in passages.items():
            by_thread[passage.thread_id].append(row)
        for thread_id, rows in by_thread.items():
            stored = {row: self._serde.dumps_typed(list(map(list, encoded[row]))) for row in rows}
            with self._owners.locked(thread_id) as thread:
                kept = self._unchanged(thread, {row: passages[row] for row in rows})
                thread.tx.executemany(
                    "INSERT INTO trimemory_chunks VALUES (?, ?, ?, ?, ?) ON CONFLICT (session_id, encoder, entry_id) "
                    "DO UPDATE SET type = excluded.type, data = excluded.data",
                    [(thread.id, _name(encoder), row, *stored[row]) for row in sorted(kept)],
                )
        return encoded

    def _unchanged(self, thread: LockedThread, passages: Mapping[int, Passage]) -> set[int]:
        """The rows that have not been deleted since they were read, in whole or in part."""
        if thread.removals is None:
            return messages.existing(thread.tx, list(passages))
        entries = messages.by_id(thread.tx, self._codec, list(passages))
        return {entry.id for entry in entries if logged_passage(entry).text == passages[entry.id].text}


def erase_rows(tx: Transaction, rows: Sequence[int]) -> int:
    sql = "DELETE FROM trimemory_chunks WHERE entry_id IN"
    return sum(tx.execute(f"{sql} ({marks(batch)})", batch) for batch in batches(rows))


def erase(tx: Transaction, thread_ids: Sequence[str]) -> int:
    sql = "DELETE FROM trimemory_chunks WHERE session_id IN"
    return sum(tx.execute(f"{sql} ({marks(batch)})", batch) for batch in batches(thread_ids))


def size(tx: Transaction, thread_id: str) -> int:
    return int(tx.all("SELECT SUM(LENGTH(data)) FROM trimemory_chunks WHERE session_id = ?", (thread_id,))[0][0] or 0)


def _name(encoder: Encoder) -> str:
    """Not its path, which may differ from one worker to the next."""
    return f"{encoder.fingerprint}/{_FORMAT}"
