"""How much is stored, and of whom: the figures behind the command's tables."""

from typing import Any

from langgraph_trimemory.checkpoint import tables
from langgraph_trimemory.db import Transaction
from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.derived.index import chunk_store
from langgraph_trimemory.memory.log import failures, messages
from langgraph_trimemory.memory.owners import ThreadRow, threads_of


def thread_usage(backend: Backend, user_id: str | None) -> list[dict[str, Any]]:
    """Return the figures of the user's threads, or with no user of all, those of a bare checkpointer included."""
    with backend.db.read() as tx:
        threads = threads_of(tx, user_id)
        if user_id is None:
            bare = set(tables.thread_ids(tx)) - {thread.thread_id for thread in threads}
            threads += [ThreadRow(thread_id, None, None) for thread_id in bare]
        threads.sort(key=lambda thread: (thread.updated_at or "", thread.thread_id))
        return [thread._asdict() | _figures(tx, thread.thread_id) for thread in threads]


def chosen_thread(usage: list[dict[str, Any]], named: str | None) -> str | None:
    """Return the thread that is named, or else the user's latest conversation, or None if there is none."""
    if named is not None and not any(each["thread_id"] == named for each in usage):
        raise InvalidInputError(f"This user has no thread {named!r}. `trimemory threads USER` lists them.")
    if named or not usage:
        return named
    conversations = [each for each in usage if each["messages"]]
    latest = (conversations or usage)[-1]
    return str(latest["thread_id"])


def _figures(tx: Transaction, thread_id: str) -> dict[str, int]:
    """Return the thread's counts, and the bytes of its data without indexes."""
    logged, logged_bytes = messages.usage(tx, thread_id)
    checkpoints, checkpoint_bytes = tables.usage(tx, thread_id)
    return {
        "messages": logged,
        "errors": failures.count(tx, thread_id),
        "checkpoints": checkpoints,
        "bytes": logged_bytes + chunk_store.size(tx, thread_id) + checkpoint_bytes,
    }
