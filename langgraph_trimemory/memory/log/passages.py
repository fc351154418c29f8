"""A message as recall sees it: who said what, and when."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, tzinfo
from functools import cached_property
from itertools import pairwise

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from langgraph_trimemory.memory.identity import Space
from langgraph_trimemory.memory.log.documents import Citation, citation_of, cited
from langgraph_trimemory.memory.log.limits import LONGEST_TEXT
from langgraph_trimemory.memory.log.messages import LogEntry
from langgraph_trimemory.memory.log.messages import row_id as row_id
from langgraph_trimemory.memory.log.own_tools import NAMES
from langgraph_trimemory.memory.log.placeholders import DELETED_SENTENCE
from langgraph_trimemory.memory.log.standing import APPLICATION as APPLICATION
from langgraph_trimemory.memory.log.standing import ASSISTANT as ASSISTANT
from langgraph_trimemory.memory.log.standing import DOCUMENT as DOCUMENT
from langgraph_trimemory.memory.log.standing import SPEAKER, TEMPLATE, USERS_PART, Standing, Visibility, decide_standing
from langgraph_trimemory.memory.log.standing import SYSTEM as SYSTEM
from langgraph_trimemory.memory.log.standing import TOOL as TOOL
from langgraph_trimemory.memory.log.standing import USER as USER
from langgraph_trimemory.text.pieces import Span, piece_spans

# Some chat templates open the tag themselves, and a reply that was cut short never closes it.
_THINKING = re.compile(r"\A(?:(?!<think).)*?</think(?:ing)?>|<think(?:ing)?>.*?(?:</think(?:ing)?>|\Z)", re.DOTALL)
_LONGEST_NAME = 64
_VERY_LONG = 24_000  # characters


@dataclass(frozen=True, eq=False)
class Passage:
    """A message's text, with who said it and when."""

    text: str
    role: str
    name: str | None
    created_at: datetime | None
    id: str | None
    thread_id: str | None = None
    had_thinking: bool = False  # which is left out of `text`
    scope: str | None = None
    is_recalled: bool = True  # False for a placeholder, and for talk about the memory itself
    users_part: Span | None = None  # of a request that is another's: the part that the user wrote, or (0, 0)
    concealed: tuple[Span, ...] = ()  # the parts that no prompt quotes
    space: Space | None = None  # that it belongs to
    member: str | None = None  # of that space, who wrote, relayed or attached it
    citation: Citation | None = None  # of a document's section

    @cached_property
    def speaker(self) -> str:
        """Who said it, or the document that it is from. Anyone can give any name, so a member's id stands beside it."""
        if self.citation:
            return cited(self.citation.title, self.citation.page, on_one_line(self.member))
        unnamed = self.role if self.users_part is None else APPLICATION
        name, member = on_one_line(self.name) or unnamed, on_one_line(self.member)
        if not member or name.casefold() == member.casefold():
            return name
        return f"{name} (via {member})" if self.users_part == (0, 0) else f"{name} ({member})"

    @property
    def space_name(self) -> str:
        """Its space's name, for a prompt, or nothing."""
        return on_one_line(self.space and self.space.name)

    @cached_property
    def own_text(self) -> str:
        """The text with all that the user did not write blanked out. It alone may teach anything about them."""
        if self.role != USER:
            return ""
        if self.users_part is None:
            return self.text
        start, stop = self.users_part
        return "\n" * start + self.text[start:stop]

    @property
    def is_bulky(self) -> bool:
        """Whether it is the kind of text that comes in any amount, of which a turn encodes only a little."""
        return self.role == TOOL or len(self.text) > _VERY_LONG

    @property
    def quotable_text(self) -> str:
        """The text without its concealed parts."""
        edges = [0, *(edge for span in self.concealed for edge in span), len(self.text)]
        return "".join(self.text[start:stop] for start, stop in zip(edges[::2], edges[1::2], strict=True))

    @cached_property
    def spans(self) -> list[Span]:
        """Where each of its chunks starts and stops. The user's part of a template has chunks of its own."""
        if not self.is_recalled:
            return []
        text = self.text[:LONGEST_TEXT]
        spans = []
        for offset, end in pairwise([0, *(self.users_part or ()), len(text)]):
            spans += [(offset + start, offset + stop) for start, stop in piece_spans(text[offset:end])]
        return spans

    @property
    def asking_parts(self) -> list[int]:
        """The chunks that say what it asks: the user's own if it has any, and of many, the first and the last two."""
        start, stop = self.users_part or (0, 0)
        own = [part for part, span in enumerate(self.spans) if start <= span[0] < stop]
        parts = own or list(range(len(self.spans)))
        return parts[:1] + parts[1:][-2:]

    def piece(self, part: int) -> str:
        start, stop = self.spans[part]
        return self.text[start:stop]


