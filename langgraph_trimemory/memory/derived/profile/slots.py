"""The profile's slots: one for each key, written only past a threshold.

A proposal below the threshold waits as a candidate. Each repetition removes its share of the remaining doubt, so
two passing remarks make a fact. What was inferred loses half of its confidence each year, and is no longer in force
once it sinks below the threshold. What the user asked for outright, or the application set, does not fade.
"""

from bisect import insort
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from itertools import groupby
from typing import Any, NamedTuple

from pydantic import BaseModel

from langgraph_trimemory.memory import values
from langgraph_trimemory.memory.derived.profile.extraction import EXPLICIT, NAME, STYLE, TOPICS, Proposal
from langgraph_trimemory.memory.derived.profile.topics import TopicWish, mentions
from langgraph_trimemory.memory.derived.records import PROFILE, Place, UserRecords, visible
from langgraph_trimemory.memory.owners import Owners
from langgraph_trimemory.memory.tracing import traced
from langgraph_trimemory.stored_names import stored_in

_THRESHOLD = 0.6
_HALF_LIFE = timedelta(days=365)
_CANDIDATES = 8
_REPEATS = 4  # statements of one value that are kept, the first and the latest, so that it outlives any one of them
_SEEN = 32  # message ids that a slot remembers, so that a retry is not a repetition


@stored_in("memory.profile")
class Fact(values.Record):
    """A value that the profile holds for one key, with how sure it is and where it came from."""

    key: str
    value: Any
    confidence: float
    updated_at: datetime
    source: str | None = None  # the user's own words; None if the application set it
    message_id: str | None = None
    scope: str | None = None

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

    def weigh(self, proposal: Fact, *, cumulative: bool) -> Fact | None:
        """Take the proposal in, and return the fact if it was written."""
        same = [fact for fact in (*self.history[-1:], *self.candidates) if fact.value == proposal.value]
        if cumulative and same:
            doubt = (1 - max(fact._aged().confidence for fact in same)) * (1 - proposal.confidence)
            proposal = proposal.model_copy(update={"confidence": 1 - doubt})
        if proposal.confidence < _THRESHOLD:
            self.candidates = [*(fact for fact in self.candidates if fact not in same), proposal][-_CANDIDATES:]
            return None
        if self.history and self.history[-1].updated_at > proposal.updated_at:  # an import of something older
            insort(self.history, proposal, key=lambda fact: fact.updated_at)
            return None
        if [fact.value for fact in self.history[-_REPEATS:]] == [proposal.value] * _REPEATS:
            del self.history[1 - _REPEATS]
        self.history, self.candidates = [*self.history, proposal], []
        return proposal

    def without(self, is_removed: Callable[[Fact], bool]) -> "_Slot":
        removed_ids = {fact.message_id for fact in (*self.history, *self.candidates) if is_removed(fact)}
        history: list[Fact] = []
        unbanned: set[str] = set()
        before: set[str] = set()
        for value, repeats in groupby(self.history, lambda fact: fact.value):
            staying = [fact for fact in repeats if not is_removed(fact)]
            if self.history[0].key == TOPICS:
                # Each list of topics repeats those of the one before it, so a topic must leave the later lists too.
                added, before = set(value) - before, set(value)
                unbanned = unbanned - added if staying else unbanned | added
                topics = [topic for topic in value if topic not in unbanned]
                staying = [fact.model_copy(update={"value": topics}) for fact in staying]
            history += staying
        candidates = [fact for fact in self.candidates if not is_removed(fact)]
        seen = [message_id for message_id in self.seen if message_id not in removed_ids]
        return _Slot(history=history, candidates=candidates, seen=seen)


class Said(NamedTuple):
    """The message that a proposal comes from."""

    message_id: str | None = None
    created_at: datetime | None = None


