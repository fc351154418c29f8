"""What the log decides of a message once, as it writes its row: who wrote it, and whether it may be recalled.

The marks that a message carries on its way through a client are read here, and nowhere else.
"""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, RemoveMessage, SystemMessage, ToolMessage

from langgraph_trimemory.compat.authorship import OTHER_AUTHOR
from langgraph_trimemory.memory.log.limits import UNRECALLED
from langgraph_trimemory.memory.log.own_tools import is_own_result
from langgraph_trimemory.memory.log.placeholders import is_placeholder
from langgraph_trimemory.text.pieces import Span

USER, ASSISTANT, TOOL = "user", "assistant", "tool"
APPLICATION = "application"  # in the user's role, but written by middleware or an agent
SPEAKER = "speaker"  # another person, who speaks in the user's thread
TEMPLATE = "template"  # a request that a node has made, which may hold words of the user's
REQUESTERS = (USER, SPEAKER, TEMPLATE)  # a message of theirs opens a turn
DOCUMENT = "document"  # a section of one, which nobody said
SYSTEM = "system"  # whatever is sent as it is, and never logged

RECALLED = "trimemory_recalled"  # in `additional_kwargs`, on a message that was put together for one prompt
USERS_PART = "trimemory_users_part"  # there too, on a template: where it has the user's words
_OTHER_SPEAKER = "trimemory_speaker"


class Visibility(StrEnum):
    """Where a message may be shown."""

    RECALLABLE = "recallable"
    THREAD = "thread"  # only as a part of its thread


class Standing(NamedTuple):
    """A message's place in the memory. Each field is a column of its row."""

    author: str
    visibility: Visibility
    is_deleted: bool  # only a placeholder is left
    derived_from: tuple[str, ...] = ()  # of a reply: the ids of the messages and notes that its prompt quoted
    concealed: tuple[Span, ...] = ()  # the parts of its text that no prompt quotes
    member: str | None = None  # in a shared thread: who wrote it, or whose turn it answers


def decide_standing(message: BaseMessage) -> Standing:
    """Return the standing of a message that has no row yet."""
    is_deleted = is_placeholder(message)
    is_about_memory = is_own_result(message) or UNRECALLED in message.response_metadata
    visibility = Visibility.THREAD if is_deleted or is_about_memory else Visibility.RECALLABLE
    return Standing(author_of(message), visibility, is_deleted)


def is_logged(message: BaseMessage) -> bool:
    """Return whether it is a part of the conversation. Instructions to the model, and what was recalled, are not."""
    if type(message) not in (HumanMessage, AIMessage) and (
        isinstance(message, SystemMessage | RemoveMessage) or getattr(message, "role", "") in ("system", "developer")
    ):
        return False
    return RECALLED not in message.additional_kwargs


def author_of(message: BaseMessage) -> str:
    """Return who wrote the message, as far as it shows that by itself."""
    named = vars(message).get("role")
    if not is_logged(message):
        return SYSTEM
    if type(message) is AIMessage:
        return ASSISTANT
    if isinstance(message, HumanMessage) or named in ("user", "human"):
        if _holds_tool_result(message):
            return TOOL
        return _author_in_users_role(message.additional_kwargs)
    if isinstance(message, ToolMessage) or message.type == "function" or named == "tool":
        return TOOL
    return ASSISTANT


def as_template(message: BaseMessage, users_part: Span) -> BaseMessage:
    """Return a copy that is marked as a node's, all but this part of its text."""
    return _with_mark(message, USERS_PART, list(users_part))


def other_speakers(messages: Sequence[BaseMessage], user_id: str | None) -> list[int]:
    """Return the indexes of the messages, of a thread from its start, that another person has put their name to.

    The user is the speaker whose name is their id, or else the one who speaks first. A message with no name is theirs.
    """
    spoken = {index: message.name for index, message in enumerate(messages) if isinstance(message, HumanMessage)}
    if not any(spoken.values()):
        return []
    names = {index: (name or "").casefold() for index, name in spoken.items() if author_of(messages[index]) == USER}
    own = (user_id or "").casefold()
    if not own or own not in names.values():
        own = next(iter(names.values()), "")
    return [index for index, name in names.items() if name and name != own]


def standing_in_space(messages: Sequence[BaseMessage], given: Sequence[Standing], writer: str | None) -> list[Standing]:
    """Return the standings of messages that are new to a shared thread, each with its member.

    A member who writes is the speaker whose name is their id, or else the one who speaks last. They only relay what has
    another name. With no `writer` the application writes, and its names are taken for the members' ids.
    """
    names = [message.name for message, standing in zip(messages, given, strict=True) if standing.author == USER]
    own_name = writer if writer in names or not names else names[-1]
    standings, member = [], writer
    for message, standing in zip(messages, given, strict=True):
        if standing.member or standing.is_deleted:  # it has only moved to a new row
            standings.append(standing)
            continue
        if standing.author == USER:
            member = writer or message.name
            if member is None or (writer and message.name not in (None, own_name)):
                standing = standing._replace(author=SPEAKER)
        standings.append(standing._replace(member=member))
    return standings


def with_speakers_marked(messages: Sequence[BaseMessage], user_id: str | None) -> list[BaseMessage]:
    """Return the messages with a mark on those of other speakers, for a call that has no log to tell them."""
    copies = list(messages)
    for index in other_speakers(messages, user_id):
        copies[index] = _with_mark(messages[index], _OTHER_SPEAKER, True)
    return copies


def _with_mark(message: BaseMessage, name: str, value: object) -> BaseMessage:
    return message.model_copy(update={"additional_kwargs": {**message.additional_kwargs, name: value}})


def _author_in_users_role(marks: Mapping[str, object]) -> str:
    if not marks.keys().isdisjoint(OTHER_AUTHOR):
        return APPLICATION
    if USERS_PART in marks:
        return TEMPLATE
    return SPEAKER if _OTHER_SPEAKER in marks else USER


def _holds_tool_result(message: BaseMessage) -> bool:
    """Anthropic's own format puts a tool's result in a user message."""
    if isinstance(message.content, str):
        return False
    return any(isinstance(block, dict) and block.get("type") == "tool_result" for block in message.content)
