"""`memory.delete`: one message, note or episode, found by its id among what the user owns."""

import re
from collections.abc import Callable

from langgraph_trimemory.db import Transaction
from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.control.doomed import Doomed
from langgraph_trimemory.memory.control.receipt import Receipt, leave_no_trace, receipt
from langgraph_trimemory.memory.control.removal import Removal
from langgraph_trimemory.memory.notes.note import Noted
from langgraph_trimemory.memory.owners import threads_of
from langgraph_trimemory.memory.recall.passages import logged_passage
from langgraph_trimemory.memory.records import EPISODES
from langgraph_trimemory.memory.sessions.messages import Entry
from langgraph_trimemory.memory.sessions.tombstones import Reason

_ROW = re.compile("log:([0-9]{1,18})")

InView = Callable[[str | None], bool]  # whether the caller may see a scope


def delete(backend: Backend, user_id: str, id_: str) -> Receipt:
    with backend.remover.removing(user_id) as removal:
        remove_by_id(backend, removal, user_id, id_, lambda scope: True)
    return receipt(user_id, {"messages": 0, "notes": 0, **+removal.removed}, leave_no_trace(backend, removal))


def remove_by_id(backend: Backend, removal: Removal, user_id: str, id_: str, in_view: InView) -> list[Entry]:
    """Returns the messages that it removed, in whole or in part, as they were."""
    is_new_request = removal.record_request(id_)
    for note in backend.notes.with_abandoned(user_id):
        if note.id == id_ and in_view(note.scope):
            return _remove_note(backend, removal, note)
    for place in backend.user_records.places(EPISODES, user_id):
        if in_view(place.scope) and backend.user_records.get(place, id_):
            backend.user_records.delete(place, id_)
            removal.removed["episodes"] += 1
            return []
    with backend.db.read() as tx:
        entries = [entry for entry in _named(backend, tx, user_id, id_) if in_view(entry.scope) and not entry.deleted]
    if not entries and is_new_request:  # otherwise they have gone, and only the scrub is left to do
        raise InvalidInputError(  # and no differently for an id that is another user's
            f"Nothing with the id {id_[:100]!r} is remembered of this user. It may have been deleted already. "
            "A search, or the list of notes, gives the ids."
        )
    if len({entry.message.text for entry in entries if entry.live}) > 1:
        raise InvalidInputError(f"Several messages have the id {id_!r}. Delete by the id of a search's hit.")
    for thread_id in dict.fromkeys(entry.session_id for entry in entries):
        removal.remove(thread_id, Doomed(Reason.DELETED, {entry.id for entry in entries}))
    return entries


def _remove_note(backend: Backend, removal: Removal, note: Noted) -> list[Entry]:
    """With its sentence, which would otherwise still be quoted."""
    if note.message is None:
        removal.remove_notes([note])
        return []
    [entry] = backend.log.by_id([note.message])
    sentence = logged_passage(entry).text[slice(*note.span)]
    removal.remove(entry.session_id, Doomed(Reason.SENTENCE, {entry.id}, sentence=sentence))
    return [entry]


def _named(backend: Backend, tx: Transaction, user_id: str, id_: str) -> list[Entry]:
    """By the id of a hit, or else by the message's own, for which all of the user's are read."""
    if row := _ROW.fullmatch(id_):
        return [entry for entry in backend.log.by_id([int(row[1])]) if entry.user_id == user_id]
    named = []
    for thread in threads_of(tx, user_id):
        named += [entry for entry in backend.log.entries(thread.thread_id, forks=True) if entry.message.id == id_]
    return named
