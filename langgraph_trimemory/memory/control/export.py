"""Everything that is stored of one user, as JSON."""

import dataclasses
import math
from base64 import b64encode
from collections.abc import Mapping
from datetime import date
from enum import Enum
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from langgraph_trimemory.checkpoint import TriMemorySaver, blobs
from langgraph_trimemory.checkpoint.items import page_of
from langgraph_trimemory.db import Transaction
from langgraph_trimemory.db.escaping import escape, unescape
from langgraph_trimemory.memory import values
from langgraph_trimemory.memory.control.erasure import LAYERS, owned_threads, user_tables
from langgraph_trimemory.memory.identity import namespace

if TYPE_CHECKING:
    from langgraph_trimemory.memory.memory import TriMemory


def export_user(memory: "TriMemory", user_id: str) -> dict[str, Any]:
    """One consistent view, however long it takes to read."""
    with memory._db.read() as tx:
        found: dict[str, Any] = {"user_id": user_id, "exported_at": values.now()}
        for layer in LAYERS:
            items = memory._records.search(namespace(layer, user_id), limit=1 << 30)
            found[layer] = {item.key: item.value for item in reversed(items)}
        found["episodes"] = list(found["episodes"].values())
        found["threads"] = {unescape(key): _thread(memory, tx, key) for key in owned_threads(tx, user_id)}
        for each in user_tables(tx):
            sql = f"SELECT {each.exported} FROM {each.table} WHERE {each.user_column} = ? ORDER BY 1"
            rows = tx.all(sql, (escape(user_id),))
            found[each.name] = [dict(zip(each.exported.split(", "), row, strict=True)) for row in rows]
    return {name: jsonable(part) for name, part in found.items()}


def _thread(memory: "TriMemory", tx: Transaction, key: str) -> dict[str, Any]:
    """Each checkpoint in full would be quadratic. So this gives the latest, and every stored value once."""
    thread_id, serde = unescape(key), memory.checkpointer.serde
    latest = TriMemorySaver.get_tuple(memory.checkpointer, {"configurable": {"thread_id": thread_id}})
    sql = "SELECT data FROM trimemory_items JOIN trimemory_threads USING (thread) WHERE thread_id = ?"
    stored = (blobs.unpack(data) for (data,) in tx.all(f"{sql} ORDER BY number", (key,)))
    return {
        "messages": memory.sessions.entries(thread_id, forks=True),
        "errors": memory.sessions.errors(thread_id),
        "state": latest and latest.checkpoint["channel_values"],
        "checkpointed_values": [blobs.load(serde, typed) for typed in stored if not page_of(typed)],
    }


def jsonable(value: Any) -> Any:
    """Whatever a state may hold, in JSON's types. Bytes become base64, and other objects their text."""
    if isinstance(value, Enum):
        return jsonable(value.value)
    if value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, BaseModel | Mapping):
        return {str(name): jsonable(part) for name, part in dict(value).items()}
    if dataclasses.is_dataclass(value):
        return {field.name: jsonable(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, list | tuple | set | frozenset):
        return list(map(jsonable, value))
    if isinstance(value, bytes | bytearray):
        return b64encode(value).decode()
    if type(value).__module__ == "numpy":
        return jsonable(value.tolist())
    return value.isoformat() if isinstance(value, date) else str(value)
