"""How much is stored, and of whom: the figures behind the command's tables."""

from typing import Any

from langgraph_trimemory.checkpoint import tables
from langgraph_trimemory.db import Transaction
from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.owners import ThreadRow, threads_of
from langgraph_trimemory.memory.recall import chunk_store
from langgraph_trimemory.memory.sessions import failures, messages


def thread_usage(backend: Backend, user_id: str | None) -> list[dict[str, Any]]:
    """The user's threads, or all, those of a bare checkpointer included. Bytes are of the data, without indexes."""
    with backend.db.read() as tx:
        threads = threads_of(tx, user_id)
        if user_id is None:
            bare = set(tables.thread_ids(tx)) - {thread.thread_id for thread in threads}
            threads += [ThreadRow(thread_id, None, None) for thread_id in bare]
        threads.sort(key=lambda thread: (thread.updated_at or "", thread.thread_id))
        return [thread._asdict() | _figures(tx, thread.thread_id) for thread in threads]


def chosen_thread(usage: list[dict[str, Any]], named: str | None) -> str | None:
    """The thread that is named, or else the user's latest conversation."""
    if named is not None and not any(each["thread_id"] == named for each in usage):
        raise InvalidInputError(f"This user has no thread {named!r}. `trimemory threads USER` lists them.")
    candidates = [each for each in usage if each["messages"]] or usage
    return named or (candidates[-1]["thread_id"] if candidates else None)


def _figures(tx: Transaction, thread_id: str) -> dict[str, int]:
    logged, logged_bytes = messages.usage(tx, thread_id)
    checkpoints, checkpoint_bytes = tables.usage(tx, thread_id)
    return {
        "messages": logged,
        "errors": failures.count(tx, thread_id),
        "checkpoints": checkpoints,
        "bytes": logged_bytes + chunk_store.size(tx, thread_id) + checkpoint_bytes,
    }
