"""The messages of a call, and a window on them: which are sent, and which of those are shortened."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

from langchain_core.messages import AIMessage, BaseMessage, ToolCall

from langgraph_trimemory.chat.prompt.counting import count_text
from langgraph_trimemory.chat.prompt.reading import MessageReader
from langgraph_trimemory.chat.prompt.record import WindowRecord
from langgraph_trimemory.chat.providers.blocks import Block, blocks_in, with_content
from langgraph_trimemory.chat.providers.citations import has_citations, sources_in, with_true_citations
from langgraph_trimemory.chat.providers.results import answered_call
from langgraph_trimemory.chat.providers.server_tools import awaited_calls, moved_calls, server_calls
from langgraph_trimemory.chat.providers.shortening import detached, shortened, with_text_before
from langgraph_trimemory.chat.providers.system_messages import in_sending_order
from langgraph_trimemory.memory.log.passages import APPLICATION, ASSISTANT, SYSTEM, TOOL, USER, on_one_line

_NAMED_TOOLS = 5
_WORK_TURNS = 12  # the work is taken to be over when so many turns have used no tool


@dataclass(frozen=True)
class Window:
    """What a compaction left of the first `length` messages. Later ones are sent whole, so the default is all."""

    length: int = 0
    kept: Sequence[int] = ()  # ascending, the system's aside
    clipped: Mapping[int, int] = field(default_factory=dict)  # the characters that are left of each

    @classmethod
    def from_record(cls, record: WindowRecord, given: int) -> "Window":
        """Return the window that was recorded for a call of `given` messages."""
        length = min(record.length, given)
        kept = {index for start, stop in record.kept[:given] for index in range(start, min(stop, length))}
        return cls(length, sorted(kept), dict(record.clipped))

    def to_record(self) -> WindowRecord:
        """Return the window as a reply stores it, with runs of indexes as ranges."""
        ranges: list[tuple[int, int]] = []
        for index in self.kept:
            if ranges and ranges[-1][1] == index:
                ranges[-1] = (ranges[-1][0], index + 1)
            else:
                ranges.append((index, index + 1))
        return WindowRecord(length=self.length, kept=ranges, clipped=list(self.clipped.items()))


class History:
    """The messages of one call, with the passage and the cost in tokens of each.

    A turn runs from one of the user's messages to the next, and a step from one reply to the next.
    """

    def __init__(
        self, messages: Sequence[BaseMessage], reader: MessageReader, members: Mapping[int, str] | None = None
    ) -> None:
        """`members` says, in a shared thread, in whose turn the message of each index was written."""
        self.messages, self.counter = messages, reader.counter
        self.passages, self.costs = reader.read(messages)
        self.given_tokens = sum(self.costs)
        self._senders: dict[int, str] = {}  # the line that starts each message of a member
        for index, member in (members or {}).items():
            if self.passages[index].role == USER:
                self._senders[index] = f"[From {on_one_line(member)}]"
                self.costs[index] += self._sender_cost(index)
        self.systems: list[int] = []  # with all else that is always sent, and never recalled
        self.spoken: list[int] = []
        self.turn_starts: list[int] = []
        for index, passage in enumerate(self.passages):
            (self.systems if passage.role == SYSTEM else self.spoken).append(index)
            if passage.role == USER:
                self.turn_starts.append(index)
        if not self.turn_starts:  # a task that an agent was handed
            self.turn_starts = [index for index in self.spoken if self.passages[index].role == APPLICATION][-1:]
        self.question = self.turn_starts[-1] if self.turn_starts else None
        self.excerpted: int | None = None  # the index of a message that is sent only in part

    def send_excerpt(self, index: int, excerpt: BaseMessage) -> None:
        """Have this sent in place of the message. Its passage stays whole, as the log has it."""
        self.messages = [*self.messages[:index], excerpt, *self.messages[index + 1 :]]
        self.costs[index], self.excerpted = self.counter([excerpt]) + self._sender_cost(index), index

    def _sender_cost(self, index: int) -> int:
        """Count the tokens of the line that names the message's member, if it has one."""
        return math.ceil(count_text(f"{self._senders[index]}\n\n", self.counter)) if index in self._senders else 0

    def __len__(self) -> int:
        return len(self.messages)

    @property
    def is_in_loop(self) -> bool:
        """Whether the model has already replied in the current turn, and is being called again."""
        return any(passage.role == ASSISTANT for passage in self.passages[self.question or 0 :])

    @cached_property
    def is_working(self) -> bool:
        """Whether a recent turn has used tools. The memory's own do not count."""
        if not self.turn_starts:
            return False
        recent = self.passages[self.turn_starts[-_WORK_TURNS:][0] :]
        return any(passage.role == TOOL and passage.is_recalled for passage in recent)

    def spoken_between(self, start: int, stop: int) -> list[int]:
        """Return the indexes in this range, the system's aside."""
        return [index for index in range(start, stop) if self.passages[index].role != SYSTEM]

    def turn_start_before(self, index: int) -> int | None:
        """Return the index at which the last turn before this message starts, if there is one."""
        place = bisect_left(self.turn_starts, index)
        return self.turn_starts[place - 1] if place else None

    def steps(self, turn: Sequence[int]) -> tuple[list[int], list[list[int]]]:
        """Split a turn into its opening and its steps, each of which is a reply with the results of its calls."""
        starts = [at for at, index in enumerate(turn) if self.passages[index].role == ASSISTANT]
        opening = turn[: starts[0]] if starts else turn
        return list(opening), [list(turn[first:last]) for first, last in pairwise([*starts, len(turn)])]

    def shortened(self, index: int, length: int) -> BaseMessage:
        """Return the message of this index, cut to `length` characters."""
        call = self.call_of(index)
        return shortened(detached(self.messages[index]), length, call["name"] if call else None)

    def call_of(self, index: int) -> ToolCall | None:
        """Return the call whose result this message is, if it is one."""
        call_id = answered_call(self.messages[index])
        if call_id is None:
            return None
        for earlier in range(index - 1, -1, -1):
            reply = self.messages[earlier]
            if isinstance(reply, AIMessage):
                return next((call for call in reply.tool_calls if call["id"] == call_id), None)
        return None

    def cost(self, indexes: Iterable[int], clipped: Mapping[int, int]) -> int:
        """Count the tokens of these messages, of which those in `clipped` are shortened."""
        return sum(
            self.counter([self.shortened(index, clipped[index])]) if index in clipped else self.costs[index]
            for index in indexes
        )

    def moved_cost(self, kept: Sequence[int]) -> int:
        """Count the tokens of the server tools' calls that these messages need from others, if only they are kept."""
        return sum(self.counter([AIMessage([*calls])]) for calls in self._moved_calls(kept).values())

    def sent(self, window: Window, end: int) -> list[int]:
        """Return the indexes that the window sends of the first `end` messages, the system's aside."""
        return [*(index for index in window.kept if index < end), *self.spoken_between(window.length, end)]

    def whole(self, window: Window) -> list[int]:
        """Return the indexes of the messages that the window sends uncut."""
        return [
            index for index in self.sent(window, len(self)) if index not in window.clipped and index != self.excerpted
        ]

    def window_cost(self, window: Window) -> int:
        """Count the tokens of all that the window sends."""
        notices = sum(count_text(f"{text}\n\n", self.counter) for text in self._notices(window).values())
        return (
            self.cost(self.sent(window, len(self)), window.clipped) + self.moved_cost(window.kept) + math.ceil(notices)
        )

    def render(self, window: Window, end: int, additions: Mapping[int, str]) -> list[BaseMessage]:
        """Return the prompt for the first `end` messages. Each addition starts the message of its index."""
        messages = self._compacted(window)
        for index in range(window.length, end):
            messages[index] = self.messages[index]
        notices = self._notices(window)
        prompt = []
        for index, message in messages.items():
            if text := "\n".join(filter(None, [additions.get(index), notices.get(index), self._senders.get(index)])):
                message = with_text_before(message, text)
            prompt.append(message)
        return prompt

    def _compacted(self, window: Window) -> dict[int, BaseMessage]:
        """Return what is sent of the messages up to the last compaction, by index and in order.

        No later message bears on it, so it is the same in each prompt until the next compaction.
        """
        indexes = sorted({*window.kept, *(index for index in self.systems if index < window.length)})
        moved = self._moved_calls(window.kept)
        messages: dict[int, BaseMessage] = {}
        for index in in_sending_order(indexes, self.messages):
            if index in window.clipped:
                message = self.shortened(index, window.clipped[index])
            else:
                message = detached(self.messages[index])
            if index in moved:
                message = with_content(message, [*moved[index], *blocks_in(message.content)])
            if has_citations(message):
                given = sources_in([each.content for each in self.messages[: index + 1]])
                sent = sources_in([each.content for each in (*messages.values(), message)])
                message = with_true_citations(message, list(given), list(sent))
            messages[index] = message
        return messages

    def _moved_calls(self, kept: Sequence[int]) -> dict[int, list[Block]]:
        """Return the server tools' calls that each kept reply needs from replies that are left out, by its index."""
        messages = {index: self.messages[index] for index in kept}
        return moved_calls(messages, self._server_calls) if any(map(awaited_calls, messages.values())) else {}

    @cached_property
    def _server_calls(self) -> dict[str, Block]:
        """Every call of a server tool, by its id."""
        calls: dict[str, Block] = {}
        for message in self.messages:
            calls |= server_calls(message)
        return calls

    def _notices(self, window: Window) -> dict[int, str]:
        """Return a line for each turn that has lost whole steps, by the index of its request."""
        kept, notices = set(window.kept), {}
        for start, stop in pairwise([*self.turn_starts, len(self)]):
            if start not in kept:
                continue
            tools: Counter[str] = Counter()
            for index in range(start, min(stop, window.length)):
                message = self.messages[index]
                if index not in kept and isinstance(message, AIMessage):
                    tools.update(call["name"] for call in message.tool_calls)
            if tools:
                listed = ", ".join(f"{name} ({count})" for name, count in tools.most_common(_NAMED_TOOLS))
                notices[start] = (
                    f"[Your earliest tool calls for this request are left out to save room: {listed}. "
                    "Call a tool again to see its result, if that is safe to repeat.]"
                )
        return notices
