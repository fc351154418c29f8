"""The tables of embeddings and of their models. Vectors go through the serializer, so an encrypting one covers them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from langgraph.checkpoint.serde.base import SerializerProtocol
from numpy.typing import NDArray

from langgraph_trimemory.checkpoint import blobs
from langgraph_trimemory.db import Transaction
from langgraph_trimemory.db.database import batches, marks
from langgraph_trimemory.db.driver import Row
from langgraph_trimemory.memory.derived.reading import Whose
from langgraph_trimemory.search.vectors import Floats

_SAME_MODEL = 0.995  # the least cosine of two samples. A hosted model's vectors differ a little from call to call


class Embedded(NamedTuple):
    """The vectors of one message or note, with one for each of its pieces that was sent."""

    item: int  # a row of the log, or minus a note's number
    thread_id: str | None
    parts: list[int]  # the place of each piece among the message's
    digests: list[int]  # the hash of its text
    vectors: NDArray[np.int8]  # [pieces, d]


def find_model(tx: Transaction, name: str, sample: Floats) -> int | None:
    """Return the number of the known model that has this name and gives this sample."""
    for number, data in tx.all("SELECT id, sample FROM trimemory_embedding_models WHERE name = ? ORDER BY id", (name,)):
        known = np.frombuffer(data, "<f4")
        if known.shape == sample.shape and np.square(known - sample).sum() <= 2 * (1 - _SAME_MODEL):
            return int(number)
    return None


def add_model(tx: Transaction, name: str, sample: Floats) -> int:
    """Return the model's number, which is new unless another worker has come first."""
    tx.lock("embedding models")
    sql = "INSERT INTO trimemory_embedding_models (name, sample) VALUES (?, ?) RETURNING id"
    return find_model(tx, name, sample) or int(tx.all(sql, (name, sample.astype("<f4").tobytes()))[0][0])


def signature(tx: Transaction, whose: Whose, model: int) -> tuple[int, int]:
    """Return how many records the owner has, and the id of the newest. One or the other changes whenever they do."""
    where, values = _of(whose, model)
    [(count, newest)] = tx.all(f"SELECT COUNT(*), MAX(id) FROM trimemory_embeddings WHERE {where}", values)
    return count, newest or 0


def ids_after(tx: Transaction, whose: Whose, model: int, after: int) -> list[int]:
    where, values = _of(whose, model)
    return [id_ for (id_,) in tx.all(f"SELECT id FROM trimemory_embeddings WHERE {where} AND id > ?", (*values, after))]


def read(tx: Transaction, serde: SerializerProtocol, ids: Sequence[int], width: int) -> dict[int, Embedded]:
    """Return these records by their ids."""
    sql = "SELECT id, item, session_id, type, data FROM trimemory_embeddings WHERE id IN"
    found = {}
    for batch in batches(ids):
        for id_, item, thread_id, kind, data in tx.all(f"{sql} ({marks(batch)})", batch):
            parts, digests, vectors = blobs.load(serde, (kind, data))
            found[id_] = Embedded(item, thread_id, parts, digests, np.frombuffer(vectors, np.int8).reshape(-1, width))
    return found


def save(tx: Transaction, serde: SerializerProtocol, owner: str | None, model: int, new: Sequence[Embedded]) -> None:
    """Store the records in the place of any that their items had. The caller holds the owner's lock."""
    sql = "DELETE FROM trimemory_embeddings WHERE item = ? AND model = ?"
    tx.executemany(sql, [(each.item, model) for each in new])
    rows = []
    for each in new:
        typed = serde.dumps_typed([each.parts, each.digests, each.vectors.tobytes()])
        rows.append((each.item, owner, each.thread_id, model, *typed))
    columns = "item, user_id, session_id, model, type, data"
    tx.executemany(f"INSERT INTO trimemory_embeddings ({columns}) VALUES (?, ?, ?, ?, ?, ?)", rows)


def adopt(tx: Transaction, thread_id: str, user_id: str) -> None:
    tx.execute("UPDATE trimemory_embeddings SET user_id = ? WHERE session_id = ?", (user_id, thread_id))


def erase_items(tx: Transaction, items: Sequence[int]) -> int:
    sql = "DELETE FROM trimemory_embeddings WHERE item IN"
    return sum(tx.execute(f"{sql} ({marks(batch)})", batch) for batch in batches(items))


def erase(tx: Transaction, user_id: str) -> int:
    return tx.execute("DELETE FROM trimemory_embeddings WHERE user_id = ?", (user_id,))


def _of(whose: Whose, model: int) -> tuple[str, Row]:
    if whose.user_id is None:
        return "session_id = ? AND model = ?", (whose.thread_id, model)
    return "user_id = ? AND model = ?", (whose.user_id, model)
