"""All the text that is stored of one owner, in every scope, whether or not it can be recalled."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain

from langgraph_trimemory.chat import excerpt
from langgraph_trimemory.chat.excerpt import Excerpt
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.derived.notes.note import Noted
from langgraph_trimemory.memory.derived.records import ALL
from langgraph_trimemory.memory.log import messages
from langgraph_trimemory.memory.log.failures import FailedRun
from langgraph_trimemory.memory.log.messages import LogEntry
from langgraph_trimemory.memory.owners import document_threads, threads_of
from langgraph_trimemory.memory.recall.quotes import written_quote
from langgraph_trimemory.text.pieces import Span


def occurrences(backend: Backend, user_id: str, spans_in: Callable[[str], list[Span]]) -> list[Excerpt]:
    """Return each stored text in which `spans_in` finds anything, cut down to what it found."""
    found = []
    for each in stored_texts(backend, user_id):
        if spans := spans_in(each.text):
            found.append(each.model_copy(update={"text": excerpt.around(each.text, spans)}))
    return found


def text_of(backend: Backend, user_id: str, id_: str) -> str | None:
    """Return the words of the owner's note, error or message. An error's are its message, without the stack."""
    for note in backend.notes.stored(user_id):
        if note.id == id_:
            return note.text
    for run in _failures(backend, user_id):
        if run.error_id == id_:
            return run.error.message
    for entry in _said(backend, user_id):
        if entry.message_id == id_:
            return excerpt.of_entry(entry).text
    return None


def stored_texts(backend: Backend, user_id: str) -> Iterator[Excerpt]:
    """Yield the owner's messages, written notes, errors, facts and added episodes.

    A note that is a message's sentence, and an episode that is made from a run, stand in their messages.
    """
    yield from map(excerpt.of_entry, _said(backend, user_id))
    yield from map(of_note, written_notes(backend, user_id))
    yield from map(excerpt.of_failure, _failures(backend, user_id))
    added = backend.episodes(backend.engine)
    for scope in (None, *sorted(backend.user_records.scopes(user_id))):
        for fact in backend.slots.in_force(user_id, scope).values():
            if fact.scope == scope:
                yield excerpt.of_fact(fact)
        for episode in added.search(user_id, None, limit=ALL, scope=scope or ""):
            if episode.scope == scope:
                yield excerpt.of_episode(episode)


def logged(backend: Backend, owner: str) -> Iterator[LogEntry]:
    """Yield the owner's messages, the abandoned ones too, and then the sections of their documents."""
    threads = [thread.thread_id for thread in threads_of(backend.db.lookups, owner)]
    for thread_id in (*threads, *document_threads(backend.db.lookups, owner)):
        yield from backend.log.entries(thread_id, forks=True)


def written_notes(backend: Backend, owner: str) -> list[Noted]:
    """Return the owner's notes that are no message's sentence."""
    return [note for note in backend.notes.stored(owner) if note.message is None or not note.is_verbatim]


def of_note(note: Noted) -> Excerpt:
    """Return the whole of a note."""
    quote = written_quote(note)
    return excerpt.of_quote(replace(quote, passage=replace(quote.passage, scope=note.scope)))


def _said(backend: Backend, user_id: str) -> Iterator[LogEntry]:
    """Yield the owner's messages that were not deleted, with those of a user's turns in spaces."""
    in_spaces = messages.of_member(backend.db.lookups, backend.codec, user_id)
    return (entry for entry in chain(logged(backend, user_id), in_spaces) if not entry.deleted)


def _failures(backend: Backend, owner: str) -> Iterator[FailedRun]:
    """Yield the failed runs of the owner's threads."""
    for thread in threads_of(backend.db.lookups, owner):
        yield from backend.failures.of_thread(thread.thread_id)
