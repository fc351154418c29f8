"""The topics that one reply must not bring up."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from langgraph_trimemory.memory.profile.extraction import TOPICS
from langgraph_trimemory.memory.profile.slots import Fact
from langgraph_trimemory.memory.profile.topics import blocked, mentions


class Blacklist(NamedTuple):
    topics: Sequence[str] = ()

    @classmethod
    def of(cls, profile: Mapping[str, Fact], question: str) -> "Blacklist":
        """The profile's topics to avoid, less those that the question itself asks about."""
        return cls(blocked(profile[TOPICS].value, question) if TOPICS in profile else ())

    def allows(self, text: str) -> bool:
        return not any(mentions(text, topic) for topic in self.topics)
