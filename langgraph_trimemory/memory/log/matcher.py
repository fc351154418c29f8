"""Knowing the messages that a removal takes from one thread, wherever they are stored. It uses no database."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage

from langgraph_trimemory.memory.log.criteria import Criteria
from langgraph_trimemory.memory.log.marks import Mark, mark
from langgraph_trimemory.memory.log.messages import LogEntry
from langgraph_trimemory.memory.log.own_tools import NAMES, is_wordless_forget
from langgraph_trimemory.memory.log.placeholders import (
    DELETED_SENTENCE,
    is_placeholder,
    with_calls_stopped,
    without_sentence,
)
from langgraph_trimemory.memory.log.redaction import Redaction
from langgraph_trimemory.memory.log.tombstones import Reason, Tombstone, placeholder_for


class Matcher:
    """Finds the messages that meet the criteria among a thread's rows, and wherever else they are stored."""

    def __init__(self, criteria: Criteria, entries: Sequence[LogEntry]) -> None:
        self._criteria = criteria
        standing = [entry for entry in entries if not entry.deleted]
        marks = {entry.id: mark(entry.message) for entry in standing}
        self.entries = _with_copies(standing, marks, criteria)
        self.originals = [*(entry.message for entry in self.entries), *criteria.unlogged]
        self.reworded: list[BaseMessage] = []  # as the state has those that middleware reworded for the prompt
        self._unanswered = self._unanswered_calls([*(entry.message for entry in entries), *criteria.unlogged])

        self._rows: dict[int, int | None] = {}  # of the messages that go, by their key
        self._named: set[tuple[int, str | None]] = set()  # the key and the id of each
        self._logged: list[Tombstone] = []
        self._found: list[Tombstone] = []  # with the ids that they have outside the log
        for message in criteria.unlogged:
            its = mark(message)
            self._rows[its.key] = None
            self._named.add((its.key, its.id))
        for entry in self.entries:
            its = marks.pop(entry.id)
            self._rows[its.key] = entry.id
            self._named.add((its.key, its.id))
            self._logged.append(Tombstone(its.key, its.id, entry.id, criteria.reason))
        self._live_ids = {(entry.message.id, entry.message.type) for entry in self.entries if entry.live}
        self._staying = {(each.key, each.id) for each in marks.values()}

    def redaction(self, originals: Sequence[BaseMessage]) -> Redaction:
        """Return what takes the matching messages out of any value, with all that was copied out of `originals`."""
        return Redaction(self.stand_in, self._texts(originals), self._blanked_calls(originals), self._unanswered)

    def replacement(self, message: BaseMessage) -> BaseMessage:
        """Return what is left of a matching message: a placeholder, or all but one sentence."""
        sentence = self._criteria.sentence
        if sentence and sentence != message.text.strip():
            return without_sentence(message, sentence)
        return with_calls_stopped(placeholder_for(message, self._criteria.reason), self._unanswered)

    def stand_in(self, message: BaseMessage, is_current: bool = True) -> BaseMessage:
        """Return the replacement of a message that matches, and note it for a tombstone. Return any other as it is."""
        if is_placeholder(message):
            return message
        given = mark(message)
        is_named = (given.key, given.id) in self._named or self._criteria.has_call_of(message)
        if not is_named and not self._is_alike(given):
            if not self._is_reworded(message, given):
                return message
            self.reworded.append(message)
        self._found.append(Tombstone(given.key, given.id, self._rows.get(given.key), self._criteria.reason))
        return self.replacement(message)

    def tombstones(self) -> list[Tombstone]:
        """Return a tombstone for each message found so far, and one that spares each other with the same words."""
        tombstones = list(self._logged)
        logged = {(each.key, each.message_id) for each in self._logged}
        for found in self._found:
            if (found.key, found.message_id) not in logged:
                tombstones.append(found)
        if not tombstones:
            return []
        for key, message_id in self._staying:
            if key in self._rows:
                tombstones.append(Tombstone(key, message_id, None, Reason.SPARED))
        return tombstones

    def _is_alike(self, given: Mark) -> bool:
        """Return whether it has the same words, under no id or another. What was said again later has not expired."""
        if given.key not in self._rows:
            return False
        if given.id is None:
            return True
        return (given.key, given.id) not in self._staying and self._criteria.reason != Reason.EXPIRED

    def _is_reworded(self, message: BaseMessage, given: Mark) -> bool:
        """Return whether it has the id of a matching row, and other words."""
        if self._criteria.reason == Reason.WITHDRAWN or given.id is None or (given.key, given.id) in self._staying:
            return False
        return (given.id, message.type) in self._live_ids and _has_sentence(message, self._criteria)

    def _texts(self, originals: Sequence[BaseMessage]) -> dict[str, str]:
        """Return each text that must go wherever it was copied, with what replaces it.

        A tool's result is left out, since the state may hold the same for its own reasons, such as a file.
        """
        if self._criteria.sentence:
            return {self._criteria.sentence: DELETED_SENTENCE}
        if self._criteria.reason == Reason.WITHDRAWN:
            return {}
        texts = {}
        for message in originals:
            if not isinstance(message, ToolMessage):
                texts[str(message.text)] = str(self.replacement(message).text)
        return texts

    def _blanked_calls(self, originals: Sequence[BaseMessage]) -> list[ToolCall]:
        """Return the tool calls that lose their arguments wherever they were copied."""
        if self._criteria.reason == Reason.WITHDRAWN:  # middleware may have changed the text alone
            return []
        calls = []
        for message in originals:
            if isinstance(message, AIMessage):
                calls += message.tool_calls
        if self._criteria.reason == Reason.REPEATED:
            return [call for call in calls if call["name"] in NAMES and not is_wordless_forget(call)]
        return calls

    def _unanswered_calls(self, thread: Sequence[BaseMessage]) -> set[str | None]:
        """Return the ids of the blanked calls that have yet to run.

        The memory's own tools are left out: none of them runs without arguments.
        """
        waiting: set[str | None] = set()
        for message in thread:
            if isinstance(message, AIMessage):
                waiting.update(call["id"] for call in message.tool_calls)
            elif isinstance(message, ToolMessage):
                waiting.discard(message.tool_call_id)
        blanked = {call["id"] for call in self._blanked_calls(self.originals) if call["name"] not in NAMES}
        return waiting & blanked


