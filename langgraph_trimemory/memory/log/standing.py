"""What the log decides of a message once, as it writes its row: who wrote it, and whether it may be recalled.

The marks that a message carries on its way through a client are read here, and nowhere else.
"""

from enum import StrEnum
from typing import NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, RemoveMessage, SystemMessage, ToolMessage

from langgraph_trimemory.compat.authorship import OTHER_AUTHOR
from langgraph_trimemory.memory.log.limits import UNRECALLED
from langgraph_trimemory.memory.log.own_tools import is_own_result
from langgraph_trimemory.memory.log.placeholders import is_placeholder

USER, ASSISTANT, TOOL = "user", "assistant", "tool"
APPLICATION = "application"  # in the user's role, but written by middleware or an agent
SYSTEM = "system"  # whatever is sent as it is, and never logged

RECALLED = "trimemory_recalled"  # in `additional_kwargs`, on a message that was put together for one prompt


class Visibility(StrEnum):
    """Where a message may be shown."""

    RECALLABLE = "recallable"
    THREAD = "thread"  # only as a part of its thread


class Standing(NamedTuple):
    """A message's place in the memory. Each field is a column of its row."""

    author: str
    visibility: Visibility
    is_deleted: bool  # only a placeholder is left
    derived_from: tuple[str, ...] = ()  # of a reply: the ids of the messages and notes that its prompt quoted


def decide_standing(message: BaseMessage) -> Standing:
    """Return the standing of a message that has no row yet."""
    is_deleted = is_placeholder(message)
    is_about_memory = is_own_result(message) or UNRECALLED in message.response_metadata
    visibility = Visibility.THREAD if is_deleted or is_about_memory else Visibility.RECALLABLE
    return Standing(_author(message), visibility, is_deleted)


def is_logged(message: BaseMessage) -> bool:
    """Return whether it is a part of the conversation. Instructions to the model, and what was recalled, are not."""
    if type(message) not in (HumanMessage, AIMessage) and (
        isinstance(message, SystemMessage | RemoveMessage) or getattr(message, "role", "") in ("system", "developer")
    ):
        return False
    return RECALLED not in message.additional_kwargs


def _author(message: BaseMessage) -> str:
    named = vars(message).get("role")
    if not is_logged(message):
        return SYSTEM
    if type(message) is AIMessage:
        return ASSISTANT
    if isinstance(message, HumanMessage) or named in ("user", "human"):
        if _holds_tool_result(message):
            return TOOL
        return USER if message.additional_kwargs.keys().isdisjoint(OTHER_AUTHOR) else APPLICATION
    if isinstance(message, ToolMessage) or message.type == "function" or named == "tool":
        return TOOL
    return ASSISTANT


def _holds_tool_result(message: BaseMessage) -> bool:
    """Anthropic's own format puts a tool's result in a user message."""
    if isinstance(message.content, str):
        return False
    return any(isinstance(block, dict) and block.get("type") == "tool_result" for block in message.content)
