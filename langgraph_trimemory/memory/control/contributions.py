"""What one user has said in spaces. The spaces own it, yet it is that user's to export, delete and erase."""

from collections import Counter
from functools import partial
from typing import Any, NamedTuple

from langgraph_trimemory.checkpoint.rewriting import StoredThread
from langgraph_trimemory.memory import members
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.derived.notes.note import Noted
from langgraph_trimemory.memory.identity import Space
from langgraph_trimemory.memory.log import messages
from langgraph_trimemory.memory.log.criteria import Criteria
from langgraph_trimemory.memory.log.messages import LogEntry
from langgraph_trimemory.memory.log.tombstones import Reason


class Contribution(NamedTuple):
    """A user's part in one space."""

    is_member: bool
    entries: list[LogEntry]  # their messages, and all that answered those
    notes: list[Noted]


def contributions(backend: Backend, user_id: str) -> dict[Space, Contribution]:
    """Return the user's part in each space that they are in, or have spoken in."""
    with backend.db.read() as tx:
        joined = members.spaces_of(tx, user_id)
        entries = messages.of_member(tx, backend.codec, user_id)
    found = {}
    for space in sorted({*joined, *filter(None, (entry.space for entry in entries))}):
        notes = [note for note in backend.notes.with_abandoned(space) if note.member == user_id]
        found[space] = Contribution(space in joined, [entry for entry in entries if entry.space == space], notes)
    return found


def export_contributions(backend: Backend, user_id: str) -> dict[str, Any]:
    """Return the user's messages and notes in each space, by its name."""
    exported = {}
    for space, theirs in contributions(backend, user_id).items():
        exported[space.name] = {
            "is_member": theirs.is_member,
            "messages": [entry.public() for entry in theirs.entries],
            "notes": [note for note in backend.notes.listed(space).values() if note.member == user_id],
        }
    return exported


def find_contribution(backend: Backend, user_id: str, id_: str) -> tuple[Space, str] | None:
    """Return the space in which a message, a note or an attachment of the user's has this id, and its id there."""
    for space, theirs in contributions(backend, user_id).items():
        if any(note.id == id_ for note in theirs.notes):
            return space, id_
        attached_to = backend.documents.message_with(space, id_)
        for entry in reversed(theirs.entries):
            if id_ in (entry.message_id, entry.message.id) or entry.id == attached_to:
                return space, entry.message_id
    return None


def erase_contributions(backend: Backend, user_id: str) -> dict[Space, Counter[str]]:
    """Remove the user's turns from every space, and leave a placeholder for each. Count what each space has lost."""
    lost = {}
    for space, theirs in contributions(backend, user_id).items():
        with backend.remover.removing(space) as removal:
            backend.note_projection.remove_members(removal.loss, space, user_id)
            rows = {entry.id for entry in theirs.entries}
            for thread_id in sorted({entry.session_id for entry in theirs.entries}):
                removal.remove(thread_id, Criteria(Reason.DELETED, rows))
                if stored := StoredThread.locked(removal.loss.tx, thread_id, backend.serde):
                    stored.rewrite_metadata(partial(_without_user, user_id))
            messages.forget_member(removal.loss.tx, space, user_id)
        lost[space] = removal.removed
    return lost


def _without_user(user_id: str, metadata: dict[str, Any]) -> dict[str, Any]:
    """Return a checkpoint's metadata, less the user's id, which LangGraph has copied there from the run's config."""
    kept = {name: value for name, value in metadata.items() if not (name.endswith("user_id") and str(value) == user_id)}
    return metadata if len(kept) == len(metadata) else kept
