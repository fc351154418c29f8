"""The profile's slots: one for each key, written only past a threshold.

A claim below the threshold waits as a candidate. Each repetition removes its share of the remaining doubt, so
two passing remarks make a fact. What was inferred loses half of its confidence each year, and is no longer in force
once it sinks below the threshold. What the user asked for outright, or the application set, does not fade.
"""

from datetime import datetime, timedelta
from typing import Any

from pydantic import BaseModel

from langgraph_trimemory.memory import values
from langgraph_trimemory.memory.identity import namespace
from langgraph_trimemory.memory.owners import Owners
from langgraph_trimemory.memory.profile.extraction import (
    EXPLICIT,
    NAME,
    STYLE,
    TOPICS,
    Claim,
)
from langgraph_trimemory.memory.profile.topics import TopicWish, mentions
from langgraph_trimemory.memory.tracing import traced
from langgraph_trimemory.store import TriMemoryStore
from langgraph_trimemory.stored_names import stored_in

_LAYER = "profile"
_THRESHOLD = 0.6
_HALF_LIFE = timedelta(days=365)
_CANDIDATES = 8
_SEEN = 32  # message ids that a slot remembers, so that a retry is not a repetition


@stored_in("memory.profile")
class Fact(values.Record):
    key: str
    value: Any
    confidence: float
    updated_at: datetime
    source: str | None = None  # the user's own words; None if the application set it
    message_id: str | None = None

    def _aged(self) -> "Fact":
        is_asked_for = self.key in (STYLE, NAME, TOPICS) and self.confidence >= EXPLICIT
        if is_asked_for or (self.source is None and self.confidence >= _THRESHOLD):
            return self
        days = timedelta(max((values.now() - self.updated_at).days, 0))
        return self.model_copy(update={"confidence": self.confidence * 0.5 ** (days / _HALF_LIFE)})


class _Slot(BaseModel):
    history: list[Fact] = []  # the last is the current value
    candidates: list[Fact] = []
    seen: list[str] = []

    def weigh(self, claim: Fact, *, cumulative: bool) -> Fact | None:
        """Take the claim in. Returns the fact if it was written."""
        same = [fact for fact in (*self.history[-1:], *self.candidates) if fact.value == claim.value]
        if cumulative and same:
            doubt = (1 - max(fact._aged().confidence for fact in same)) * (1 - claim.confidence)
            claim = claim.model_copy(update={"confidence": 1 - doubt})
        if claim.confidence < _THRESHOLD:
            self.candidates = [*(fact for fact in self.candidates if fact not in same), claim][-_CANDIDATES:]
            return None
        if self.history and self.history[-1].value == claim.value:
            self.history.pop()
        self.history, self.candidates = [*self.history, claim], []
        return claim


class Slots:
    def __init__(self, store: TriMemoryStore, owners: Owners) -> None:
        self._store = store
        self._owners = owners

    def in_force(self, user: str) -> dict[str, Fact]:
        items = self._store.search(namespace(_LAYER, user), limit=1 << 30)
        facts = (Fact.model_validate(fact)._aged() for item in items for fact in item.value["history"][-1:])
        return {fact.key: fact for fact in facts if fact.confidence >= _THRESHOLD}

    def history(self, user: str, key: str) -> list[Fact]:
        return self._slot(user, key).history

    def put(self, user: str, claim: Claim) -> Fact | None:
        with self._owners.writing(user):
            return self._write(user, claim, None)

    def delete(self, user: str, key: str) -> None:
        self._store.delete(namespace(_LAYER, user), key)

    def learn(self, user: str, claims: list[Claim], wishes: list[TopicWish], message_id: str | None) -> list[Fact]:
        """Weigh what one message says. Returns the facts that were written."""
        if not claims and not wishes:
            return []
        with traced("write_profile", {"claims": [claim._asdict() for claim in claims]}) as outputs:
            with self._owners.writing(user):
                claims = [*claims, *self._topics(user, wishes)]
                written = [fact for claim in claims if (fact := self._write(user, claim, message_id))]
            outputs["written"] = {fact.key: fact.value for fact in written}
        return written

    def _topics(self, user: str, wishes: list[TopicWish]) -> list[Claim]:
        """The list of topics to avoid, as these wishes leave it."""
        before = self.in_force(user).get(TOPICS) if wishes else None
        topics: list[str] = before.value if before else []
        for wish in wishes:
            topics = [
                old for old in topics if not any(mentions(old, new) and mentions(new, old) for new in wish.topics)
            ]
            topics += [] if wish.lifted else wish.topics
        return [Claim(TOPICS, topics, EXPLICIT, wishes[-1].sentence)] if topics or before else []

    def _write(self, user: str, claim: Claim, message_id: str | None) -> Fact | None:
        slot = self._slot(user, claim.key)
        if message_id is not None:
            if message_id in slot.seen:
                return None
            slot.seen = [*slot.seen, message_id][-_SEEN:]
        fact = Fact(**claim._asdict(), updated_at=values.now(), message_id=message_id)
        written = slot.weigh(fact, cumulative=claim.source is not None)
        self._store.put(namespace(_LAYER, user), claim.key, values.stored(slot), index=False)
        return written

    def _slot(self, user: str, key: str) -> _Slot:
        item = self._store.get(namespace(_LAYER, user), key)
        return _Slot.model_validate(item.value if item else {})
