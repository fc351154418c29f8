"""What a removal tells its caller, and the last step of each."""

from collections.abc import Mapping
from datetime import datetime

from langgraph_trimemory import caches
from langgraph_trimemory.db import StorageError
from langgraph_trimemory.memory import values
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.stored_names import stored_in
from langgraph_trimemory.text import keywords


@stored_in("memory.erasure")
class Kept(values.Record):
    count: int
    reason: str


@stored_in("memory.erasure")
class Receipt(values.Record):
    user_id: str  # empty for an expiry of everyone's
    erased_at: datetime
    removed: dict[str, int]  # how many of each kind
    kept: dict[str, Kept]


def receipt(user_id: str, removed: Mapping[str, int], kept: Mapping[str, Kept]) -> Receipt:
    return Receipt(user_id=user_id, erased_at=values.now(), removed=dict(removed), kept=dict(kept))


def clear_caches() -> None:
    caches.clear_all()
    keywords.clear_cache()


def leave_no_trace(backend: Backend) -> dict[str, Kept]:
    """In this process's caches, or in SQLite's write-ahead log. Returns what the receipt must say was kept.

    The removal has been made, so a reader who holds the log is no reason to fail it.
    """
    clear_caches()
    try:
        backend.db.scrub(rewrite=False)
    except StorageError as error:
        return {"files": Kept(count=1, reason=str(error))}
    return {}
