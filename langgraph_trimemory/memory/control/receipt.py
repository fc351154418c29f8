"""What a removal tells its caller, and the steps that follow its transaction.

The user's caches are dropped, and other users keep theirs. Caches that are kept by text and not by user are emptied,
since any entry may repeat the words.
"""

import logging
from collections.abc import Mapping, Set
from datetime import datetime

from langgraph_trimemory import caches
from langgraph_trimemory.db import StorageError, Transaction
from langgraph_trimemory.memory import members, values
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.control import scrubbing
from langgraph_trimemory.memory.control.removal import Removal
from langgraph_trimemory.memory.identity import Space
from langgraph_trimemory.memory.owners import threads_of
from langgraph_trimemory.stored_names import stored_in
from langgraph_trimemory.text import keywords

logger = logging.getLogger(__name__)


@stored_in("memory.erasure")
class Kept(values.Record):
    """How many things of one kind a removal has left, and why."""

    count: int
    reason: str


@stored_in("memory.erasure")
class Receipt(values.Record):
    """What a deletion, an expiry or an erasure has removed, and what it has left."""

    user_id: str  # empty for an expiry of everyone's
    erased_at: datetime
    removed: dict[str, int]  # how many of each kind
    kept: dict[str, Kept]


def receipt(user_id: str, removed: Mapping[str, int], kept: Mapping[str, Kept]) -> Receipt:
    """Return a receipt that is dated now."""
    return Receipt(user_id=user_id, erased_at=values.now(), removed=dict(removed), kept=dict(kept))


def leave_no_trace(backend: Backend, removal: Removal) -> dict[str, Kept]:
    """Take a committed deletion out of this process's caches and the files. Return what its receipt must name."""
    if isinstance(removal.owner, Space):
        backend.remover.remove_withdrawn_searches()
    if removal.owner is not None:
        erase_cached(cache_owners(backend.db.lookups, removal.owner))
    return kept_in_state(removal.kept_fields) | empty_write_ahead_log(backend)


def cache_owners(tx: Transaction, user_id: str) -> set[str]:
    """Return the ids under which the caches keep what is this user's, or this space's."""
    thread_ids = {thread.thread_id for thread in threads_of(tx, user_id)}
    readers = members.of_space(tx, user_id) if isinstance(user_id, Space) else []
    return {user_id, *thread_ids, *readers}


def erase_cached(owners: Set[str]) -> None:
    """Drop all that this process has cached that may hold words of these users and threads."""
    caches.erase(owners)
    keywords.clear_cache()


def empty_write_ahead_log(backend: Backend) -> dict[str, Kept]:
    """Empty SQLite's log, or return the receipt's entry that says why it cannot be done now.

    The removal has been made, so a reader who holds the log is no reason to fail it.
    """
    try:
        scrubbing.scrub(backend.db, rewrite=False)
    except StorageError as error:
        logger.warning("A removal is not finished. Repeat it, or the next one will finish it. %s", error)
        return {"files": Kept(count=1, reason=str(error))}
    return {}


def kept_in_state(fields: Set[tuple[str, str]]) -> dict[str, Kept]:
    """Return the receipt's entry for the fields that were left as they are, each given by its thread and its name."""
    if not fields:
        return {}
    names = ", ".join(sorted({name for _, name in fields}))
    reason = f"These fields of a graph's state equal a removed message, and count as the application's own: {names}."
    return {"state_fields": Kept(count=len(fields), reason=reason)}
