"""The three-path engine. Tensors only: no LangChain, no database."""

from langgraph_trimemory.engine.model import TriMemoryEngine

__all__ = ["TriMemoryEngine"]
