"""Episodic memory: one record for each finished task, which is added by the application or derived from a run."""

import heapq
from collections.abc import Sequence
from typing import Any, TypeVar
from uuid import uuid4

from langgraph_trimemory.asynchronous import in_thread
from langgraph_trimemory.memory import values
from langgraph_trimemory.memory.derived.episodes.episode import SEARCHED, Episode, searched_text
from langgraph_trimemory.memory.derived.episodes.run import TOPIC
from langgraph_trimemory.memory.derived.records import ALL, EPISODES, Place, UserRecords, visible
from langgraph_trimemory.memory.identity import identifier, scope_of
from langgraph_trimemory.memory.owners import Owners
from langgraph_trimemory.memory.recall.archive import Stores
from langgraph_trimemory.memory.recall.experience import runs_in_view
from langgraph_trimemory.memory.relevance import relevance
from langgraph_trimemory.memory.retrievers import Engine
from langgraph_trimemory.memory.tracing import traced
from langgraph_trimemory.text.keywords import content_words

T = TypeVar("T")

_BY_MEANING = 500  # the newest; older ones are found by their keywords


class Episodes:
    """A `scope` writes to that scope, and reads it and the unscoped. Within a graph run it defaults to the run's."""

    def __init__(self, records: UserRecords, owners: Owners, engine: Engine, stores: Stores | None = None) -> None:
        self._stores = stores  # with none, only the added episodes are found
        self._engine = engine
        self._records = records
        self._owners = owners

    def add(
        self,
        user_id: str,
        *,
        topic: str,
        summary: str,
        outcome: str | None = None,
        basis: Any = None,
        workflow: str | None = None,
        version: int | None = None,
        thread: str | None = None,
        policies: Sequence[str] = (),
        task_id: str | None = None,
        scope: str | None = None,
    ) -> Episode:
        """Record a finished task. A second call with one `task_id` writes nothing, and returns the first record."""
        place = Place(EPISODES, identifier(user_id, "user_id"), scope_of(scope))
        episode = values.build(
            Episode,
            id=uuid4().hex if task_id is None else identifier(task_id, "task_id"),
            topic=topic,
            summary=summary,
            created_at=values.now(),
            outcome=outcome,
            basis=values.plain(basis, "basis"),
            workflow=workflow,
            version=version,
            thread=thread,
            policies=policies,
            scope=place.scope,
        )
        value = values.stored(episode)
        with traced("add_episode", value), self._owners.writing(place.user_id):
            if earlier := self._records.get(place, episode.id):
                return Episode.model_validate(earlier)
            self._records.put(place, episode.id, value, SEARCHED)
        return episode

    def latest(self, user_id: str, topic: str | None = None, *, scope: str | None = None) -> Episode | None:
        """Return the newest episode that was added. A derived one never takes its place."""
        return next(iter(self._added(identifier(user_id, "user_id"), None, topic, 1, scope_of(scope))), None)

    def search(
        self, user_id: str, query: str | None, topic: str | None = None, limit: int = 5, *, scope: str | None = None
    ) -> list[Episode]:
        """Return those that bear on the query, best first, or with no query, the newest first.

        Episodes that are derived from runs take only the places that the added ones leave.
        """
        user, scope = identifier(user_id, "user_id"), scope_of(scope)
        found = self._added(user, query, topic, limit, scope)
        if self._stores and len(found) < limit and (topic or TOPIC) == TOPIC:
            found += self._derived(self._stores, user, query, limit - len(found), scope)
        return found if query else sorted(found, key=lambda episode: episode.created_at, reverse=True)

    aadd = in_thread(add)
    alatest = in_thread(latest)
    asearch = in_thread(search)

    def _derived(self, stores: Stores, user: str, query: str | None, limit: int, scope: str | None) -> list[Episode]:
        runs = runs_in_view(stores, self._engine, user, scope, limit + _BY_MEANING)
        if query:
            runs = self._best(query, runs, [run.searched_text for run in runs])
        return stores.runs.episodes(runs[:limit])

    def _added(self, user: str, query: str | None, topic: str | None, limit: int, scope: str | None) -> list[Episode]:
        places = list(visible(EPISODES, user, scope))
        wanted = {"topic": topic} if topic else {}
        if not query:
            return self._newest(places, wanted, limit)
        episodes = self._newest(places, wanted, _BY_MEANING)
        if len(episodes) == _BY_MEANING:
            older = [episode for place in places for episode in self._by_keywords(place, wanted, query, 4 * limit)]
            episodes = list({(each.scope, each.id): each for each in episodes + older}.values())
        return self._best(query, episodes, list(map(searched_text, episodes)))[:limit]

    def _best(self, query: str, items: list[T], texts: list[str]) -> list[T]:
        """Return the items whose texts bear on the query, best first."""
        scores = relevance(query, texts, self._engine.encoder) if texts else []
        ranked = sorted(zip(scores, items, strict=True), key=lambda pair: -round(pair[0], 2))
        return [item for score, item in ranked if score]

    def _newest(self, places: Sequence[Place], wanted: dict[str, str], limit: int) -> list[Episode]:
        stored = [value for place in places for value in self._records.newest(place, wanted, limit)]
        episodes = list(map(Episode.model_validate, stored))
        return sorted(episodes, key=lambda episode: episode.created_at, reverse=True)[:limit]

    def _by_keywords(self, place: Place, wanted: dict[str, str], query: str, limit: int) -> list[Episode]:
        if (stored := self._records.by_keywords(place, wanted, query, limit)) is not None:
            return list(map(Episode.model_validate, stored))
        words = set(content_words(query))
        episodes = self._newest([place], wanted, ALL)
        return heapq.nlargest(
            limit, episodes, key=lambda episode: len(words.intersection(content_words(searched_text(episode))))
        )
