"""Where a system message from the middle of a conversation goes, when what preceded it is left out.

At the top it would join the system prompt, which takes no change of tools, and whose cache it would spoil. Claude takes
one only after a user's or a tool's message, and then before a reply or last. Every other provider accepts that place.
"""

from collections.abc import Sequence

from langchain_core.messages import AIMessage, BaseMessage, SystemMessage


def in_sending_order(indexes: Sequence[int], messages: Sequence[BaseMessage]) -> list[int]:
    """Return these ascending indexes, with each system message that lost its place put before the next reply."""
    ordered: list[int] = []
    waiting: list[int] = []
    for index in indexes:
        message = messages[index]
        follows_gap = index != (ordered[-1] + 1 if ordered else 0)
        if (waiting or follows_gap) and _is_system(message):
            waiting.append(index)
            continue
        if waiting and isinstance(message, AIMessage):
            ordered += waiting
            waiting = []
        ordered.append(index)
    return ordered + waiting


def _is_system(message: BaseMessage) -> bool:
    """Return whether the message is in the system's role, by either of its names."""
    return isinstance(message, SystemMessage) or vars(message).get("role") in ("system", "developer")
