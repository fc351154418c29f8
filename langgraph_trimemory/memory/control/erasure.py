"""Forgetting a user: everything that they own goes in one transaction."""

from datetime import datetime

from langgraph_trimemory.checkpoint import upkeep
from langgraph_trimemory.memory import owners, relevance, values
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.control.user_tables import user_tables
from langgraph_trimemory.memory.identity import ROOT, namespace
from langgraph_trimemory.memory.notes import tables as note_tables
from langgraph_trimemory.memory.recall import chunk_store, encoding, given_index, index_store
from langgraph_trimemory.memory.sessions import failures, messages
from langgraph_trimemory.store import records, tables
from langgraph_trimemory.stored_names import stored_in

LAYERS = ("profile", "episodes")  # those that live in the store


@stored_in("memory.erasure")
class Kept(values.Record):
    count: int
    reason: str


@stored_in("memory.erasure")
class Receipt(values.Record):
    user_id: str
    erased_at: datetime
    removed: dict[str, int]  # how many of each kind
    kept: dict[str, Kept]


def forget(backend: Backend, user_id: str) -> Receipt:
    kept = {}
    with backend.db.write() as tx:
        owners.lock_user(tx, user_id)
        threads = sorted(thread.thread_id for thread in owners.threads_of(tx, user_id))
        removed = {
            "threads": len(threads),
            "checkpoints": sum(upkeep.delete(tx, thread) for thread in threads),
            "messages": messages.erase(tx, threads),
            "errors": failures.erase(tx, threads),
            "notes": note_tables.erase(tx, user_id, None),
            "chunks": chunk_store.erase(tx, threads),
        }
        archives = [index_store.archive_name(None, thread) for thread in threads]
        index_store.erase(tx, [index_store.archive_name(user_id, None), *archives])
        for layer in LAYERS:
            removed[layer] = tables.delete_under(tx, records.bounds(namespace(layer, user_id)))
        for table in user_tables(tx):
            count = table.erase(tx, user_id)
            if table.kept_because is None:
                removed[table.name] = count
            elif count:
                kept[table.name] = Kept(count=count, reason=table.kept_because)
        if count := tables.count_naming(tx, user_id, outside=records.bounds([ROOT])):
            reason = "The application's own namespaces may name this user. It must delete those items itself."
            kept["store"] = Kept(count=count, reason=reason)
        owners.erase_user(tx, user_id)
    _drop_caches(backend, threads)
    backend.db.scrub()
    return Receipt(user_id=user_id, erased_at=values.now(), removed=removed, kept=kept)


def _drop_caches(backend: Backend, threads: list[str]) -> None:
    backend.log.drop_cached(threads)
    backend.checkpointer.drop_cached()
    backend.indexes.clear()
    backend.notes.clear()
    for cache in (relevance.by_text, encoding.by_text, given_index.recent):
        cache.clear()
