"""The four layers as they stand for one user and thread, for people to look at."""

from collections import defaultdict
from typing import Any

from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.control.export import jsonable
from langgraph_trimemory.memory.episodes import Episodes
from langgraph_trimemory.memory.notes import best_effort_list
from langgraph_trimemory.memory.procedures import Procedure, registered
from langgraph_trimemory.memory.recall.experience import runs_in_view

_MESSAGES, _EPISODES, _RUNS = 12, 20, 200
_DERIVED = "Derived from runs that used tools."


def snapshot(backend: Backend, user_id: str, thread_id: str | None, scope: str | None = None) -> dict[str, Any]:
    """Return the four layers as JSON.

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
    episodes = Episodes(backend.user_records, backend.owners, backend.engine, backend.stores)
    layers = {
        "short_term": {
            "thread_id": thread_id,
            "messages": messages,
            "order_id": state.get("order_id"),
            "open": state.get("open", []),
        },
        "long_term": backend.slots.in_force(user_id, scope),
        "episodic": episodes.search(user_id, None, limit=_EPISODES, scope=scope or ""),
        "procedural": [*registered(backend.records), *_recurring(backend, user_id, scope)],
    }
    return {name: jsonable(layer) for name, layer in layers.items()}


def snapshot_with_notes(
    backend: Backend, user_id: str, thread_id: str | None, scope: str | None = None
) -> dict[str, Any]:
    """Return the layers and the notes. To list those reads any new messages, and so may load the encoder."""
    layers = snapshot(backend, user_id, thread_id, scope)
    return layers | {"notes": jsonable(best_effort_list(backend, user_id))}


def _recurring(backend: Backend, user_id: str, scope: str | None) -> list[Procedure]:
    """Return the steps that several of the user's runs took, each named after the latest of those requests."""
    by_steps = defaultdict(list)
    for run in runs_in_view(backend.stores, backend.engine, user_id, scope, _RUNS):
        by_steps[run.procedure].append(run)
    procedures = []
    for steps, runs in by_steps.items():
        if steps and len(runs) > 1:
            name, date = f"{runs[0].request} ({len(runs)} runs)", runs[0].created_at
            procedures.append(Procedure(name=name, version=0, steps=list(steps), description=_DERIVED, created_at=date))
    return procedures