class Originals:
    """Messages that were removed from one thread, to be looked for in the threads that were copied from it."""

    def __init__(self, messages: Iterable[BaseMessage]) -> None:
        self._by_mark: dict[Mark, BaseMessage] = {}
        for message in messages:
            its = mark(message)
            self._by_mark[its] = message
            self._by_mark.setdefault(its._replace(id=None), message)  # as a run's input may have it

    def __bool__(self) -> bool:
        return bool(self._by_mark)

    def among(self, held: Iterable[BaseMessage]) -> list[BaseMessage]:
        """Return the original of each of these messages that has one."""
        return [self._by_mark[each] for each in dict.fromkeys(map(mark, held)) if each in self._by_mark]


def _with_copies(entries: Sequence[LogEntry], marks: Mapping[int, Mark], criteria: Criteria) -> list[LogEntry]:
    """Return the rows that the criteria name, and the other rows of the same messages.

    A message has several rows when a branch repeats what followed its edit.
    """
    if criteria.reason in (Reason.WITHDRAWN, Reason.EXPIRED):  # each row is judged by itself
        return [entry for entry in entries if entry.id in criteria.rows]
    named = _named(entries, marks, criteria)
    rows = {entry.id for entry in named}
    keys = {marks[row].key for row in rows}
    ids = {marks[row].id for row in rows} - {None}
    of_abandoned = {(marks[entry.id].key, entry.created_at) for entry in named if not entry.live}

    def is_copy(entry: LogEntry) -> bool:
        its = marks[entry.id]
        if entry.live:
            return (its.key, entry.created_at) in of_abandoned or (its.key in keys and its.id in ids)
        is_draft = its.id in ids and _has_sentence(entry.message, criteria)
        return its.key in keys or is_draft

    return [entry for entry in entries if entry.id in rows or is_copy(entry)]


def _named(entries: Collection[LogEntry], marks: Mapping[int, Mark], criteria: Criteria) -> list[LogEntry]:
    """Return the rows that the criteria name by their number, by their message or by a call."""
    unlogged = {mark(message) for message in criteria.unlogged}
    named = []
    for entry in entries:
        if entry.id in criteria.rows or marks[entry.id] in unlogged or criteria.has_call_of(entry.message):
            named.append(entry)
    return named


def _has_sentence(message: BaseMessage, criteria: Criteria) -> bool:
    """Return whether the message holds the sentence that goes. Any does if whole messages go."""
    return not criteria.sentence or criteria.sentence in message.text
