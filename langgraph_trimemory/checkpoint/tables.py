"""Every statement on the checkpointer's four tables. docs/storage.md describes what their bytes hold."""

import secrets
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from langgraph_trimemory.db import Database, StorageError, Transaction
from langgraph_trimemory.db.database import batches, marks
from langgraph_trimemory.db.driver import Condition, Insert, Row

Key = tuple[str, str]  # a checkpoint's namespace and id

_STAMP_BITS = 62
STAMPS = 1 << _STAMP_BITS

_AT_CHECKPOINT = "thread = ? AND checkpoint_ns = ? AND checkpoint_id = ?"
_BY_NAME = "JOIN trimemory_threads USING (thread)"
_VISIBLE = "FROM trimemory_threads JOIN trimemory_checkpoints USING (thread) WHERE body IS NOT NULL"
_ITEMS = "trimemory_items"
_COLUMNS = {
    _ITEMS: "number, digest, data",
    "trimemory_checkpoints": "checkpoint_ns, checkpoint_id, parent_id, run_id, layout, body",
    "trimemory_writes": "checkpoint_ns, checkpoint_id, task_id, idx, task_path, channel, layout",
}


class Locked(NamedTuple):
    number: int
    stamp: int
    secret: bytes
    stamp_before: int


# Threads


def new_stamp() -> int:
    return secrets.randbits(_STAMP_BITS)


def lock(tx: Transaction, thread_id: str) -> Locked | None:
    """Give the thread a new stamp, which keeps its other writers waiting. None if there is no such thread."""
    step = 1 + secrets.randbelow(STAMPS - 1)  # adding it lets one statement tell the old stamp too
    row = tx.one(
        f"UPDATE trimemory_threads SET stamp = (stamp + ?) % {STAMPS} WHERE thread_id = ? "
        "RETURNING thread, stamp, secret",
        (step, thread_id),
    )
    return Locked(row[0], row[1], row[2], (row[1] - step) % STAMPS) if row else None


def add_thread(tx: Transaction, thread_id: str, stamp: int, secret: bytes) -> int | None:
    """The new thread's number, or None if the id is taken."""
    row = tx.one(
        "INSERT INTO trimemory_threads (thread_id, stamp, secret) VALUES (?, ?, ?) "
        "ON CONFLICT DO NOTHING RETURNING thread",
        (thread_id, stamp, secret),
    )
    return row[0] if row else None


def insert_if_unchanged(
    db: Database, thread: int, before: int | None, after: int, inserts: Sequence[Insert], only_if: Condition | None
) -> bool:
    """Insert and change the stamp, in one statement, provided that the stamp is `before` and the items are new."""
    update = "UPDATE trimemory_threads SET stamp = ? WHERE thread = ? AND stamp = ?"
    params: list[object] = [after, thread, before]
    if digests := [row[2] for insert in inserts if insert.table == _ITEMS for row in insert.rows]:
        update += f" AND NOT EXISTS (SELECT 1 FROM trimemory_items WHERE thread = ? AND digest IN ({marks(digests)}))"
        params += [thread, *digests]
    if only_if:
        update += f" AND {only_if.sql}"
        params += only_if.params
    return db.insert_if(update, params, inserts)


def copy_rows(tx: Transaction, source: int, target: int) -> None:
    for table, columns in _COLUMNS.items():
        sql = f"INSERT INTO {table} (thread, {columns}) SELECT ?, {columns} FROM {table} WHERE thread = ?"
        tx.execute(sql, (target, source))


def delete_thread(tx: Transaction, thread: int) -> int:
    """Returns the number of its checkpoints."""
    counts = {}
    for table in (*_COLUMNS, "trimemory_threads"):
        counts[table] = tx.execute(f"DELETE FROM {table} WHERE thread = ?", (thread,))
    return counts["trimemory_checkpoints"]


def thread_ids(tx: Transaction) -> list[str]:
    return [name for (name,) in tx.all("SELECT thread_id FROM trimemory_threads")]


