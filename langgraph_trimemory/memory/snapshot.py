"""The four layers as they stand for one user and thread, for people to look at."""

from typing import Any

from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.control.export import jsonable
from langgraph_trimemory.memory.notes import best_effort_list
from langgraph_trimemory.memory.procedures import registered

_MESSAGES, _EPISODES = 12, 20


def snapshot(backend: Backend, user_id: str, thread_id: str | None, scope: str | None = None) -> dict[str, Any]:
    """Return the four layers as JSON, and write nothing.

    A thread that was never checkpointed shows the end of its log as its short-term memory.
    """
    state: dict[str, Any] | None = {}
    if thread_id is not None and backend.owners.check(thread_id, user_id):
        state = backend.checkpointer.latest_state(thread_id)
    if state is None:
        state = {"messages": [entry.message for entry in backend.log.entries(thread_id)[-_MESSAGES:]]}
    messages = []
    for message in state.get("messages") or ():
        if hasattr(message, "text"):
            messages.append({"role": message.type, "text": str(message.text)})
    layers = {
        "short_term": {
            "thread_id": thread_id,
            "messages": messages,
            "order_id": state.get("order_id"),
            "open": state.get("open", []),
        },
        "long_term": backend.slots.in_force(user_id, scope),
        "episodic": backend.episodes(backend.engine).search(user_id, None, limit=_EPISODES, scope=scope or ""),
        "procedural": registered(backend.records),
    }
    return {name: jsonable(layer) for name, layer in layers.items()}


def snapshot_with_notes(
    backend: Backend, user_id: str, thread_id: str | None, scope: str | None = None
) -> dict[str, Any]:
    """Return the layers and the notes. To list those reads any new messages, and so may load the encoder."""
    layers = snapshot(backend, user_id, thread_id, scope)
    return layers | {"notes": jsonable(best_effort_list(backend, user_id))}
