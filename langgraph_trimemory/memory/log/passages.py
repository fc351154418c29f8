"""A message as recall sees it: who said what, and when."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, tzinfo
from functools import cached_property

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from langgraph_trimemory.compat.authorship import OTHER_AUTHOR
from langgraph_trimemory.memory.log.limits import LONGEST_TEXT, UNRECALLED
from langgraph_trimemory.memory.log.log import is_logged
from langgraph_trimemory.memory.log.messages import Entry
from langgraph_trimemory.memory.log.messages import row_id as row_id
from langgraph_trimemory.memory.log.own_tools import NAMES, is_own_result
from langgraph_trimemory.memory.log.placeholders import is_placeholder
from langgraph_trimemory.text.pieces import Span, piece_spans

USER, ASSISTANT, TOOL = "user", "assistant", "tool"
APPLICATION = "application"  # in the user's role, but written by middleware or an agent
SYSTEM = "system"  # whatever is sent as it is, and never recalled


# Some chat templates open the tag themselves, and a reply that was cut short never closes it.
_THINKING = re.compile(r"\A(?:(?!<think).)*?</think(?:ing)?>|<think(?:ing)?>.*?(?:</think(?:ing)?>|\Z)", re.DOTALL)
_LONGEST_NAME = 64
_VERY_LONG = 24_000  # characters


@dataclass(frozen=True, eq=False)
class Passage:
    text: str
    role: str
    name: str | None
    created_at: datetime | None
    id: str | None
    thread_id: str | None = None
    had_thinking: bool = False  # which is left out of `text`
    scope: str | None = None
    is_recalled: bool = True  # False for a placeholder, and for talk about the memory itself

    @cached_property
    def speaker(self) -> str:
        return " ".join((self.name or "").split())[:_LONGEST_NAME] or self.role

    @property
    def is_bulky(self) -> bool:
        """Such text comes in any amount, so a turn encodes only a little of it."""
        return self.role == TOOL or len(self.text) > _VERY_LONG

    @cached_property
    def spans(self) -> list[Span]:
        """Where each of its chunks starts and stops."""
        return piece_spans(self.text[:LONGEST_TEXT]) if self.is_recalled else []

    def piece(self, part: int) -> str:
        start, stop = self.spans[part]
        return self.text[start:stop]


def passage_of(message: BaseMessage, entry: Entry | None = None) -> Passage:
    """With the message's `entry` in the log, it has a date and an id even if the message has none."""
    role, text = _role(message), _text(message)
    had_thinking = role == ASSISTANT and ("<think" in text or "</think" in text)
    if had_thinking:
        text = _THINKING.sub("", text).strip()
    created_at, name = _moment(message.response_metadata.get("created_at")), message.id
    thread_id = scope = None
    if entry:
        created_at, name = created_at or entry.created_at, name or row_id(entry.id)
        thread_id, scope = entry.session_id, entry.scope
    is_recalled = not (is_placeholder(message) or is_own_result(message) or UNRECALLED in message.response_metadata)
    return Passage(text, role, message.name, created_at, name, thread_id, had_thinking, scope, is_recalled)


def logged_passage(entry: Entry) -> Passage:
    return passage_of(entry.message, entry)


def local_day(moment: datetime, zone: tzinfo | None) -> date:
    """In the zone, or else in the process's. A time that names no zone is local already."""
    if moment.tzinfo is None or not 1 < moment.year < 9999:
        return moment.date()
    return moment.astimezone(zone).date()


def _text(message: BaseMessage) -> str:
    """With an assistant's tool calls, and the JSON blocks of a tool's result."""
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


def _role(message: BaseMessage) -> str:
    named = vars(message).get("role")
    if not is_logged(message):
        return SYSTEM
    if type(message) is AIMessage:
        return ASSISTANT
    if isinstance(message, HumanMessage) or named in ("user", "human"):
        if _holds_tool_result(message):
            return TOOL
        return USER if message.additional_kwargs.keys().isdisjoint(OTHER_AUTHOR) else APPLICATION
    if isinstance(message, ToolMessage) or message.type == "function" or named == "tool":
        return TOOL
    return ASSISTANT


def _holds_tool_result(message: BaseMessage) -> bool:
    """Anthropic's own format puts a tool's result in a user message."""
    if isinstance(message.content, str):
        return False
    return any(isinstance(block, dict) and block.get("type") == "tool_result" for block in message.content)


def _moment(value: object) -> datetime | None:
    """ISO 8601, or the seconds since 1970 that some providers put under the same key."""
    if value is None:
        return None
    with suppress(ValueError, OverflowError, OSError):
        if isinstance(value, int | float):
            return datetime.fromtimestamp(value, UTC)
        return datetime.fromisoformat(str(value))
    return None