def origins(tx: Transaction, thread_ids: Sequence[str]) -> list[Row]:
    """Return the id and the secret of each of these threads that exists. A copy has its original's secret."""
    sql = "SELECT thread_id, secret FROM trimemory_threads WHERE thread_id IN"
    found = []
    for batch in batches(thread_ids):
        found += tx.all(f"{sql} ({marks(batch)})", batch)
    return found


def threads_of_runs(tx: Transaction, run_ids: Sequence[str]) -> set[str]:
    sql = f"SELECT DISTINCT thread_id FROM trimemory_checkpoints {_BY_NAME} WHERE run_id IN"
    return {name for batch in batches(run_ids) for (name,) in tx.all(f"{sql} ({marks(batch)})", batch)}


def usage(tx: Transaction, thread_id: str) -> tuple[int, int]:
    """The thread's checkpoints, and its bytes without indexes."""
    theirs = f"{_BY_NAME} WHERE thread_id = ?"
    [(count, own, shared)] = tx.all(
        f"SELECT COUNT(body), SUM(LENGTH(body) + LENGTH(layout)), (SELECT SUM(LENGTH(data)) FROM trimemory_items "
        f"{theirs}) FROM trimemory_checkpoints {theirs}",
        (thread_id, thread_id),
    )
    return count, int(own or 0) + int(shared or 0)


# Checkpoints


class Found(NamedTuple):
    """A checkpoint, and how its thread stood at the same moment."""

    thread: Row  # its number, stamp and secret
    name: str
    parent_id: str | None
    layout: bytes
    body: bytes | None  # None if it is hidden
    has_writes: bool
    highest_item: int | None


def find(
    query: Callable[[str, Row], list[Row]], thread_id: str, ns: str, name: str | None, *, hidden_too: bool = False
) -> Found | None:
    """The checkpoint, or the latest. It takes one statement, so `query` need not be a transaction's."""
    visible = "" if hidden_too else "AND body IS NOT NULL"
    which = "AND checkpoint_id = ?" if name else "ORDER BY checkpoint_id DESC LIMIT 1"
    # Through the last subquery, a planner sees one thread, and walks the primary key backwards instead of sorting.
    rows = query(
        "SELECT thread, stamp, secret, checkpoint_id, parent_id, layout, body, "
        "EXISTS (SELECT 1 FROM trimemory_writes WHERE thread = this.thread AND checkpoint_ns = this.checkpoint_ns "
        "AND checkpoint_id = this.checkpoint_id), (SELECT MAX(number) FROM trimemory_items WHERE thread = this.thread) "
        f"FROM trimemory_checkpoints AS this {_BY_NAME} WHERE checkpoint_ns = ? {visible} "
        f"AND thread = (SELECT thread FROM trimemory_threads WHERE thread_id = ?) {which}",
        (ns, thread_id, name) if name else (ns, thread_id),
    )
    return Found(rows[0][:3], *rows[0][3:]) if rows else None


def page(tx: Transaction, conditions: Mapping[str, str], after: Row | None, size: int) -> list[Row]:
    """The id, thread, namespace and body of the checkpoints that follow `after`, newest first."""
    where = "".join(f" AND {condition}" for condition in conditions)
    if after:
        where += " AND (checkpoint_id, thread_id, checkpoint_ns) < (?, ?, ?)"
    return tx.all(
        f"SELECT checkpoint_id, thread_id, checkpoint_ns, body {_VISIBLE}{where} "
        f"ORDER BY 1 DESC, 2 DESC, 3 DESC LIMIT {size}",
        (*conditions.values(), *(after or ())[:3]),
    )


def keys(tx: Transaction, thread_id: str) -> set[Row]:
    sql = f"SELECT checkpoint_ns, checkpoint_id FROM trimemory_checkpoints {_BY_NAME} WHERE thread_id = ?"
    return set(tx.all(sql, (thread_id,)))


def layout_and_body(tx: Transaction, thread: int, key: Key) -> Row | None:
    sql = f"SELECT layout, body FROM trimemory_checkpoints WHERE {_AT_CHECKPOINT} AND body IS NOT NULL"
    return tx.one(sql, (thread, *key))


