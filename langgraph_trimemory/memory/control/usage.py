"""How much is stored, and of whom: the figures behind the command's tables."""

from typing import Any

from langgraph_trimemory.db import Database
from langgraph_trimemory.db.escaping import escape, unescape
from langgraph_trimemory.errors import InvalidInputError

_LOG = "FROM {} WHERE session_id = known.id"
_SAVED = "FROM {} JOIN trimemory_threads USING (thread) WHERE thread_id = known.id"
_FIGURES = {
    "messages": "COUNT(*) " + _LOG.format("agent_memory_messages") + " AND live = 1",
    "errors": "COUNT(*) " + _LOG.format("agent_memory_errors"),
    "checkpoints": "COUNT(body) " + _SAVED.format("trimemory_checkpoints"),
}
_SIZES = [
    "SUM(LENGTH(CAST(message AS TEXT))) " + _LOG.format("agent_memory_messages"),
    "SUM(LENGTH(data)) " + _LOG.format("trimemory_chunks"),
    "SUM(LENGTH(data)) " + _SAVED.format("trimemory_items"),
    "SUM(LENGTH(body) + LENGTH(layout)) " + _SAVED.format("trimemory_checkpoints"),
]


def thread_usage(db: Database, user_id: str | None) -> list[dict[str, Any]]:
    """The user's threads, or all, those of a bare checkpointer included. Bytes are of the data, without indexes."""
    known = "SELECT session_id AS id FROM trimemory_sessions"
    known += " WHERE user_id = ?" if user_id else " UNION SELECT thread_id FROM trimemory_threads"
    figures = ", ".join(f"(SELECT {figure})" for figure in _FIGURES.values())
    size = " + ".join(f"COALESCE((SELECT {each}), 0)" for each in _SIZES)
    with db.read() as tx:
        rows = tx.all(
            f"SELECT id, user_id, updated_at, {figures}, {size} FROM ({known}) AS known "
            "LEFT JOIN trimemory_sessions ON session_id = id ORDER BY COALESCE(updated_at, ''), id",
            [escape(user_id)] if user_id else [],
        )
    return [
        {"thread_id": unescape(name), "user_id": user and unescape(user), "updated_at": updated}
        | dict(zip([*_FIGURES, "bytes"], map(int, numbers), strict=True))
        for name, user, updated, *numbers in rows
    ]


def chosen_thread(usage: list[dict[str, Any]], named: str | None) -> str | None:
    """The thread that is named, or else the user's latest conversation."""
    if named is not None and not any(each["thread_id"] == named for each in usage):
        raise InvalidInputError(f"This user has no thread {named!r}. `trimemory threads USER` lists them.")
    return named or next(
        (each["thread_id"] for each in sorted(usage, key=lambda each: bool(each["messages"]))[-1:]), None
    )
