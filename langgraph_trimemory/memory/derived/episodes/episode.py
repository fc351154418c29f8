"""An episode, as applications see it."""

from datetime import datetime
from typing import Any

from pydantic import Field

from langgraph_trimemory.memory import values
from langgraph_trimemory.stored_names import stored_in

SEARCHED = ["topic", "outcome", "summary", "basis"]


@stored_in("memory.episodes")
class Episode(values.Record):
    """One finished task."""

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
    scope: str | None = None


def searched_text(episode: Episode) -> str:
    """Return the words by which a search finds the episode."""
    parts = [getattr(episode, name) for name in SEARCHED]
    return " ".join(str(part) for part in parts if part)
