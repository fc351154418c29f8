"""How large a logged message may be. The limits are far above what any model accepts.

The call that brings a larger message is refused. A graph's state keeps the message all the same, so in later turns a
short notice stands for it, in the log and in the prompt.
"""

from collections.abc import Mapping

from langchain_core.messages import BaseMessage

from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.memory.log.placeholders import placeholder

TOO_LARGE = "[This message was too large to keep.]"
UNRECALLED = "trimemory_unrecalled"  # in `response_metadata`, on a message that recall leaves out

LONGEST_TEXT = 4_000_000  # characters, about a million tokens
_LARGEST = 40_000_000  # characters, with attachments and metadata
_DEEPEST = 200  # levels of lists and dicts
_VALUE_SIZE = 16  # what each value counts for, beyond its characters


class MessageLimitError(InvalidInputError):
    """A message is too large or too deeply nested to be logged. Nothing of the call was logged."""


def check_limits(message: BaseMessage) -> None:
    """Raise `MessageLimitError` if the message is past a limit."""
    fault = broken_limit(message)
    if fault is None:
        return
    advice = "Shorten it, or keep its content elsewhere and send a reference."
    if message.id:
        advice += f" Later turns leave it out. If `memory.checkpointer` has it, `memory.delete` takes {message.id!r}."
    raise MessageLimitError(f"A {message.type} message {fault}, so nothing of this call was logged. {advice}")


def notice_for(message: BaseMessage) -> BaseMessage:
    """Return what stands for a message that is past a limit. It has that message's id, by which both are deleted."""
    notice = placeholder(message, TOO_LARGE)
    return notice.model_copy(update={"response_metadata": {**notice.response_metadata, UNRECALLED: True}})


def broken_limit(message: BaseMessage) -> str | None:
    """Return the limit that the message is past, in words, or None."""
    size, level = 0, list(vars(message).values())
    for _ in range(_DEEPEST):
        inner: list[object] = []
        for value in level:
            if value is None or type(value) is int:  # most values are, and the checks below are slow
                continue
            if isinstance(value, str | bytes):
                size += len(value)
            elif isinstance(value, list | tuple | Mapping):
                inner += [*value, *value.values()] if isinstance(value, Mapping) else value
                size += _VALUE_SIZE * len(value)
            if size > _LARGEST:
                return f"takes more than {_LARGEST:,} characters with its attachments"
        if not inner:
            too_long = size > LONGEST_TEXT and len(message.text) > LONGEST_TEXT
            return f"has more than {LONGEST_TEXT:,} characters of text" if too_long else None
        level = inner
    return f"is nested more than {_DEEPEST} levels deep"
