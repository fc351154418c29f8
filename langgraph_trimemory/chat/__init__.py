"""Long memory for any chat model, at a constant prompt size: as a wrapper, or as an agent's middleware."""

from langgraph_trimemory.chat.compaction import BudgetError
from langgraph_trimemory.chat.middleware import TriMemoryMiddleware
from langgraph_trimemory.chat.model import TriMemoryChatModel
from langgraph_trimemory.chat.prompt import BudgetWarning

__all__ = ["BudgetError", "BudgetWarning", "TriMemoryChatModel", "TriMemoryMiddleware"]
