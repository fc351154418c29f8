"""What a thread's checkpoints hold, for an export, and putting the latest of them back from one."""

import dataclasses
import sys
from base64 import b64decode, b64encode
from enum import Enum
from typing import Any

import ormsgpack
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple, empty_checkpoint
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from pydantic import BaseModel

from langgraph_trimemory.checkpoint import blobs, tables
from langgraph_trimemory.checkpoint.items import page_of
from langgraph_trimemory.compat.checkpoints import delta_channels
from langgraph_trimemory.db import Transaction

_FIRST_ID = "00000000-0000-6000-8000-000000000000"  # sorts before any other checkpoint's


def stored_values(tx: Transaction, thread_id: str, serde: SerializerProtocol) -> list[object]:
    """Every value once. Each checkpoint in full would take room in the square of the thread's length."""
    stored = map(blobs.unpack, tables.all_items(tx, thread_id))
    return [blobs.load(serde, typed) for typed in stored if not page_of(typed)]


def pack_checkpoint(saver: BaseCheckpointSaver[Any], saved: CheckpointTuple) -> str:
    """All that a run needs to go on from it, as LangGraph's MessagePack in base64."""
    deltas = delta_channels(saved.metadata)
    histories = saver.get_delta_channel_history(config=saved.config, channels=deltas) if deltas else {}
    parts = [saved.checkpoint, saved.metadata, saved.pending_writes or [], dict(histories)]
    return b64encode(JsonPlusSerializer().dumps_typed(parts)[1]).decode()


def restore_checkpoint(saver: BaseCheckpointSaver[Any], thread_id: str, namespace: str, packed: str) -> None:
    """The past of its DeltaChannels goes into one parent checkpoint, which the caller may prune."""
    checkpoint, metadata, writes, histories = _unpack(b64decode(packed, validate=True))
    config = RunnableConfig(configurable={"thread_id": thread_id, "checkpoint_ns": namespace})
    if histories:
        past = empty_checkpoint()
        past["id"] = _FIRST_ID
        past["channel_values"] = {channel: each["seed"] for channel, each in histories.items() if "seed" in each}
        config = saver.put(config, past, {"source": "update", "step": -1}, {})
        earlier = [(channel, value) for history in histories.values() for _, channel, value in history["writes"]]
        saver.put_writes(config, earlier, _FIRST_ID)
    config = saver.put(config, checkpoint, metadata, checkpoint["channel_versions"])
    for task_id in dict.fromkeys(task for task, _, _ in writes):
        saver.put_writes(config, [(channel, value) for task, channel, value in writes if task == task_id], task_id)


def _unpack(data: bytes) -> Any:
    """A file must not choose what code runs. So besides LangGraph's safe types, only plain records are built, and
    only of classes that the application has imported."""
    records = []

    def note_class(code: int, payload: bytes) -> None:
        fields = ormsgpack.unpackb(payload, ext_hook=note_class, option=ormsgpack.OPT_NON_STR_KEYS)
        if isinstance(fields, list) and len(fields) > 2 and all(isinstance(name, str) for name in fields[:2]):
            kind = getattr(sys.modules.get(fields[0]), "__dict__", {}).get(fields[1])
            if isinstance(kind, type) and _is_record(kind):
                records.append((fields[0], fields[1]))

    ormsgpack.unpackb(data, ext_hook=note_class, option=ormsgpack.OPT_NON_STR_KEYS)
    return JsonPlusSerializer(allowed_msgpack_modules=records or None).loads_typed(("msgpack", data))


def _is_record(kind: type) -> bool:
    return issubclass(kind, BaseModel | Enum | tuple) or dataclasses.is_dataclass(kind)
