"""A memory that lasts, for LangGraph agents."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from langgraph_trimemory.chat import TriMemoryChatModel, TriMemoryMiddleware, aprepare_turn, prepare_turn
    from langgraph_trimemory.checkpoint import TriMemorySaver
    from langgraph_trimemory.errors import TriMemoryError
    from langgraph_trimemory.memory import Space, TriMemory
    from langgraph_trimemory.store import TriMemoryStore

__all__ = [
    "Space",
    "TriMemory",
    "TriMemoryChatModel",
    "TriMemoryError",
    "TriMemoryMiddleware",
    "TriMemorySaver",
    "TriMemoryStore",
    "aprepare_turn",
    "prepare_turn",
]

# onnxruntime reports its use to its maker, unless this is set when it starts. Another library may start it first.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

# Imported on first use: the engine needs no LangChain, and the checkpointer no agent framework.
_HOMES = dict.fromkeys(["TriMemoryChatModel", "TriMemoryMiddleware", "aprepare_turn", "prepare_turn"], "chat")
_HOMES |= {"Space": "memory", "TriMemory": "memory", "TriMemoryError": "errors"}
_HOMES |= {"TriMemorySaver": "checkpoint", "TriMemoryStore": "store"}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return [*globals(), *__all__]
