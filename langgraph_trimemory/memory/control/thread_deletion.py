"""`memory.delete_thread`: one conversation, with its checkpoints and all that was derived from it."""

from langchain_core.messages import AIMessage

from langgraph_trimemory.checkpoint import upkeep
from langgraph_trimemory.compat import server
from langgraph_trimemory.errors import NotFoundError
from langgraph_trimemory.memory import members, owners
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.control import tool_calls
from langgraph_trimemory.memory.control.receipt import Kept, Receipt, erase_cached, leave_no_trace, receipt
from langgraph_trimemory.memory.control.removal import Removal
from langgraph_trimemory.memory.control.user_tables import user_tables
from langgraph_trimemory.memory.derived import cursors
from langgraph_trimemory.memory.identity import Space
from langgraph_trimemory.memory.log import failures, tombstones
from langgraph_trimemory.memory.log.clearing import empty_log
from langgraph_trimemory.memory.log.criteria import Criteria
from langgraph_trimemory.memory.log.messages import LogEntry
from langgraph_trimemory.memory.log.own_tools import saved_texts
from langgraph_trimemory.memory.log.tombstones import Reason
from langgraph_trimemory.memory.owners import LockedThread

_COUNTED = ("threads", "messages", "checkpoints", "notes")
_OPEN = "They are still open, and a person may be working on them. Once closed, they expire like any other."


def delete_thread(backend: Backend, user_id: str | None, thread_id: str) -> Receipt:
    """Delete the user's thread, or with no user, the thread of whoever owns it."""
    kept: dict[str, Kept] = {}
    with backend.remover.removing(user_id, thread_id) as removal:
        is_new_request = removal.record_request(f"thread {thread_id}")  # if not, only the scrub is left to do
        if backend.owners.owner(thread_id) == removal.owner:
            backend.missed.drop_thread(thread_id)
            with backend.owners.locked(thread_id) as thread:
                kept = _remove(backend, removal, thread)
        elif is_new_request:
            raise NotFoundError(f"This user has no thread {thread_id[:100]!r}. It may have been deleted already.")
    erase_cached({thread_id})
    kept |= leave_no_trace(backend, removal)
    return receipt(removal.owner or "", {**dict.fromkeys(_COUNTED, 0), **+removal.removed}, kept)


def delete_for_server(backend: Backend, thread_id: str) -> None:
    """Delete a thread for LangGraph's server, or of a shared one, what is the signed-in member's to delete.

    The server's handlers have allowed it, but they know only the server's own threads, whose ids a client may choose.
    """
    owner, caller = backend.owners.owner(thread_id), server.request_user()
    user_id = caller.identity if caller else None
    if backend.authentication.is_required and isinstance(owner, Space):
        _delete_shared(backend, owner, thread_id, user_id)
        return
    if backend.authentication.is_required:
        backend.owners.check(thread_id, user_id)
    delete_thread(backend, None, thread_id)


def _delete_shared(backend: Backend, space: Space, thread_id: str, user_id: str | None) -> None:
    """Remove the member's turns, and then the thread itself, unless it holds the words of others."""
    with backend.remover.removing(space) as removal:
        removal.record_request(f"thread {thread_id}")
        entries = backend.log.entries(thread_id, forks=True)
        theirs = {entry.id for entry in entries if user_id and entry.standing.member == user_id}
        has_others = any(entry.id not in theirs and not entry.deleted for entry in entries)
        is_outsider = not entries and user_id not in members.of_space(removal.loss.tx, space)
        if not has_others and not is_outsider:
            with backend.owners.locked(thread_id) as thread:
                _remove(backend, removal, thread)
        elif theirs:
            removal.remove(thread_id, Criteria(Reason.DELETED, theirs))
    erase_cached({thread_id})
    leave_no_trace(backend, removal)


def _remove(backend: Backend, removal: Removal, thread: LockedThread) -> dict[str, Kept]:
    """Delete the thread's rows in every table, and tell the removal what it must follow up. Return what stays."""
    entries = empty_log(backend.log, thread)
    for entry in entries:
        removal.loss.cut(entry, "", Reason.CLEARED)
    removal.loss.threads.add(thread.id)
    removal.removed["threads"] += 1
    removal.removed["messages"] += len(entries)
    removal.removed["checkpoints"] += upkeep.delete(thread.tx, thread.id)
    removal.removed["errors"] += failures.erase(thread.tx, [thread.id])
    cursors.erase(thread.tx, [thread.id])
    owners.erase_thread(thread)
    if thread.owner is None:  # no erasure of a user would ever take these
        tombstones.erase(thread.tx, [thread.id])
        return {}

    tool_calls.erase_thread(thread.tx, thread.owner, thread.id)
    backend.note_projection.remove_saved(removal.loss, thread.owner, _saved_in(entries))
    kept = {}
    for table in user_tables(thread.tx):
        table.erase_pointers(thread.tx, thread.owner, [entry.id for entry in entries])
        removal.removed[table.name] += table.erase_closed(thread.tx, backend.codec, thread.owner, thread.id)
        if thread.id in table.open_threads(thread.tx, backend.codec, thread.owner):
            kept[table.name] = Kept(count=1, reason=_OPEN)
    return kept


def _saved_in(entries: list[LogEntry]) -> set[str]:
    """Return the text of each note that the model has saved in these messages."""
    replies = [entry.message for entry in entries if isinstance(entry.message, AIMessage)]
    call_ids: set[str] = set()
    for reply in replies:
        call_ids.update(str(call["id"]) for call in reply.tool_calls)
    return set(saved_texts(replies, call_ids))
