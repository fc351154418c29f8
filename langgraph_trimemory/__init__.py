"""A memory that lasts, for LangGraph agents."""

from importlib import import_module
from typing import Any

_HOMES = {
    "TriMemory": "memory",
    "TriMemoryChatModel": "chat",
    "TriMemoryError": "errors",
    "TriMemoryMiddleware": "chat",
    "TriMemorySaver": "checkpoint",
    "TriMemoryStore": "store",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
