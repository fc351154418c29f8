"""A thread's log as staff read it, and the messages that they add to it."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal
from uuid import uuid4

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from pydantic import BaseModel

from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.log.messages import LogEntry, latest

_STAFF = "staff"  # in a message's `response_metadata`: the name of the person who wrote it
_LINES = 200


class TranscriptLine(BaseModel, frozen=True):
    """One message of a conversation. `by` names the member of staff who wrote it."""

    role: Literal["customer", "agent", "staff"]
    text: str
    created_at: datetime
    by: str | None = None


def staff_message(text: str, by: str) -> AIMessage:
    return AIMessage(text, id=f"staff:{uuid4().hex}", response_metadata={_STAFF: by})


def transcript(backend: Backend, thread_ids: Sequence[str]) -> list[TranscriptLine]:
    """Return the latest messages of the threads, oldest first. What staff wrote in several of them is there once."""
    entries = [entry for thread_id in thread_ids for entry in _latest(backend, thread_id, _LINES)]
    lines, written = [], set()
    for entry in sorted(entries, key=lambda entry: entry.id):
        text, by = str(entry.message.text), entry.message.response_metadata.get(_STAFF)
        if isinstance(entry.message, HumanMessage):
            lines.append(TranscriptLine(role="customer", text=text, created_at=entry.created_at))
        elif text and not (by and entry.message.id in written):
            lines.append(TranscriptLine(role="staff" if by else "agent", text=text, created_at=entry.created_at, by=by))
            written.add(entry.message.id)
    return lines[-_LINES:]


def staff_messages(backend: Backend, thread_id: str) -> list[BaseMessage]:
    """Return what staff have written among the thread's latest messages."""
    messages = [entry.message for entry in _latest(backend, thread_id, _LINES)]
    return [message for message in messages if _STAFF in message.response_metadata]


def written_since(backend: Backend, thread_id: str, known: Sequence[BaseMessage]) -> list[BaseMessage]:
    """What staff have logged after the last of the `known` messages, so that the graph's state can take it in."""
    ids = {message.id for message in known}
    if all(entry.message.id in ids for entry in _latest(backend, thread_id, 1)):
        return []
    written: list[BaseMessage] = []
    for entry in reversed(_latest(backend, thread_id, _LINES)):
        if entry.message.id in ids:
            return written
        if _STAFF in entry.message.response_metadata:
            written.insert(0, entry.message)
    return []


def _latest(backend: Backend, thread_id: str, count: int) -> list[LogEntry]:
    with backend.db.read() as tx:
        return latest(tx, backend.codec, thread_id, count)
