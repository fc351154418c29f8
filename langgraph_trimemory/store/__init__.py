"""A store that behaves the same on SQLite and PostgreSQL."""

from langgraph_trimemory.store.store import TriMemoryStore

__all__ = ["TriMemoryStore"]
