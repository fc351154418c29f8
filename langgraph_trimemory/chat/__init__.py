"""Long memory for any chat model, at a constant prompt size: as a wrapper, or as an agent's middleware."""

from typing import TYPE_CHECKING

from langgraph_trimemory.chat.excerpt import Excerpt
from langgraph_trimemory.chat.explanation import Explanation
from langgraph_trimemory.chat.inspector import Inspector
from langgraph_trimemory.chat.model import TriMemoryChatModel
from langgraph_trimemory.chat.preparing import aprepare_turn, prepare_turn
from langgraph_trimemory.chat.prompt.builder import BudgetWarning
from langgraph_trimemory.chat.prompt.compaction import BudgetError
from langgraph_trimemory.chat.transcript import TranscriptPage, TurnRecall
from langgraph_trimemory.chat.turn import Turn

if TYPE_CHECKING:
    from langgraph_trimemory.chat.middleware import TriMemoryMiddleware

__all__ = [
    "BudgetError",
    "BudgetWarning",
    "Excerpt",
    "Explanation",
    "Inspector",
    "TranscriptPage",
    "TriMemoryChatModel",
    "TriMemoryMiddleware",
    "Turn",
    "TurnRecall",
    "aprepare_turn",
    "prepare_turn",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """The middleware alone needs LangChain's agents, which are slow to import."""
        if name != "TriMemoryMiddleware":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from langgraph_trimemory.chat.middleware import TriMemoryMiddleware

        return TriMemoryMiddleware

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
