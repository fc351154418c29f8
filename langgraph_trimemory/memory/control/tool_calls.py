"""Which calls of the memory's own tools repeat which messages and notes, in `trimemory_tool_calls`."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from langgraph_trimemory.db import Transaction
from langgraph_trimemory.db.database import batches, marks

WITHDRAWN = "withdrawn"  # the source of a call that waits to be removed


def add(tx: Transaction, user_id: str, thread_id: str, call_id: str, sources: Iterable[str]) -> None:
    """Record that the call repeats each of these messages and notes."""
    rows = [(user_id, source, thread_id, call_id) for source in sources]
    tx.executemany("INSERT INTO trimemory_tool_calls VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING", rows)


def take(tx: Transaction, user_id: str, sources: Sequence[str]) -> dict[str, set[str]]:
    """Return the ids of the calls that repeat any of the sources, by thread, and stop listing them."""
    calls = defaultdict(set)
    for batch in batches(sources):
        sql = f"DELETE FROM trimemory_tool_calls WHERE user_id = ? AND source IN ({marks(batch)})"
        for thread_id, call_id in tx.all(f"{sql} RETURNING session_id, call_id", (user_id, *batch)):
            calls[thread_id].add(call_id)
    return calls


def mark_withdrawn(tx: Transaction, sources: Sequence[str], user_id: str | None = None) -> None:
    """Mark the calls that repeat any of the sources, whoever's they are, or only this user's.

    A space cannot lock its members to remove their calls itself, since a member's turn takes the locks the other way.
    """
    for batch in batches(sources):
        tx.execute(
            "INSERT INTO trimemory_tool_calls SELECT user_id, ?, session_id, call_id FROM trimemory_tool_calls "
            f"WHERE source IN ({marks(batch)}) AND user_id = COALESCE(?, user_id) ON CONFLICT DO NOTHING",
            (WITHDRAWN, *batch, user_id),
        )
        sql = f"DELETE FROM trimemory_tool_calls WHERE source IN ({marks(batch)}) AND user_id = COALESCE(?, user_id)"
        tx.execute(sql, (*batch, user_id))


def users_with_withdrawn(tx: Transaction) -> list[str]:
    sql = "SELECT DISTINCT user_id FROM trimemory_tool_calls WHERE source = ?"
    return [user_id for (user_id,) in tx.all(sql, (WITHDRAWN,))]


def of_user(tx: Transaction, user_id: str) -> list[tuple[str, str, str]]:
    """Return the source, the thread and the id of each of the user's calls."""
    sql = "SELECT source, session_id, call_id FROM trimemory_tool_calls WHERE user_id = ? ORDER BY 1, 2, 3"
    return tx.all(sql, (user_id,))


def erase_thread(tx: Transaction, user_id: str, thread_id: str) -> None:
    """Delete the record of the calls in one thread."""
    tx.execute("DELETE FROM trimemory_tool_calls WHERE user_id = ? AND session_id = ?", (user_id, thread_id))


def erase(tx: Transaction, user_id: str) -> None:
    """Delete the record of all the user's calls."""
    tx.execute("DELETE FROM trimemory_tool_calls WHERE user_id = ?", (user_id,))
