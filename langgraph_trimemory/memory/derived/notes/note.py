"""A note, as applications see it and as recall does."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Literal

from langgraph_trimemory.memory.derived.index.describing import microseconds
from langgraph_trimemory.memory.values import Record
from langgraph_trimemory.stored_names import stored_in
from langgraph_trimemory.text.pieces import Span

Kind = Literal["instruction", "fact", "preference"]
Author = Literal["user", "application", "assistant"]

# Junk costs room in every prompt, so the kinds that are always shown must be the surest.
_SURE = {"instruction": 0.7, "fact": 0.7, "preference": 0.6}


@stored_in("memory.notes.note")
class Note(Record):
    """One sentence that will matter again."""

    id: str  # valid across restarts
    text: str
    kind: Kind
    created_at: datetime
    scope: str | None
    message_id: str | None  # the id of the `Hit` that it came from. None if the application added it
    thread_id: str | None
    author: Author = "user"


@dataclass(frozen=True, eq=False)
class Noted:
    """A note, or a sentence that may be one. The unsure are not listed, and are shown only when they are near."""

    text: str
    kind: Kind
    subject: str  # of the head's labels; empty until the head has read it
    confidence: float
    created_at: datetime | None
    vector: bytes = b""  # [d] int8
    encoder: str = ""  # the fingerprint of the encoder that gave the vector
    scope: str | None = None
    message: int | None = None  # the key of the message that it came from
    span: Span = (0, 0)
    is_verbatim: bool = True  # its text is that span of its message
    thread_id: str | None = None
    author: Author = "user"
    number: int = 0  # its row, once stored

    @property
    def is_sure(self) -> bool:
        return self.confidence >= _SURE[self.kind]

    @cached_property
    def microseconds(self) -> int:
        """Its time, to sort by."""
        return microseconds(self.created_at)

    @property
    def id(self) -> str:
        return f"note:{self.number}"
