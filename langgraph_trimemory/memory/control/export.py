"""Everything that is stored of one user, as JSON."""

import dataclasses
import logging
import math
from base64 import b64encode
from collections.abc import Mapping
from datetime import date
from enum import Enum
from typing import Any

from pydantic import BaseModel

from langgraph_trimemory.checkpoint import tables
from langgraph_trimemory.checkpoint.export import pack_checkpoint, stored_values
from langgraph_trimemory.db import Transaction
from langgraph_trimemory.errors import TriMemoryError
from langgraph_trimemory.memory import members, values
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.control import tool_calls
from langgraph_trimemory.memory.control.contributions import contributions, export_contributions
from langgraph_trimemory.memory.control.user_tables import user_tables
from langgraph_trimemory.memory.derived.projection import CursorProjection
from langgraph_trimemory.memory.derived.reading import Pace, Reading, Whose
from langgraph_trimemory.memory.identity import Space
from langgraph_trimemory.memory.owners import removals_of, threads_of

logger = logging.getLogger(__name__)

FORMAT = 2  # an export of release 0.1.0 names none


def export_user(backend: Backend, user_id: str) -> dict[str, Any]:
    """Return one consistent view, however long it takes to read."""
    for owner in (user_id, *contributions(backend, user_id)):
        _catch_up(backend, owner)
    with backend.db.read() as tx:
        found: dict[str, Any] = {"format": FORMAT, **_whose(backend, tx, user_id), "exported_at": values.now()}
        for projection in backend.projections:
            _merge(found, projection.export(user_id))
        found["threads"] = {each.thread_id: _thread(backend, tx, each.thread_id) for each in threads_of(tx, user_id)}
        found["tool_calls"] = tool_calls.of_user(tx, user_id)
        for table in user_tables(tx):
            found[table.name] = table.export(tx, backend.codec, user_id)
    return {name: jsonable(part) for name, part in found.items()}


def _whose(backend: Backend, tx: Transaction, owner: str) -> dict[str, Any]:
    """Return a space with its members, or a user with what they have said in spaces."""
    if isinstance(owner, Space):
        return {"space": owner.name, "members": members.of_space(tx, owner)}
    return {"user_id": owner, "spaces": export_contributions(backend, owner)}


def _catch_up(backend: Backend, user_id: str) -> None:
    """Read the newest messages, but load no encoder. What they would have given is found again on restoring."""
    due = [each for each in backend.projections if isinstance(each, CursorProjection)]
    if not backend.engine.is_loaded:
        due = [projection for projection in due if not projection.needs_encoder]
    try:
        backend.projections.catch_up(Reading(backend.sources, Whose(user_id, None), backend.engine, Pace.SEARCH), due)
    except TriMemoryError as error:
        logger.warning("The newest messages could not be read, so their notes and episodes are left out. %s", error)


def _merge(found: dict[str, Any], part: Mapping[str, Any]) -> None:
    """Add a projection's part. Several may have something under one key, as they do under each scope."""
    for key, value in part.items():
        if key not in found:
            found[key] = value
        elif isinstance(value, list):
            found[key] += value
        else:
            _merge(found[key], value)


def _thread(backend: Backend, tx: Transaction, thread_id: str) -> dict[str, Any]:
    removed = backend.log.tombstones.read(tx, thread_id, removals_of(tx, thread_id))
    entries = backend.log.entries(thread_id, forks=True)
    return {
        "messages": [dict(entry.public()) | {"standing": entry.standing._asdict()} for entry in entries],
        "errors": backend.failures.of_thread(thread_id),
        "state": backend.checkpointer.latest_state(thread_id),
        "checkpointed_values": stored_values(tx, thread_id, backend.checkpointer.serde),
        "checkpoints": _checkpoints(backend, tx, thread_id),
        # A key is in hexadecimal, since some readers of JSON would round such a number.
        "tombstones": [[f"{each.key:x}", *each[1:]] for each in removed.tombstones],
    }


def _checkpoints(backend: Backend, tx: Transaction, thread_id: str) -> dict[str, str]:
    """The latest of each namespace."""
    packed = {}
    for namespace in tables.namespaces(tx, thread_id):
        if saved := backend.checkpointer.latest(thread_id, namespace):
            try:
                packed[namespace] = pack_checkpoint(backend.checkpointer, saved)
            except TypeError as error:
                logger.warning("Thread %r can be restored only from its state as JSON. %s", thread_id, error)
                return {}
    return packed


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
