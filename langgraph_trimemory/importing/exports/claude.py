"""A conversation of Claude's export. It lists the messages of every branch, and each names its parent."""

import re
from datetime import UTC, datetime
from typing import Any, Literal

from langgraph_trimemory.importing.exports.fields import (
    BrokenRecordError,
    Fields,
    Id,
    Moment,
    checked,
    dated_message,
    latest,
)
from langgraph_trimemory.importing.records import Conversation
from langgraph_trimemory.memory import values

_ROOT = "00000000-0000-4000-8000-000000000000"  # the parent of a conversation's first message
_UNDATED = datetime.min.replace(tzinfo=UTC)
# It stands in a message's `text` for each tool call, result or artifact, mostly inside a code fence.
_NOTICE = r"This block is not supported on your current device(?: yet)?\.?"
_FILLER = re.compile(rf"```\s*{_NOTICE}\s*```|^{_NOTICE}\r?$", re.MULTILINE)
# Before there were blocks, thinking was marked in the text.
_THINKING = re.compile(r"<antThinking>.*?(?:</antThinking>|\Z)", re.DOTALL)


class _Message(Fields):
    uuid: Id
    sender: Literal["human", "assistant"]
    text: str | None = None
    content: list[Any] | None = None
    created_at: Moment = None
    parent_message_uuid: str | None = None


class _Conversation(Fields):
    uuid: Id
    name: str | None = None
    created_at: Moment = None
    updated_at: Moment = None
    current_leaf_message_uuid: str | None = None
    chat_messages: list[_Message]


def read_conversation(record: object) -> Conversation:
    conversation = checked(_Conversation, record, "it")
    times = [message.created_at for message in conversation.chat_messages]
    # A message with no time takes that of the one before it.
    date = conversation.created_at or next(filter(None, times), values.now())
    messages = []
    for message in _current_path(conversation):
        date = message.created_at or date
        by_user = message.sender == "human"
        text = _users_text(message) if by_user else _assistants_text(message)
        if text.strip():
            messages.append(dated_message(message.uuid, text, date, by_user=by_user))
    return Conversation(conversation.uuid, conversation.name, messages, latest(conversation.updated_at, *times))


def _current_path(conversation: _Conversation) -> list[_Message]:
    """Return the messages of the branch that the export names as current, or else of the one that ended last."""
    by_id = {message.uuid: message for message in conversation.chat_messages}
    if not any(message.parent_message_uuid in by_id for message in by_id.values()):
        return conversation.chat_messages  # an older export, which has no branches
    parents = _parents(by_id)
    message_id = conversation.current_leaf_message_uuid
    if message_id not in by_id:
        message_id = _newest_leaf(by_id, parents)
    path: dict[str, _Message] = {}
    while message_id is not None:
        if message_id in path:
            raise BrokenRecordError(f"its message {message_id!r} is its own ancestor")
        path[message_id] = by_id[message_id]
        message_id = parents[message_id]
    return list(reversed(path.values()))


def _parents(by_id: dict[str, _Message]) -> dict[str, str | None]:
    """Return each message's parent. One whose parent the export lacks follows the message that is listed before it."""
    first = next(iter(by_id.values()))
    parents: dict[str, str | None] = {}
    previous = None
    for message in by_id.values():
        named = message.parent_message_uuid
        is_stated = "parent_message_uuid" in message.model_fields_set
        if named in by_id:
            parents[message.uuid] = named
        elif is_stated and message.sender == "human" and named in (_ROOT, first.parent_message_uuid):
            parents[message.uuid] = None
        else:
            parents[message.uuid] = previous
        previous = message.uuid
    return parents


def _newest_leaf(by_id: dict[str, _Message], parents: dict[str, str | None]) -> str:
    """Return the newest message that has no answer. Of two with one time, it is the one that is listed later."""
    answered = set(parents.values())
    leaves = [message for message in by_id.values() if message.uuid not in answered]
    if not leaves:
        raise BrokenRecordError("its messages are their own ancestors")
    if any(message.created_at is None for message in leaves):
        return leaves[-1].uuid
    return max(reversed(leaves), key=lambda message: message.created_at or _UNDATED).uuid


def _users_text(message: _Message) -> str:
    text = message.text or ""
    if text.strip() and not _FILLER.search(text):
        return text
    return "\n".join(_of_blocks(message, "text", "text", "voice_note")) or _without(_FILLER, text)


def _assistants_text(message: _Message) -> str:
    """Return what was said. The blocks come first, since `text` runs the thinking and the answer together."""
    text = "\n".join(_of_blocks(message, "text", "text"))
    if not text:
        text = message.text or ""
        for thinking in _of_blocks(message, "thinking", "thinking"):
            text = text.replace(thinking, "", 1).strip()
    return _without(_THINKING, _without(_FILLER, text))


def _of_blocks(message: _Message, field: str, *kinds: str) -> list[str]:
    """Return that field of each block of these kinds, unless it is blank."""
    texts = []
    for block in message.content or ():
        if isinstance(block, dict) and block.get("type") in kinds:
            text = block.get(field)
            if isinstance(text, str) and text.strip():
                texts.append(text)
    return texts


def _without(pattern: re.Pattern[str], text: str) -> str:
    """Return the text with a blank line in place of each match."""
    parts = pattern.split(text)
    if len(parts) == 1:
        return text
    return "\n\n".join(part.strip() for part in parts if part.strip())