def up_to(tx: Transaction, thread: int, key: Key, count: int) -> list[Row]:
    """The id, parent and layout of this checkpoint and of those before it."""
    return tx.all(
        "SELECT checkpoint_id, parent_id, layout FROM trimemory_checkpoints WHERE thread = ? AND "
        f"checkpoint_ns = ? AND checkpoint_id <= ? ORDER BY checkpoint_id DESC LIMIT {count}",
        (thread, *key),
    )


def outlines(tx: Transaction, thread: int) -> list[Row]:
    """The namespace, id, parent, run and layout of each checkpoint, and whether it is visible."""
    return tx.all(
        "SELECT checkpoint_ns, checkpoint_id, parent_id, run_id, layout, body IS NOT NULL "
        "FROM trimemory_checkpoints WHERE thread = ?",
        (thread,),
    )


def namespaces(tx: Transaction, thread_id: str) -> list[str]:
    sql = f"SELECT DISTINCT checkpoint_ns {_VISIBLE} AND thread_id = ?"
    return sorted(namespace for (namespace,) in tx.all(sql, (thread_id,)))


def bodies(tx: Transaction, thread: int) -> list[Row]:
    """The namespace, id and body of each checkpoint."""
    sql = "SELECT checkpoint_ns, checkpoint_id, body FROM trimemory_checkpoints WHERE thread = ? AND body IS NOT NULL"
    return tx.all(sql, (thread,))


def replace_body(tx: Transaction, thread: int, key: Key, body: bytes) -> None:
    tx.execute(f"UPDATE trimemory_checkpoints SET body = ? WHERE {_AT_CHECKPOINT}", (body, thread, *key))


def replace_layout(tx: Transaction, thread: int, key: Key, layout: bytes) -> None:
    tx.execute(f"UPDATE trimemory_checkpoints SET layout = ? WHERE {_AT_CHECKPOINT}", (layout, thread, *key))


def put_checkpoint(tx: Transaction, row: Row) -> None:
    tx.insert(
        "trimemory_checkpoints",
        [row],
        "ON CONFLICT (thread, checkpoint_ns, checkpoint_id) DO UPDATE "
        "SET run_id = excluded.run_id, layout = excluded.layout, body = excluded.body",
    )


def delete_checkpoints(tx: Transaction, thread: int, gone: Iterable[Key], orphans: Iterable[Key]) -> None:
    rows = [(thread, *key) for key in gone]
    for table in ("trimemory_checkpoints", "trimemory_writes"):
        tx.executemany(f"DELETE FROM {table} WHERE {_AT_CHECKPOINT}", rows)
    sql = f"UPDATE trimemory_checkpoints SET parent_id = NULL WHERE {_AT_CHECKPOINT}"
    tx.executemany(sql, [(thread, *key) for key in orphans])


def hide_checkpoint(tx: Transaction, thread: int, key: Key, layout: bytes, channels: Sequence[str]) -> None:
    """Leave only this layout, and the writes to these channels."""
    sql = f"UPDATE trimemory_checkpoints SET body = NULL, run_id = NULL, layout = ? WHERE {_AT_CHECKPOINT}"
    tx.execute(sql, (layout, thread, *key))
    sql = f"DELETE FROM trimemory_writes WHERE {_AT_CHECKPOINT} AND channel NOT IN ({marks(channels)})"
    tx.execute(sql, (thread, *key, *channels))


# Writes


def put_writes(tx: Transaction, rows: Sequence[Row]) -> None:
    """A regular write keeps its first value. A special one takes the latest."""
    for batch in batches(rows, 100):
        tx.insert(
            "trimemory_writes",
            batch,
            "ON CONFLICT (thread, checkpoint_ns, checkpoint_id, task_id, idx) DO UPDATE "
            "SET task_path = excluded.task_path, layout = excluded.layout WHERE excluded.idx < 0",
        )


