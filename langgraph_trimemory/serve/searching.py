"""Searching all of a user's memory, for a person. A prompt sees one scope, but a person looks for what is anywhere."""

from datetime import datetime
from itertools import chain, zip_longest

from langgraph_trimemory import TriMemory
from langgraph_trimemory.memory import Hit, Note, Space


def search(
    memory: TriMemory,
    user_id: str,
    query: str,
    *,
    limit: int,
    scope: str | None = None,
    since: datetime | str | None = None,
    until: datetime | str | None = None,
) -> tuple[list[Note], list[Hit]]:
    """Return the best notes and messages of the scope and the unscoped, or with no scope, of all."""
    scopes = [scope] if scope else searched_scopes(memory, user_id)
    notes_by_scope = []
    for each in scopes or [""]:  # each is searched together with the unscoped
        notes_by_scope.append(memory.notes.search(user_id, query, limit=limit, scope=each, since=since, until=until))
    # Notes have no scores, so the scopes take turns.
    notes = {note.id: note for note in chain.from_iterable(zip_longest(*notes_by_scope)) if note}
    hits = search_messages(memory, user_id, query, scopes, limit=limit, since=since, until=until)
    return list(notes.values())[:limit], hits


def search_messages(
    memory: TriMemory,
    user_id: str,
    query: str,
    scopes: list[str],
    *,
    limit: int,
    since: datetime | str | None = None,
    until: datetime | str | None = None,
) -> list[Hit]:
    """Return the best messages of these scopes and the unscoped."""
    hits = []
    for each in scopes or [""]:
        hits += memory.search(user_id, query, limit=limit, scope=each, since=since, until=until)
    best: dict[str, Hit] = {}
    for hit in sorted(hits, key=lambda hit: -hit.score):
        best.setdefault(hit.id, hit)
    return list(best.values())[:limit]


def searched_scopes(memory: TriMemory, user_id: str) -> list[str]:
    """Return the scopes in which the user, or a space of theirs, has anything."""
    spaces = [] if isinstance(user_id, Space) else map(Space, memory.spaces.of(user_id))
    return sorted({scope for owner in (user_id, *spaces) for scope in memory.scopes(owner)})
