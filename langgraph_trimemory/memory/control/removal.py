"""Removing messages with all that was derived from them. Deletion, expiry and middleware's redactions all come here.

A message leaves a placeholder in the log and in each checkpoint, so that its thread goes on, and a tombstone, so
that it does not come back.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from langchain_core.messages import BaseMessage
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.types import ERROR

from langgraph_trimemory.checkpoint.rewriting import StoredThread
from langgraph_trimemory.db import Database, Transaction
from langgraph_trimemory.memory.control import scrubbing, tool_calls
from langgraph_trimemory.memory.control.copies import Copies
from langgraph_trimemory.memory.control.state_fields import is_label, own_fields
from langgraph_trimemory.memory.control.user_tables import user_tables
from langgraph_trimemory.memory.derived.notes.projection import NoteProjection
from langgraph_trimemory.memory.derived.projection import Loss
from langgraph_trimemory.memory.derived.projections import Projections
from langgraph_trimemory.memory.identity import Space
from langgraph_trimemory.memory.log import failures, messages
from langgraph_trimemory.memory.log.clearing import empty_log
from langgraph_trimemory.memory.log.codec import Codec
from langgraph_trimemory.memory.log.criteria import Criteria
from langgraph_trimemory.memory.log.echoes import Echoes, Retraction
from langgraph_trimemory.memory.log.failures import FailedRun, Failures
from langgraph_trimemory.memory.log.log import Log
from langgraph_trimemory.memory.log.matcher import Matcher
from langgraph_trimemory.memory.log.messages import LogEntry
from langgraph_trimemory.memory.log.own_tools import saved_texts
from langgraph_trimemory.memory.log.passages import USER, logged_passage
from langgraph_trimemory.memory.log.placeholders import DELETED_SENTENCE, is_placeholder
from langgraph_trimemory.memory.log.redaction import Field, Redaction
from langgraph_trimemory.memory.log.tombstones import Reason
from langgraph_trimemory.memory.owners import LockedThread, Owners
from langgraph_trimemory.text.keywords import content_words


class Holders(NamedTuple):
    """The parts of a memory that may hold a message, or something made of one."""

    db: Database
    serde: SerializerProtocol
    codec: Codec
    owners: Owners
    log: Log
    failures: Failures
    echoes: Echoes
    projections: Projections
    notes: NoteProjection  # which the memory's own tools write to


class Removal:
    """Removals for one owner, in one transaction. `finish` must follow."""

    def __init__(self, holders: Holders, tx: Transaction, owner: str | None) -> None:
        self._holders, self._tx, self.owner = holders, tx, owner
        self.copies = Copies(tx, owner, holders.serde)
        self.loss = Loss(tx, owner)
        self.removed = self.loss.counts
        self.deleted_words: set[str] = set()  # the content words that the user has asked to have deleted
        self.retractions: list[Retraction] = []  # and their text, which replies may have repeated
        self.kept_fields: set[tuple[str, str]] = set()  # the thread and the name of each that equals a removed text

    @property
    def has_removed(self) -> bool:
        """Whether anything has gone, even a note that was too unsure to be counted."""
        return bool(self.loss.ids) or self.removed.total() > 0

    def record_request(self, id_: str) -> bool:
        """Record that the owner has asked to delete this id, until the files are scrubbed of it.

        Return False if the same request has been committed before, and was stopped short of its scrub.
        """
        return scrubbing.record_deletion(self._tx, self.owner, id_)

    def remove(self, thread_id: str, criteria: Criteria) -> list[BaseMessage]:
        """Remove messages from the thread, and from the copies that were made of it. Return them as they were."""
        originals = self.remove_from_thread(thread_id, criteria)
        if originals and criteria.reason != Reason.WITHDRAWN:
            for copy_id in self.copies.of(thread_id):
                self.remove_from_thread(copy_id, replace(criteria, rows=(), unlogged=originals), is_copy=True)
        return originals

    def remove_from_thread(self, thread_id: str, criteria: Criteria, *, is_copy: bool = False) -> list[BaseMessage]:
        """Remove messages from this one thread, all of which is read. Return them as they were."""
        with self._holders.owners.locked(thread_id) as thread:
            entries = self._holders.log.entries(thread_id, forks=True)
            matcher = Matcher(criteria, entries)
            said = [*(entry.message for entry in entries), *criteria.unlogged]
            self._redact(thread, matcher.redaction(matcher.originals), criteria, said)
            if matcher.reworded:  # the run's input has their words too
                self._redact(thread, matcher.redaction(matcher.reworded), criteria, said)
            self._replace_rows(thread, matcher, criteria)
            if not is_copy:  # a run that is under way may yet store these
                for message in criteria.unlogged:
                    matcher.stand_in(message)
            if tombstones := matcher.tombstones():
                self._holders.log.tombstones.add(thread, tombstones)
        return matcher.originals

    def remove_from_log(self, thread_id: str, entries: Sequence[LogEntry]) -> None:
        """Withdraw these rows from the log alone, and leave no tombstone."""
        with self._holders.owners.locked(thread_id) as thread:
            criteria = Criteria(Reason.WITHDRAWN, {entry.id for entry in entries})
            self._replace_rows(thread, Matcher(criteria, entries), criteria)

    def remove_failure(self, run: FailedRun) -> None:
        """Remove a failed run, and the text of the errors in its thread's checkpoints.

        A checkpoint spells an exception in another way and does not say which run's it is, so none of them is spared.
        """
        with self._holders.owners.locked(run.session_id) as thread:
            self.removed["errors"] += failures.delete(thread.tx, run)
        for thread_id in (run.session_id, *self.copies.of(run.session_id)):
            with self._holders.owners.locked(thread_id) as thread:
                if stored := StoredThread.locked(thread.tx, thread.id, self._holders.serde):
                    self.removed["checkpointed_values"] += _blank_errors(stored)

    def finish(self) -> None:
        """Remove what was derived from all that has gone. The work grows with all that the owner has stored."""
        if self.owner is not None and self.retractions:
            self._holders.echoes.conceal_echoes(self._tx, self.owner, self.retractions)
        while True:
            for projection in self._holders.projections:
                projection.remove(self.loss)
            self.loss.cuts.clear()
            self.loss.words.clear()
            if self.owner is None or not self._remove_repetitions(self.owner):
                break
        if isinstance(self.owner, Space):
            tool_calls.mark_withdrawn(self._tx, self.loss.ids)

    def _redact(
        self, thread: LockedThread, redaction: Redaction, criteria: Criteria, said: Sequence[BaseMessage]
    ) -> None:
        """Apply the redaction to the thread's checkpoints and errors, and to the owner's records."""
        holders = self._holders
        if stored := StoredThread.locked(thread.tx, thread.id, holders.serde):
            kept = _kept_fields(stored, redaction.texts, criteria, said)
            self.removed["checkpointed_values"] += stored.rewrite(redaction.keeping(kept), kept)
            self.kept_fields.update((thread.id, name) for name, _ in kept)
        self.removed["errors"] += holders.failures.redact(thread.tx, thread.id, redaction)
        if self.owner is not None and criteria.reason != Reason.EXPIRED:  # a case expires by its own date
            for table in user_tables(thread.tx):
                self.removed[table.name] += table.redact(thread.tx, holders.codec, self.owner, redaction)

    def _replace_rows(self, thread: LockedThread, matcher: Matcher, criteria: Criteria) -> None:
        """Put the replacement of each matching row in the log, and note what `finish` must follow up."""
        for entry in matcher.entries:
            new = matcher.replacement(entry.message)
            messages.replace(thread.tx, self._holders.codec, entry, new)
            rest = "" if is_placeholder(new) else new.text
            kind = "sentences" if criteria.sentence and rest else "messages"
            self.removed[kind] += entry.live or entry.id in criteria.rows
            self.loss.cut(entry, rest, criteria.reason, criteria.sentence)
            if entry.standing.author == USER and criteria.reason in (Reason.DELETED, Reason.SENTENCE):
                text = criteria.sentence or logged_passage(entry).text
                self.deleted_words.update(content_words(text))
                self.retractions.append(Retraction(text, entry.message_id, entry))
        if matcher.entries:
            thread.note_removal()

    def _remove_repetitions(self, owner: str) -> bool:
        """Remove the calls of the memory's own tools that repeat what has gone, and the notes that they made of it.

        Return whether there were any. If so, other calls may have found such a note.
        """
        calls = tool_calls.take(self._tx, owner, self.loss.ids)
        derived = set()
        for thread_id, call_ids in calls.items():
            originals = self.remove(thread_id, Criteria(Reason.REPEATED, calls=call_ids))
            for text in saved_texts(originals, call_ids):
                if self.deleted_words.intersection(content_words(text)):
                    derived.add(text)
        if derived:
            self._holders.notes.remove_saved(self.loss, owner, derived)
        return bool(calls)


def _blank_errors(stored: StoredThread) -> int:
    """Put a mark in place of each error that the thread's tasks have written, and return how many there were."""
    texts = set()
    for value in stored.values():
        if isinstance(value, dict) and isinstance(value.get(ERROR), str):
            texts.add(value[ERROR])
    texts.discard(DELETED_SENTENCE)
    return stored.rewrite(lambda value: DELETED_SENTENCE if isinstance(value, str) and value in texts else value)


