"""Searching all of a user's memory, for a person. A prompt sees one scope, but a person looks for what is anywhere."""

from datetime import datetime
from itertools import chain, zip_longest

from langgraph_trimemory import TriMemory
from langgraph_trimemory.memory import Hit, Note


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
    scopes = [scope] if scope else memory.scopes(user_id) or [""]  # each is searched together with the unscoped
    notes_by_scope, hits = [], []
    for each in scopes:
        notes_by_scope.append(memory.notes.search(user_id, query, limit=limit, scope=each, since=since, until=until))
        hits += memory.search(user_id, query, limit=limit, scope=each, since=since, until=until)
    # Notes have no scores, so the scopes take turns.
    notes = {note.id: note for note in chain.from_iterable(zip_longest(*notes_by_scope)) if note}
    best: dict[str, Hit] = {}
    for hit in sorted(hits, key=lambda hit: -hit.score):
        best.setdefault(hit.id, hit)
    return list(notes.values())[:limit], list(best.values())[:limit]