class Slots:
    """Stores the slots. A call in a scope writes to that scope's, and reads them over the unscoped ones."""

    def __init__(self, records: UserRecords, owners: Owners) -> None:
        self._records = records
        self._owners = owners

    def in_force(self, user: str, scope: str | None = None) -> dict[str, Fact]:
        facts: dict[str, Fact] = {}
        for place in visible(PROFILE, user, scope):
            for key, slot in self._records.items(place).items():
                if slot["history"]:
                    fact = Fact.model_validate(slot["history"][-1])._aged()
                    if fact.confidence >= _THRESHOLD:
                        facts[key] = _over(facts.get(key), fact)
        return facts

    def history(self, user: str, key: str, scope: str | None = None) -> list[Fact]:
        facts: list[Fact] = []
        for place in visible(PROFILE, user, scope):
            unscoped = facts[-1] if facts else None
            for _, repeats in groupby(self._slot(place, key).history, lambda fact: fact.value):
                facts.append(_over(unscoped, list(repeats)[-1]))
        return facts

    def statements(self, user: str, fact: Fact) -> list[Fact]:
        """Return each time that the fact's key was given this very value, as far as that is kept."""
        history = self._slot(Place(PROFILE, user, fact.scope), fact.key).history
        return [each for each in history if each.value == fact.value]

    def put(self, user: str, proposal: Proposal, scope: str | None = None) -> Fact | None:
        with self._owners.writing(user):
            return self._write(Place(PROFILE, user, scope), proposal, Said())

    def delete(self, user: str, key: str, scope: str | None = None) -> None:
        self._records.delete(Place(PROFILE, user, scope), key)

    def learn(
        self, user: str, scope: str | None, proposals: list[Proposal], wishes: list[TopicWish], said: Said
    ) -> list[Fact]:
        """Weigh what one message says, and return the facts that were written."""
        if not proposals and not wishes:
            return []
        place = Place(PROFILE, user, scope)
        with traced("write_profile", {"proposals": [proposal._asdict() for proposal in proposals]}) as outputs:
            with self._owners.writing(user):
                proposals = [*proposals, *self._topics(place, wishes)]
                written = [fact for proposal in proposals if (fact := self._write(place, proposal, said))]
            outputs["written"] = {fact.key: fact.value for fact in written}
        return written

    def unlearn(self, user: str, is_removed: Callable[[Fact], bool]) -> int:
        """Remove these facts and candidates from every scope, and count them. The caller holds the user's lock."""
        removed = 0
        for place in self._records.places(PROFILE, user):
            for key, stored in self._records.items(place).items():
                slot = _Slot.model_validate(stored)
                count = sum(map(is_removed, (*slot.history, *slot.candidates)))
                if count:
                    removed += count
                    slot = slot.without(is_removed)
                    if slot.history or slot.candidates:
                        self._records.put(place, key, values.stored(slot))
                    else:
                        self._records.delete(place, key)
        return removed

    def _topics(self, place: Place, wishes: list[TopicWish]) -> list[Proposal]:
        """Return the list of topics to avoid, as these wishes leave it."""
        if not wishes:
            return []
        history = self._slot(place, TOPICS).history
        topics: list[str] = history[-1].value if history else []
        for wish in wishes:
            for new in wish.topics:
                topics = [old for old in topics if not (mentions(old, new) and mentions(new, old))]
            if not wish.lifted:
                topics = [*topics, *wish.topics]
        return [Proposal(TOPICS, topics, EXPLICIT, wishes[-1].sentence)] if topics or history else []

    def _write(self, place: Place, proposal: Proposal, said: Said) -> Fact | None:
        slot = self._slot(place, proposal.key)
        if said.message_id is not None:
            if said.message_id in slot.seen:
                return None
            slot.seen = [*slot.seen, said.message_id][-_SEEN:]
        when = _in_the_past(said.created_at)
        if slot.history and (when is None or proposal.key == TOPICS):  # a list of topics builds on the latest
            when = max(when or values.now(), slot.history[-1].updated_at)
        fact = Fact(
            **proposal._asdict(), updated_at=when or values.now(), message_id=said.message_id, scope=place.scope
        )
        written = slot.weigh(fact, cumulative=proposal.source is not None)
        self._records.put(place, proposal.key, values.stored(slot))
        return written

    def _slot(self, place: Place, key: str) -> _Slot:
        return _Slot.model_validate(self._records.get(place, key) or {})


def checked_slot(stored: object) -> dict[str, Any]:
    """Check a slot that comes from outside, such as from an export, and return it as it is stored."""
    slot = _Slot.model_validate(stored)
    for fact in (*slot.history, *slot.candidates):
        if not 0 <= fact.confidence <= 1:  # NaN would pass no threshold, and so hide its fact
            raise ValueError(f"a confidence must be from 0 to 1, not {fact.confidence}")
    return values.stored(slot)


def _over(unscoped: Fact | None, fact: Fact) -> Fact:
    """Return the scope's fact in place of the unscoped one, except that topics to avoid add up."""
    if unscoped is None or fact.key != TOPICS:
        return fact
    return fact.model_copy(update={"value": list(dict.fromkeys([*unscoped.value, *fact.value]))})


def _in_the_past(moment: datetime | None) -> datetime | None:
    return moment and min(moment.replace(tzinfo=moment.tzinfo or UTC), values.now())
