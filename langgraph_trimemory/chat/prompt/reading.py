"""A call's messages as passages, with what each costs. A message that was seen lately is not read again."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from langchain_core.messages import BaseMessage

from langgraph_trimemory.caches import erasable
from langgraph_trimemory.chat.prompt.counting import TokenCounter
from langgraph_trimemory.memory.log.passages import Passage, passage_of

_REMEMBERED_BYTES = 32 << 20


class Reading(NamedTuple):
    passages: list[Passage]
    costs: list[int]  # in tokens


class Reader:
    """An equal message gives the very same passage, which is how an index knows what it has seen."""

    def __init__(self, counter: TokenCounter) -> None:
        self._counter = counter
        self._recent: dict[Hashable, tuple[Passage, int]] = {}
        self._older: dict[Hashable, tuple[Passage, int]] = {}
        self._bytes = 0
        erasable(self)

    def clear(self) -> None:
        self._recent, self._older, self._bytes = {}, {}, 0

    def read(self, messages: Sequence[BaseMessage]) -> Reading:
        if self._bytes > _REMEMBERED_BYTES:
            self._older, self._recent, self._bytes = self._recent, {}, 0
        reading = Reading([], [])
        for message in messages:
            key = _key(message)
            passage, cost = self._recent.get(key) or self._learn(key, message)
            reading.passages.append(passage)
            reading.costs.append(cost)
        return reading

    def _learn(self, key: Hashable, message: BaseMessage) -> tuple[Passage, int]:
        read = self._recent[key] = self._older.get(key) or (passage_of(message), self._counter([message]))
        self._bytes += 600 + len(str(message.content))
        return read


def _key(message: BaseMessage) -> Hashable:
    """All that a passage and a cost depend on. This runs for every message of every call, so it avoids pydantic."""
    fields = vars(message)
    content = fields["content"]
    created_at = fields["response_metadata"].get("created_at")
    extras = fields.get("tool_calls") or fields.get("tool_call_id") or fields.get("role")
    return (
        type(message),
        content if type(content) is str else (repr(content),),
        fields["id"],
        fields["name"],
        created_at and str(created_at),
        repr(extras) if extras else None,
        len(fields["additional_kwargs"]),
    )
