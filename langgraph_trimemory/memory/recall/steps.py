"""A thread as an agent's work: each call of a tool with how it ended, and what was said in between."""

from dataclasses import dataclass, field
from typing import NamedTuple

from langchain_core.messages import BaseMessage

from langgraph_trimemory.memory.derived.episodes.outline import Call, calls_in
from langgraph_trimemory.memory.log.own_tools import NAMES
from langgraph_trimemory.memory.log.standing import ASSISTANT, REQUESTERS, TOOL, USER
from langgraph_trimemory.memory.log.tool_results import results_in
from langgraph_trimemory.memory.recall.retries import Attempt, attempt_of
from langgraph_trimemory.text.error_messages import error_message


class Place(NamedTuple):
    """One of the calls or the results in a message."""

    key: int  # of the message
    part: int = 0


class Step(NamedTuple):
    """A call that had a result."""

    call: Place
    result: Place
    attempt: Attempt
    error: tuple[str, ...] | None  # the words of its error, or None if it succeeded
    round: int  # steps that share this were called together, before any of their results was known


class Said(NamedTuple):
    """A message of the user's, or a reply that calls no tool."""

    key: int
    role: str


class Gap(NamedTuple):
    """A message that may not be quoted. Whatever it did is unknown, so no fix reaches across it."""

    key: int


Event = Step | Said | Gap


@dataclass
class Work:
    """The events of one thread, as far as its messages have been added."""

    events: list[Event] = field(default_factory=list)
    _waiting: dict[str | None, tuple[Place, Call]] = field(default_factory=dict)
    _round: int = 0

    def copy(self) -> "Work":
        """Return a work that can go on without changing this one."""
        return Work(list(self.events), dict(self._waiting), self._round)

    def result_keys(self) -> list[int]:
        """Return the keys of the messages that hold its steps' results."""
        return [event.result.key for event in self.events if isinstance(event, Step)]

    def add(self, key: int, message: BaseMessage, role: str, *, is_hidden: bool) -> None:
        """Take in the thread's next message."""
        calls = calls_in(message)
        if is_hidden:
            self.events.append(Gap(key))
        elif calls:
            self._round += 1
            self._waiting = {call.id: (Place(key, part), call) for part, call in enumerate(calls)}
        elif role == TOOL:
            self._add_results(key, message)
        elif role in REQUESTERS:
            self.events.append(Said(key, USER))
        elif role == ASSISTANT:
            self.events.append(Said(key, role))

    def _add_results(self, key: int, message: BaseMessage) -> None:
        for part, result in enumerate(results_in(message)):
            if result.call_id in self._waiting:
                place, call = self._waiting.pop(result.call_id)
                if call.name not in NAMES:
                    error = error_message(result.text).words if result.has_failed else None
                    attempt = attempt_of(call.name, call.arguments)
                    self.events.append(Step(place, Place(key, part), attempt, error, self._round))
