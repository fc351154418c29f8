"""What every source is read into: conversations and statements."""

from datetime import datetime
from typing import NamedTuple

from langchain_core.messages import BaseMessage

from langgraph_trimemory.memory.derived.notes.note import Kind


class DatedMessage(NamedTuple):
    message: BaseMessage  # its id is the same in every export
    date: datetime


class Statement(NamedTuple):
    """Something that the source holds of a user, and that becomes notes. A later version replaces an earlier one."""

    id: str
    texts: list[str]
    kind: Kind
    created_at: datetime | None
    updated_at: datetime | None
    user_id: str | None = None  # as the source calls them


class Conversation(NamedTuple):
    id: str
    title: str | None
    messages: list[DatedMessage]  # of the branch that the user last saw
    updated_at: datetime | None  # tells the newer of two exports
    settings: tuple[Statement, ...] = ()  # of the account, as they stood in this conversation
    is_private: bool = False  # the user asked that it not be remembered
    scope: str | None = None
