"""A conversation of ChatGPT's export. It is a tree, of which the user sees the path to `current_node`."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

from pydantic import AliasChoices, Field

from langgraph_trimemory.importing.exports.chatgpt_marks import without_marks
from langgraph_trimemory.importing.exports.fields import (
    BrokenRecordError,
    Fields,
    Id,
    Moment,
    checked,
    dated_message,
    latest,
    note_texts,
)
from langgraph_trimemory.importing.records import Conversation, Statement
from langgraph_trimemory.memory import values
from langgraph_trimemory.memory.derived.notes.note import Kind

_SETTINGS: dict[str, Kind] = {"user_profile": "fact", "user_instructions": "instruction"}
# ChatGPT puts its own words to the model around those of the user.
_WRAPPED = re.compile(r"The user provided .*?```(.*)```", re.DOTALL)


class _Conversation(Fields):
    id: Id = Field(validation_alias=AliasChoices("id", "conversation_id"))
    title: str | None = None
    create_time: Moment = None
    update_time: Moment = None
    current_node: Id
    mapping: dict[str, Any]


class _Private(Fields):
    id: Id = Field(validation_alias=AliasChoices("id", "conversation_id"))
    is_do_not_remember: bool | None = None


class _Node(Fields):
    parent: Id | None = None
    message: dict[str, Any] | None = None


class _Author(Fields):
    role: str


class _Metadata(Fields):
    is_visually_hidden_from_conversation: bool | None = None


class _Dated(Fields):
    create_time: Moment = None


class _Message(_Dated):
    author: _Author
    content: dict[str, Any] | None = None
    recipient: str | None = None
    metadata: _Metadata | None = None

    @property
    def is_shown(self) -> bool:
        is_hidden = self.metadata and self.metadata.is_visually_hidden_from_conversation
        return self.author.role in ("user", "assistant") and self.recipient in (None, "all") and not is_hidden


class _Text(Fields):
    parts: list[Any] | None = None


def read_conversation(record: object) -> Conversation:
    private = checked(_Private, record, "it")
    if private.is_do_not_remember:
        return Conversation(private.id, None, [], None, is_private=True)
    conversation = checked(_Conversation, record, "it")
    path = _current_path(conversation)
    # A message with no time takes that of the one before it.
    date = conversation.create_time or next((each.create_time for _, each in path if each.create_time), None)
    messages = []
    settings: list[Statement] = []
    for node_id, message in path:
        date, content = message.create_time or date, message.content or {}
        if content.get("content_type") == "user_editable_context":
            settings += _settings(content, date)
        elif message.is_shown and content.get("content_type") in ("text", "multimodal_text"):
            by_user = message.author.role == "user"
            text = without_marks(_text(checked(_Text, content, "a message")), by_user=by_user)
            if text.strip():
                messages.append(dated_message(node_id, text, date or values.now(), by_user=by_user))
    updated_at = latest(conversation.update_time, *_all_times(conversation))
    return Conversation(conversation.id, conversation.title, messages, updated_at, tuple(settings))


def _current_path(conversation: _Conversation) -> list[tuple[str, _Message]]:
    """From the root, each message after its node's id."""
    path, seen = [], set()
    node_id: str | None = conversation.current_node
    while node_id is not None:
        if node_id not in conversation.mapping:
            raise BrokenRecordError(f"its `mapping` lacks the node {node_id!r}")
        if node_id in seen:
            raise BrokenRecordError(f"its node {node_id!r} is its own ancestor")
        seen.add(node_id)
        node = checked(_Node, conversation.mapping[node_id], "a node")
        if node.message:
            path.append((node_id, checked(_Message, node.message, "a message")))
        node_id = node.parent
    return path[::-1]


def _all_times(conversation: _Conversation) -> Iterator[datetime | None]:
    """On every branch, so that the latest of them never goes back from one export to the next."""
    for node in conversation.mapping.values():
        with suppress(BrokenRecordError):  # a fault on a branch that was edited away does no harm
            yield checked(_Dated, checked(_Node, node, "a node").message, "a message").create_time


def _text(content: _Text) -> str:
    """An object among the parts is an image or a recording. That of a recording has its transcript."""
    texts = [part.get("text") if isinstance(part, dict) else part for part in content.parts or ()]
    return "\n".join(text for text in texts if isinstance(text, str) and text)


def _settings(content: dict[str, Any], date: datetime | None) -> Iterator[Statement]:
    """The custom instructions: one note for each line."""
    for name, kind in _SETTINGS.items():
        text = content.get(name)
        if isinstance(text, str) and text.strip():
            wrapped = _WRAPPED.match(text)
            lines = (wrapped[1] if wrapped else text).splitlines()
            yield Statement(name, [piece for line in lines for piece in note_texts(line)], kind, date, date)
