"""The table `trimemory_cursors`, which says how far each projection has read each thread."""

from collections.abc import Mapping, Sequence

from langgraph_trimemory.db import Transaction
from langgraph_trimemory.db.database import batches, marks

Cursor = dict[str, int]  # for each thread, the last row that has been read


def read(tx: Transaction, projection: str, thread_ids: Sequence[str]) -> Cursor:
    """Return the projection's cursor. A thread of which it has read nothing is left out."""
    sql = "SELECT session_id, last_id FROM trimemory_cursors WHERE projection = ? AND session_id IN"
    cursor: Cursor = {}
    for batch in batches(thread_ids):
        cursor.update(tx.all(f"{sql} ({marks(batch)})", (projection, *batch)))
    return cursor


def advance(tx: Transaction, last_rows: Mapping[tuple[str, str], int]) -> None:
    """Move the cursors of these threads and projections forward, and never back."""
    tx.executemany(
        "INSERT INTO trimemory_cursors AS old VALUES (?, ?, ?) ON CONFLICT (session_id, projection) "
        "DO UPDATE SET last_id = excluded.last_id WHERE old.last_id < excluded.last_id",
        [(*key, row) for key, row in last_rows.items()],
    )


def erase(tx: Transaction, thread_ids: Sequence[str]) -> None:
    """Delete every cursor into these threads."""
    for batch in batches(thread_ids):
        tx.execute(f"DELETE FROM trimemory_cursors WHERE session_id IN ({marks(batch)})", batch)
