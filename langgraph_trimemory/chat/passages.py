"""A message as recall sees it: who said what, and when, cut into pieces that the encoder can read whole."""

import json
import re
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from langgraph_trimemory.chat.counting import TokenCounter
from langgraph_trimemory.memory.sessions.log import Entry, is_logged

USER, ASSISTANT, TOOL, SYSTEM = "user", "assistant", "tool", "system"

# In UTF-8 bytes, which follow tokens more closely than characters do. Stored chunks depend on these.
_WHOLE, _PIECE = 600, 480
_BREAKS = [re.compile(rf".*{end}", re.DOTALL) for end in (r"(?:[.!?]\s|[。！？\n])", r"[\s,、，]")]
_REMEMBERED_BYTES = 32 << 20


@dataclass(eq=False)
class Passage:
    text: str
    role: str
    name: str | None
    created_at: datetime | None
    id: str | None
    thread_id: str | None = None
    row: int | None = None  # in the session log
    cost: int = 0  # the tokens of the message that it came from

    @property
    def speaker(self) -> str:
        return " ".join((self.name or "").split())[:64] or self.role

    @cached_property
    def spans(self) -> list[tuple[int, int]]:
        """Where each piece starts and ends. A piece ends with a sentence where it can."""
        text, spans, start = self.text, [], 0
        while len(text[start : start + _WHOLE + 1].encode(errors="replace")) > _WHOLE:
            head = text[start : start + _PIECE].encode(errors="replace")[:_PIECE].decode(errors="ignore")
            ends = (found.end() for pattern in _BREAKS if (found := pattern.match(head)))
            spans.append((start, start + next((end for end in ends if end > len(head) // 3), len(head))))
            start = spans[-1][1]
        return [*spans, (start, len(text))] if text.strip() else []

    def piece(self, index: int) -> str:
        return self.text[slice(*self.spans[index])]


def passage_of(message: BaseMessage) -> Passage:
    text = str(message.text)
    if isinstance(message, AIMessage):
        calls = (
            f"[called {c['name']} {json.dumps(c['args'], ensure_ascii=False, default=str)}]" for c in message.tool_calls
        )
        text = " ".join(filter(None, [text, *calls]))
    elif isinstance(message, ToolMessage) and not isinstance(message.content, str):
        data = (block for block in message.content if isinstance(block, dict) and block.get("type") in (None, "json"))
        text += "".join(json.dumps(block, ensure_ascii=False, default=str) for block in data)
    created_at = _moment(message.response_metadata.get("created_at"))
    return Passage(text, _role(message), message.name, created_at, message.id)


def logged_passage(entry: Entry) -> Passage:
    passage = passage_of(entry.message)
    passage.created_at = passage.created_at or entry.created_at
    passage.id = passage.id or f"log:{entry.id}"
    passage.thread_id, passage.row = entry.session_id, entry.id
    return passage


class Reader:
    """KeyedLock messages into passages. One that it has seen lately gives the very same passage, at little cost."""

    def __init__(self, counter: TokenCounter) -> None:
        self._counter = counter
        self._recent: dict[Hashable, Passage] = {}
        self._older: dict[Hashable, Passage] = {}
        self._bytes = 0

    def read(self, messages: Sequence[BaseMessage]) -> list[Passage]:
        if self._bytes > _REMEMBERED_BYTES:
            self._older, self._recent, self._bytes = self._recent, {}, 0
        passages = []
        for message in messages:
            fields = message.__dict__
            content, created_at = fields["content"], fields["response_metadata"].get("created_at")
            extras = fields.get("tool_calls") or fields.get("tool_call_id") or fields.get("role")
            key = (
                type(message),
                content if type(content) is str else (repr(content),),
                fields["id"],
                fields["name"],
                created_at and str(created_at),
                repr(extras) if extras else None,
                len(fields["additional_kwargs"]),
            )
            passages.append(self._recent.get(key) or self._learn(key, message))
        return passages

    def _learn(self, key: Hashable, message: BaseMessage) -> Passage:
        if not (passage := self._older.get(key)):
            passage = passage_of(message)
            passage.cost = self._counter([message])
        self._recent[key] = passage
        self._bytes += 600 + len(str(message.content))
        return passage


def _role(message: BaseMessage) -> str:
    """SYSTEM is for whatever is sent as it is, and never recalled."""
    named = getattr(message, "role", None)
    if not is_logged(message):
        return SYSTEM
    if isinstance(message, HumanMessage) or named in ("user", "human"):
        is_result = any(isinstance(b, dict) and b.get("type") == "tool_result" for b in message.content[:64])
        return TOOL if is_result else USER
    return TOOL if isinstance(message, ToolMessage) or message.type == "function" or named == "tool" else ASSISTANT


def _moment(value: object) -> datetime | None:
    """ISO 8601, or the seconds since 1970 that some providers put under the same key."""
    with suppress(ValueError, OverflowError, OSError):
        moment = (
            datetime.fromtimestamp(value, UTC) if isinstance(value, int | float) else datetime.fromisoformat(str(value))
        )
        return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return None
