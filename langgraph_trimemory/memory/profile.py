"""Long-term memory as applications use it: what is known of each user, by key."""

from typing import Any

from langgraph_trimemory.asynchronous import in_thread
from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.memory import values
from langgraph_trimemory.memory.derived.profile.extraction import TOPICS, Proposal
from langgraph_trimemory.memory.derived.profile.learning import Learner
from langgraph_trimemory.memory.derived.profile.slots import Fact, Slots
from langgraph_trimemory.memory.identity import identifier, scope_of
from langgraph_trimemory.memory.log.passages import USER, Passage


class Profile:
    """Holds what is known of each user. A `scope`, by default the run's, is written to, and read over the unscoped."""

    def __init__(self, slots: Slots, learner: Learner) -> None:
        self._learner = learner
        self._slots = slots

    def observe(
        self, user_id: str, text: str, *, message_id: str | None = None, scope: str | None = None
    ) -> list[Fact]:
        """Learn from something that the user wrote, and return the facts written, which are often none."""
        user = identifier(user_id, "user_id")
        if not isinstance(text, str):
            raise InvalidInputError(f"text must be a string, not a {type(text).__name__}.")
        return self._learner.observe(user, Passage(text, USER, None, None, message_id, scope=scope_of(scope)))

    def set(
        self, user_id: str, key: str, value: Any, confidence: float = 1.0, *, scope: str | None = None
    ) -> Fact | None:
        """Write a fact of the application's. Below the threshold of 0.6 it is only a candidate, and gives None."""
        if not isinstance(confidence, int | float) or not 0 <= confidence <= 1:
            raise InvalidInputError(f"confidence must be from 0 to 1, not {confidence!r}.")
        if key == TOPICS:
            value = [value] if isinstance(value, str) else value
            if not isinstance(value, list | tuple) or not all(isinstance(topic, str) for topic in value):
                raise InvalidInputError(f"{TOPICS} must be a list of strings.")
        user, key = identifier(user_id, "user_id"), identifier(key, "key")
        return self._slots.put(user, Proposal(key, values.plain(value, "The value"), confidence, None), scope_of(scope))

    def get(self, user_id: str, *, scope: str | None = None) -> dict[str, Fact]:
        """Return the facts in force, each with its confidence as of today."""
        return self._slots.in_force(identifier(user_id, "user_id"), scope_of(scope))

    def history(self, user_id: str, key: str, *, scope: str | None = None) -> list[Fact]:
        """Return every value that the key has had, oldest first, as it was written."""
        return self._slots.history(identifier(user_id, "user_id"), key, scope_of(scope))

    def delete(self, user_id: str, key: str, *, scope: str | None = None) -> None:
        """Remove the fact with its history and its candidates. The message that it came from stays."""
        self._slots.delete(identifier(user_id, "user_id"), key, scope_of(scope))

    aobserve = in_thread(observe)
    aset = in_thread(set)
    aget = in_thread(get)
    ahistory = in_thread(history)
    adelete = in_thread(delete)
