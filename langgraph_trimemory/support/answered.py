"""The record of which reply answered which message."""

from langchain_core.messages import BaseMessage

from langgraph_trimemory.db.driver import Transaction
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.support.state import Who


def record_reply(tx: Transaction, caller: Who, message_id: str, reply_row: int | None) -> None:
    """Note the row of the log that holds the reply to this message."""
    tx.execute(
        "INSERT INTO trimemory_answered VALUES (?, ?, ?, ?) "
        "ON CONFLICT (thread_id, message_id) DO UPDATE SET reply_id = excluded.reply_id",
        (caller.thread_id, message_id, caller.user_id, reply_row),
    )


def earlier_reply(backend: Backend, thread_id: str, message_id: str) -> BaseMessage | None:
    """Return the reply that a message with this id has had already."""
    with backend.db.read() as tx:
        sql = "SELECT reply_id FROM trimemory_answered WHERE thread_id = ? AND message_id = ?"
        row = tx.one(sql, (thread_id, message_id))
        entries = backend.log.by_id(row or [])
    for entry in entries:
        # In a restored database, the row of that number may be another message.
        if entry.session_id == thread_id and entry.message.id == f"reply:{message_id}":
            return entry.message
    return None


def latest_thread(backend: Backend, user_id: str) -> str | None:
    """Return the thread in which the customer last wrote to the agent."""
    with backend.db.read() as tx:
        sql = "SELECT reply_id, thread_id FROM trimemory_answered WHERE user_id = ? ORDER BY reply_id DESC LIMIT 1"
        row = tx.one(sql, (user_id,))
        entries = backend.log.by_id(row[:1] if row else [])
    return next((entry.session_id for entry in entries if row and entry.session_id == row[1]), None)
