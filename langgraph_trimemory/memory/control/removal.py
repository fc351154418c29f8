"""Removing messages with all that was derived from them. Deletion, expiry and middleware's redactions all come here.

A message leaves a placeholder in the log and in each checkpoint, so that its thread goes on, and a tombstone, so
that it does not come back.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from langchain_core.messages import BaseMessage
from langgraph.checkpoint.serde.base import SerializerProtocol

from langgraph_trimemory.checkpoint import tables as checkpoint_tables
from langgraph_trimemory.checkpoint.rewriting import rewrite
from langgraph_trimemory.db import Transaction
from langgraph_trimemory.memory.control import tool_calls
from langgraph_trimemory.memory.control.doomed import Doomed, Matcher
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
from langgraph_trimemory.memory.sessions.messages import Entry
from langgraph_trimemory.memory.sessions.own_tools import saved_texts
from langgraph_trimemory.memory.sessions.placeholders import is_placeholder
from langgraph_trimemory.memory.sessions.redaction import Redaction
from langgraph_trimemory.memory.sessions.tombstones import Reason
from langgraph_trimemory.text.keywords import content_words


class Holders(NamedTuple):
    """All that may hold a message, or something made of one."""

    serde: SerializerProtocol
    codec: Codec
    indexes: IndexCache
    notes: NoteStore
    slots: Slots
    failures: Failures


class Removal:
    """Removals for one owner, in one transaction. `finish` must follow."""

    def __init__(self, holders: Holders, tx: Transaction, owner: str | None) -> None:
        self._holders, self._tx, self._owner = holders, tx, owner
        self._sources = holders.indexes.sources
        self._rows: defaultdict[str, list[int]] = defaultdict(list)  # by thread, those that have changed
        self._ids: list[str] = []  # of the messages and notes that the memory's own tools may have repeated
        self._words: list[Source] = []  # the user's
        self.deleted_words: set[str] = set()  # of those, the content words that the user has asked to have deleted
        self.removed: Counter[str] = Counter()

    def remove(self, thread_id: str, doomed: Doomed) -> list[BaseMessage]:
        """From the thread, and from the copies that were made of it. Returns the messages as they were."""
        originals = self._remove_from(thread_id, doomed, is_copy=False)
        if self._owner is not None and originals and doomed.reason != Reason.WITHDRAWN:
            theirs = [thread.thread_id for thread in threads_of(self._tx, self._owner)]
            for copy_id in checkpoint_tables.copies(self._tx, thread_id, theirs):
                self._remove_from(copy_id, replace(doomed, rows=(), unlogged=originals), is_copy=True)
        return originals

    def remove_from_log(self, thread_id: str, entries: Sequence[Entry]) -> None:
        with self._sources.owners.locked(thread_id) as thread:
            doomed = Doomed(Reason.WITHDRAWN, {entry.id for entry in entries})
            self._replace_rows(thread, Matcher(doomed, entries), doomed)
            thread.note_removal()

    def remove_notes(self, notes: Sequence[Noted]) -> None:
        self._holders.notes.tables.delete(self._tx, notes)
        self._ids += [note.id for note in notes]
        self._words += [Source(note.text, {note.id}) for note in notes if note.message is None]
        self.removed["notes"] += sum(note.is_sure for note in notes)

    def finish(self) -> None:
        if self._owner is not None:
            self._remove_learned(self._owner)
            self._remove_repetitions(self._owner)
        if self._rows:
            self.removed["chunks"] += self._holders.indexes.erase_rows(self._tx, self._owner, self._rows)

    def _remove_from(self, thread_id: str, doomed: Doomed, *, is_copy: bool) -> list[BaseMessage]:
        with self._sources.owners.locked(thread_id) as thread:
            matcher = Matcher(doomed, self._sources.log.entries(thread_id, forks=True))
            self._redact(thread, matcher.redaction(matcher.originals), doomed.reason)
            if matcher.reworded:  # the run's input has their words too
                self._redact(thread, matcher.redaction(matcher.reworded), doomed.reason)
            self._replace_rows(thread, matcher, doomed)
            if not is_copy:  # a run that is under way may yet store these
                for message in doomed.unlogged:
                    matcher.stand_in(message)
            if tombstones := matcher.tombstones():
                self._sources.log.tombstones.add(thread, tombstones)
        return matcher.originals

    def _redact(self, thread: LockedThread, redaction: Redaction, reason: Reason) -> None:
        holders = self._holders
        self.removed["checkpointed_values"] += rewrite(thread.tx, thread.id, holders.serde, redaction)
        self.removed["errors"] += holders.failures.redact(thread.tx, thread.id, redaction)
        if self._owner is not None and reason != Reason.EXPIRED:  # a case expires by its own date
            for table in user_tables(thread.tx):
                self.removed[table.name] += table.redact(thread.tx, holders.codec, self._owner, redaction)

    def _replace_rows(self, thread: LockedThread, matcher: Matcher, doomed: Doomed) -> None:
        texts = {}
        for entry in matcher.entries:
            new = matcher.replacement(entry.message)
            messages.replace(thread.tx, entry.id, self._holders.codec.dumps(message_to_json(new), strict=False))
            texts[entry.id] = "" if is_placeholder(new) else new.text
            kind = "sentences" if doomed.sentence and texts[entry.id] else "messages"
            self.removed[kind] += entry.live or entry.id in doomed.rows
            self._rows[thread.id].append(entry.id)
            self._ids.append(entry.message_id)
            if (passage := logged_passage(entry)).role == USER:
                self._words.append(Source(doomed.sentence or passage.text, {entry.message_id, entry.message.id}))
                if doomed.reason in (Reason.DELETED, Reason.SENTENCE):
                    self.deleted_words.update(content_words(doomed.sentence or passage.text))
        self._update_notes(matcher.entries, texts, doomed.reason)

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

    def _remove_repetitions(self, owner: str) -> None:
        """The calls of the memory's own tools that repeat what has gone, and the notes that they made of it.

        Other calls may have found such a note, so this goes on until there are none.
        """
        while calls := tool_calls.take(self._tx, owner, self._ids):
            saved = []
            for thread_id, call_ids in calls.items():
                saved += saved_texts(self.remove(thread_id, Doomed(Reason.REPEATED, calls=call_ids)), call_ids)
            if derived := [text for text in saved if self.deleted_words.intersection(content_words(text))]:
                notes = self._holders.notes.stored(owner)
                self.remove_notes([note for note in notes if note.author == "assistant" and note.text in derived])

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
