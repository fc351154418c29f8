"""What a removal is asked to take from one thread."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from langgraph_trimemory.memory.log.own_tools import NAMES, is_own_result
from langgraph_trimemory.memory.log.tombstones import Reason


@dataclass
class Criteria:
    """The messages that are to go from one thread, and why."""

    reason: Reason
    rows: Collection[int] = ()
    unlogged: Sequence[BaseMessage] = ()  # as a graph's state has them, whether or not the log does
    calls: Collection[str] = ()  # the ids of calls of the memory's own tools, which go with their results
    sentence: str | None = None  # the part of each message that goes, if not all of it
    kept_fields: Collection[tuple[str, str]] = ()  # the name and the text of fields that stay, even if they are copies

    def has_call_of(self, message: BaseMessage) -> bool:
        """Return whether the message makes or answers one of the `calls`.

        The tool's name counts too, since some models give every call the same id.
        """
        if isinstance(message, AIMessage):
            return any(call["id"] in self.calls and call["name"] in NAMES for call in message.tool_calls)
        return isinstance(message, ToolMessage) and message.tool_call_id in self.calls and is_own_result(message)
