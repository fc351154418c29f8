"""What a removal takes from one thread, and how it knows those messages wherever they are stored. No database here."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage

from langgraph_trimemory.memory.sessions.marks import Mark, mark
from langgraph_trimemory.memory.sessions.messages import Entry
from langgraph_trimemory.memory.sessions.own_tools import NAMES, is_own_result
from langgraph_trimemory.memory.sessions.placeholders import (
    DELETED_SENTENCE,
    is_placeholder,
    with_calls_stopped,
    without_sentence,
)
from langgraph_trimemory.memory.sessions.redaction import Redaction
from langgraph_trimemory.memory.sessions.tombstones import Reason, Tombstone, placeholder_for


@dataclass
class Doomed:
    """What is to go from one thread."""

    reason: Reason
    rows: Collection[int] = ()
    unlogged: Sequence[BaseMessage] = ()  # as a graph's state has them, whether or not the log does
    calls: Collection[str] = ()  # the ids of calls of the memory's own tools, which go with their results
    sentence: str | None = None  # the part of each message that goes, if not all of it
    kept_texts: Collection[str] = ()  # the application's own values, which stay though a message has the same words

    def has_call_of(self, message: BaseMessage) -> bool:
        """The tool's name counts too, since some models give every call the same id."""
        if isinstance(message, AIMessage):
            return any(call["id"] in self.calls and call["name"] in NAMES for call in message.tool_calls)
        return isinstance(message, ToolMessage) and message.tool_call_id in self.calls and is_own_result(message)


class Matcher:
    """Finds the doomed messages among a thread's rows, and wherever else they are stored."""

    def __init__(self, doomed: Doomed, entries: Sequence[Entry]) -> None:
        self._doomed = doomed
        standing = [entry for entry in entries if not entry.deleted]
        marks = {entry.id: mark(entry.message) for entry in standing}
        self.entries = _with_copies(standing, marks, doomed)
        self.originals = [*(entry.message for entry in self.entries), *doomed.unlogged]
        self.reworded: list[BaseMessage] = []  # as the state has those that middleware reworded for the prompt
        self._unanswered = self._unanswered_calls([*(entry.message for entry in entries), *doomed.unlogged])

        self._rows: dict[int, int | None] = dict.fromkeys(mark(message).key for message in doomed.unlogged)
        self._rows |= {marks[entry.id].key: entry.id for entry in self.entries}
        self._logged = [Tombstone(*marks.pop(entry.id)[:2], entry.id, doomed.reason) for entry in self.entries]
        self._found: list[Tombstone] = []  # with the ids that they have outside the log
        self._named = {mark(message)[:2] for message in self.originals}
        self._live_ids = {(entry.message.id, entry.message.type) for entry in self.entries if entry.live}
        self._staying = {each[:2] for each in marks.values()}

    def redaction(self, originals: Sequence[BaseMessage]) -> Redaction:
        """What takes the doomed messages out of any value, with what was copied out of these."""
        return Redaction(self.stand_in, self._texts(originals), self._blanked_calls(originals), self._unanswered)

    def replacement(self, message: BaseMessage) -> BaseMessage:
        sentence = self._doomed.sentence
        if sentence and sentence != message.text.strip():
            return without_sentence(message, sentence)
        return with_calls_stopped(placeholder_for(message, self._doomed.reason), self._unanswered)

    def stand_in(self, message: BaseMessage, is_current: bool = True) -> BaseMessage:
        if is_placeholder(message):
            return message
        given = mark(message)
        if not (given[:2] in self._named or self._doomed.has_call_of(message) or self._is_alike(given)):
            if not self._is_reworded(message, given):
                return message
            self.reworded.append(message)
        self._found.append(Tombstone(given.key, given.id, self._rows.get(given.key), self._doomed.reason))
        return self.replacement(message)

    def tombstones(self) -> list[Tombstone]:
        """Of all that it has found so far, and for the other messages with the same words."""
        known = {each[:2] for each in self._logged}
        removed = [*self._logged, *(each for each in self._found if each[:2] not in known)]
        spared = [Tombstone(*each, None, Reason.SPARED) for each in self._staying if each[0] in self._rows]
        return removed and [*removed, *spared]

    def _is_alike(self, given: Mark) -> bool:
        """The same words, under no id or another. But what was said again later has not expired."""
        if given.key not in self._rows:
            return False
        return given.id is None or (given[:2] not in self._staying and self._doomed.reason != Reason.EXPIRED)

    def _is_reworded(self, message: BaseMessage, given: Mark) -> bool:
        if self._doomed.reason == Reason.WITHDRAWN or given.id is None or given[:2] in self._staying:
            return False
        return (given.id, message.type) in self._live_ids and (self._doomed.sentence or "") in message.text

    def _texts(self, originals: Sequence[BaseMessage]) -> dict[str, str]:
        """Each with what replaces it.

        A tool's result is left out, since the state may hold the same for its own reasons, such as a file.
        """
        doomed = self._doomed
        if doomed.sentence:
            return {doomed.sentence: DELETED_SENTENCE}
        if doomed.reason == Reason.WITHDRAWN:
            return {}
        texts = {}
        for message in originals:
            if not isinstance(message, ToolMessage) and message.text not in doomed.kept_texts:
                texts[str(message.text)] = str(self.replacement(message).text)
        return texts

    def _blanked_calls(self, originals: Sequence[BaseMessage]) -> list[ToolCall]:
        if self._doomed.reason == Reason.WITHDRAWN:  # middleware may have changed the text alone
            return []
        calls = [call for message in originals if isinstance(message, AIMessage) for call in message.tool_calls]
        return [call for call in calls if self._doomed.reason != Reason.REPEATED or call["name"] in NAMES]

    def _unanswered_calls(self, thread: Sequence[BaseMessage]) -> set[str | None]:
        """The memory's own tools are left out: none of them runs without arguments."""
        waiting: set[str | None] = set()
        for message in thread:
            if isinstance(message, AIMessage):
                waiting.update(call["id"] for call in message.tool_calls)
            elif isinstance(message, ToolMessage):
                waiting.discard(message.tool_call_id)
        return waiting & {call["id"] for call in self._blanked_calls(self.originals) if call["name"] not in NAMES}


def _with_copies(entries: Sequence[Entry], marks: Mapping[int, Mark], doomed: Doomed) -> list[Entry]:
    """The doomed rows, and the other rows of the same messages: a branch repeats what followed its edit."""
    if doomed.reason in (Reason.WITHDRAWN, Reason.EXPIRED):  # each row is judged by itself
        return [entry for entry in entries if entry.id in doomed.rows]
    given = {mark(message)[:2] for message in doomed.unlogged}
    named = [
        entry
        for entry in entries
        if entry.id in doomed.rows or marks[entry.id][:2] in given or doomed.has_call_of(entry.message)
    ]
    rows = {entry.id for entry in named}
    keys = {marks[row].key for row in rows}
    ids = {marks[row].id for row in rows} - {None}
    of_abandoned = {(marks[entry.id].key, entry.created_at) for entry in named if not entry.live}

    def is_copy(entry: Entry) -> bool:
        its = marks[entry.id]
        if entry.live:
            return (its.key, entry.created_at) in of_abandoned or (its.key in keys and its.id in ids)
        is_draft = its.id in ids and (doomed.sentence or "") in entry.message.text
        return its.key in keys or is_draft

    return [entry for entry in entries if entry.id in rows or is_copy(entry)]