def passage_of(message: BaseMessage) -> Passage:
    """Return the passage of a message that a call was given."""
    return _passage(message, decide_standing(message), None)


def logged_passage(entry: LogEntry) -> Passage:
    """Return the passage of a logged message, which has a date and an id even if the message has none."""
    return _passage(entry.message, entry.standing, entry)


def local_day(moment: datetime, zone: tzinfo | None) -> date:
    """Return the day in the zone, or else in the process's. A time that names no zone is local already."""
    if moment.tzinfo is None or not 1 < moment.year < 9999:
        return moment.date()
    return moment.astimezone(zone).date()


def _passage(message: BaseMessage, standing: Standing, entry: LogEntry | None) -> Passage:
    role, text, users_part = standing.author, _text(message), None
    if role in (SPEAKER, TEMPLATE):  # each opens a turn, as the user's own message does
        role, users_part = USER, _users_part(message, text)
    had_thinking = role == ASSISTANT and ("<think" in text or "</think" in text)
    if had_thinking:
        text = _THINKING.sub("", text).strip()
    created_at, name = _moment(message.response_metadata.get("created_at")), message.id
    thread_id = scope = None
    if entry:
        created_at, name = created_at or entry.created_at, name or row_id(entry.id)
        thread_id, scope = entry.session_id, entry.scope
    is_recalled = standing.visibility != Visibility.THREAD
    member = standing.member if role == USER else None
    citation = citation_of(message) if role == DOCUMENT else None
    return Passage(
        text,
        role,
        message.name or member,
        created_at,
        name,
        thread_id,
        had_thinking,
        scope,
        is_recalled,
        users_part,
        standing.concealed,
        entry.space if entry else None,
        citation.member if citation else member,
        citation,
    )


def on_one_line(name: str | None) -> str:
    """Return a name or an id as a prompt shows it."""
    return " ".join((name or "").split())[:_LONGEST_NAME]


def _users_part(message: BaseMessage, text: str) -> Span:
    """Return the part of a template that is the user's. It has none once a deletion has moved its text."""
    match message.additional_kwargs.get(USERS_PART):
        case [int(start), int(stop)] if 0 <= start <= stop <= len(text) and DELETED_SENTENCE not in text:
            return start, stop
    return 0, 0


def _text(message: BaseMessage) -> str:
    """Return the message's text, with an assistant's tool calls, and the JSON blocks of a tool's result."""
    if type(message.content) is str and not vars(message).get("tool_calls"):
        return message.content
    text = str(message.text)
    if isinstance(message, AIMessage):
        calls = [
            f"[called {call['name']} {_json(call['args'])}]" for call in message.tool_calls if call["name"] not in NAMES
        ]
        return " ".join([text, *calls] if text else calls)
    if isinstance(message, ToolMessage) and not isinstance(message.content, str):
        for block in message.content:
            if isinstance(block, dict) and block.get("type") in (None, "json"):
                text += _json(block)
    return text


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _moment(value: object) -> datetime | None:
    """ISO 8601, or the seconds since 1970 that some providers put under the same key."""
    if value is None:
        return None
    with suppress(ValueError, OverflowError, OSError):
        if isinstance(value, int | float):
            return datetime.fromtimestamp(value, UTC)
        return datetime.fromisoformat(str(value))
    return None
