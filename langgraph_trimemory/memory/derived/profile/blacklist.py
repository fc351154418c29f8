"""The topics that one reply must not bring up."""

from collections.abc import Sequence
from typing import NamedTuple

from langgraph_trimemory.memory.derived.profile.slots import Fact
from langgraph_trimemory.memory.derived.profile.topics import blocked, is_about_offers, mentions


class Blacklist(NamedTuple):
    """The topics that the user has asked not to hear of, as they apply to one question."""

    topics: Sequence[str] = ()
    unspoken: Sequence[str] = ()  # those of them that must not come up even in the user's own words

    @classmethod
    def of(cls, history: Sequence[Fact], question: str) -> "Blacklist":
        """Return the topics in the last list of this history, less those that the question itself asks about."""
        topics = blocked(history[-1].value, question) if history else []
        return cls(topics, [topic for topic in topics if not _is_only_unoffered(topic, history)])

    def allows(self, text: str, *, own_words: bool = False) -> bool:
        return not any(mentions(text, topic) for topic in (self.unspoken if own_words else self.topics))


def _is_only_unoffered(topic: str, history: Sequence[Fact]) -> bool:
    """Return whether the user has only refused offers. "Never suggest peanuts" must not hide the allergy."""
    wishes = [fact.source for fact in history if fact.source and mentions(fact.source, topic)]
    return bool(wishes) and all(map(is_about_offers, wishes))
