"""Forgetting a user: everything that they own goes in one transaction."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from langgraph_trimemory.checkpoint import upkeep
from langgraph_trimemory.db import Database, Transaction
from langgraph_trimemory.db.escaping import escape
from langgraph_trimemory.memory import values
from langgraph_trimemory.memory.identity import ROOT, namespace
from langgraph_trimemory.memory.owners import lock_user
from langgraph_trimemory.memory.sessions.log import Log
from langgraph_trimemory.store import records, writing
from langgraph_trimemory.stored_names import stored_in

LAYERS = ("profile", "episodes")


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


class UserTable(NamedTuple):
    """A table of a layer above this one that holds something of a user's. Its migration registers it."""

    table: str
    user_column: str
    exported: str
    blanked: str | None
    kept_because: str | None

    @property
    def name(self) -> str:
        return self.table.removeprefix("trimemory_")


def user_tables(tx: Transaction) -> Iterator[UserTable]:
    return map(UserTable._make, tx.all("SELECT * FROM trimemory_user_tables ORDER BY table_name"))


def owned_threads(tx: Transaction, user_id: str) -> list[str]:
    """Their ids as they are stored, oldest first."""
    sql = "SELECT session_id FROM trimemory_sessions WHERE user_id = ? ORDER BY created_at, session_id"
    return [row[0] for row in tx.all(sql, (escape(user_id),))]


def forget(db: Database, log: Log, user_id: str) -> Receipt:
    user, kept = (escape(user_id),), {}
    with db.write() as tx:
        lock_user(tx, user_id)
        threads = sorted(owned_threads(tx, user_id))
        removed = {"threads": len(threads), "checkpoints": sum(upkeep.delete(tx, thread) for thread in threads)}
        removed |= log.remove(tx, threads)
        for layer in LAYERS:
            removed[layer] = writing.delete_where(tx, records.UNDER, records.bounds(namespace(layer, user_id)))
        for each in user_tables(tx):
            theirs = f"WHERE {each.user_column} = ?"
            if each.kept_because is None:
                removed[each.name] = tx.execute(f"DELETE FROM {each.table} {theirs}", user)
                continue
            if each.blanked:
                tx.execute(f"UPDATE {each.table} SET {each.blanked} = NULL {theirs}", user)
            if count := tx.all(f"SELECT COUNT(*) FROM {each.table} {theirs}", user)[0][0]:
                kept[each.name] = Kept(count=count, reason=each.kept_because)
        sql = f"SELECT COUNT(*) FROM trimemory_store WHERE NOT ({records.UNDER}) AND namespace LIKE ? ESCAPE '!'"
        named = f"%{records.literal(records.path([user_id]))}%"
        if count := tx.all(sql, (*records.bounds([ROOT]), named))[0][0]:
            reason = "The application's own namespaces may name this user. It must delete those items itself."
            kept["store"] = Kept(count=count, reason=reason)
        for table in ("trimemory_sessions", "trimemory_users"):
            tx.execute(f"DELETE FROM {table} WHERE user_id = ?", user)
    db.scrub()
    return Receipt(user_id=user_id, erased_at=values.now(), removed=removed, kept=kept)
