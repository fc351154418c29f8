"""Episodic memory: one record for each finished task."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any
from uuid import uuid4

from pydantic import Field

from langgraph_trimemory.asynchronous import in_thread
from langgraph_trimemory.memory import values
from langgraph_trimemory.memory.identity import identifier, namespace
from langgraph_trimemory.memory.owners import Owners
from langgraph_trimemory.memory.relevance import relevance
from langgraph_trimemory.memory.retrievers import Engine
from langgraph_trimemory.memory.tracing import traced
from langgraph_trimemory.store import TriMemoryStore

_LAYER = "episodes"
_BY_MEANING = 500  # the newest; older ones are found by their keywords


class Episode(values.Record):
    id: str
    topic: str = Field(min_length=1)
    summary: str
    created_at: datetime
    outcome: str | None = None
    basis: Any = None  # what the decision rested on
    workflow: str | None = None
    version: int | None = None
    thread: str | None = None
    policies: list[str] = []  # the ids of the documents that it used

    @property
    def _text(self) -> str:
        return " ".join(str(part) for part in (self.topic, self.outcome, self.summary, self.basis) if part)


class Episodes:
    def __init__(self, store: TriMemoryStore, owners: Owners, engine: Engine) -> None:
        self._engine = engine
        self._store = store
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
    ) -> Episode:
        """Record a finished task. A second call with one `task_id` writes nothing, and returns the first record."""
        user = identifier(user_id, "user_id")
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
        )
        value = values.stored(episode)
        with traced("add_episode", value), self._owners.writing(user):
            if earlier := self._store.get(namespace(_LAYER, user), episode.id):
                return Episode.model_validate(earlier.value)
            self._store.put(namespace(_LAYER, user), episode.id, value, ["topic", "outcome", "summary", "basis"])
        return episode

    def latest(self, user_id: str, topic: str | None = None) -> Episode | None:
        return next(iter(self._find(user_id, topic, 1)), None)

    def search(self, user_id: str, query: str | None, topic: str | None = None, limit: int = 5) -> list[Episode]:
        """Those that bear on the query, best first. With no query, the newest first."""
        if not query:
            return self._find(user_id, topic, limit)
        episodes = self._find(user_id, topic, _BY_MEANING)
        if len(episodes) == _BY_MEANING:
            episodes = list(
                {each.id: each for each in episodes + self._find(user_id, topic, 4 * limit, query)}.values()
            )
        if not episodes:
            return []
        scores = relevance(query, [episode._text for episode in episodes], self._engine.encoder)
        ranked = sorted(zip(scores, episodes, strict=True), key=lambda pair: -round(pair[0], 2))
        return [episode for score, episode in ranked[:limit] if score]

    aadd = in_thread(add)
    alatest = in_thread(latest)
    asearch = in_thread(search)

    def _find(self, user_id: str, topic: str | None, limit: int, query: str | None = None) -> list[Episode]:
        place = namespace(_LAYER, identifier(user_id, "user_id"))
        items = self._store.search(place, query=query, filter={"topic": topic} if topic else None, limit=limit)
        return [Episode.model_validate(item.value) for item in items]
