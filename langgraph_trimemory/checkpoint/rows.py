"""Reading and writing one checkpoint, or one task's writes, of a thread that is open."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, cast

import ormsgpack
from langgraph.checkpoint.base import (
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    DeltaChannelHistory,
    PendingWrite,
    writes_sort_key,
)
from langgraph.checkpoint.serde.base import SerializerProtocol

from langgraph_trimemory.checkpoint import blobs, tables
from langgraph_trimemory.checkpoint.shapes import join, split
from langgraph_trimemory.checkpoint.tables import Key
from langgraph_trimemory.checkpoint.threads import Head, Layout, Thread
from langgraph_trimemory.compat.checkpoints import delta_channels
from langgraph_trimemory.db import Transaction

_ANCESTORS = 512  # rows read at a time, in search of a DeltaChannel's last snapshot


class Write(NamedTuple):
    task_path: str
    task_id: str
    idx: int  # negative for an error, an interrupt or a resumption
    channel: str
    value: Any


def read_body(serde: SerializerProtocol, body: bytes) -> tuple[dict[str, Any], CheckpointMetadata]:
    """The checkpoint without its id and values, and its metadata."""
    fields, metadata = cast(list[Any], blobs.load(serde, blobs.unpack(body)))
    return fields, metadata


def read_checkpoint(
    tx: Transaction, thread: Thread, key: Key, layout: bytes, body: bytes | None
) -> tuple[Checkpoint, CheckpointMetadata]:
    """One without a body is hidden, and has nothing left but what a DeltaChannel is rebuilt from."""
    shapes = Layout.unpack(layout).shapes
    fields: dict[str, Any]
    if body is None:
        fields, metadata = {"v": 4, "ts": "", "channel_versions": {}, "versions_seen": {}}, CheckpointMetadata()
    else:
        fields, metadata = read_body(thread.items.serde, body)
        thread.head = Head(key, dict(fields.get("channel_versions", {})), shapes)
    values = {channel: join(tx, thread.items, shape) for channel, shape in shapes.items()}
    return cast(Checkpoint, {**fields, "id": key[1], "channel_values": values}), metadata


def write_checkpoint(
    tx: Transaction,
    thread: Thread,
    key: Key,
    parent_id: str | None,
    checkpoint: Checkpoint,
    metadata: CheckpointMetadata,
    new_versions: ChannelVersions,
) -> None:
    items = thread.items
    versions = dict(checkpoint.get("channel_versions", {}))
    shapes = {}
    if parent_id and versions.keys() - new_versions and (parent := _head(tx, thread, (key[0], parent_id))):
        shapes = {
            channel: shape
            for channel, shape in parent.shapes.items()
            if channel in versions.keys() - new_versions and versions[channel] == parent.versions.get(channel)
        }
    for channel, value in checkpoint["channel_values"].items():
        if channel not in shapes:
            shapes[channel] = split(tx, items, value)
    fields = {name: field for name, field in checkpoint.items() if name not in ("id", "channel_values")}
    run_id = metadata.get("run_id")
    row = (
        items.thread,
        *key,
        None if parent_id == key[1] else parent_id,
        None if run_id is None else str(run_id),
        Layout(shapes, delta_channels(metadata)).pack(),
        blobs.pack(items.serde.dumps_typed([fields, metadata])),
    )
    tables.put_checkpoint(tx, row)
    thread.head = Head(key, versions, shapes)


def write_writes(tx: Transaction, thread: Thread, key: Key, writes: Iterable[Write]) -> None:
    rows = {
        (task, idx): (
            thread.items.thread,
            *key,
            task,
            idx,
            path,
            channel,
            ormsgpack.packb(split(tx, thread.items, value)),
        )
        for path, task, idx, channel, value in writes
    }
    tables.put_writes(tx, list(rows.values()))


def read_writes(
    tx: Transaction, thread: Thread, ns: str, wanted: Mapping[str, Sequence[str] | None]
) -> dict[str, list[PendingWrite]]:
    """Each checkpoint's writes to the channels named for it, or to any, in the order that they were applied."""
    found = defaultdict(list)
    rows = tables.writes(tx, thread.items.thread, ns, list(wanted))
    for _, task, _, name, channel, shape in sorted(rows, key=lambda row: writes_sort_key(*row[:3])):
        if (channels := wanted[name]) is None or channel in channels:
            found[name].append((task, channel, join(tx, thread.items, ormsgpack.unpackb(shape))))
    return found


def read_history(
    tx: Transaction, thread: Thread, ns: str, parent_id: str | None, channels: Sequence[str]
) -> dict[str, DeltaChannelHistory]:
    """For each channel, its value at the nearest ancestor that has one, and the writes since."""
    histories = {channel: DeltaChannelHistory(writes=[]) for channel in channels}
    remaining = list(histories)
    visited: dict[str, Sequence[str] | None] = {}
    rows: dict[str, tuple[str | None, bytes]] = {}
    while parent_id is not None and remaining and parent_id not in visited:
        if parent_id not in rows:
            earlier = tables.up_to(tx, thread.items.thread, (ns, parent_id), _ANCESTORS)
            rows = {name: (parent, layout) for name, parent, layout in earlier}
            if parent_id not in rows:
                break
        visited[parent_id] = remaining
        parent_id, layout = rows[parent_id]
        shapes = Layout.unpack(layout).shapes
        for channel in shapes.keys() & remaining:
            histories[channel]["seed"] = join(tx, thread.items, shapes[channel])
        remaining = [channel for channel in remaining if channel not in shapes]
    writes = read_writes(tx, thread, ns, visited)
    for name in reversed(visited):
        for write in writes[name]:
            histories[write[1]]["writes"].append(write)
    return histories


def _head(tx: Transaction, thread: Thread, key: Key) -> Head | None:
    if thread.head and thread.head.key == key:
        return thread.head
    if not (row := tables.layout_and_body(tx, thread.items.thread, key)):
        return None
    fields, _ = read_body(thread.items.serde, row[1])
    return Head(key, fields.get("channel_versions", {}), Layout.unpack(row[0]).shapes)
