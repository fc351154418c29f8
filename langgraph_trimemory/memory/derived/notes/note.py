"""A note, as applications see it and as recall does."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Literal

from langgraph_trimemory.memory.derived.index.describing import microseconds
from langgraph_trimemory.memory.identity import Space
from langgraph_trimemory.memory.log.messages import row_id
from langgraph_trimemory.memory.values import Record
from langgraph_trimemory.stored_names import stored_in
from langgraph_trimemory.text.pieces import Span

Kind = Literal["instruction", "fact", "preference"]
Status = Literal["current", "superseded", "ended"]
Author = Literal["user", "application", "assistant"]

# Junk costs room in every prompt, so the kinds that are always shown must be the surest.
_SURE = {"instruction": 0.48, "fact": 0.5, "preference": 0.45}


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
    status: Status = "current"  # "superseded" once a later note replaces it, and "ended" once `until` has passed
    until: datetime | None = None  # the end that it states or was given, or the time at which a passing state fades
    member: str | None = None  # in a space: who said it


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
    until: datetime | None = None
    traits: bytes = b""  # what the pair head compares
    heads: str = ""  # the fingerprint of the heads that gave the subject and the traits
    is_reflected: bool = False  # a language model gave its subject, and the next two
    replaces: tuple[int, ...] = ()  # the numbers of earlier notes
    ends: tuple[int, ...] = ()
    space: Space | None = None  # that it belongs to
    member: str | None = None  # of that space, who said it

    @property
    def is_sure(self) -> bool:
        return self.confidence >= _SURE[self.kind]

    @property
    def is_rule(self) -> bool:
        """Whether it is an instruction for one kind of work, or lifts one. One added by hand is for every request."""
        return self.subject in ("conditional", "lifted") and self.message is not None

    @property
    def is_personal(self) -> bool:
        """Whether a member of a space says it of their own life, or wishes it for themselves."""
        is_of_work = self.is_rule or (self.kind == "fact" and self.subject in ("work", "other"))
        return self.member is not None and not is_of_work

    def has_ended(self, now: datetime) -> bool:
        """Return whether its end has passed."""
        return self.until is not None and microseconds(self.until) <= microseconds(now)

    @cached_property
    def microseconds(self) -> int:
        """Its time, to sort by."""
        return microseconds(self.created_at)

    @property
    def id(self) -> str:
        return note_id(self.number)


def note_id(number: int) -> str:
    """Return the id under which applications know the stored note."""
    return f"note:{number}"


def note_number(id_: str) -> int | None:
    """Return the number that an id of `note_id`'s names, or None for the id of anything else."""
    kind, _, number = id_.partition(":")
    return int(number) if kind == "note" and number.isdecimal() else None


def public(note: Noted, now: datetime, *, status: Status = "current") -> Note:
    """Return the note as applications see it at that time. `status` is what later notes make of it."""
    created_at = note.created_at or now
    return Note.model_construct(
        id=note.id,
        text=note.text,
        kind=note.kind,
        created_at=created_at if created_at.tzinfo else created_at.replace(tzinfo=UTC),
        scope=note.scope,
        message_id=None if note.message is None else row_id(note.message),
        thread_id=note.thread_id,
        author=note.author,
        status="ended" if note.has_ended(now) else status,
        until=note.until,
        member=note.member,
    )