def writes(tx: Transaction, thread: int, ns: str, names: Sequence[str]) -> Iterator[Row]:
    """The task's path, task, index, checkpoint, channel and layout of these checkpoints' writes."""
    for batch in batches(names):
        yield from tx.all(
            "SELECT task_path, task_id, idx, checkpoint_id, channel, layout FROM trimemory_writes "
            f"WHERE thread = ? AND checkpoint_ns = ? AND checkpoint_id IN ({marks(batch)})",
            (thread, ns, *batch),
        )


def placed_writes(tx: Transaction, thread: int) -> list[Row]:
    """Return the place of each write (its namespace, checkpoint, task and index), then its channel and layout."""
    sql = "SELECT checkpoint_ns, checkpoint_id, task_id, idx, channel, layout FROM trimemory_writes WHERE thread = ?"
    return tx.all(sql, (thread,))


def replace_write_layout(tx: Transaction, thread: int, place: Sequence[object], layout: bytes) -> None:
    sql = f"UPDATE trimemory_writes SET layout = ? WHERE {_AT_CHECKPOINT} AND task_id = ? AND idx = ?"
    tx.execute(sql, (layout, thread, *place))


# Items


def items(tx: Transaction, thread: int, numbers: Iterable[int]) -> list[tuple[int, bytes, bytes]]:
    """The number, digest and data of these items."""
    rows = []
    for batch in batches(sorted(numbers)):
        sql = "SELECT number, digest, data FROM trimemory_items WHERE thread = ? AND number"
        if batch[-1] - batch[0] < 3 * len(batch):  # a range is cheaper to send and to plan
            wanted = set(batch)
            nearby = tx.all(f"{sql} BETWEEN ? AND ?", (thread, batch[0], batch[-1]))
            found = [row for row in nearby if row[0] in wanted]
        else:
            found = tx.all(f"{sql} IN ({marks(batch)})", (thread, *batch))
        if len(found) < len(batch):
            raise StorageError("A checkpoint refers to rows missing from trimemory_items. Restore a backup.")
        rows += found
    return rows


def all_items(tx: Transaction, thread_id: str) -> list[bytes]:
    sql = f"SELECT data FROM trimemory_items {_BY_NAME} WHERE thread_id = ? ORDER BY number"
    return [data for (data,) in tx.all(sql, (thread_id,))]


def digests(tx: Transaction, thread: int, first: int = 0) -> list[Row]:
    """The digest and number of each item from the number `first` on."""
    return tx.all("SELECT digest, number FROM trimemory_items WHERE thread = ? AND number >= ?", (thread, first))


def first_digests(tx: Transaction, thread: int, count: int) -> list[Row]:
    return tx.all("SELECT digest, number FROM trimemory_items WHERE thread = ? AND number <= ?", (thread, count))


def highest_item(tx: Transaction, thread: int) -> int:
    [(highest,)] = tx.all("SELECT MAX(number) FROM trimemory_items WHERE thread = ?", (thread,))
    return highest or 0


def put_items(tx: Transaction, thread: int, rows: Sequence[tuple[int, bytes, bytes]]) -> dict[bytes, int]:
    """Insert each number, digest and data. Returns the numbers by digest: one that was there keeps its own."""
    numbers = {digest: number for number, digest, _ in rows}
    if tx.insert(_ITEMS, [(thread, *row) for row in rows], "ON CONFLICT (thread, digest) DO NOTHING") == len(rows):
        return numbers
    sql = f"SELECT digest, number FROM trimemory_items WHERE thread = ? AND digest IN ({marks(rows)})"
    return dict(tx.all(sql, (thread, *numbers)))


def replace_item(tx: Transaction, thread: int, number: int, digest: bytes, data: bytes) -> None:
    sql = "UPDATE trimemory_items SET digest = ?, data = ? WHERE thread = ? AND number = ?"
    tx.execute(sql, (digest, data, thread, number))


def delete_items(tx: Transaction, thread: int, numbers: Iterable[int]) -> None:
    for batch in batches(sorted(numbers)):
        tx.execute(f"DELETE FROM trimemory_items WHERE thread = ? AND number IN ({marks(batch)})", (thread, *batch))
