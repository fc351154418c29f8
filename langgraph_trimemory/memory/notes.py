"""`memory.notes`: the notes as applications use them."""

import builtins
import logging
from dataclasses import replace
from datetime import UTC
from typing import get_args

from langgraph_trimemory.asynchronous import in_thread
from langgraph_trimemory.errors import InvalidInputError, TriMemoryError
from langgraph_trimemory.memory import values
from langgraph_trimemory.memory.derived.index.encoding import Allowance
from langgraph_trimemory.memory.derived.notes.index import oldest_first
from langgraph_trimemory.memory.derived.notes.note import Kind, Note, Noted
from langgraph_trimemory.memory.derived.notes.store import NoteStore
from langgraph_trimemory.memory.identity import identifier, scope_of
from langgraph_trimemory.memory.log.passages import row_id
from langgraph_trimemory.memory.owners import Owners
from langgraph_trimemory.memory.retrievers import Engine
from langgraph_trimemory.memory.tracing import traced

logger = logging.getLogger(__name__)

_LONGEST = 2000  # characters


class Notes:
    def __init__(self, store: NoteStore, owners: Owners, engine: Engine) -> None:
        self._store = store
        self._owners = owners
        self._engine = engine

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
        if self._store.is_behind(user):
            self._store.scan(self._engine.retriever, user, None, {}, Allowance.unlimited())
        return listed(self._store, user)

    def update(self, user_id: str, note_id: str, text: str) -> Note:
        """Correct a note. It keeps its id and its kind, and counts as said now."""
        user, text = identifier(user_id, "user_id"), checked_text(text)
        with self._owners.writing(user) as tx:
            known = next((note for note in self._store.stored(user) if note.id == note_id and note.is_sure), None)
            if known is None:
                raise InvalidInputError(f"{user!r} has no note {note_id!r}. `memory.notes.list` gives their ids.")
            note = replace(known, text=text, confidence=1.0, created_at=values.now(), encoder="", is_verbatim=False)
            note = replace(note, author="application")
            self._store.tables.replace(tx, note)
        return public(note)

    aadd = in_thread(add)
    alist = in_thread(list)
    aupdate = in_thread(update)


def best_effort_list(store: NoteStore, user_id: str, engine: Engine) -> list[Note]:
    """`Notes.list` for an export or a view, which must work where no encoder can be loaded."""
    try:
        if store.is_behind(user_id):
            store.scan(engine.retriever, user_id, None, {}, Allowance.unlimited())
    except TriMemoryError as error:
        logger.warning("The newest messages could not be read for notes, so those are left out. %s", error)
    return listed(store, user_id)


def listed(store: NoteStore, user_id: str) -> list[Note]:
    return [public(note) for note in oldest_first(store.stored(user_id)) if note.is_sure]


def public(note: Noted) -> Note:
    created_at = note.created_at or values.now()
    return Note.model_construct(
        id=note.id,
        text=note.text,
        kind=note.kind,
        created_at=created_at if created_at.tzinfo else created_at.replace(tzinfo=UTC),
        scope=note.scope,
        message_id=None if note.message is None else row_id(note.message),
        thread_id=note.thread_id,
        author=note.author,
    )


def checked_text(text: object) -> str:
    if not isinstance(text, str) or not text.strip():
        raise InvalidInputError("A note's text must be a string that is not blank.")
    if len(text) > _LONGEST:
        raise InvalidInputError(
            f"A note may have {_LONGEST:,} characters, not {len(text):,}. Add one for each sentence."
        )
    return text.strip()
