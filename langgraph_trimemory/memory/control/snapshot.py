"""The four layers as they stand for one user and thread, for people to look at."""

from typing import Any

from langgraph_trimemory.checkpoint import TriMemorySaver
from langgraph_trimemory.memory.control.export import jsonable
from langgraph_trimemory.memory.memory import TriMemory

_MESSAGES, _EPISODES = 12, 20


def snapshot(memory: TriMemory, user_id: str, thread_id: str | None) -> dict[str, Any]:
    """Only reads. A thread that was never checkpointed shows the end of its log as its short-term memory."""
    state: dict[str, Any] = {}
    if thread_id is not None and memory._owners.check(thread_id, user_id):
        saved = TriMemorySaver.get_tuple(memory.checkpointer, {"configurable": {"thread_id": thread_id}})
        state = (
            saved.checkpoint["channel_values"] if saved else {"messages": memory.sessions.load(thread_id)[-_MESSAGES:]}
        )
    messages = [
        {"role": each.type, "text": str(each.text)} for each in state.get("messages") or () if hasattr(each, "text")
    ]
    layers = {
        "short_term": {
            "thread_id": thread_id,
            "messages": messages,
            "order_id": state.get("order_id"),
            "open": state.get("open", []),
        },
        "long_term": memory.profile.get(user_id),
        "episodic": memory.episodes.search(user_id, None, limit=_EPISODES),
        "procedural": memory.procedures._all(),
    }
    return {name: jsonable(layer) for name, layer in layers.items()}
