"""Copying, pruning and deleting. None of it needs the serializer, and so none of it needs a key."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import ormsgpack

from langgraph_trimemory.checkpoint import blobs, tables
from langgraph_trimemory.checkpoint.items import page_of
from langgraph_trimemory.checkpoint.shapes import references
from langgraph_trimemory.checkpoint.tables import Key, lock
from langgraph_trimemory.checkpoint.threads import Layout
from langgraph_trimemory.db import Transaction
from langgraph_trimemory.errors import InvalidInputError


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
    target = tables.add_thread(tx, target_id, source.stamp, source.secret)
    if target is None:
        raise InvalidInputError(f"Thread {target_id!r} has a history of its own. Delete it first, or copy to a new id.")
    tables.copy_rows(tx, source.number, target)


def delete(tx: Transaction, thread_id: str) -> int:
    """Remove the whole thread. Returns the number of its checkpoints."""
    locked = lock(tx, thread_id)
    return tables.delete_thread(tx, locked.number) if locked else 0


def keep_latest(tx: Transaction, thread_id: str) -> None:
    if locked := lock(tx, thread_id):
        rows = _rows(tx, locked.number)
        latest = dict(sorted(key for key, row in rows.items() if row.visible))
        _keep(tx, locked.number, rows, set(latest.items()))


def delete_runs(tx: Transaction, run_ids: Sequence[str]) -> None:
    deleted = set(run_ids)
    for thread_id in sorted(tables.threads_of_runs(tx, run_ids)):
        if locked := lock(tx, thread_id):
            rows = _rows(tx, locked.number)
            if kept := {key for key, row in rows.items() if row.visible and row.run_id not in deleted}:
                _keep(tx, locked.number, rows, kept)
            else:
                delete(tx, thread_id)


def _rows(tx: Transaction, thread: int) -> dict[Key, _Row]:
    return {
        (ns, name): _Row((ns, parent), run_id, Layout.unpack(layout), bool(visible))
        for ns, name, parent, run_id, layout, visible in tables.outlines(tx, thread)
    }


def _keep(tx: Transaction, thread: int, rows: dict[Key, _Row], kept: set[Key]) -> None:
    """Remove the other checkpoints. One that a DeltaChannel needs is hidden, and keeps that channel alone."""
    needed = _needed(rows, kept)
    gone = rows.keys() - kept - needed.keys()
    orphans = [key for key, row in rows.items() if row.parent in gone and key not in gone]
    tables.delete_checkpoints(tx, thread, gone, orphans)
    for key in needed.keys() - kept:
        shapes, deltas = rows[key].layout
        seeds = {channel: shape for channel, shape in shapes.items() if channel in needed[key]}
        tables.hide_checkpoint(tx, thread, key, Layout(seeds, deltas).pack(), list(needed[key]))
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
    shapes = [shape for row in _rows(tx, thread).values() for shape in row.layout.shapes.values()]
    shapes += [ormsgpack.unpackb(layout) for *_, layout in tables.placed_writes(tx, thread)]
    used = {reference for shape in shapes for reference in references(shape)}
    for level in range(max(used, default=(0, 0))[0], 0, -1):
        for _, _, data in tables.items(tx, thread, [number for at, number in used if at == level]):
            used.update((level - 1, number) for number in page_of(blobs.unpack(data)) or ())
    stored = {number for _, number in tables.digests(tx, thread)}
    tables.delete_items(tx, thread, stored - {number for _, number in used})
