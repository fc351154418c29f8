"""Removing messages with all that was derived from them. Deletion, expiry and middleware's redactions all come here.

A message leaves a placeholder in the log and in each checkpoint, so that its thread goes on, and a tombstone, so
that it does not come back.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage
from langgraph.checkpoint.serde.base import SerializerProtocol

from langgraph_trimemory.checkpoint import tables as checkpoint_tables
from langgraph_trimemory.checkpoint.rewriting import rewrite
from langgraph_trimemory.db import Transaction
from langgraph_trimemory.memory.control import tool_calls
from langgraph_trimemory.memory.control.user_tables import user_tables
from langgraph_trimemory.memory.notes.note import Noted
from langgraph_trimemory.memory.notes.store import NoteStore
from langgraph_trimemory.memory.owners import LockedThread, threads_of
from langgraph_trimemory.memory.profile.slots import Slots
from langgraph_trimemory.memory.profile.sources import Source, came_from
from langgraph_trimemory.memory.recall.indexes import IndexCache
from langgraph_trimemory.memory.recall.passages import USER, logged_passage
from langgraph_trimemory.memory.sessions import messages
from langgraph_trimemory.memory.sessions.codec import Codec, message_to_json
from langgraph_trimemory.memory.sessions.failures import Failures
from langgraph_trimemory.memory.sessions.marks import Mark, mark
from langgraph_trimemory.memory.sessions.messages import Entry
from langgraph_trimemory.memory.sessions.placeholders import DELETED_SENTENCE, is_placeholder, without_sentence
from langgraph_trimemory.memory.sessions.redaction import Redaction
from langgraph_trimemory.memory.sessions.tombstones import Reason, Tombstone, placeholder_for


class Holders(NamedTuple):
    """All that may hold a message, or something made of one."""

    serde: SerializerProtocol
    codec: Codec
    indexes: IndexCache
    notes: NoteStore
    slots: Slots
    failures: Failures


@dataclass
class Doomed:
    """What is to go from one thread."""

    reason: Reason
    rows: Collection[int] = ()
    unlogged: Sequence[BaseMessage] = ()  # as a graph's state has them, whether or not the log does
    calls: Collection[str] = ()  # the ids of tool calls, which go with their results
    sentence: str | None = None  # the part of each message that goes, if not all of it

    def replacement(self, message: BaseMessage) -> BaseMessage:
        if self.sentence and self.sentence != message.text.strip():
            return without_sentence(message, self.sentence)
        return placeholder_for(message, self.reason)

    def has_call_of(self, message: BaseMessage) -> bool:
        if isinstance(message, AIMessage):
            return any(call["id"] in self.calls for call in message.tool_calls)
        return isinstance(message, ToolMessage) and message.tool_call_id in self.calls


@dataclass
class _Matcher:
    """Finds the doomed messages wherever else they are stored, and notes the ids that they have there."""

    doomed: Doomed
    rows: dict[int, int | None]  # by the key of each doomed message
    ids: set[tuple[int, str | None]]  # their keys and ids
    spared: set[tuple[int, str | None]]  # and those of other messages with the same words
    found: list[Tombstone] = field(default_factory=list)

    def __call__(self, message: BaseMessage, is_current: bool) -> BaseMessage:
        given = mark(message)
        is_named = given[:2] in self.ids or self.doomed.has_call_of(message)
        is_alike = given.key in self.rows and (given.id is None or given[:2] not in self.spared)
        if is_placeholder(message) or not (is_named or is_alike):
            return message
        self.found.append(Tombstone(given.key, given.id, self.rows.get(given.key), self.doomed.reason))
        return self.doomed.replacement(message)


class Removal:
    """Removals for one owner, in one transaction. `finish` must follow."""

    def __init__(self, holders: Holders, tx: Transaction, owner: str | None) -> None:
        self._holders, self._tx, self._owner = holders, tx, owner
        self._sources = holders.indexes.sources
        self._rows: defaultdict[str, list[int]] = defaultdict(list)  # by thread, those that have changed
        self._ids: list[str] = []  # of the messages and notes that the memory's own tools may have repeated
        self._words: list[Source] = []  # the user's
        self.removed: Counter[str] = Counter()

    def remove(self, thread_id: str, doomed: Doomed) -> None:
        """From the thread, and from the copies that were made of it."""
        originals = self._remove_from(thread_id, doomed, is_copy=False)
        if self._owner is not None and originals and doomed.reason != Reason.WITHDRAWN:
            theirs = [thread.thread_id for thread in threads_of(self._tx, self._owner)]
            for copy_id in checkpoint_tables.copies(self._tx, thread_id, theirs):
                self._remove_from(copy_id, replace(doomed, rows=(), unlogged=originals), is_copy=True)

    def remove_from_log(self, thread_id: str, entries: Sequence[Entry]) -> None:
        with self._sources.owners.locked(thread_id) as thread:
            self._replace_rows(thread, entries, Doomed(Reason.WITHDRAWN))
            thread.note_removal()

    def remove_notes(self, notes: Sequence[Noted]) -> None:
        self._holders.notes.tables.delete(self._tx, notes)
        self._ids += [note.id for note in notes]
        self._words += [Source(note.text, {note.id}) for note in notes if note.message is None]
        self.removed["notes"] += sum(note.is_sure for note in notes)

    def finish(self) -> None:
        if self._owner is not None:
            self._remove_learned(self._owner)
            for thread_id, calls in tool_calls.take(self._tx, self._owner, self._ids).items():
                self.remove(thread_id, Doomed(Reason.REPEATED, calls=calls))
        if self._rows:
            self.removed["chunks"] += self._holders.indexes.erase_rows(self._tx, self._owner, self._rows)

    def _remove_from(self, thread_id: str, doomed: Doomed, *, is_copy: bool) -> list[BaseMessage]:
        """Returns the messages as they were."""
        with self._sources.owners.locked(thread_id) as thread:
            entries = [entry for entry in self._sources.log.entries(thread_id, forks=True) if not entry.deleted]
            marks = {entry.id: mark(entry.message) for entry in entries}
            chosen = _with_copies(entries, marks, doomed)
            originals = [*(entry.message for entry in chosen), *doomed.unlogged]
            rows: dict[int, int | None] = dict.fromkeys(mark(message).key for message in doomed.unlogged)
            rows |= {marks[entry.id].key: entry.id for entry in chosen}
            logged = [Tombstone(*marks.pop(entry.id)[:2], entry.id, doomed.reason) for entry in chosen]
            spared = {each[:2] for each in marks.values() if each.key in rows}

            matcher = _Matcher(doomed, rows, {mark(message)[:2] for message in originals}, spared)
            self._redact(thread, Redaction(matcher, _texts(originals, doomed), _calls(originals, doomed)))
            self._replace_rows(thread, chosen, doomed)
            if not is_copy:  # a run that is under way may yet store these
                for message in doomed.unlogged:
                    matcher(message, True)
            if logged or matcher.found:
                others = [Tombstone(key, message_id, None, Reason.SPARED) for key, message_id in spared]
                known = {each[:2] for each in logged}
                elsewhere = [each for each in matcher.found if each[:2] not in known]
                self._sources.log.tombstones.add(thread, [*logged, *elsewhere, *others])
        return originals

    def _redact(self, thread: LockedThread, redaction: Redaction) -> None:
        holders = self._holders
        self.removed["checkpointed_values"] += rewrite(thread.tx, thread.id, holders.serde, redaction)
        self.removed["errors"] += holders.failures.redact(thread.tx, thread.id, redaction)
        if self._owner is not None:
            for table in user_tables(thread.tx):
                self.removed[table.name] += table.redact(thread.tx, holders.codec, self._owner, redaction)

    def _replace_rows(self, thread: LockedThread, entries: Sequence[Entry], doomed: Doomed) -> None:
        texts = {}
        for entry in entries:
            new = doomed.replacement(entry.message)
            messages.replace(thread.tx, entry.id, self._holders.codec.dumps(message_to_json(new), strict=False))
            texts[entry.id] = "" if is_placeholder(new) else new.text
            self.removed["sentences" if texts[entry.id] else "messages"] += entry.live or entry.id in doomed.rows
            self._rows[thread.id].append(entry.id)
            self._ids.append(entry.message_id)
            if (passage := logged_passage(entry)).role == USER:
                self._words.append(Source(doomed.sentence or passage.text, {entry.message_id, entry.message.id}))
        self._update_notes(entries, texts, doomed.reason)

    def _update_notes(self, entries: Sequence[Entry], texts: Mapping[int, str], reason: Reason) -> None:
        """A note goes with its sentence, or follows it. One that the application has corrected never expires."""
        before = {entry.id: logged_passage(entry).text for entry in entries}
        gone, moved, taken = [], [], set()
        for note in self._holders.notes.tables.of_messages(self._tx, list(texts)):
            row = note.message or 0
            sentence = before[row][slice(*note.span)]
            start = texts[row].find(sentence)
            if start >= 0 and (row, start) not in taken:
                taken.add((row, start))
                moved.append(replace(note, span=(start, start + len(sentence))))
            elif reason == Reason.EXPIRED and note.author == "application":
                moved.append(replace(note, message=None, span=(0, 0), thread_id=None))
            else:
                gone.append(note)
        self.remove_notes(gone)
        self._holders.notes.tables.move(self._tx, moved)

    def _remove_learned(self, owner: str) -> None:
        """The profile's facts, and the notes that an extractor took from words which it was not given a row for."""
        if not self._words:
            return
        loose = [note for note in self._holders.notes.stored(owner) if note.message is None and note.author == "user"]
        self.remove_notes([note for note in loose if any(note.text in each.text for each in self._words)])
        self.removed["profile"] += self._holders.slots.unlearn(owner, came_from(self._words))


