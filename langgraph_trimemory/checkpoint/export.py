"""What a thread's checkpoints hold, for an export."""

from langgraph.checkpoint.serde.base import SerializerProtocol

from langgraph_trimemory.checkpoint import blobs, tables
from langgraph_trimemory.checkpoint.items import page_of
from langgraph_trimemory.db import Transaction


def stored_values(tx: Transaction, thread_id: str, serde: SerializerProtocol) -> list[object]:
    """Every value once. Each checkpoint in full would take room in the square of the thread's length."""
    stored = map(blobs.unpack, tables.all_items(tx, thread_id))
    return [blobs.load(serde, typed) for typed in stored if not page_of(typed)]
