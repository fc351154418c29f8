"""Reading the tables of SqliteSaver and PostgresSaver, without either being installed."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, cast

import ormsgpack
from langgraph.checkpoint.base import Checkpoint, CheckpointMetadata
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.serde.types import TASKS

from langgraph_trimemory.checkpoint import blobs, rows, tables
from langgraph_trimemory.checkpoint.threads import Threads
from langgraph_trimemory.db import Database, Transaction
from langgraph_trimemory.db.database import batches

Address = tuple[str, str, str]  # thread, namespace and checkpoint

_AT = "thread_id = ? AND checkpoint_ns = ? AND checkpoint_id = ?"
_AT_ONCE = 20  # checkpoints in one transaction


def copy_checkpoints(
    source: Database, target: Database, serde: SerializerProtocol, thread_ids: Sequence[str]
) -> Iterator[tuple[int, int]]:
    """Yields the numbers of checkpoints read and written, after each transaction."""
    threads = Threads(target)
    with source.read() as tx:
        reader = _Reader(tx, verbatim(serde))
    for thread_id in thread_ids:
        with source.read() as tx:
            sql = "SELECT checkpoint_ns, checkpoint_id FROM checkpoints WHERE thread_id = ? ORDER BY 1, 2"
            keys = tx.all(sql, (thread_id,))
        with target.read() as tx:
            present = tables.keys(tx, thread_id)
        for batch in batches(keys, _AT_ONCE):
            copied = 0
            with (
                source.read() as theirs,
                target.write() as tx,
                threads.writing(tx, thread_id, reader.serde) as thread,
            ):
                for ns, name in batch:
                    key, address = (ns, name), (thread_id, ns, name)
                    if key not in present:
                        parent, checkpoint, metadata = reader.checkpoint(theirs, address)
                        every = checkpoint.get("channel_versions", {})  # inherit nothing: copy what is there
                        rows.write_checkpoint(tx, thread, key, parent, checkpoint, metadata, every)
                        copied += 1
                    # One that is here already may have had a message deleted from it.
                    held = {(task, idx) for _, task, idx, *_ in tables.writes(tx, thread.items.thread, ns, [name])}
                    new = [write for write in reader.writes(theirs, address) if (write.task_id, write.idx) not in held]
                    rows.write_writes(tx, thread, key, new)
            yield len(batch), copied


def verbatim(serde: SerializerProtocol) -> SerializerProtocol:
    """A serializer that leaves objects as the bytes they are. Their classes need not be importable here."""
    if type(serde) is EncryptedSerializer:
        return EncryptedSerializer(serde.cipher, verbatim(serde.serde))
    if type(serde) is JsonPlusSerializer:
        return JsonPlusSerializer(pickle_fallback=serde.pickle_fallback, __unpack_ext_hook__=ormsgpack.Ext)
    return serde


class _Reader:
    def __init__(self, tx: Transaction, serde: SerializerProtocol) -> None:
        self.serde = serde
        self._has_blobs = bool(tx.columns("checkpoint_blobs"))  # PostgresSaver keeps the values apart
        table, value = ("checkpoint_writes", "blob") if self._has_blobs else ("writes", "value")
        path = "task_path" if "task_path" in tx.columns(table) else "''"
        self._writes = f"SELECT {path}, task_id, idx, channel, type, {value} FROM {table} WHERE {_AT} ORDER BY 1, 2, 3"

    def checkpoint(self, tx: Transaction, address: Address) -> tuple[str | None, Checkpoint, CheckpointMetadata]:
        sql = f"SELECT parent_checkpoint_id, type, checkpoint, metadata FROM checkpoints WHERE {_AT}"
        [(parent, kind, stored, metadata)] = tx.all(sql, address)
        if self._has_blobs:
            checkpoint = self._with_values(tx, address, parent, json.loads(stored))
        else:
            checkpoint = blobs.load(self.serde, (kind, stored))
        return parent, cast(Checkpoint, checkpoint), json.loads(metadata or "{}")

    def writes(self, tx: Transaction, address: Address) -> list[rows.Write]:
        return [
            rows.Write(path, task, idx, channel, blobs.load(self.serde, (kind, value)))
            for path, task, idx, channel, kind, value in tx.all(self._writes, address)
        ]

    def _with_values(self, tx: Transaction, address: Address, parent: str | None, checkpoint: Any) -> object:
        values = checkpoint["channel_values"] = checkpoint.get("channel_values") or {}
        versions = checkpoint["channel_versions"]
        for channel, version in versions.items():
            row = tx.one(
                "SELECT type, blob FROM checkpoint_blobs "
                "WHERE thread_id = ? AND checkpoint_ns = ? AND channel = ? AND version = ? AND type <> 'empty'",
                (*address[:2], channel, str(version)),
            )
            if row:
                values[channel] = blobs.load(self.serde, row)
        if checkpoint["v"] < 4 and parent:  # until then, the sends that a step was to run stayed in its parent
            earlier = self.writes(tx, (*address[:2], parent))
            if sends := [write.value for write in earlier if write.channel == TASKS]:
                values[TASKS], versions[TASKS] = sends, max(versions.values())
        return checkpoint
