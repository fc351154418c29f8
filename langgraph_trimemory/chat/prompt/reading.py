"""A call's messages as passages, with what each costs. A message that was seen lately is not read again."""

from collections.abc import Hashable, Sequence

from langchain_core.messages import BaseMessage

from langgraph_trimemory.caches import erasable
from langgraph_trimemory.chat.prompt.counting import TokenCounter
from langgraph_trimemory.memory.log.passages import Passage, passage_of

_REMEMBERED_BYTES = 32 << 20


class MessageReader:
    """Reads messages. An equal message gives the very same passage, by which an index knows that it has seen it."""

    def __init__(self, counter: TokenCounter) -> None:
        self.counter = counter
        self._recent: dict[Hashable, tuple[Passage, int]] = {}
        self._older: dict[Hashable, tuple[Passage, int]] = {}
        self._bytes = 0
        erasable(self)

    def clear(self) -> None:
        """Forget every message."""
        self._recent, self._older, self._bytes = {}, {}, 0

    def read(self, messages: Sequence[BaseMessage]) -> tuple[list[Passage], list[int]]:
        """Return each message's passage, and each one's tokens."""
        if self._bytes > _REMEMBERED_BYTES:
            self._older, self._recent, self._bytes = self._recent, {}, 0
        passages, costs = [], []
        for message in messages:
            key = _key(message)
            passage, cost = self._recent.get(key) or self._learn(key, message)
            passages.append(passage)
            costs.append(cost)
        return passages, costs

    def _learn(self, key: Hashable, message: BaseMessage) -> tuple[Passage, int]:
        """Read a message that is not among the recent ones, and keep the result."""
        read = self._recent[key] = self._older.get(key) or (passage_of(message), self.counter([message]))
        self._bytes += 600 + len(str(message.content))
        return read


def _key(message: BaseMessage) -> Hashable:
    """Return all that a passage and a cost depend on. It runs for each message of each call, so it avoids pydantic."""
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
