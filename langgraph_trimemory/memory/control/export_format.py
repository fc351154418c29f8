"""The shape of an export, against which one is checked before anything of it is restored."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any

from langchain_core.messages import BaseMessage
from pydantic import AwareDatetime, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.memory.control.export import FORMAT
from langgraph_trimemory.memory.derived.episodes.added import ExportedEpisodes
from langgraph_trimemory.memory.derived.notes.projection import ExportedNotes
from langgraph_trimemory.memory.derived.profile.projection import ExportedProfile
from langgraph_trimemory.memory.identity import Space, person
from langgraph_trimemory.memory.log.codec import MESSAGE_TYPES, message_from_json
from langgraph_trimemory.memory.log.failures import ErrorInfo
from langgraph_trimemory.memory.log.standing import Standing
from langgraph_trimemory.memory.log.tombstones import Reason
from langgraph_trimemory.memory.values import Name

_ADVICE = "Pass what `memory.export` returned, or the JSON of `trimemory export` after `json.load`."


def is_message(value: object) -> bool:
    return isinstance(value, dict) and value.get("type") in tuple(MESSAGE_TYPES) and "additional_kwargs" in value


def read_message(value: Any) -> BaseMessage:
    if not is_message(value):
        raise ValueError("it is not a message")
    # A logged usage may be one that LangChain would refuse, so that alone goes unchecked.
    MESSAGE_TYPES[value["type"]].model_validate(
        {name: part for name, part in value.items() if name != "usage_metadata"}
    )
    return message_from_json({"type": value["type"], "data": value})


Message = Annotated[Any, BeforeValidator(read_message)]


class ExportedEntry(BaseModel):
    id: int
    run_id: str | None
    turn: int | None
    message: Message
    metadata: dict[str, Any] | None
    created_at: AwareDatetime
    parent_id: int | None
    live: bool
    scope: Name | None = None
    standing: Standing | None = None  # release 0.2.0 exported none


class ExportedError(BaseModel):
    run_id: str | None
    error: ErrorInfo
    messages: list[Message]
    created_at: AwareDatetime


class ExportedThread(BaseModel):
    messages: list[ExportedEntry]
    errors: list[ExportedError]
    state: dict[str, Any] | None
    checkpoints: dict[str, str] = {}  # by namespace
    tombstones: list[tuple[Annotated[str, Field(pattern="^[0-9a-f]{1,16}$")], str | None, int | None, Reason]] = []


class ExportedRecords(ExportedProfile, ExportedEpisodes):
    """The part of an export that each scope has again."""


class Export(ExportedRecords, ExportedNotes):
    """Its other keys are those of later projections, and of the tables that the layers above have registered."""

    model_config = ConfigDict(extra="allow")

    format: int = Field(default=1, ge=1, le=FORMAT)
    user_id: Name | None = None
    space: Name | None = None
    members: list[Name] = []
    threads: dict[Name, ExportedThread]
    scopes: dict[Name, ExportedRecords] = {}
    tool_calls: list[tuple[str, str, str]] = []

    @property
    def owner(self) -> str:
        """The space or the user that was exported."""
        if self.space is not None:
            return Space(self.space)
        if self.user_id is None:
            raise InvalidInputError(f"This is not a whole export. It has no user_id. {_ADVICE}")
        return person(self.user_id)


def read_export(exported: object) -> Export:
    """Return the export, checked, or raise an error that says where it is at fault."""
    if not isinstance(exported, Mapping):
        raise InvalidInputError(f"An export is a dict, not a {type(exported).__name__}. {_ADVICE}")
    version = exported.get("format", 1)
    if isinstance(version, int) and version > FORMAT:
        raise InvalidInputError(
            f"The export has format {version}, and this release reads up to {FORMAT}. Upgrade langgraph-trimemory."
        )
    with checking():
        return Export.model_validate(dict(exported))


@contextmanager
def checking() -> Iterator[None]:
    """Turn pydantic's refusal of a part of an export into an error of ours. Its own text would quote the user."""
    try:
        yield
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"]))
        raise InvalidInputError(f"This is not a whole export. At {place}: {fault['msg']}. {_ADVICE}") from None
