"""Finding a run that used tools in the log: what was asked, which calls followed, and which reply closed it.

A run is one turn, or several if the agent had to ask or went on with what an earlier turn spoke of.

A brief request that follows a question, such as "Anything else?", counts as part of the run before it. A run that ends
on a tool's result is found only when the user writes in that thread again. Calls of the memory's own tools, and tools
that a provider runs within one reply, are no steps.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from hashlib import blake2b
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from pydantic import BaseModel, Field

from langgraph_trimemory.memory.log.messages import LogEntry
from langgraph_trimemory.memory.log.own_tools import NAMES
from langgraph_trimemory.memory.log.standing import ASSISTANT, REQUESTERS, TOOL, Visibility
from langgraph_trimemory.text.keywords import content_words

_TURNS = 12  # in one run
_STATING = 3  # of those, the most that come before the first call
_CLARIFYING = 400  # characters; a longer reply is an answer, even if it ends in a question
_IDENTIFIER = re.compile(r"\b(?=[\w-]*\d)\w[\w-]{3,}")
_BRIEF = 3  # content words; an answer with no more, such as "Yes, go ahead", asks for nothing by itself
_FAILURE = re.compile(
    r"\A\s*error\b|^Traceback \(most recent call last\)|\b(?:exit|return)[ _]?(?:code|status)\W{1,4}[1-9]",
    re.IGNORECASE | re.MULTILINE,
)
_ENDS = 2000  # characters that are looked at, from the start of a text or from its end


class Call(NamedTuple):
    """A call of a tool, as a reply makes it."""

    id: str | None
    name: str
    arguments: Mapping[str, Any]


class Step(BaseModel, frozen=True):
    """A call that had a result."""

    tool: str
    call_row: int
    call_index: int = Field(ge=0)  # among the calls of that reply
    result_row: int
    has_failed: bool
    digest: str  # of the arguments, to tell whether two runs had the same


class Outline(BaseModel, frozen=True):
    """A run, by the rows of its messages."""

    requests: list[int] = Field(min_length=1)  # the user's request, and their answers to the agent's questions
    steps: list[Step] = Field(min_length=1)
    reply: int | None  # None if the user went on after the last result

    @property
    def rows(self) -> list[int]:
        """All that it refers to, in order."""
        rows = {*self.requests, self.reply or self.requests[0]}
        for step in self.steps:
            rows |= {step.call_row, step.result_row}
        return sorted(rows)

    @property
    def stated(self) -> list[int]:
        """The requests that led to its first call, and so say what it was for."""
        return [row for row in self.requests if row < self.steps[0].call_row]

    def includes(self, other: "Outline") -> bool:
        """Return whether the other is this run, or this run as it stood at an earlier reply."""
        return other.requests[-1] in self.requests

    def renumbered(self, new: Mapping[int, int]) -> "Outline":
        """Return the outline for a log in which its rows have these new ids."""
        steps = []
        for step in self.steps:
            steps.append(step.model_copy(update={"call_row": new[step.call_row], "result_row": new[step.result_row]}))
        requests = [new[row] for row in self.requests]
        return Outline(requests=requests, steps=steps, reply=self.reply and new[self.reply])


def may_end_run(entry: LogEntry) -> bool:
    """Return whether the message ends a run if it follows a tool's result."""
    return entry.standing.author in REQUESTERS or _is_answer(entry)


def outline_of(end: LogEntry, earlier: Iterator[LogEntry]) -> Outline | None:
    """Return the run that this message ends, given those before it, newest first.

    Return None if it used only the memory's own tools, or if one of its messages may not be recalled in its scope.
    """
    turns = _turns(earlier)
    requests = [turn[0].id for turn in turns]
    entries = [entry for turn in turns for entry in turn]
    steps = _steps(entries)
    if not steps or steps[-1].result_row < requests[-1]:
        return None
    outline = Outline(requests=requests, steps=steps, reply=end.id if _is_answer(end) else None)
    rows = set(outline.rows)
    held = [entry for entry in (*entries, end) if entry.id in rows]
    for entry in held:
        if entry.standing.visibility != Visibility.RECALLABLE or entry.scope not in (None, held[-1].scope):
            return None
    return outline