def _kept_fields(
    stored: StoredThread, removed: Collection[str], criteria: Criteria, said: Sequence[BaseMessage]
) -> set[Field]:
    """Return the fields of the thread's state that equal one of the removed texts, and stay all the same."""
    kept = {(name, text) for name, text in criteria.kept_fields if text in removed}
    labels = set(filter(is_label, removed))
    if labels:
        texts = {str(message.text) for message in said}.union(removed)
        kept |= own_fields(labels, texts, stored.channels(), stored.values())
    return kept


class Remover:
    """The way into a removal, for the API, the memory's tools, the chat layer and the checkpointer."""

    def __init__(self, holders: Holders) -> None:
        self._holders = holders

    @contextmanager
    def removing(self, user_id: str | None, thread_id: str | None = None) -> Iterator[Removal]:
        """Yield a removal that is all or nothing, under the lock of the user, or with no user, of the thread."""
        with self._holders.owners.locked_archive(user_id, thread_id) as (tx, owner):
            removal = Removal(self._holders, tx, owner)
            yield removal
            removal.finish()

    def remove_withdrawn_searches(self) -> None:
        """Take out of members' own threads each search that found what a space has lost, or no longer shows them."""
        for user_id in tool_calls.users_with_withdrawn(self._holders.db.lookups):
            with self.removing(user_id) as removal:
                removal.loss.ids.append(tool_calls.WITHDRAWN)

    def clear(self, thread_id: str) -> None:
        """Delete the thread's log and its errors, and all that was derived from them. Its checkpoints stay."""
        with self._holders.owners.locked(thread_id) as thread:
            loss = Loss(thread.tx, thread.owner)
            for entry in empty_log(self._holders.log, thread):
                loss.cut(entry, "", Reason.CLEARED)
            failures.erase(thread.tx, [thread.id])
            for projection in self._holders.projections:
                projection.remove(loss)

    def withdraw(self, thread_id: str, rows: Collection[int], *, everywhere: bool = True) -> None:
        """Remove replies that were logged, and that middleware then redacted or blocked.

        Without `everywhere` only the log loses them, and they may come again. That is for a caller who has not seen
        the graph's own state.
        """
        with self.removing(None, thread_id) as removal:
            entries = [entry for entry in self._holders.log.by_id(list(rows)) if not entry.deleted]
            if everywhere:
                removal.remove(thread_id, Criteria(Reason.WITHDRAWN, rows))
            elif entries:
                removal.remove_from_log(thread_id, entries)
            self._holders.log.abandon(thread_id, [entry.id for entry in entries if entry.live])

    def redact_checkpoints(self, thread_id: str) -> None:
        """Apply the thread's tombstones to what its checkpoints have stored already."""
        with self._holders.owners.locked(thread_id) as thread:
            removed = self._holders.log.tombstones.of_thread(thread)
            if stored := StoredThread.locked(thread.tx, thread.id, self._holders.serde):
                stored.rewrite(Redaction(removed.in_state))
