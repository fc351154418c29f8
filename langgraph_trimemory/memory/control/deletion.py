"""`memory.delete`: one message, note, episode or document, found by its id among what the user owns."""

from langchain_core.messages import BaseMessage

from langgraph_trimemory.checkpoint.export import stored_values
from langgraph_trimemory.db import Transaction
from langgraph_trimemory.errors import InvalidInputError, NotFoundError
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.control.contributions import find_contribution
from langgraph_trimemory.memory.control.receipt import Receipt, leave_no_trace, receipt
from langgraph_trimemory.memory.control.removal import Removal
from langgraph_trimemory.memory.derived.projection import InView
from langgraph_trimemory.memory.log import failures
from langgraph_trimemory.memory.log.criteria import Criteria
from langgraph_trimemory.memory.log.echoes import Retraction
from langgraph_trimemory.memory.log.messages import LogEntry, row_of
from langgraph_trimemory.memory.log.placeholders import is_placeholder
from langgraph_trimemory.memory.log.redaction import messages_within
from langgraph_trimemory.memory.log.standing import is_logged
from langgraph_trimemory.memory.log.tombstones import Reason
from langgraph_trimemory.memory.owners import threads_of


def delete(backend: Backend, user_id: str, id_: str) -> Receipt:
    owner, id_ = find_contribution(backend, user_id, id_) or (user_id, id_)
    with backend.remover.removing(owner) as removal:
        is_new_request = removal.record_request(id_)  # if not, it has gone, and only the scrub is left to do
        is_remembered = _remove_remembered(backend, removal, owner, id_, lambda scope: True) is not None
        is_remembered = is_remembered or _remove_failure(backend, removal, owner, id_)
        if not is_remembered and not _remove_unlogged(backend, removal, owner, id_) and is_new_request:
            raise _unknown(id_)
    return receipt(user_id, {"messages": 0, "notes": 0, **+removal.removed}, leave_no_trace(backend, removal))


def remove_by_id(backend: Backend, removal: Removal, user_id: str, id_: str, in_view: InView) -> list[LogEntry]:
    """Remove what has this id in the scopes that the caller sees. Return the messages that it changed, as they were."""
    is_new_request = removal.record_request(id_)
    entries = _remove_remembered(backend, removal, user_id, id_, in_view)
    if entries is None and is_new_request:
        raise _unknown(id_)
    return entries or []


def _remove_remembered(
    backend: Backend, removal: Removal, user_id: str, id_: str, in_view: InView
) -> list[LogEntry] | None:
    """Remove an item of a projection, such as a note, or a logged message. Return None if none has the id."""
    for projection in backend.projections:
        sentences = projection.delete(removal.loss, user_id, id_, in_view)
        if sentences is not None:
            removal.retractions += [Retraction(source.text, id_) for source in removal.loss.words]  # of an added note
            entries = backend.log.by_id(list(sentences))
            for entry in entries:
                sentence = sentences[entry.id] or None
                reason = Reason.SENTENCE if sentence else Reason.DELETED
                removal.remove(entry.session_id, Criteria(reason, {entry.id}, sentence=sentence))
            return entries
    with backend.db.read() as tx:
        entries = [entry for entry in _named(backend, tx, user_id, id_) if in_view(entry.scope) and not entry.deleted]
    if not entries:
        return None
    if len({entry.message.text for entry in entries if entry.live}) > 1:
        raise InvalidInputError(f"Several messages have the id {id_!r}. Delete by the id of a search's hit.")
    for thread_id in dict.fromkeys(entry.session_id for entry in entries):
        removal.remove(thread_id, Criteria(Reason.DELETED, {entry.id for entry in entries}))
    return entries


def _unknown(id_: str) -> NotFoundError:
    """Return the error for an id that names nothing, which is also that for another user's."""
    return NotFoundError(
        f"Nothing with the id {id_[:100]!r} is remembered of this user. It may have been deleted already. "
        "A search, or the list of notes or of documents, gives the ids."
    )


def _remove_failure(backend: Backend, removal: Removal, user_id: str, id_: str) -> bool:
    """Remove the failed run with this id from the user's threads. Return whether there was one."""
    if not id_.startswith(failures.ID_PREFIX):
        return False
    with backend.db.read() as tx:
        threads = [thread.thread_id for thread in threads_of(tx, user_id)]
    for thread_id in threads:
        for run in backend.failures.of_thread(thread_id):
            if run.error_id == id_:
                removal.remove_failure(run)
                return True
    return False


def _remove_unlogged(backend: Backend, removal: Removal, user_id: str, id_: str) -> bool:
    """Remove a message that only checkpoints hold, such as one that the log refused. Return whether there was one."""
    with backend.db.read() as tx:
        threads = [thread.thread_id for thread in threads_of(tx, user_id)]
    is_found = False
    for thread_id in threads:
        if held := _checkpointed(backend, thread_id, id_):
            removal.remove(thread_id, Criteria(Reason.DELETED, unlogged=held))
            removal.removed["messages"] += 1
            is_found = True
    return is_found


def _checkpointed(backend: Backend, thread_id: str, id_: str) -> list[BaseMessage]:
    """Return the messages with this id that any checkpoint or pending write of the thread holds."""
    with backend.db.read() as tx:
        held = messages_within(stored_values(tx, thread_id, backend.serde))
    return [message for message in held if message.id == id_ and is_logged(message) and not is_placeholder(message)]


def _named(backend: Backend, tx: Transaction, user_id: str, id_: str) -> list[LogEntry]:
    """By the id of a hit, or else by the message's own, for which all of the user's are read."""
    if row := row_of(id_):
        return [entry for entry in backend.log.by_id([row]) if entry.user_id == user_id]
    named = []
    for thread in threads_of(tx, user_id):
        named += [entry for entry in backend.log.entries(thread.thread_id, forks=True) if entry.message.id == id_]
    return named
