"""What is known of a user: notes, the profile, episodes and errors. A note can be added, and a fact corrected."""

import json
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlencode

from starlette.responses import Response

from langgraph_trimemory import TriMemory, TriMemoryError
from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.memory import Fact
from langgraph_trimemory.serve.console.days import end_of
from langgraph_trimemory.serve.console.visit import Notice, Visit

_ALL = 1 << 30


def notes(visit: Visit) -> Response:
    user_id = visit.known_user()
    wanted = visit.query.get("q", "").strip().casefold()
    try:
        listed = visit.memory.notes.list(user_id)
    except TriMemoryError as error:  # it may need the encoder, and a user's other screens are reached from here
        visit.error, listed = str(error), []
    found = [note for note in reversed(listed) if wanted in note.text.casefold()]
    return visit.show("notes.html", user=user_id, page=visit.paged(found), scopes=visit.memory.scopes(user_id))


def add_note(visit: Visit) -> Response:
    form: Mapping[str, Any] = visit.form  # `notes.add` checks the kind
    scope, until = form.get("scope", "").strip() or None, end_of(form.get("until"))
    if until and until < datetime.now(UTC):
        raise InvalidInputError(f"{until.date()} has passed, so the note would reach no prompt. Choose a later day.")
    user_id = visit.known_user()
    visit.memory.notes.add(user_id, form.get("note", ""), kind=form.get("kind", "fact"), scope=scope, until=until)
    return visit.done(Notice("The note was added."), "users", user_id)


def correct_note(visit: Visit) -> Response:
    visit.memory.notes.update(visit.known_user(), visit.form.get("id", ""), visit.form.get("text", ""))
    return visit.done(Notice("The note was corrected."))


def profile(visit: Visit) -> Response:
    user_id = visit.known_user()
    return visit.show("profile.html", user=user_id, page=visit.paged(list(_facts(visit.memory, user_id).items())))


def correct_fact(visit: Visit) -> Response:
    fact, typed = _chosen_fact(visit), visit.form.get("text", "").strip()
    if not typed:
        raise InvalidInputError("The value is blank. To remove the fact, delete it.")
    try:
        value = typed if isinstance(fact.value, str) else json.loads(typed)
    except (ValueError, RecursionError) as error:
        raise InvalidInputError(f"The value of {fact.key} must be JSON. {error}.") from None
    visit.memory.profile.set(visit.known_user(), fact.key, value, scope=fact.scope)
    return visit.done(Notice(f"{fact.key} was corrected."))


def delete_fact(visit: Visit) -> Response:
    fact = _chosen_fact(visit)
    visit.memory.profile.delete(visit.known_user(), fact.key, scope=fact.scope)
    return visit.done(Notice(f"{fact.key} was deleted, with its earlier values."))


def episodes(visit: Visit) -> Response:
    user_id = visit.known_user()
    found = []
    for scope in (None, *visit.memory.scopes(user_id)):
        readable = visit.memory.episodes.search(user_id, None, limit=_ALL, scope=scope)
        found += [episode for episode in readable if episode.scope == scope]
    found.sort(key=lambda episode: episode.created_at, reverse=True)
    return visit.show("episodes.html", user=user_id, page=visit.paged(found))


def errors(visit: Visit) -> Response:
    user_id = visit.known_user()
    runs = [run for thread_id in visit.memory.threads(user_id) for run in visit.memory.sessions.errors(thread_id)]
    runs.sort(key=lambda run: run.id, reverse=True)
    return visit.show("errors.html", user=user_id, page=visit.paged(runs))


def _facts(memory: TriMemory, user_id: str) -> dict[str, Fact]:
    """Those of every scope, each under a name that a form can carry whatever its key holds."""
    facts = {}
    for scope in (None, *memory.scopes(user_id)):
        for key, fact in sorted(memory.profile.get(user_id, scope=scope).items()):
            facts[urlencode({"key": key, "scope": fact.scope or ""}, errors="surrogatepass")] = fact
    return facts


def _chosen_fact(visit: Visit) -> Fact:
    fact = _facts(visit.memory, visit.known_user()).get(visit.form.get("id", ""))
    if fact is None:
        raise InvalidInputError("The profile has no such fact. It may have been deleted already.")
    return fact
