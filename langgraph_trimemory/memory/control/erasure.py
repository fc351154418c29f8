"""Forgetting a user or a space: all that they own, and all that a user has said in spaces, goes in one transaction."""

from langgraph_trimemory.checkpoint import upkeep
from langgraph_trimemory.db import Transaction
from langgraph_trimemory.memory import members, owners
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.control import scrubbing, tool_calls
from langgraph_trimemory.memory.control.contributions import erase_contributions
from langgraph_trimemory.memory.control.receipt import Kept, Receipt, cache_owners, erase_cached, receipt
from langgraph_trimemory.memory.control.user_tables import user_tables
from langgraph_trimemory.memory.derived import cursors
from langgraph_trimemory.memory.identity import ROOT, Space, namespace
from langgraph_trimemory.memory.log import failures, messages, tombstones
from langgraph_trimemory.store import records, tables


def is_unfinished(backend: Backend) -> bool:
    """Return whether an erasure has deleted its rows, but was stopped before it could scrub the files."""
    return scrubbing.is_due_for_erasure(backend.db)


def forget(backend: Backend, user_id: str) -> Receipt:
    """Erase the user from the tables, then from this process's caches, and then from the files."""
    kept = {}
    with backend.db.write() as tx:
        owners.lock_user(tx, user_id)
        cached = cache_owners(tx, user_id)
        removed = _erase_conversations(backend, tx, user_id)
        for space, lost in erase_contributions(backend, user_id).items():
            cached |= cache_owners(tx, space)
            for kind, count in (+lost).items():
                removed[kind] = removed.get(kind, 0) + count
        if count := members.erase(tx, user_id):
            removed["memberships"] = count
        tool_calls.mark_withdrawn(tx, [user_id] if isinstance(user_id, Space) else [])
        tables.delete_under(tx, records.bounds(namespace("imports", user_id)))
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
        scrubbing.record_erasure(tx)
    backend.remover.remove_withdrawn_searches()
    erase_cached(cached)
    scrubbing.scrub(backend.db, rewrite=True)
    return receipt(user_id, removed, kept)


def _erase_conversations(backend: Backend, tx: Transaction, user_id: str) -> dict[str, int]:
    """Delete the user's threads with all that was derived from them, and count each kind."""
    threads = sorted(thread.thread_id for thread in owners.threads_of(tx, user_id))
    removed = {
        "threads": len(threads),
        "checkpoints": sum(upkeep.delete(tx, thread) for thread in threads),
        "messages": messages.erase(tx, threads),
        "errors": failures.erase(tx, threads),
    }
    for projection in backend.projections:
        for kind, count in projection.erase(tx, user_id, threads).items():
            removed[kind] = removed.get(kind, 0) + count
    cursors.erase(tx, threads)
    tombstones.erase_user(tx, user_id)
    tool_calls.erase(tx, user_id)
    return removed
