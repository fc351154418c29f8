"""A checkpointer that stores each item of a thread once."""

from langgraph_trimemory.checkpoint.saver import TriMemorySaver

__all__ = ["TriMemorySaver"]
