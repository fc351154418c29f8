"""Searching a user's memory: by meaning where recall looks, and for the very words wherever else text is stored."""

from typing import NamedTuple

from starlette.responses import Response

from langgraph_trimemory.chat import Excerpt
from langgraph_trimemory.errors import InvalidInputError, TriMemoryError
from langgraph_trimemory.memory import Hit
from langgraph_trimemory.serve.console.days import end_of, start_of
from langgraph_trimemory.serve.console.visit import Visit
from langgraph_trimemory.serve.searching import search_messages, searched_scopes

_HITS = 30


class Found(NamedTuple):
    """The results of one search."""

    hits: list[Hit]
    others: list[Excerpt]  # they have the very words, and are not among the hits


def search(visit: Visit) -> Response:
    user_id, found = visit.known_user(), None
    scopes = searched_scopes(visit.memory, user_id)
    if "q" in visit.query:
        try:
            found = _found(visit, user_id, scopes)
        except TriMemoryError as error:
            visit.error = str(error)
    return visit.show("search.html", user=user_id, found=found, limit=_HITS, scopes=scopes)


def _found(visit: Visit, user_id: str, scopes: list[str]) -> Found:
    words, scope = visit.query["q"], visit.query.get("scope")
    since, until = start_of(visit.query.get("since")), end_of(visit.query.get("until"))
    if since and until and since > until:
        raise InvalidInputError(f"From ({since.date()}) is later than To ({until.date()}). Swap them.")
    searched = [scope] if scope else scopes
    hits = search_messages(visit.memory, user_id, words, searched, limit=_HITS, since=since, until=until)
    listed, others = {hit.id for hit in hits}, []
    for place in visit.site.inspector.occurrences(user_id, words):
        at = place.created_at
        is_in_time = at is None or (since or at) <= at <= (until or at)
        is_in_scope = scope is None or place.scope in (None, scope)
        if is_in_time and is_in_scope and place.message_id not in listed:
            others.append(place)
    return Found(hits, others)
