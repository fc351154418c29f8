"""`memory.notes`: the notes as applications use them."""

import builtins
import logging
from dataclasses import replace
from typing import get_args

from langgraph_trimemory.asynchronous import in_thread
from langgraph_trimemory.errors import InvalidInputError, NotFoundError, TriMemoryError
from langgraph_trimemory.memory import values
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.derived.notes.index import oldest_first
from langgraph_trimemory.memory.derived.notes.note import Kind, Note, Noted
from langgraph_trimemory.memory.derived.notes.projection import public
from langgraph_trimemory.memory.derived.notes.store import NoteStore
from langgraph_trimemory.memory.derived.reading import Pace, Reading, Whose
from langgraph_trimemory.memory.identity import identifier, scope_of
from langgraph_trimemory.memory.tracing import traced

logger = logging.getLogger(__name__)

_LONGEST = 2000  # characters


class Notes:
    """Holds the sentences of each user that will matter again."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._store, self._owners = backend.notes, backend.owners

    def add(self, user_id: str, text: str, *, kind: Kind = "fact", scope: str | None = None) -> Note:
        """Keep a sentence for the user. An instruction reaches every prompt as their standing wish.

        Adding the same note again returns the first.
        """
        user, scope = identifier(user_id, "user_id"), scope_of(scope)
        if kind not in get_args(Kind):
            raise InvalidInputError(f"kind must be 'fact', 'instruction' or 'preference', not {kind!r}.")
        note = Noted(checked_text(text), kind, "", 1.0, values.now(), scope=scope, author="application")
        with traced("add_note", {"text": note.text, "kind": kind}):
            return public(self._store.add(user, note))

    def list(self, user_id: str) -> builtins.list[Note]:
        """The user's notes of every scope, oldest first. Messages that were never read for notes are read now."""
        user = identifier(user_id, "user_id")
        find_new_notes(self._backend, user)
        return listed(self._store, user)

    def update(self, user_id: str, note_id: str, text: str) -> Note:
        """Correct a note. It keeps its id and its kind, and counts as said now."""
        user, text = identifier(user_id, "user_id"), checked_text(text)
        with self._owners.writing(user) as tx:
            known = next((note for note in self._store.stored(user) if note.id == note_id and note.is_sure), None)
            if known is None:
                raise NotFoundError(f"{user!r} has no note {note_id!r}. `memory.notes.list` gives their ids.")
            note = replace(known, text=text, confidence=1.0, created_at=values.now(), encoder="", is_verbatim=False)
            note = replace(note, author="application")
            self._store.tables.replace(tx, note)
        return public(note)

    aadd = in_thread(add)
    alist = in_thread(list)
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
    return listed(backend.notes, user_id)


def listed(store: NoteStore, user_id: str) -> list[Note]:
    return [public(note) for note in oldest_first(store.stored(user_id)) if note.is_sure]


def checked_text(text: object) -> str:
    if not isinstance(text, str) or not text.strip():
        raise InvalidInputError("A note's text must be a string that is not blank.")
    if len(text) > _LONGEST:
        raise InvalidInputError(
            f"A note may have {_LONGEST:,} characters, not {len(text):,}. Add one for each sentence."
        )
    return text.strip()