class Remover:
    def __init__(self, holders: Holders) -> None:
        self._holders = holders
        self._sources = holders.indexes.sources

    @contextmanager
    def removing(self, user_id: str | None, thread_id: str | None = None) -> Iterator[Removal]:
        """All or nothing, under the lock of the user, or with no user, of the thread."""
        with self._sources.owners.locked_archive(user_id, thread_id) as (tx, owner):
            removal = Removal(self._holders, tx, owner)
            yield removal
            removal.finish()

    def withdraw(self, thread_id: str, rows: Collection[int], *, everywhere: bool = True) -> None:
        """Remove replies that were logged, and that middleware then redacted or blocked.

        Without `everywhere` only the log loses them, and they may come again. That is for a caller who has not seen
        the graph's own state.
        """
        with self.removing(None, thread_id) as removal:
            entries = [entry for entry in self._sources.log.by_id(list(rows)) if not entry.deleted]
            if everywhere:
                removal.remove(thread_id, Doomed(Reason.WITHDRAWN, rows))
            elif entries:
                removal.remove_from_log(thread_id, entries)
            first = next((entry for entry in entries if entry.live), None)
            if first:
                self._sources.log.rewind(thread_id, first.parent_id, user_id=None)

    def redact_checkpoints(self, thread_id: str) -> None:
        """Apply the thread's tombstones to what its checkpoints have stored already."""
        with self._sources.owners.locked(thread_id) as thread:
            removed = self._sources.log.tombstones.of_thread(thread)
            rewrite(thread.tx, thread.id, self._holders.serde, Redaction(removed.in_state))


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


def _texts(originals: Sequence[BaseMessage], doomed: Doomed) -> dict[str, str]:
    """What may have been copied out of these messages into other values, and what replaces it there.

    A tool's result is left out, since the state may hold the same for the application's own reasons, such as a file.
    """
    if doomed.sentence:
        return {doomed.sentence: DELETED_SENTENCE}
    if doomed.reason == Reason.WITHDRAWN:
        return {}
    spoken = [message for message in originals if not isinstance(message, ToolMessage)]
    return {str(message.text): str(doomed.replacement(message).text) for message in spoken}


def _calls(originals: Sequence[BaseMessage], doomed: Doomed) -> list[ToolCall]:
    if doomed.reason == Reason.WITHDRAWN:  # middleware may have changed only the text, and let the calls stand
        return []
    return [call for message in originals if isinstance(message, AIMessage) for call in message.tool_calls]
