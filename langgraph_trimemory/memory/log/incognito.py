"""Knowing the turns that were incognito, when a later call is given the very objects, which carry marks."""

from collections.abc import Sequence

from langchain_core.messages import BaseMessage, HumanMessage

# In `response_metadata`: a reply's record says whether it was incognito, and the user's message has a mark.
RECORD, _MARK = "trimemory_prompt", "trimemory_incognito"


def mark_incognito(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """Mark and return the user's messages that end the list. The turn may fail, or lose its reply to a guard."""
    said: list[BaseMessage] = []
    for message in reversed(messages):
        if not isinstance(message, HumanMessage):
            break
        message.response_metadata = {**message.response_metadata, _MARK: True}
        said.append(message)
    return said


def incognito_turns(messages: Sequence[BaseMessage]) -> set[int]:
    """Return the indexes of what was said incognito, with the replies and the results of their calls."""
    hidden: set[int] = set()
    since_reply, was_incognito = 0, False
    for index, message in enumerate(messages):
        record = message.response_metadata.get(RECORD)
        if isinstance(record, dict):
            was_incognito = bool(record.get("incognito"))
            if was_incognito:
                hidden.update(range(since_reply, index))
        elif message.type == "human":
            was_incognito = _MARK in message.response_metadata
        if was_incognito:
            hidden.add(index)
        if message.type == "ai" or record is not None:
            since_reply = index + 1
    return hidden
