"""`memory.notes`: the notes as applications use them."""

import builtins
import logging
from dataclasses import replace
from datetime import UTC, datetime
from typing import get_args

from langgraph_trimemory.asynchronous import in_thread
from langgraph_trimemory.db import Transaction
from langgraph_trimemory.errors import InvalidInputError, NotFoundError, TriMemoryError
from langgraph_trimemory.memory import values
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.derived.notes.note import Kind, Note, Noted, public
from langgraph_trimemory.memory.derived.profile.sources import came_from
from langgraph_trimemory.memory.derived.projection import Source
from langgraph_trimemory.memory.derived.reading import Pace, Reading, Whose
from langgraph_trimemory.memory.identity import identifier, scope_of
from langgraph_trimemory.memory.log.echoes import Retraction
from langgraph_trimemory.memory.recall.search import Moment, check_limit, check_query, near_notes, rank, read_filters
from langgraph_trimemory.memory.tracing import traced

logger = logging.getLogger(__name__)

_LONGEST = 2000  # characters


class Notes:
    """Holds the sentences of each user that will matter again."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._store, self._owners = backend.notes, backend.owners

    def add(
        self, user_id: str, text: str, *, kind: Kind = "fact", scope: str | None = None, until: datetime | None = None
    ) -> Note:
        """Keep a sentence for the user. An instruction reaches every prompt as their standing wish.

        From `until` on, the note is listed as ended and reaches no prompt. A time with no zone is in UTC.
        Adding the same note again returns the first.
        """
        user, scope = identifier(user_id, "user_id"), scope_of(scope)
        if kind not in get_args(Kind):
            raise InvalidInputError(f"kind must be 'fact', 'instruction' or 'preference', not {kind!r}.")
        note = Noted(checked_text(text), kind, "", 1.0, values.now(), scope=scope, author="application")
        note = replace(note, until=_checked_end(until))
        with traced("add_note", {"text": note.text, "kind": kind}):
            return public(self._store.add(user, note), values.now())

    def list(self, user_id: str) -> builtins.list[Note]:
        """The user's notes of every scope, oldest first. Messages that were never read for notes are read now."""
        user = identifier(user_id, "user_id")
        find_new_notes(self._backend, user)
        return _listed(self._backend, user)

    def search(
        self,
        user_id: str,
        query: str,
        *,
        limit: int = 10,
        scope: str | None = None,
        since: Moment | None = None,
        until: Moment | None = None,
    ) -> builtins.list[Note]:
        """Return the notes that bear on the query, nearest first. The arguments are those of `memory.search`."""
        user, backend = identifier(user_id, "user_id"), self._backend
        check_query(query)
        check_limit(limit)
        filters = read_filters(None, since, until)
        listed = {note.id: note for note in self.list(user)}
        if not listed:
            return []
        ranking = rank(backend.stores, backend.engine.retriever, Whose(user, None, scope_of(scope)), query, filters)
        return [listed[note.id] for note in near_notes(ranking, query, filters) if note.id in listed][:limit]

    def update(self, user_id: str, note_id: str, text: str) -> Note:
        """Correct a note. It keeps its id and its kind, and counts as said now. No prompt quotes the old words."""
        user, text = identifier(user_id, "user_id"), checked_text(text)
        with self._owners.writing(user) as tx:
            known = next((note for note in self._store.stored(user) if note.id == note_id and note.is_sure), None)
            if known is None:
                raise NotFoundError(f"{user!r} has no note {note_id!r}. `memory.notes.list` gives their ids.")
            note = replace(known, text=text, confidence=1.0, created_at=values.now(), encoder="", is_verbatim=False)
            # An end that was read in the old words goes with them.
            until = known.until if known.message is None else None
            note = replace(note, author="application", heads="", traits=b"", until=until)
            self._store.tables.replace(tx, replace(note, is_reflected=False))
            if text != known.text:
                self._retract(tx, user, known)
        return public(note, values.now())

    def _retract(self, tx: Transaction, user_id: str, old: Noted) -> None:
        """Keep the note's old words out of prompts: in its message, in replies that repeat them, and in the profile."""
        backend, retraction = self._backend, Retraction(old.text, old.id)
        if old.message is not None and old.is_verbatim:
            [entry] = backend.log.by_id([old.message])
            backend.echoes.conceal(entry, [old.span])
            backend.slots.unlearn(user_id, came_from([Source(old.text, {entry.message_id, entry.message.id})]))
            retraction = Retraction(old.text, entry.message_id, entry)
        backend.echoes.conceal_echoes(tx, user_id, [retraction])

    aadd = in_thread(add)
    alist = in_thread(list)
    asearch = in_thread(search)
    aupdate = in_thread(update)


def find_new_notes(backend: Backend, user_id: str) -> None:
    """Read for notes all that the user has said. This loads the encoder only if some of it is unread."""
    reading = Reading(backend.sources, Whose(user_id, None), backend.engine, Pace.SEARCH)
    backend.projections.catch_up(reading, only=[backend.note_projection])


def best_effort_list(backend: Backend, user_id: str) -> list[Note]:
    """Do as `Notes.list` for an export or a view, which must work where no encoder can be loaded."""
    try:
        find_new_notes(backend, user_id)
    except TriMemoryError as error:
        logger.warning("The newest messages could not be read for notes, so those are left out. %s", error)
    return _listed(backend, user_id)


def _listed(backend: Backend, user_id: str) -> list[Note]:
    """Return the sure notes. Those that were added by hand are compared with others once the encoder is loaded."""
    if backend.engine.is_loaded:
        backend.notes.refresh(user_id, backend.engine.retriever)
    return list(backend.notes.listed(user_id).values())


def _checked_end(until: object) -> datetime | None:
    """Return the time with a zone, or refuse what is no time."""
    if until is None:
        return None
    if not isinstance(until, datetime):
        raise InvalidInputError(f"until must be a datetime or None, not {until!r}.")
    return until if until.tzinfo else until.replace(tzinfo=UTC)


def checked_text(text: object) -> str:
    if not isinstance(text, str) or not text.strip():
        raise InvalidInputError("A note's text must be a string that is not blank.")
    if len(text) > _LONGEST:
        raise InvalidInputError(
            f"A note may have {_LONGEST:,} characters, not {len(text):,}. Add one for each sentence."
        )
    return text.strip()
