"""Long memory for any chat model, at a constant prompt size: as a wrapper, or as an agent's middleware."""

from langgraph_trimemory.chat.compaction import BudgetError
from langgraph_trimemory.chat.excerpt import Excerpt
from langgraph_trimemory.chat.explanation import Explanation
from langgraph_trimemory.chat.inspector import Inspector
from langgraph_trimemory.chat.middleware import TriMemoryMiddleware
from langgraph_trimemory.chat.model import TriMemoryChatModel
from langgraph_trimemory.chat.prompt import BudgetWarning
from langgraph_trimemory.chat.transcript import TranscriptPage, TurnRecall

__all__ = [
    "BudgetError",
    "BudgetWarning",
    "Excerpt",
    "Explanation",
    "Inspector",
    "TranscriptPage",
    "TriMemoryChatModel",
    "TriMemoryMiddleware",
    "TurnRecall",
]
