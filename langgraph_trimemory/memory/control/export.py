"""Everything that is stored of one user, as JSON."""

import dataclasses
import math
from base64 import b64encode
from collections.abc import Mapping
from datetime import date
from enum import Enum
from typing import Any

from pydantic import BaseModel

from langgraph_trimemory.checkpoint.export import stored_values
from langgraph_trimemory.db import Transaction
from langgraph_trimemory.memory import values
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.control.erasure import LAYERS
from langgraph_trimemory.memory.control.user_tables import user_tables
from langgraph_trimemory.memory.identity import namespace
from langgraph_trimemory.memory.notes.notes import best_effort_list
from langgraph_trimemory.memory.owners import threads_of


def export_user(backend: Backend, user_id: str) -> dict[str, Any]:
    """One consistent view, however long it takes to read."""
    notes = best_effort_list(backend.notes, user_id, backend.engine)
    with backend.db.read() as tx:
        found: dict[str, Any] = {"user_id": user_id, "exported_at": values.now(), "notes": notes}
        for layer in LAYERS:
            items = backend.records.search(namespace(layer, user_id), limit=1 << 30)
            found[layer] = {item.key: item.value for item in reversed(items)}
        found["episodes"] = list(found["episodes"].values())
        found["threads"] = {each.thread_id: _thread(backend, tx, each.thread_id) for each in threads_of(tx, user_id)}
        for table in user_tables(tx):
            found[table.name] = table.export(tx, user_id)
    return {name: jsonable(part) for name, part in found.items()}


def _thread(backend: Backend, tx: Transaction, thread_id: str) -> dict[str, Any]:
    return {
        "messages": backend.log.entries(thread_id, forks=True),
        "errors": backend.failures.of_thread(thread_id),
        "state": backend.checkpointer.latest_state(thread_id),
        "checkpointed_values": stored_values(tx, thread_id, backend.checkpointer.serde),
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
