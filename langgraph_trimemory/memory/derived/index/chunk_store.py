"""The encoder's output for each logged message, in `trimemory_chunks`, so that no text is encoded twice."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from langgraph.checkpoint.serde.base import SerializerProtocol

from langgraph_trimemory.checkpoint import blobs
from langgraph_trimemory.db import Database, Transaction
from langgraph_trimemory.db.database import batches, marks
from langgraph_trimemory.memory.derived.index.encoding import Encodings
from langgraph_trimemory.search.chunks import Chunk
from langgraph_trimemory.search.encoder import Encoder

_FORMAT = 1  # of the stored chunks, and of how passages are cut


class Encoded(NamedTuple):
    """The chunks of one logged message."""

    thread_id: str
    chunks: list[Chunk]


class ChunkStore:
    """Reads and writes the table, through the serializer."""

    def __init__(self, db: Database, serde: SerializerProtocol) -> None:
        self._db = db
        self._serde = serde

    def load(self, encoder: Encoder, rows: Sequence[int]) -> Encodings:
        """Return the chunks of those of these rows that have been encoded."""
        sql = "SELECT entry_id, type, data FROM trimemory_chunks WHERE encoder = ? AND entry_id IN"
        found: Encodings = {}
        for batch in batches(rows):
            stored = self._db.lookups.all(f"{sql} ({marks(batch)})", (_name(encoder.fingerprint), *batch))
            for row, kind, data in stored:
                found[row] = [Chunk(*fields) for fields in blobs.load(self._serde, (kind, data))]
        return found

    def save(self, tx: Transaction, encodings: Mapping[tuple[str, int], Encoded]) -> None:
        """Store the chunks of each encoder and row. The caller holds the lock of their owner."""
        rows = []
        for (fingerprint, row), (thread_id, chunks) in encodings.items():
            rows.append((thread_id, _name(fingerprint), row, *self._serde.dumps_typed(list(map(list, chunks)))))
        tx.executemany(
            "INSERT INTO trimemory_chunks VALUES (?, ?, ?, ?, ?) ON CONFLICT (session_id, encoder, entry_id) "
            "DO UPDATE SET type = excluded.type, data = excluded.data",
            rows,
        )


def erase_rows(tx: Transaction, rows: Sequence[int]) -> int:
    sql = "DELETE FROM trimemory_chunks WHERE entry_id IN"
    return sum(tx.execute(f"{sql} ({marks(batch)})", batch) for batch in batches(rows))


def erase(tx: Transaction, thread_ids: Sequence[str]) -> int:
    sql = "DELETE FROM trimemory_chunks WHERE session_id IN"
    return sum(tx.execute(f"{sql} ({marks(batch)})", batch) for batch in batches(thread_ids))


def size(tx: Transaction, thread_id: str) -> int:
    return int(tx.all("SELECT SUM(LENGTH(data)) FROM trimemory_chunks WHERE session_id = ?", (thread_id,))[0][0] or 0)


def _name(fingerprint: str) -> str:
    """Return the name of an encoder's chunks. Its path would not do, since that may differ between workers."""
    return f"{fingerprint}/{_FORMAT}"
