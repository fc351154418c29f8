"""What the readers of all formats share: the check of a record's fields, and the cutting of a text into notes."""

from datetime import UTC, datetime
from typing import Annotated, TypeVar

from langchain_core.messages import AIMessage, HumanMessage
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, StringConstraints, ValidationError

from langgraph_trimemory.importing.records import DatedMessage
from langgraph_trimemory.memory.log.limits import broken_limit
from langgraph_trimemory.text.pieces import piece_spans


class BrokenRecordError(Exception):
    """One record cannot be read. The import goes on without it."""


def _in_utc(moment: datetime | None) -> datetime | None:
    if moment is None:
        return None
    if not 1 < moment.year < 9999:
        raise ValueError("the year is out of range")
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


# ISO 8601, or seconds or milliseconds since 1970. Zero and the empty text mean that it is not known.
Moment = Annotated[datetime | None, BeforeValidator(lambda value: value or None), AfterValidator(_in_utc)]
Id = Annotated[str, StringConstraints(min_length=1, max_length=200)]


class Fields(BaseModel):
    """The fields that are read of a record. It may have any others."""

    model_config = ConfigDict(coerce_numbers_to_str=True)


F = TypeVar("F", bound=Fields)


def checked(kind: type[F], record: object, name: str) -> F:
    """Pydantic's own error would quote the record, which holds a user's words."""
    if not isinstance(record, dict):
        raise BrokenRecordError(f"{name} is not an object")
    try:
        return kind.model_validate(record)
    except ValidationError as error:
        fault = error.errors()[0]
        path = ".".join(map(str, fault["loc"]))
        raise BrokenRecordError(f"{name} has no usable `{path[:60]}` ({fault['msg']})") from None


def dated_message(message_id: str, text: str, date: datetime, *, by_user: bool) -> DatedMessage:
    message = HumanMessage(text, id=message_id) if by_user else AIMessage(text, id=message_id)
    if fault := broken_limit(message):
        raise BrokenRecordError(f"a message {fault}")
    return DatedMessage(message, date)


def latest(*moments: datetime | None) -> datetime | None:
    return max(filter(None, moments), default=None)


def note_texts(text: str) -> list[str]:
    """A long text is cut between its sentences, since a note reaches a prompt whole or not at all."""
    pieces = [text[start:stop].strip() for start, stop in piece_spans(text)]
    return [piece for piece in pieces if piece]
