"""A conversation of Claude's export: a list of messages."""

from typing import Any, Literal

from langgraph_trimemory.importing.exports.fields import Fields, Id, Moment, checked, dated_message, latest
from langgraph_trimemory.importing.records import Conversation
from langgraph_trimemory.memory import values


class _Message(Fields):
    uuid: Id
    sender: Literal["human", "assistant"]
    text: str | None = None
    content: list[Any] | None = None
    created_at: Moment = None


class _Conversation(Fields):
    uuid: Id
    name: str | None = None
    created_at: Moment = None
    updated_at: Moment = None
    chat_messages: list[_Message]


def read_conversation(record: object) -> Conversation:
    conversation = checked(_Conversation, record, "it")
    times = [message.created_at for message in conversation.chat_messages]
    # A message with no time takes that of the one before it.
    date = conversation.created_at or next(filter(None, times), values.now())
    messages = []
    for message in conversation.chat_messages:
        date = message.created_at or date
        text = _text(message)
        if text.strip():
            messages.append(dated_message(message.uuid, text, date, by_user=message.sender == "human"))
    return Conversation(conversation.uuid, conversation.name, messages, latest(conversation.updated_at, *times))


def _text(message: _Message) -> str:
    if message.text and message.text.strip():
        return message.text
    blocks = [block for block in message.content or () if isinstance(block, dict) and block.get("type") == "text"]
    return "\n".join(block["text"] for block in blocks if isinstance(block.get("text"), str))