def calls_in(message: BaseMessage) -> list[Call]:
    """Return the calls that a reply makes, in LangChain's form or else in Anthropic's."""
    if not isinstance(message, AIMessage):
        return []
    if message.tool_calls:
        return [Call(call["id"], call["name"], call["args"]) for call in message.tool_calls]
    calls = []
    for block in _blocks(message, "tool_use"):
        arguments = block.get("input")
        calls.append(Call(block.get("id"), str(block.get("name")), arguments if isinstance(arguments, dict) else {}))
    return calls


def asks(text: str) -> bool:
    """Return whether the text holds a question."""
    return "?" in text or "？" in text


def _turns(earlier: Iterator[LogEntry]) -> list[list[LogEntry]]:
    """Return the turns of the run, oldest first. Each starts with a message of the user's."""
    turns: list[list[LogEntry]] = []
    turn: list[LogEntry] = []
    used: set[str] = set()  # the identifiers in the calls of the later turns
    for entry in earlier:
        turn.insert(0, entry)
        if entry.standing.author not in REQUESTERS:
            continue
        if turns and not _leads_to(turn, turns[0][0], used):
            break
        turns.insert(0, turn)
        for call in (call for each in turn for call in calls_in(each.message)):
            used.update(_IDENTIFIER.findall(json.dumps(call.arguments, ensure_ascii=False, default=str)[:_ENDS]))
        turn = []
        if len(turns) == _TURNS or (len(turns) >= _STATING and not any(map(_has_acted, turns[: _STATING - 1]))):
            break
    return turns


def _leads_to(turn: Sequence[LogEntry], following: LogEntry, used: set[str]) -> bool:
    """Return whether a turn is of one task with the user's next message, after which these identifiers were used."""
    if not _is_answer(turn[-1]) or any(entry.deleted or entry.scope != following.scope for entry in turn):
        return False
    reply, said = turn[-1].message.text, following.message.text
    spoken_of = set(_IDENTIFIER.findall(f"{turn[0].message.text[:_ENDS]} {reply[:_ENDS]}"))
    if any(identifier not in said for identifier in spoken_of & used):
        return True
    if not _has_acted(turn) and len(reply) <= _CLARIFYING:
        return asks(reply)
    # "Anything else?" follows finished work, so only a bare answer goes on with that.
    return asks(reply) and not asks(said) and len(content_words(said[:_ENDS])) <= _BRIEF


def _has_acted(turn: Sequence[LogEntry]) -> bool:
    return any(entry.standing.author == TOOL for entry in turn)


def _steps(entries: Sequence[LogEntry]) -> list[Step]:
    """Pair each call of the application's tools with its result. A model may use one id again in a later reply."""
    waiting: dict[str | None, tuple[int, int, Call]] = {}
    steps = []
    for entry in entries:
        for index, call in enumerate(calls_in(entry.message)):
            if call.name not in NAMES:
                waiting[call.id] = (entry.id, index, call)
        for call_id, has_failed in _results_in(entry.message):
            if call_id in waiting:
                row, index, call = waiting.pop(call_id)
                spelled = json.dumps(call.arguments, sort_keys=True, default=str)
                digest = blake2b(spelled.encode(), digest_size=6).hexdigest()
                place = {"call_row": row, "call_index": index, "result_row": entry.id}
                steps.append(Step(tool=call.name, has_failed=has_failed, digest=digest, **place))
    return sorted(steps, key=lambda step: (step.call_row, step.call_index))


def _results_in(message: BaseMessage) -> Iterator[tuple[str | None, bool]]:
    """Yield the id of each call that the message answers, and whether that call has failed."""
    if isinstance(message, ToolMessage):
        yield message.tool_call_id, message.status == "error" or _reports_failure(message.text)
    for block in _blocks(message, "tool_result"):
        yield block.get("tool_use_id"), bool(block.get("is_error")) or _reports_failure(str(block.get("content")))


def _reports_failure(text: str) -> bool:
    return bool(_FAILURE.search(text if len(text) <= 2 * _ENDS else text[:_ENDS] + text[-_ENDS:]))


def _is_answer(entry: LogEntry) -> bool:
    return entry.standing.author == ASSISTANT and not calls_in(entry.message)


def _blocks(message: BaseMessage, kind: str) -> list[dict[str, Any]]:
    blocks = [] if isinstance(message.content, str) else message.content
    return [block for block in blocks if isinstance(block, dict) and block.get("type") == kind]
