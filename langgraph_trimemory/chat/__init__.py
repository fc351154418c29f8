"""Long memory for any chat model, at a constant prompt size: as a wrapper, or as an agent's middleware."""

from langgraph_trimemory.chat.middleware import TriMemoryMiddleware
from langgraph_trimemory.chat.model import TriMemoryChatModel
from langgraph_trimemory.chat.window import BudgetError

__all__ = ["BudgetError", "TriMemoryChatModel", "TriMemoryMiddleware"]
