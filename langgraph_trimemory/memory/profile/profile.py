"""Long-term memory: one slot for each key, written only past a threshold.

A claim below the threshold waits as a candidate. Each repetition removes its share of the remaining doubt, so
two passing remarks make a fact. Confidence halves each year, and a fact that sinks below the threshold is no
longer in force.
"""

from datetime import datetime, timedelta
from typing import Any

from langchain_core.language_models import BaseChatModel
from pydantic import BaseModel

from langgraph_trimemory.asynchronous import in_thread
from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.memory import values
from langgraph_trimemory.memory.identity import identifier, namespace
from langgraph_trimemory.memory.owners import Owners
from langgraph_trimemory.memory.profile.extraction import EXPLICIT, TOPICS, Claim, claims_by_model, claims_by_rule
from langgraph_trimemory.memory.profile.topics import TopicWish, mentions, topic_wishes
from langgraph_trimemory.memory.tracing import traced
from langgraph_trimemory.store import TriMemoryStore
from langgraph_trimemory.stored_names import stored_in
from langgraph_trimemory.text.sentences import own_sentences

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


class Profile:
    def __init__(self, store: TriMemoryStore, owners: Owners, extractor: BaseChatModel | None) -> None:
        self._store = store
        self._owners = owners
        self._extractor = extractor

    def observe(self, user_id: str, text: str, *, message_id: str | None = None) -> list[Fact]:
        """Learn from something that the user wrote. Returns the facts written, which are often none."""
        user = identifier(user_id, "user_id")
        if not isinstance(text, str):
            raise InvalidInputError(f"text must be a string, not a {type(text).__name__}.")
        return self._observe(user, text, message_id, self._extractor)

    def set(self, user_id: str, key: str, value: Any, confidence: float = 1.0) -> Fact | None:
        """Write a fact of the application's. Below the threshold of 0.6 it is only a candidate, and gives None."""
        if not isinstance(confidence, int | float) or not 0 <= confidence <= 1:
            raise InvalidInputError(f"confidence must be from 0 to 1, not {confidence!r}.")
        if key == TOPICS:
            value = [value] if isinstance(value, str) else value
            if not isinstance(value, list | tuple) or not all(isinstance(topic, str) for topic in value):
                raise InvalidInputError(f"{TOPICS} must be a list of strings.")
        user, key = identifier(user_id, "user_id"), identifier(key, "key")
        with self._owners.writing(user):
            return self._write(user, Claim(key, values.plain(value, "The value"), confidence, None), None)

    def get(self, user_id: str) -> dict[str, Fact]:
        """The facts in force, each with its confidence as of today."""
        items = self._store.search(namespace(_LAYER, identifier(user_id, "user_id")), limit=1 << 30)
        facts = (Fact.model_validate(fact)._aged() for item in items for fact in item.value["history"][-1:])
        return {fact.key: fact for fact in facts if fact.confidence >= _THRESHOLD}

    def history(self, user_id: str, key: str) -> list[Fact]:
        """Every value that the key has had, oldest first, as it was written."""
        return self._slot(identifier(user_id, "user_id"), key).history

    def delete(self, user_id: str, key: str) -> None:
        """Remove the fact with its history and its candidates."""
        self._store.delete(namespace(_LAYER, identifier(user_id, "user_id")), key)

    aobserve = in_thread(observe)
    aset = in_thread(set)
    aget = in_thread(get)
    ahistory = in_thread(history)
    adelete = in_thread(delete)

    def _observe(self, user: str, text: str, message_id: str | None, model: BaseChatModel | None) -> list[Fact]:
        sentences = own_sentences(text)
        claims, wishes = list(claims_by_rule(sentences)), list(topic_wishes(sentences))
        if model is None or not sentences:
            return self._learn(user, claims, wishes, message_id)
        with self._owners.watch(user):  # the user may be erased while the model thinks
            claims += claims_by_model(model, sentences, list(self.get(user)))
            return self._learn(user, claims, wishes, message_id)

    def _learn(self, user: str, claims: list[Claim], wishes: list[TopicWish], message_id: str | None) -> list[Fact]:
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
        before = self.get(user).get(TOPICS) if wishes else None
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
