"""Copying, pruning and deleting. None of it needs the serializer, and so none of it needs a key."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import ormsgpack

from langgraph_trimemory.checkpoint import blobs
from langgraph_trimemory.checkpoint.items import fetch, page_of
from langgraph_trimemory.checkpoint.shapes import references
from langgraph_trimemory.checkpoint.threads import Layout, lock
from langgraph_trimemory.db import Transaction
from langgraph_trimemory.db.database import batches, marks
from langgraph_trimemory.db.escaping import escape, unescape
from langgraph_trimemory.errors import InvalidInputError

Key = tuple[str, str]  # a checkpoint's namespace and id

_COLUMNS = {
    "trimemory_items": "number, digest, data",
    "trimemory_checkpoints": "checkpoint_ns, checkpoint_id, parent_id, run_id, layout, body",
    "trimemory_writes": "checkpoint_ns, checkpoint_id, task_id, idx, task_path, channel, layout",
}
AT_CHECKPOINT = "thread = ? AND checkpoint_ns = ? AND checkpoint_id = ?"


class _Row(NamedTuple):
    parent: Key
    run_id: str | None
    layout: Layout
    visible: bool


def copy(tx: Transaction, source_id: str, target_id: str) -> None:
    locked = {thread_id: lock(tx, thread_id) for thread_id in sorted({source_id, target_id})}
    source = locked[source_id]
    if source is None or source_id == target_id:
        return
    target = tx.one(
        "INSERT INTO trimemory_threads (thread_id, stamp, secret) VALUES (?, ?, ?) "
        "ON CONFLICT DO NOTHING RETURNING thread",
        (target_id, source.stamp, source.secret),
    )
    if target is None:
        raise InvalidInputError(
            f"Thread {unescape(target_id)!r} has a history of its own. Delete it first, or copy to a new id."
        )
    for table, columns in _COLUMNS.items():
        sql = f"INSERT INTO {table} (thread, {columns}) SELECT ?, {columns} FROM {table} WHERE thread = ?"
        tx.execute(sql, (target[0], source.number))


def delete(tx: Transaction, thread_id: str) -> int:
    """Remove the whole thread. Returns the number of its checkpoints."""
    if not (locked := lock(tx, thread_id)):
        return 0
    counts = {
        table: tx.execute(f"DELETE FROM {table} WHERE thread = ?", (locked.number,))
        for table in (*_COLUMNS, "trimemory_threads")
    }
    return counts["trimemory_checkpoints"]


def keep_latest(tx: Transaction, thread_id: str) -> None:
    if locked := lock(tx, thread_id):
        rows = _rows(tx, locked.number)
        latest = dict(sorted(key for key, row in rows.items() if row.visible))
        _keep(tx, locked.number, rows, set(latest.items()))


def delete_runs(tx: Transaction, run_ids: Sequence[str]) -> None:
    sql = "SELECT DISTINCT thread_id FROM trimemory_checkpoints JOIN trimemory_threads USING (thread)"
    found = {row[0] for batch in batches(run_ids) for row in tx.all(f"{sql} WHERE run_id IN ({marks(batch)})", batch)}
    doomed = set(run_ids)
    for thread_id in sorted(found):
        if locked := lock(tx, thread_id):
            rows = _rows(tx, locked.number)
            if kept := {key for key, row in rows.items() if row.visible and row.run_id not in doomed}:
                _keep(tx, locked.number, rows, kept)
            else:
                delete(tx, thread_id)


def _rows(tx: Transaction, thread: int) -> dict[Key, _Row]:
    rows = tx.all(
        "SELECT checkpoint_ns, checkpoint_id, parent_id, run_id, layout, body IS NOT NULL "
        "FROM trimemory_checkpoints WHERE thread = ?",
        (thread,),
    )
    return {
        (ns, name): _Row((ns, parent), run_id, Layout.unpack(layout), bool(visible))
        for ns, name, parent, run_id, layout, visible in rows
    }


def _keep(tx: Transaction, thread: int, rows: dict[Key, _Row], kept: set[Key]) -> None:
    """Remove the other checkpoints. One that a DeltaChannel needs is hidden, and keeps that channel alone."""
    needed = _needed(rows, kept)
    gone = rows.keys() - kept - needed.keys()
    for table in ("trimemory_checkpoints", "trimemory_writes"):
        tx.executemany(f"DELETE FROM {table} WHERE {AT_CHECKPOINT}", [(thread, *key) for key in gone])
    tx.executemany(
        f"UPDATE trimemory_checkpoints SET parent_id = NULL WHERE {AT_CHECKPOINT}",
        [(thread, *key) for key, row in rows.items() if row.parent in gone and key not in gone],
    )
    for key in needed.keys() - kept:
        shapes, deltas = rows[key].layout
        seeds = {channel: shape for channel, shape in shapes.items() if channel in needed[key]}
        tx.execute(
            f"UPDATE trimemory_checkpoints SET body = NULL, run_id = NULL, layout = ? WHERE {AT_CHECKPOINT}",
            (Layout(seeds, deltas).pack(), thread, *key),
        )
        channels = [escape(channel) for channel in needed[key]]
        tx.execute(
            f"DELETE FROM trimemory_writes WHERE {AT_CHECKPOINT} AND channel NOT IN ({marks(channels)})",
            (thread, *key, *channels),
        )
    _free_items(tx, thread)


def _needed(rows: dict[Key, _Row], kept: Collection[Key]) -> dict[Key, set[str]]:
    """For each ancestor of a kept checkpoint, the DeltaChannels that are rebuilt from its writes or its value."""
    deltas: dict[str, set[str]] = {}
    for (ns, _), row in rows.items():
        deltas.setdefault(ns, set()).update(row.layout.deltas)
    needed: dict[Key, set[str]] = {}
    for key in kept:
        channels = deltas[key[0]]
        while True:
            channels, key = channels - rows[key].layout.shapes.keys(), rows[key].parent
            channels -= needed.get(key, set())
            if not channels or key not in rows:
                break
            needed.setdefault(key, set()).update(channels)
    return needed


def _free_items(tx: Transaction, thread: int) -> None:
    layouts = tx.all("SELECT layout FROM trimemory_checkpoints WHERE thread = ?", (thread,))
    writes = tx.all("SELECT layout FROM trimemory_writes WHERE thread = ?", (thread,))
    shapes = [shape for (layout,) in layouts for shape in Layout.unpack(layout).shapes.values()]
    shapes += [ormsgpack.unpackb(shape) for (shape,) in writes]
    used = {reference for shape in shapes for reference in references(shape)}
    for level in range(max(used, default=(0, 0))[0], 0, -1):
        for _, _, data in fetch(tx, thread, [number for at, number in used if at == level]):
            used.update((level - 1, number) for number in page_of(blobs.unpack(data)) or ())
    stored = {number for (number,) in tx.all("SELECT number FROM trimemory_items WHERE thread = ?", (thread,))}
    for batch in batches(sorted(stored - {number for _, number in used})):
        tx.execute(f"DELETE FROM trimemory_items WHERE thread = ? AND number IN ({marks(batch)})", (thread, *batch))
