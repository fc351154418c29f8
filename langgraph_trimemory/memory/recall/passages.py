"""A message as recall sees it: who said what, and when."""

import json
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from langgraph_trimemory.memory.sessions.limits import LONGEST_TEXT
from langgraph_trimemory.memory.sessions.log import is_logged
from langgraph_trimemory.memory.sessions.messages import Entry
from langgraph_trimemory.text.pieces import Span, piece_spans

USER, ASSISTANT, TOOL = "user", "assistant", "tool"
SYSTEM = "system"  # whatever is sent as it is, and never recalled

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

    @property
    def speaker(self) -> str:
        return " ".join((self.name or "").split())[:_LONGEST_NAME] or self.role

    @property
    def is_bulky(self) -> bool:
        """Such text comes in any amount, so a turn encodes only a little of it."""
        return self.role == TOOL or len(self.text) > _VERY_LONG

    @cached_property
    def spans(self) -> list[Span]:
        """Where each of its chunks starts and stops."""
        return piece_spans(self.text[:LONGEST_TEXT])

    def piece(self, part: int) -> str:
        start, stop = self.spans[part]
        return self.text[start:stop]


def passage_of(message: BaseMessage) -> Passage:
    created_at = _moment(message.response_metadata.get("created_at"))
    return Passage(_text(message), _role(message), message.name, created_at, message.id)


def logged_passage(entry: Entry) -> Passage:
    passage = passage_of(entry.message)
    return replace(
        passage,
        created_at=passage.created_at or entry.created_at,
        id=passage.id or row_id(entry.id),
        thread_id=entry.session_id,
    )


def row_id(row: int) -> str:
    """The id of a logged message, which no other message in the database ever has."""
    return f"log:{row}"


def _text(message: BaseMessage) -> str:
    """With an assistant's tool calls, and the JSON blocks of a tool's result."""
    text = str(message.text)
    if isinstance(message, AIMessage):
        calls = [f"[called {call['name']} {_json(call['args'])}]" for call in message.tool_calls]
        return " ".join([text, *calls] if text else calls)
    if isinstance(message, ToolMessage) and not isinstance(message.content, str):
        for block in message.content:
            if isinstance(block, dict) and block.get("type") in (None, "json"):
                text += _json(block)
    return text


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _role(message: BaseMessage) -> str:
    named = getattr(message, "role", None)
    if not is_logged(message):
        return SYSTEM
    if isinstance(message, HumanMessage) or named in ("user", "human"):
        return TOOL if _holds_tool_result(message) else USER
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
    with suppress(ValueError, OverflowError, OSError):
        if isinstance(value, int | float):
            return datetime.fromtimestamp(value, UTC)
        moment = datetime.fromisoformat(str(value))
        return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return None
